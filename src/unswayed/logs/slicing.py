"""Cut a log into slices of time, within each of which the same arms were on offer."""

import numpy as np

from unswayed.core.arrays import Floats, Ints
from unswayed.logs.rows import Rows

SLICES = 20

_FINE = 20  # bins in a slice, in which to look for absent arms
_MOST_ABSENCES = 40
_SURELY_ABSENT = 15  # trials that an arm missed; by chance, once in three million


def slice_starts(rows: Rows) -> Floats:
    """The times at which slices begin: of about equal size, and cut where an arm comes or goes."""
    if rows.time is None:
        return np.zeros(1)
    times = rows.time if is_sorted(rows.time) else np.sort(rows.time)
    bins = SLICES * _FINE
    edges = times[np.arange(bins) * len(times) // bins]
    return np.unique(
        [*edges[::_FINE], *_comings_and_goings(rows, rows.time, times, np.unique(edges))]
    )


def is_sorted(times: Floats) -> bool:
    """Whether times never fall."""
    return bool((times[1:] >= times[:-1]).all())


def slices_of(times: Floats, starts: Floats) -> Ints:
    """The slice that each time falls in."""
    if is_sorted(times):
        sizes = np.diff(np.searchsorted(times, starts[1:]), prepend=0, append=len(times))
        return np.repeat(np.arange(len(starts)), sizes)
    return np.searchsorted(starts[1:], times, "right")


def _comings_and_goings(rows: Rows, time: Floats, ordered: Floats, edges: Floats) -> list[float]:
    arms, bounds = len(rows.arms), np.append(edges, np.inf)
    trials = np.zeros((len(edges), arms))
    for start in range(0, len(time), step := max(trials.size, 2**16)):
        part = rows.take(slice(start, start + step))
        cells = slices_of(time[start : start + step], edges) * arms + part.arm
        trials += np.bincount(cells, part.count, trials.size).reshape(trials.shape)
    sizes, is_shown = trials.sum(axis=1), trials > 0
    before = np.concatenate([[0], np.cumsum(sizes)])
    # Runs of bins without an arm, from `first` up to `stop`.
    steps = np.diff(is_shown.T.astype(np.int8), axis=1, prepend=1, append=1)
    (arm, first), (_, stop) = np.nonzero(steps < 0), np.nonzero(steps > 0)
    lengths = before[stop] - before[first]
    missed = trials.sum(axis=0)[arm] * lengths / np.maximum(before[-1] - lengths, 1)

    cuts: dict[tuple[int, bool], float] = {}
    for gap in np.argsort(-missed, kind="stable")[: np.count_nonzero(missed > _SURELY_ABSENT)]:
        for at, is_coming in (first[gap] - 1, False), (stop[gap], True):
            if not 0 <= at < len(edges) or (at, is_coming) in cuts:
                continue
            if len(cuts) == _MOST_ABSENCES:
                return list(cuts.values())
            inside = np.flatnonzero((time >= bounds[at]) & (time < bounds[at + 1]))
            seen = time[inside[rows.arm[inside] == arm[gap]]]
            after = ordered[np.searchsorted(ordered, seen.max(), "right") % len(ordered)]
            cuts[at, is_coming] = seen.min() if is_coming else after
    return list(cuts.values())
