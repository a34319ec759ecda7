"""A grid of replicas and partitions, one thread each, that can wait for one another but never hang."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...dialects.core.errors import ExecutionError, InvalidInput, PasswrightError, Unsupported
from ..blame import blame
from ..execution import current_execution

MOST_PROCESSES = 4096


class ProcessId(NamedTuple):
    replica: int
    partition: int

    def __str__(self) -> str:
        return f"replica {self.replica}" + (f" partition {self.partition}" if self.partition else "")


class _Stopped(ExecutionError):
    """Another process has failed. Its error is the one to report."""


class NeedsPartitions(Unsupported):
    """The program is written for another number of partitions than this run has."""

    def __init__(self, message: str, count: int) -> None:
        super().__init__(message)
        self.count = count


class Grid:
    def __init__(self, replicas: int, partitions: int, shares_host_channels: bool = False) -> None:
        """With `shares_host_channels`, what one process sends to the host another may receive."""
        if min(replicas, partitions) < 1 or replicas * partitions > MOST_PROCESSES:
            raise InvalidInput(f"a grid has 1 to {MOST_PROCESSES} processes, not {replicas} x {partitions}")
        self.replicas, self.partitions, self.shares_host_channels = replicas, partitions, shares_host_channels
        self.processes = [Process(self, ProcessId(r, p)) for r in range(replicas) for p in range(partitions)]
        self.channels: defaultdict[Hashable, deque[Any]] = defaultdict(deque)
        self.meetings: defaultdict[Hashable, dict[ProcessId, Any]] = defaultdict(dict)
        self.changed = threading.Condition()
        self._waiting: dict[ProcessId, tuple[Callable[[], object], str]] = {}
        self._running = len(self.processes)
        self._failure: PasswrightError | None = None

    def wait(self, who: ProcessId, is_ready: Callable[[], object], what: str) -> None:
        """Call this holding `changed`. If nobody can go on, that is an error, and no timer is needed."""
        self._waiting[who] = is_ready, what
        try:
            while not is_ready():
                if self._failure is not None:
                    raise _Stopped("stopped")
                if len(self._waiting) == self._running and not any(f() for f, _ in self._waiting.values()):
                    waits = [f"{id} waits for {what}" for id, (_, what) in sorted(self._waiting.items())]
                    ended = ["the others have finished"] if self._running < len(self.processes) else []
                    raise ExecutionError(f"deadlock: {'; '.join(waits[:8] + ended)}")
                self.changed.wait()
        finally:
            del self._waiting[who]

    def run(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        """Run one job as each process, in the present execution. Raises the first failure."""
        execution, results = current_execution(), [None] * len(jobs)

        def work(index: int, process: Process) -> None:
            failure = None
            try:
                with replace(execution, replica=process).active():
                    results[index] = jobs[index]()
            except Exception as error:
                failure = blame(error, None)
                failure.message = f"{process.id}: {failure.message}"
            finally:
                self._finish(failure)

        threads = [
            threading.Thread(target=work, args=each, daemon=True) for each in enumerate(self.processes)
        ]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        except BaseException:  # an interrupt, or no more threads
            self._finish(_Stopped("stopped"))
            raise
        if self._failure is not None:
            raise self._failure
        return results

    def _finish(self, failure: PasswrightError | None) -> None:
        with self.changed:
            self._running -= 1
            self._failure = self._failure or failure
            self.changed.notify_all()


@dataclass
class Process:
    grid: Grid
    id: ProcessId
    infeed: Iterator[Sequence[Any]] = field(default_factory=lambda: iter(()))
    outfeed: list[tuple[Any, ...]] = field(default_factory=list)
    sent: dict[int, list[tuple[Any, ...]]] = field(default_factory=dict)
    """What it has sent to the host, by channel."""
    _met: Counter[Hashable] = field(default_factory=Counter)

    def host_channel(self, handle: int) -> Hashable:
        """Where the host puts what this process is to receive."""
        return ("host", handle) if self.grid.shares_host_channels else ("host", handle, self.id)

    def exchange(self, group: Sequence[ProcessId], what: str, value: Any) -> list[Any]:
        """Meet the rest of the group, and get the value of each. `what` must be the same for all."""
        grid, members = self.grid, frozenset(group)
        key = members, self._met[members]
        self._met[members] += 1
        with grid.changed:
            meeting = grid.meetings[key]
            for other, (theirs, _) in list(meeting.items())[:1]:
                if theirs != what:
                    raise ExecutionError(f"mismatched collectives: this is {what}, but {other} runs {theirs}")
            meeting[self.id] = what, value
            if len(meeting) == len(members):
                del grid.meetings[key]
                grid.changed.notify_all()
            grid.wait(self.id, lambda: len(meeting) == len(members), what)
        return [meeting[member][1] for member in group]

    def send(self, channel: Hashable, values: Iterable[Any]) -> None:
        with self.grid.changed:
            self.grid.channels[channel].append(tuple(values))
            self.grid.changed.notify_all()

    def receive(self, channel: Hashable, what: str) -> tuple[Any, ...]:
        with self.grid.changed:
            queue = self.grid.channels[channel]
            self.grid.wait(self.id, queue.__len__, what)
            return queue.popleft()


def current_process() -> Process:
    """Outside a replicated run, the one process of a grid of its own."""
    return current_execution().replica or Grid(1, 1).processes[0]
