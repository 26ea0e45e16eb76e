"""Run batches of compiled work on threads, in slices short enough for Ctrl-C and progress."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import pairwise

from unswayed.core.validation import check_count

Progress = Callable[[int], None]
"""Called, from any thread, with the number of rounds or episodes just played over all runs."""

_SLICE_SECONDS = 0.1


def thread_count(threads: int | None) -> int:
    """`threads`, or every core that this process may use."""
    cores = os.process_cpu_count() or 1
    return cores if threads is None else check_count("threads", threads)


def split_runs(runs: int, widest: int, threads: int, group: int = 1) -> list[slice]:
    """Even batches of whole groups and at most `widest` runs, as many for each thread."""
    groups = runs // group
    count = min(groups, threads * math.ceil(runs / (widest * threads)))
    edges = [group * (groups * index // count) for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def advance_in_slices(
    advance: Callable[[int], None], start: int, stop: int, first_slice: int = 1
) -> Iterator[int]:
    """Call `advance(until)` on the way from `start` to `stop`, yielding each slice's length."""
    length = first_slice
    while start < stop:
        length = min(length, stop - start)
        began = time.perf_counter()
        advance(start + length)
        took = max(time.perf_counter() - began, 1e-9)
        start += length
        yield length
        length = max(1, min(16 * length, int(length * _SLICE_SECONDS / took)))


def run_batches(
    batches: Sequence[Iterator[int]], threads: int, progress: Progress | None = None
) -> None:
    """Exhaust each batch, a generator that yields the work done after each slice."""
    stopping = threading.Event()

    def exhaust(batch: Iterator[int]) -> None:
        for work in batch:
            if progress is not None:
                progress(work)
            if stopping.is_set():
                return

    if min(threads, len(batches)) == 1:
        for batch in batches:
            exhaust(batch)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        waiting = {pool.submit(exhaust, batch) for batch in batches}
        while waiting:
            # With a timeout, so that Ctrl-C gets through on every platform.
            done, waiting = wait(waiting, 0.25, FIRST_EXCEPTION)
            for future in done:
                future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
