"""Where the rounds of a hunt are played: here, in local processes, or on any executor."""

import multiprocessing
import signal
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

from .rounds import Haul, Hunter, Round, play_anywhere
from .target import External

Submit: TypeAlias = Callable[[Round], Future[Haul]]
_OF_THIS_PROCESS: list[Hunter] = []


def _adopt(target: External, is_over: Callable[[], bool]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the hunt ends its jobs
    _OF_THIS_PROCESS[:] = [Hunter(target, is_over)]


def _play(round: Round) -> Haul:
    return _OF_THIS_PROCESS[0].play(round)


def _at_once(hunter: Hunter, round: Round) -> Future[Haul]:
    (future := Future[Haul]()).set_result(hunter.play(round))
    return future


@contextmanager
def playing(hunter: Hunter, jobs: int, executor: Executor | None) -> Generator[Submit]:
    if executor is not None:
        yield lambda round: executor.submit(play_anywhere, hunter.target, round)
        return
    if jobs == 1:
        yield partial(_at_once, hunter)
        return
    hunter.close()
    # Forked jobs inherit the optimizer, so that it need not be one that can be pickled.
    context = multiprocessing.get_context("fork")
    is_over = context.Event()
    with ProcessPoolExecutor(jobs, context, _adopt, (hunter.target, is_over.is_set)) as pool:
        try:
            with warnings.catch_warnings(action="ignore"):  # of forking with threads, which they do not use
                pool.submit(int).result()
            yield partial(pool.submit, _play)
        finally:
            is_over.set()
