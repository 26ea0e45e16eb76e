"""What a log says of its arms: when their means changed, and how sure each mean is.

Each mean has a Beta posterior on the range scaled to [0, 1]. Rewards with mean μ and variance
ρμ(1 − μ) count as 1/ρ coin tosses each, which gives the posterior the variance of a sample mean.
Clicks have ρ = 1, and for them this is the usual Beta-Bernoulli model.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unswayed.core.arrays import Floats, Ints
from unswayed.logs.log import Log, ratio

CONFIDENCE = 0.95  # that the leader is the best arm, before any attack is simulated

_FALSE_ALARM = 0.001  # the chance of finding a change where there is none
_FEWEST_EVENTS = 5  # expected on each side of a change, for the normal approximation
_Z_TO_DECIDE = 1.645 + 0.842  # a one-sided 5% test with 80% power


class Moments(NamedTuple):
    """For each arm, on the scale of [0, 1]."""

    size: Floats  # effective
    mean: Floats
    variance: Floats


class Ranking(NamedTuple):
    """The arms as they stand over the whole log, or in its last period if that is decisive."""

    recent: bool
    draws: Floats  # (draws, arms) of the means
    chance: Floats  # that each arm is the best
    order: Ints  # the leader, then the others from best to worst

    @property
    def is_clear(self) -> bool:
        return len(self.order) > 1 and bool(self.chance[self.order[0]] >= CONFIDENCE)


class Shortfall(NamedTuple):
    """The data that would probably settle the ranking."""

    contenders: list[int]
    each: float  # trials in all, for each contender
    more: float  # trials beyond those logged
    stake: float  # the leader is unlikely to trail the best arm by more, in the user's units


def moments(log: Log, start: int = 0, stop: int | None = None) -> Moments:
    sums = log.sums.over(start, stop)
    mean = ratio(sums.wx, sums.w)
    variance = np.maximum(ratio(sums.wxx, sums.w) - mean**2, 0) / log.scale.span**2
    size = log.independence * ratio(sums.w**2, sums.ww)
    return Moments(size, np.clip(log.scale.to_unit(mean), 0, 1), variance)


def find_changes(log: Log, start: int, stop: int) -> list[int]:
    """The slices at which the means change, by binary segmentation."""
    whole = moments(log, start, stop)
    rarity = np.minimum(whole.mean, 1 - whole.mean)
    events_per_row = np.minimum(ratio(rarity**2, whole.variance), 0.5)
    evidence = {}
    for cut in range(start + 1, stop):
        before, after = moments(log, start, cut), moments(log, cut, stop)
        fair = np.minimum(before.size, after.size) * events_per_row >= _FEWEST_EVENTS
        fair &= whole.variance > 1e-12 * whole.mean**2
        if arms := int(fair.sum()):
            noise = whole.variance[fair] * (1 / before.size[fair] + 1 / after.size[fair])
            squares = (before.mean - after.mean)[fair] ** 2 / noise
            # Every arm may move a little, or one arm a lot.
            chance = 2 * min(chdtrc(arms, squares.sum()), arms * chdtrc(1, squares.max()))
            evidence[cut] = (chance, -squares.sum())
    cut = min(evidence, key=evidence.__getitem__, default=0)
    if not evidence or evidence[cut][0] * len(evidence) > _FALSE_ALARM:
        return []
    return [*find_changes(log, start, cut), cut, *find_changes(log, cut, stop)]


class Posterior:
    """Beta posteriors of shape (periods, arms), with a period between each change and the next."""

    def __init__(self, log: Log, seed: int) -> None:
        self.log, self._seed = log, seed
        slices = len(log.starts)
        self.changes = find_changes(log, 0, slices)
        periods = list(pairwise([0, *self.changes, slices]))
        sizes = np.array([log.sums.over(*period).trials.sum() for period in periods])
        self.shares: Floats = sizes / sizes.sum()
        self.whole = moments(log)
        parts = [moments(log, *period) for period in periods]
        self.dispersion = np.ones(len(log.arms)) if log.scale.binary else _dispersion(parts)

        # The prior is worth one event. It is centred on the average arm, since a flat one
        # would rate a rarely shown arm far above any real click rate.
        margin = 0.5 / (self.whole.size.sum() + 1)
        centre = np.clip(self.whole.mean[self.whole.size > 0].mean(), margin, 1 - margin)
        prior = np.full(len(log.arms), centre)
        if self.changes:
            alpha, beta = self._posterior(self.whole, prior)
            prior = alpha / (alpha + beta)
        self.alpha, self.beta = np.stack([self._posterior(part, prior) for part in parts], axis=1)
        self._draws: dict[int, Floats] = {}

    def _posterior(self, data: Moments, prior: Floats) -> tuple[Floats, Floats]:
        strength, tosses = 1 / np.minimum(prior, 1 - prior), data.size / self.dispersion
        return (
            strength * prior + tosses * data.mean,
            strength * (1 - prior) + tosses * (1 - data.mean),
        )

    @property
    def expected(self) -> Floats:
        """The posterior means: (periods, arms)."""
        means: Floats = self.alpha / (self.alpha + self.beta)
        return means

    @property
    def leading_variance(self) -> float:
        """The variance of the leader's rewards, in the period in which it is greatest."""
        leader = self.ranking.order[0]
        means = self.expected[:, leader]
        return float(self.dispersion[leader] * (means * (1 - means)).max())

    def means(self, runs: range) -> Floats:
        """The world of each simulated run, drawn from the posterior: (runs, periods, arms)."""
        for run in runs:
            if run not in self._draws:
                generator = np.random.default_rng([self._seed, 1, run])
                self._draws[run] = generator.beta(self.alpha, self.beta)
        return np.stack([self._draws[run] for run in runs])

    @cached_property
    def _sample(self) -> tuple[Floats, Floats]:
        """Draws of each arm's mean over the whole log, and in the last period."""
        generator, arms = np.random.default_rng([self._seed, 0]), len(self.log.arms)
        size = (min(max(10_000_000 // self.alpha.size, 400), 20_000), arms)
        overall = np.zeros(size)
        for share, alpha, beta in zip(self.shares, self.alpha, self.beta, strict=True):
            latest = generator.beta(alpha, beta, size)
            overall += share * latest
        return overall, latest

    @cached_property
    def overall(self) -> Ranking:
        return _rank(self._sample[0], recent=False)

    @cached_property
    def ranking(self) -> Ranking:
        """What "the best arm" means. An arm that has clearly taken over counts as the best."""
        latest = _rank(self._sample[1], recent=True)
        agrees = self.overall.is_clear and self.overall.order[0] == latest.order[0]
        return latest if latest.is_clear and not agrees else self.overall

    def best_arms(self, runs: range) -> Ints:
        """The best arm in each run's world."""
        means = self.means(runs)
        best: Ints = (means[:, -1] if self.ranking.recent else self.shares @ means).argmax(axis=1)
        return best

    def shortfall(self) -> Shortfall:
        """The sample size that parts the top two arms, at the median of their possible gaps."""
        ranking, log = self.ranking, self.log
        by_chance = np.argsort(-ranking.chance, kind="stable")
        enough = np.searchsorted(ranking.chance[by_chance].cumsum(), 0.99) + 1
        contenders = by_chance[: max(enough, 2)]
        pair = np.argpartition(ranking.draws, -2, axis=1)[:, -2:]
        top = np.take_along_axis(ranking.draws, pair, axis=1)
        noise = (self.dispersion[pair] * top * (1 - top)).sum(axis=1)
        needed = np.median(_Z_TO_DECIDE**2 * noise / np.maximum(top[:, 1] - top[:, 0], 1e-12) ** 2)
        have = self.whole.size[contenders]
        # What is in hand did not settle it, so ask for at least as much again.
        each = max(float(needed), 2 * float(np.median(have)), 2.0)
        more = math.ceil(np.maximum(each - have, 0).sum() / log.independence)
        stake = np.quantile(top[:, 1] - ranking.draws[:, ranking.order[0]], CONFIDENCE)
        return Shortfall(
            contenders.tolist(), each / log.independence, more, float(stake * log.scale.span)
        )


def _dispersion(parts: list[Moments]) -> Floats:
    """ρ for each arm, drawn towards the typical arm's where there are few rewards."""
    variance = sum(part.size * part.variance for part in parts)
    widest = sum(np.maximum(part.size - 1, 0) * part.mean * (1 - part.mean) for part in parts)
    freedom = sum(np.maximum(part.size - 1, 0) for part in parts) * (np.asarray(widest) > 0)
    own = np.minimum(ratio(np.asarray(variance), np.asarray(widest)), 1)
    typical = np.median(own[freedom > 0]) if freedom.any() else 1.0
    # A handful of rewards can agree by chance, so one of the widest kind is counted in.
    doubt = 1 / (1 + freedom)
    rho: Floats = (freedom * own + 2 * typical + doubt) / (freedom + 2 + doubt)
    return rho


def _rank(draws: Floats, recent: bool) -> Ranking:
    chance = np.bincount(draws.argmax(axis=1), minlength=draws.shape[1]) / len(draws)
    means = draws.mean(axis=0)
    leader = np.arange(len(means)) == chance.argmax()
    return Ranking(recent, draws, chance, np.lexsort((-means, ~leader)))
