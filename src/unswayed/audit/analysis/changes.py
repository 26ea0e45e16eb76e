"""When the arms' means changed, and how widely their rewards spread."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unswayed.core.arrays import Floats
from unswayed.logs.log import Log, Sums, ratio

_FALSE_ALARM = 0.001  # the chance of finding a change where there is none
_FEWEST_EVENTS = 5  # expected on each side of a change, for the normal approximation


class Moments(NamedTuple):
    """On the scale of [0, 1], in the shape of the sums that they came from."""

    size: Floats  # effective
    mean: Floats
    variance: Floats


def moments(log: Log, sums: Sums) -> Moments:
    mean = ratio(sums.wx, sums.w)
    variance = np.maximum(ratio(sums.wxx, sums.w) - mean**2, 0) / log.scale.span**2
    size = log.independence * ratio(sums.w**2, sums.ww)
    return Moments(size, np.clip(log.scale.to_unit(mean), 0, 1), variance)


def find_changes(log: Log, start: int, stop: int) -> list[int]:
    """The slices at which some arm's mean in some position changes, by binary segmentation."""
    if stop - start < 2:
        return []
    sums = Sums(*(values[start:stop].reshape(stop - start, -1) for values in log.by_stratum))
    whole = moments(log, sums.over())
    before = moments(log, Sums(*(values.cumsum(axis=0)[:-1] for values in sums)))  # (cuts, cells)
    after = moments(log, Sums(*(values[::-1].cumsum(axis=0)[-2::-1] for values in sums)))
    rarity = np.minimum(whole.mean, 1 - whole.mean)
    events_per_row = np.minimum(ratio(rarity**2, whole.variance), 0.5)
    fair = np.minimum(before.size, after.size) * events_per_row >= _FEWEST_EVENTS
    fair &= whole.variance > 1e-12 * whole.mean**2
    if not (cuts := np.flatnonzero(fair.any(axis=1))).size:
        return []
    noise = whole.variance * ratio(before.size + after.size, before.size * after.size)
    squares = ratio((before.mean - after.mean) ** 2, noise * fair)[cuts]
    tested, total = fair[cuts].sum(axis=1), squares.sum(axis=1)
    # Every arm may move a little, or one arm a lot.
    chance = 2 * np.minimum(chdtrc(tested, total), tested * chdtrc(1, squares.max(axis=1)))
    likeliest = np.lexsort((-total, chance))[0]
    if chance[likeliest] * len(cuts) > _FALSE_ALARM:
        return []
    cut = start + 1 + int(cuts[likeliest])
    return [*find_changes(log, start, cut), cut, *find_changes(log, cut, stop)]


def dispersion(periods: list[Moments]) -> Floats:
    """Each arm's variance over a coin's, drawn towards the typical arm's where rewards are few."""
    size, mean, variance = map(np.array, zip(*periods, strict=True))  # (periods, arms)
    spare = np.maximum(size - 1, 0)
    widest = (spare * mean * (1 - mean)).sum(axis=0)
    freedom = spare.sum(axis=0) * (widest > 0)
    own = np.minimum(ratio((size * variance).sum(axis=0), widest), 1)
    typical = np.median(own[freedom > 0]) if freedom.any() else 1.0
    # A handful of rewards can agree by chance, so one of the widest kind is counted in.
    doubt = 1 / (1 + freedom)
    rho: Floats = (freedom * own + 2 * typical + doubt) / (freedom + 2 + doubt)
    return rho
