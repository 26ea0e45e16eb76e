"""Whether two stretches of rewards differ, by the Bernoulli likelihood ratio.

That test is conservative for any rewards in [0, 1]. The leader, the most pulled arm, is tested
alone. Its rivals are tested alone and also pooled: bots bury them together, and together they show
it several times sooner.
"""

import math
from typing import NamedTuple

from unswayed._jit.linking import cold
from unswayed.bandits.learners.parts.sums import PULLS, REWARD, most_pulled, total
from unswayed.core.arrays import Floats

NO_CHANGE = -1

_SIGNIFICANT = 7.0  # a log-likelihood ratio; ln K is added for a single arm
_SHARP = 2.0  # an odds ratio
_ALIKE = 1.25  # an odds ratio
_TINY = 1e-9


class Contrast(NamedTuple):
    """An earlier and a later stretch, of one arm or summed over several."""

    pulls: float
    reward: float
    later_pulls: float
    later_reward: float
    expected: float  # the later reward, had each arm's mean been the same in both


class Finding(NamedTuple):
    checkpoint: int  # at which the rewards changed, or NO_CHANGE
    arm: int  # that shows it most
    is_sharp: bool


def _contrast(pulls: float, reward: float, later_pulls: float, later_reward: float) -> Contrast:
    return Contrast(pulls, reward, later_pulls, later_reward, later_pulls * reward / pulls)


def _pooled(one: Contrast, other: Contrast) -> Contrast:
    return Contrast(
        one.pulls + other.pulls,
        one.reward + other.reward,
        one.later_pulls + other.later_pulls,
        one.later_reward + other.later_reward,
        one.expected + other.expected,
    )


def _cell(observed: float, expected: float) -> float:
    return observed * math.log(observed / expected) if min(observed, expected) > _TINY else 0.0


@cold
def _log_ratio(contrast: Contrast) -> float:
    pulls, reward, later_pulls, later_reward, expected = contrast
    earlier_pulls = pulls - later_pulls
    return (
        _cell(later_reward, expected)
        + _cell(later_pulls - later_reward, later_pulls - expected)
        + _cell(reward - later_reward, reward - expected)
        + _cell(earlier_pulls - (reward - later_reward), earlier_pulls - (reward - expected))
    )


def _could_exceed(contrast: Contrast, threshold: float) -> bool:
    """Pearson's statistic bounds one arm's log ratio, and needs no logarithm."""
    pulls, reward, later_pulls, later_reward, expected = contrast
    margins = later_pulls * (pulls - later_pulls) * reward * (pulls - reward)
    return (later_reward - expected) ** 2 * pulls**3 > threshold * margins


def _odds(pulls: float, reward: float) -> float:
    return (max(reward, 0.0) + _TINY) / (max(pulls - reward, 0.0) + _TINY)


@cold
def _odds_ratio(contrast: Contrast) -> float:
    """The later odds over the earlier, each relative to what no change would have given."""
    pulls, reward, later_pulls, later_reward, expected = contrast
    earlier_pulls = pulls - later_pulls
    later = _odds(later_pulls, later_reward) / _odds(later_pulls, expected)
    earlier = _odds(earlier_pulls, reward - later_reward) / _odds(earlier_pulls, reward - expected)
    return later / earlier


def _material_log_ratio(contrast: Contrast) -> float:
    return 0.0 if 1.0 / _ALIKE < _odds_ratio(contrast) < _ALIKE else _log_ratio(contrast)


@cold
def disagreement(sums: Floats, later: Floats) -> float:
    """The strongest evidence, as a log ratio, that two stretches have materially other means."""
    leader, rivals, strongest = most_pulled(later), Contrast(0.0, 0.0, 0.0, 0.0, 0.0), 0.0
    for arm in range(len(sums)):
        pulls, reward = later[arm, PULLS], later[arm, REWARD]
        if min(sums[arm, PULLS], pulls) > 0.0:
            one = _contrast(sums[arm, PULLS] + pulls, sums[arm, REWARD] + reward, pulls, reward)
            strongest = max(
                strongest, _material_log_ratio(one) - (arm != leader) * math.log(len(sums))
            )
            if arm != leader:
                rivals = _pooled(rivals, one)
    return max(strongest, _material_log_ratio(rivals))


@cold
def find_change(sums: Floats, checkpoints: Floats, stake: float) -> Finding:
    """The likeliest of the changes that have lasted long enough to be worth acting on.

    Args:
        sums: (arms, 2) now.
        checkpoints: (checkpoints, arms, 2) the same at earlier times, in any order.
        stake: What a change must amount to: its size times the rounds since.
    """
    arms, leader, rounds = len(sums), most_pulled(sums), total(sums, PULLS)
    threshold = _SIGNIFICANT + math.log(arms)
    found, largest_excess = Finding(NO_CHANGE, 0, False), 0.0
    for checkpoint in range(len(checkpoints)):
        earlier = checkpoints[checkpoint]
        before, earned = total(earlier, PULLS), total(earlier, REWARD)
        since = rounds - before
        if before <= 0.0 or since < stake:
            continue
        # Bots that click everything make a large change cheaply, so a short one is also valued at
        # the earlier rate. A long one is not: that rate may be 0.
        if 4.0 * since <= before and since * earned / before < stake:
            continue
        rivals, riser, largest_rise = Contrast(0.0, 0.0, 0.0, 0.0, 0.0), 0, 0.0
        for arm in range(arms):
            pulls = sums[arm, PULLS] - earlier[arm, PULLS]
            reward = sums[arm, REWARD] - earlier[arm, REWARD]
            if min(earlier[arm, PULLS], pulls) <= 0.0:
                continue
            one = _contrast(sums[arm, PULLS], sums[arm, REWARD], pulls, reward)
            if arm != leader:
                rivals = _pooled(rivals, one)
                if reward - one.expected > largest_rise:
                    riser, largest_rise = arm, reward - one.expected
            if _could_exceed(one, threshold):
                shift = reward / pulls - earlier[arm, REWARD] / earlier[arm, PULLS]
                # Good news of the leader changes no choice, so it can wait.
                needed = max(stake, earned / 4.0) if arm == leader and shift > 0.0 else stake
                excess = _log_ratio(one) - threshold if since * abs(shift) >= needed else 0.0
                if excess > largest_excess:
                    ratio = _odds_ratio(one)
                    is_sharp = ratio > _SHARP or (arm == leader and ratio < 1.0 / _SHARP)
                    found, largest_excess = Finding(checkpoint, arm, is_sharp), excess
        surplus = rivals.later_reward - rivals.expected
        if surplus > 0.0:
            rise = surplus / rivals.later_pulls * rivals.reward / (rivals.reward - rivals.expected)
            excess = _log_ratio(rivals) - _SIGNIFICANT if since * rise >= stake else 0.0
            if excess > largest_excess and _odds_ratio(rivals) > _SHARP:
                found, largest_excess = Finding(checkpoint, riser, True), excess
    return found
