"""What goes into each process of a replicated run, and what comes out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np

from ...dialects.core.errors import InvalidInput
from ..signature import hand_over
from .processes import Grid, Process


class PerReplica(list[Any]):
    """One value for each replica, or for each partition of each replica in turn. Other values are shared."""


@dataclass(frozen=True)
class Outcome:
    """What one process of a replicated run gave."""

    replica: int
    partition: int
    device: int
    results: tuple[Any, ...]
    outfeed: list[tuple[Any, ...]]
    """The operands of each `outfeed`, in order."""
    sent: dict[int, list[tuple[Any, ...]]]
    """For each channel, the operands of each `send` to the host."""


def share_of(value: Any, process: Process) -> Any:
    if not isinstance(value, PerReplica):
        return value
    grid, (replica, partition) = process.grid, process.id
    if len(value) not in (grid.replicas, len(grid.processes)):
        counts = " or ".join(map(str, sorted({grid.replicas, len(grid.processes)})))
        raise InvalidInput(f"a PerReplica must have {counts} values, not {len(value)}")
    return value[replica if len(value) == grid.replicas else replica * grid.partitions + partition]


def assignment(devices: Any, grid: Grid) -> list[int]:
    """The device of each process, from one row for each replica."""
    shapes = {(grid.replicas, grid.partitions), (len(grid.processes),)}
    table = np.array(devices, object)
    if table.shape not in shapes or not all(isinstance(each, int | np.integer) for each in table.flat):
        raise InvalidInput(f"the device assignment must be {grid.replicas} x {grid.partitions} integers")
    return list(map(int, table.flat))


def _messages(values: Any) -> list[tuple[Any, ...]]:
    """A list holds one message for each step. A message is an array, or a tuple of them."""
    listed = values if isinstance(values, list) else [] if values is None else [values]
    return [each if isinstance(each, tuple) else (each,) for each in listed]


def connect(process: Process, infeed: Any, steps: int | None, received: Mapping[int, Any]) -> None:
    if steps is not None and steps < 0:
        raise InvalidInput("infeed_steps cannot be negative")
    messages = _messages(share_of(infeed, process))
    feed: Iterator[Sequence[Any]] = iter(messages) if steps is None else islice(cycle(messages), steps)
    process.infeed = feed
    for handle, values in received.items():
        process.grid.channels[process.host_channel(handle)] += _messages(share_of(values, process))


def outcome(process: Process, device: int, results: tuple[Any, ...]) -> Outcome:
    sent = {handle: hand_over(messages) for handle, messages in process.sent.items()}
    return Outcome(*process.id, device, hand_over(results), hand_over(process.outfeed), sent)
