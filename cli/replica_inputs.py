"""A replicated run's inputs and feeds, from what a user types."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.core.errors import InvalidInput
from ..dialects.core.structure import walk
from ..dialects.core.types import Type, view
from ..interp.replicas.exchange import PerReplica
from ..interp.runtime import target_runtime
from .inputs import gather_inputs


def gather_replica_inputs(
    signature: Sequence[tuple[str, Type]],
    texts: Sequence[str],
    seed: int | None,
    stacked: Sequence[str],
    replicas: int | None,
    aliases: Mapping[str, int] = {},
) -> list[Any]:
    """The inputs named in `stacked` are given with one more axis in front, which counts replicas."""
    stacked = [signature[aliases[name]][0] if name in aliases else name for name in stacked]
    ranked = [name for name, type in signature if type.dims is not None]
    if strangers := [name for name in stacked if name not in ranked]:
        raise InvalidInput(f"no tensor input is named '{strangers[0]}'; they are {', '.join(ranked)}")
    count = replicas if replicas and replicas > 0 else None
    widened = [
        (name, type.with_shape([count, *(type.dims or ())]) if name in stacked else type)
        for name, type in signature
    ]
    values = gather_inputs(widened, texts, seed, aliases)
    return [PerReplica(value) if name in stacked else value for (name, _), value in zip(signature, values)]


def _message(ops: Iterable[Operation], texts: Sequence[str], role: str) -> tuple[Any, ...]:
    if (op := next(iter(ops), None)) is None:
        raise InvalidInput(f"the module has no {role}")
    signature = [(f"{role} #{index}", view(type)) for index, type in enumerate(op.result_types[:-1])]
    return tuple(gather_inputs(signature, texts, None))


def gather_feeds(
    module: ModuleOp, infeed: Sequence[str], received: Sequence[str]
) -> tuple[Any, dict[int, Any]]:
    """One message for the infeed, and one for each channel that `CHANNEL=INPUT` texts name."""
    by_channel: dict[int, list[str]] = {}
    for text in received:
        channel, equals, value = text.partition("=")
        if not (equals and channel.isdecimal()):
            raise InvalidInput(f"expected CHANNEL=INPUT, such as 1=[2.5], not '{text}'")
        by_channel.setdefault(int(channel), []).append(value)

    def fed(channel: int | None) -> Iterator[Operation]:
        return (op for op in walk(module) if target_runtime().is_fed(op, channel))

    messages = {
        channel: _message(fed(channel), texts, f"recv from the host on channel {channel}")
        for channel, texts in by_channel.items()
    }
    return _message(fed(None), infeed, "infeed") if infeed else None, messages
