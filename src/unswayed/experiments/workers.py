"""Play units on this machine's threads."""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from unswayed.core.batches import Progress
from unswayed.core.errors import InputError
from unswayed.experiments.units import Rows, Unit, play

Outcomes = Generator[tuple[Unit, Rows | str]]
"""Each unit as it ends, with its rows or with what went wrong."""


class _Stopped(BaseException):
    """Ends a unit midway, without counting as its failure."""


def attempt(unit: Unit, progress: Progress | None = None) -> Rows | str:
    try:
        return play(unit, progress)
    except Exception as error:
        return describe(error)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def as_they_end(
    units: Iterable[Unit], submit: Callable[[Unit], Future[Rows | str]], window: int
) -> Outcomes:
    """Keep `window` units in flight, so that memory does not grow with the sweep."""
    waiting = iter(units)
    flying: dict[Future[Rows | str], Unit] = {}
    while True:
        flying |= {submit(unit): unit for unit in islice(waiting, window - len(flying))}
        if not flying:
            return
        # With a timeout, so that Ctrl-C gets through on every platform.
        for future in wait(flying, 0.25, FIRST_COMPLETED).done:
            error = future.exception()
            yield flying.pop(future), describe(error) if error else future.result()


def on_threads(units: list[Unit], threads: int, progress: Progress) -> Outcomes:
    stopping = threading.Event()

    def report(steps: int) -> None:
        if stopping.is_set():
            raise _Stopped
        progress(steps)

    pool = ThreadPoolExecutor(threads)
    try:
        yield from as_they_end(units, lambda unit: pool.submit(attempt, unit, report), 4 * threads)
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
