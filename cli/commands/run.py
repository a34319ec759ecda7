"""`passwright run`."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ... import formats, passes
from ...dialects.core.errors import InvalidInput, import_extra
from ...dialects.core.labels import defaults_of, output_names
from ...dialects.core.types import Array
from ...formats.arrays import save_arrays
from ...interp import Executable, Runner
from ...interp.backends import BACKENDS
from ...interp.signature import input_aliases
from .. import options
from ..inputs import gather_inputs
from ..replica_inputs import gather_feeds, gather_replica_inputs

SUMMARY = "run a model on NumPy or XLA, after any passes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_overridable(parser)
    options.add_pipeline(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE.npz", help="save the results, not print them")
    add("--backend", choices=BACKENDS, default="numpy")
    add("--no-optimize", "--op-by-op", action="store_true", help="step op by op, or skip XLA's optimisations")

    add = parser.add_argument_group("looking inside").add_argument
    add("--profile", action="store_true", help="print the time and bytes of each op")
    add("--trace", type=Path, metavar="FILE.json", help="save the profile as a Chrome trace")
    add("--probe", type=Path, metavar="FILE.npz", help="save intermediate values")
    add("--probe-match", default="", metavar="REGEX", help="only those of ops whose name or place matches")
    add("--check-nan", action="store_true", help="stop at the first op that makes a NaN")

    add = parser.add_argument_group("replicas").add_argument
    add("--replicas", type=int, metavar="N", help="default: the module's mhlo.num_replicas, or 1")
    add("--partitions", type=int, metavar="N")
    add("--devices", type=device_list, metavar="0,1,...", help="the device of each replica and partition")
    add("--per-replica", action="append", metavar="NAME", help="this input's first axis counts replicas")
    add("--infeed", action="append", metavar="INPUT", help="the infeed's value; once for each of its tensors")
    add("--infeed-steps", type=int, metavar="N", help="how often that value is fed (default: once)")
    add("--recv", action="append", metavar="CHANNEL=INPUT", help="what the host sends on a channel")
    add("--coordinator", metavar="HOST:PORT", help="span processes; process 0 listens at this address")
    add("--processes", type=int, metavar="N")
    add("--process-id", type=int, metavar="I")


def device_list(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


_REPLICA_OPTIONS = (
    *("replicas", "partitions", "devices", "per_replica"),
    *("infeed", "infeed_steps", "recv", "coordinator"),
)


def _mode(args: argparse.Namespace) -> str:
    asked = {
        "--profile": args.profile or args.trace,
        "--probe": args.probe,
        "--check-nan": args.check_nan,
        "replicas": any(getattr(args, name) is not None for name in _REPLICA_OPTIONS),
    }
    modes = [mode for mode, is_asked in asked.items() if is_asked]
    if len(modes) > 1:
        raise InvalidInput(f"{' and '.join(modes)} need a run each")
    if args.probe_match and not args.probe:
        raise InvalidInput("--probe-match needs --probe")
    if args.no_optimize and modes == ["--profile"]:
        raise InvalidInput("a profile is of the optimised run: leave out --no-optimize")
    return "".join(modes)


def _join_processes(args: argparse.Namespace) -> None:
    given = [each is not None for each in (args.coordinator, args.processes, args.process_id)]
    if not any(given):
        return
    if not all(given) or args.backend != "xla" or not 0 <= args.process_id < args.processes:
        raise InvalidInput(
            "to span processes, give --backend xla, --coordinator, --processes N and --process-id below N"
        )
    try:
        import_extra("jax", "xla").distributed.initialize(
            args.coordinator,
            args.processes,
            args.process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=args.coordinator,
        )
    except (RuntimeError, ValueError) as error:
        raise InvalidInput(f"cannot join the processes at {args.coordinator}: {error}") from None


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}.{key}", item)
    elif value is not None:
        yield name, np.asarray(value)


def _arrays(values: Sequence[tuple[str, Any]]) -> dict[str, Array]:
    """Every array under a name of its own. Where names clash, a whole result comes before a part of one."""
    leaves = [
        (leaf, array, leaf != name)
        for name, value in values
        for leaf, array in list(_leaves(name, value)) or [(name, np.empty(0))]
    ]
    names = [name for name, _, _ in leaves]
    taken, seen = set(names), set[str]()
    for index in sorted(range(len(leaves)), key=lambda index: leaves[index][2]):
        if (name := names[index]) in seen:
            names[index] = next(new for n in count(2) if (new := f"{name} #{n}") not in taken)
            taken.add(names[index])
            print(f"warning: two results are named {name!r}, so one is {names[index]!r}", file=sys.stderr)
        seen.add(name)
    return {name: array for name, (_, array, _) in zip(names, leaves)}


def _named(executable: Executable, results: Sequence[Any]) -> list[tuple[str, Any]]:
    return list(zip(output_names(executable.function), results, strict=True))


def _replicated(executable: Executable, args: argparse.Namespace) -> list[tuple[str, Any]]:
    replicas = args.processes if args.replicas is None else args.replicas
    inputs = gather_replica_inputs(
        executable.inputs,
        args.inputs,
        args.seed,
        args.per_replica or (),
        replicas,
        input_aliases(executable.function),
    )
    infeed, received = gather_feeds(executable.program.module, args.infeed or (), args.recv or ())
    outcomes = executable.replicated(
        *inputs,
        replicas=replicas,
        partitions=1 if args.partitions is None else args.partitions,
        devices=args.devices,
        infeed=infeed,
        infeed_steps=args.infeed_steps,
        received=received,
    )
    values: list[tuple[str, Any]] = []
    for each in outcomes:
        process = f"replica{each.replica}" + f".partition{each.partition}" * (args.partitions is not None)
        fed = [*_leaves("outfeed", each.outfeed), *_leaves("sent", each.sent)]
        values += [(f"{process}.{name}", value) for name, value in (*_named(executable, each.results), *fed)]
    return values


def _single(executable: Executable, args: argparse.Namespace, mode: str) -> Sequence[Any]:
    aliases, defaults = input_aliases(executable.function), defaults_of(executable.function)
    inputs = gather_inputs(executable.inputs, args.inputs, args.seed, aliases, defaults)
    if mode == "--probe":
        results, values = executable.probe(*inputs, match=args.probe_match)
        if not values:
            raise InvalidInput(f"no op that computes a tensor matches '{args.probe_match}'")
        save_arrays(values, args.probe)
        return results
    if mode == "--profile":
        profile = executable.profile(*inputs)
        if args.trace:
            profile.save_trace(args.trace)
        if args.profile:
            print(profile.table())
        return profile.results
    return executable.check_nan(*inputs) if mode == "--check-nan" else executable(*inputs)


def run(args: argparse.Namespace) -> int:
    mode = _mode(args)
    _join_processes(args)
    options.load_plugins(args)
    module = formats.load(args.model, overridable=args.overridable)
    passes.run_pipeline(module, args.passes)
    runner = Runner(args.backend, options.assets_of(args))
    executable = runner.compile(module, args.entry, optimize=not args.no_optimize)
    if mode == "replicas":
        values = _replicated(executable, args)
    else:
        values = _named(executable, _single(executable, args, mode))
    arrays = _arrays(values)
    if args.output:
        save_arrays(arrays, args.output)
        return 0
    for name, array in arrays.items():
        print(f"{name}: {'x'.join(map(str, (*array.shape, array.dtype)))}\n{array}")
    return 0
