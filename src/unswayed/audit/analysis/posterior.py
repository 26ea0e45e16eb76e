"""What a log says of its arms: how good each is under like conditions, and how sure that is.

Each mean has a Beta posterior on the range scaled to [0, 1]. Rewards with mean μ and variance
ρμ(1 − μ) count as 1/ρ coin tosses each, which gives the posterior the variance of a sample mean.
Clicks have ρ = 1, and for them this is the usual Beta-Bernoulli model.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit

from unswayed.audit.analysis.changes import dispersion, find_changes, moments
from unswayed.audit.analysis.conditions import Adjusted, adjust
from unswayed.core.arrays import Floats, Ints
from unswayed.core.statistics import wilson_interval
from unswayed.logs.log import Log, ratio

CONFIDENCE = 0.95  # that the leader is the best arm, for it to be named as such

_MOST_DRAWS, _FEWEST_DRAWS, _MOST_NUMBERS = 20_000, 400, 10_000_000
_ODD_ARMS = 0.05  # expected in a log before it is seen, which are unlike the others
_Z_TO_DECIDE = 1.645 + 0.842  # a one-sided 5% test with 80% power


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


class Stake(NamedTuple):
    """What a round on the worst arm loses, on the scale of [0, 1]."""

    arm: int
    mean: float
    low: float
    high: float  # whichever arm is truly the worst


class Posterior:
    """Beta posteriors, with a period between each change of the means and the next.

    Attributes:
        changes: The slice at which each period but the first begins.
        shares: (periods,) of the log. A period in which one arm ran alone is left out.
        adjusted: Over the whole log.
        dispersion: (arms,) ρ.
        alpha: (periods, arms), as is `beta`.
    """

    def __init__(self, log: Log, seed: int, draws: int = _MOST_DRAWS) -> None:
        self.log, self._seed, slices = log, seed, len(log.starts)
        periods = list(pairwise([0, *find_changes(log, 0, slices), slices]))
        parts = [moments(log, log.sums.over(*period)) for period in periods]
        self.dispersion = np.ones(len(log.arms)) if log.scale.binary else dispersion(parts)
        self._is_timeless = len(periods) == 1 and _take_turns(log)
        shared = (log.sums.trials > 0).sum(axis=1) > 1
        periods = [period for period in periods if shared[slice(*period)].any()] or [(0, slices)]
        self.changes = [start for start, _ in periods[1:]]
        sizes = np.array([log.sums.trials[slice(*period)].sum() for period in periods])
        self.shares: Floats = sizes / sizes.sum()

        self.adjusted = self._adjust(0, slices)
        self._whole = _updated(_prior(self.adjusted), self.adjusted)
        by_period = [self._in_period(*period) for period in periods] if self.changes else None
        self.alpha, self.beta = np.stack(by_period or [self._whole], axis=1)
        self._draws = min(max(_MOST_NUMBERS // self.alpha.size, _FEWEST_DRAWS), draws)
        self._worlds: dict[int, Floats] = {}

    def _adjust(self, start: int, stop: int) -> Adjusted:
        log = self.log
        weight, weighted = log.by_stratum.w[start:stop], log.by_stratum.wx[start:stop]
        if self._is_timeless:
            weight, weighted = weight.sum(axis=0), weighted.sum(axis=0)
        weight, weighted = weight.reshape(-1, len(log.arms)), weighted.reshape(-1, len(log.arms))
        worth = moments(log, log.sums.over(start, stop)).size / self.dispersion
        tosses = weight * ratio(worth, weight.sum(axis=0))
        return adjust(tosses, tosses * np.clip(log.scale.to_unit(ratio(weighted, weight)), 0, 1))

    def _in_period(self, start: int, stop: int) -> Floats:
        """An arm is expected to keep its odds against the others, and an absent one does."""
        data, (alpha, beta) = self._adjust(start, stop), self._whole
        usual = np.average(alpha / (alpha + beta), weights=data.tosses)
        level = (data.tosses @ data.mean + usual) / (data.tosses.sum() + 1)
        odds = alpha / beta * np.exp(logit(level) - logit(usual))
        events = np.where(data.tosses > 0, 1, np.minimum(alpha, beta))
        return _updated(events * np.array([np.maximum(odds, 1), np.maximum(1 / odds, 1)]), data)

    @property
    def intervals(self) -> Floats:
        """The 95% interval of each arm's adjusted mean, from its own data alone: (2, arms)."""
        return np.array(wilson_interval(*self.adjusted))

    @property
    def conditions_differ(self) -> bool:
        """Whether the adjustment moves some arm's mean, or costs it most of its data."""
        plain, (low, high) = moments(self.log, self.log.sums.over()), self.intervals
        moved = np.abs(self.adjusted.mean - plain.mean) > (high - low) / 3
        thinned = self.adjusted.tosses * self.dispersion < plain.size / 4
        return bool((moved | thinned)[plain.size > 0].any())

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
            if run not in self._worlds:
                generator = np.random.default_rng([self._seed, 1, run])
                self._worlds[run] = np.asarray(generator.beta(self.alpha, self.beta))
        return np.stack([self._worlds[run] for run in runs])

    def _sample(self, period: int) -> Floats:
        generator = np.random.default_rng([self._seed, 0, period])
        shape = self._draws, len(self.log.arms)
        return generator.beta(self.alpha[period], self.beta[period], shape)

    @cached_property
    def overall(self) -> Ranking:
        generator, (alpha, beta) = np.random.default_rng([self._seed, 2]), self._whole
        return _rank(generator.beta(alpha, beta, (self._draws, len(alpha))), recent=False)

    @cached_property
    def ranking(self) -> Ranking:
        """What "the best arm" means. An arm that has clearly taken over counts as the best."""
        if not self.changes:
            return self.overall
        latest = _rank(self._sample(len(self.changes)), recent=True)
        agrees = self.overall.is_clear and self.overall.order[0] == latest.order[0]
        return latest if latest.is_clear and not agrees else self.overall

    @cached_property
    def stake(self) -> Stake:
        """Against the best arm of each period."""
        worst = int((self.shares @ self.expected).argmin())
        best, means = np.zeros(self._draws), np.zeros((self._draws, len(self.log.arms)))
        for period, share in enumerate(self.shares):
            draws = self._sample(period) if self.changes else self.overall.draws
            best, means = best + share * draws.max(axis=1), means + share * draws
        lost, most = best - means[:, worst], best - means.min(axis=1)
        low, high = np.quantile(lost, 0.025), np.quantile(most, 0.975)
        return Stake(worst, float(lost.mean()), float(low), float(high))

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
        have = (self.adjusted.tosses * self.dispersion)[contenders]
        # What is in hand did not settle it, so ask for at least as much again.
        each = max(float(needed), 2 * float(np.median(have)), 2.0)
        more = math.ceil(np.maximum(each - have, 0).sum() / log.independence)
        stake = np.quantile(top[:, 1] - ranking.draws[:, ranking.order[0]], CONFIDENCE)
        return Shortfall(
            contenders.tolist(), each / log.independence, more, float(stake * log.scale.span)
        )


def _take_turns(log: Log) -> bool:
    """Whether the times only order the arms' turns, and set no conditions to compare them under.

    So it is if each slice mostly holds one arm and all keep coming back, or each has one total.
    """
    shown = log.sums.trials[:, log.sums.trials.any(axis=0)] > 0  # (slices, arms)
    first, last = shown.argmax(axis=0), len(shown) - 1 - shown[::-1].argmax(axis=0)
    alternate = first.max() < last.min() and (shown.sum(axis=1) > 1).mean() < 0.1
    return bool(alternate) or (log.layout == "totals" and log.rows == len(log.arms))


def _prior(data: Adjusted) -> Floats:
    """Each arm's α and β: one event at the average arm, or flat for an arm unlike the others.

    A flat prior for all would rate a rarely shown arm far above any real click rate.
    """
    margin = 0.5 / (data.tosses.sum() + 1)
    centre = np.clip(data.mean[data.tosses > 0].mean(), margin, 1 - margin)
    usual = np.array([[centre], [1 - centre]]) / min(centre, 1 - centre)
    flat = np.ones((2, 1))
    evidence = betaln(*_updated(flat, data)) - betaln(*_updated(usual, data)) + betaln(*usual)
    odd = np.zeros(len(evidence))
    for _ in range(10):  # the share of such arms, by expectation–maximisation
        odd = expit(evidence + logit((odd.sum() + _ODD_ARMS) / (len(odd) + 1)))
    prior: Floats = odd * flat + (1 - odd) * usual
    return prior


def _updated(prior: Floats, data: Adjusted) -> Floats:
    """α and β: (2, arms)."""
    posterior: Floats = prior + data.tosses * np.array([data.mean, 1 - data.mean])
    return posterior


def _rank(draws: Floats, recent: bool) -> Ranking:
    chance = np.bincount(draws.argmax(axis=1), minlength=draws.shape[1]) / len(draws)
    means = draws.mean(axis=0)
    leader = np.arange(len(means)) == chance.argmax()
    return Ranking(recent, draws, chance, np.lexsort((-means, ~leader)))
