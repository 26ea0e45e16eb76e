"""Sources that reward one arm far more than honest visitors would.

Activity alone proves nothing, since some honest visitors come very often, and nor does eagerness
to click. A source is suspected only as one of many, or as an extreme case, that favour one arm.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, expit, logit, pdtrc

from unswayed.core.arrays import Floats, Ints
from unswayed.logs.labels import Mask, combined
from unswayed.logs.log import Log, ratio

_FALSE_ALARM = 0.002  # over all arms, levels and sizes
_LEVELS = np.array([0.15, 0.05, 0.01, 1e-3, 1e-4])  # how rarely an honest visitor would do as much
_FEWEST_ROWS = np.array([2, 4, 8, 16, 32, 64, 128])
_EXCESS = 3  # times as many as honesty explains
_EXACT_UP_TO = 40  # trials; beyond them the steps of the binomial hardly matter
# Honest visitors' log odds of a reward from an arm are taken to vary with a deviation of 1.
_TASTES = np.linspace(-7, 7, 57)
_SHARES = np.exp(-(_TASTES**2) / 2) / np.exp(-(_TASTES**2) / 2).sum()


class Pairs(NamedTuple):
    """What each source did with each arm that it met. Rewards are on the scale of [0, 1]."""

    source: Ints
    arm: Ints
    trials: Floats
    rewards: Floats

    def take(self, which: Mask | Ints) -> Pairs:
        return Pairs(self.source[which], self.arm[which], self.trials[which], self.rewards[which])


def find_suspects(log: Log) -> tuple[Mask, list[int]]:
    """Which of the log's sources are suspect, and the arms that they favour, the most first."""
    pairs, sources = _pairs(log)
    trials, rewards = (np.bincount(pairs.source, v, sources) for v in (pairs.trials, pairs.rewards))
    usual = _usual_rates(pairs, trials, len(log.arms))
    pairs = pairs.take(pairs.trials >= 2)
    usual = np.maximum(usual, _among_regulars(pairs, usual))
    chance, attainable = _chances(pairs, usual)
    # One who rewards the other arms at half that rate is eager, and promotes nothing.
    elsewhere = ratio(rewards[pairs.source] - pairs.rewards, trials[pairs.source] - pairs.trials)
    chance[2 * elsewhere >= pairs.rewards / pairs.trials] = 1

    found = _in_numbers(pairs, trials[pairs.source], chance, attainable, len(log.arms))
    is_extreme = (pairs.rewards >= np.maximum(100, 0.9 * pairs.trials)) & (
        chance * len(chance) < 1e-5
    )
    found |= is_extreme & (elsewhere <= 2 * usual.max())
    is_suspect = np.bincount(pairs.source[found], minlength=sources) > 0
    gained = np.bincount(pairs.arm[found], pairs.rewards[found])
    return is_suspect, np.argsort(-gained, kind="stable")[: np.count_nonzero(gained)].tolist()


def _pairs(log: Log) -> tuple[Pairs, int]:
    rows = log.records
    assert rows is not None and rows.source is not None
    source, arm, trials = rows.source.codes, rows.arm, rows.trials
    rewards = np.clip(log.scale.to_unit(ratio(rows.reward, trials)), 0, 1) * trials
    sources = len(rows.source.texts)
    pair = combined([source, arm])
    first = np.flatnonzero(np.diff(np.maximum.accumulate(pair), prepend=-1))
    pairs = Pairs(
        source[first].astype(np.int64),
        arm[first].astype(np.int64),
        np.bincount(pair, trials),
        np.bincount(pair, rewards),
    )
    return pairs.take((pairs.trials > 0) & ~rows.source.matching("")[first]), sources


def _usual_rates(pairs: Pairs, rows: Floats, arms: int) -> Floats:
    """Each arm's rate with one vote for each source, or among those who came once if lower."""

    def rates(voters: Pairs, prior: Floats | float, strength: Floats | float) -> Floats:
        sums = np.bincount(voters.arm, voters.rewards / voters.trials, arms)
        return (sums + strength * prior) / (np.bincount(voters.arm, minlength=arms) + strength)

    average = ((pairs.rewards / pairs.trials).sum() + 1) / (len(pairs.arm) + 2)
    everyone = rates(pairs, average, 10)
    return np.minimum(everyone, rates(pairs.take(rows[pairs.source] == 1), everyone, 3 / everyone))


def _among_regulars(pairs: Pairs, usual: Floats) -> Floats:
    """Each arm's rate among those who came back, less those who nearly always reward it.

    Bots with a new address for each visit outvote them, and would make them look eager.
    """
    rates = pairs.rewards / pairs.trials
    votes = np.minimum(pairs.trials, 20) * (rates < np.maximum(0.4, 2 * usual[pairs.arm]))
    sums, sizes = (np.bincount(pairs.arm, v, len(usual)) for v in (votes * rates, votes))
    among: Floats = (sums + 3) / (sizes + 3 / usual)
    return among


@lru_cache(1)
def _shifts() -> tuple[Floats, Floats]:
    """Typical log odds, and the mean rate that each gives once tastes vary around it."""
    centres = np.linspace(-20, 12, 321)
    return centres, expit(centres[:, None] + _TASTES) @ _SHARES


def _tail(rewards: Ints, trials: Ints, rate: float) -> Floats:
    """The chance that an honest visitor gives at least so many rewards in so many trials."""
    centres, means = _shifts()
    rates = expit(np.interp(logit(rate), logit(means), centres) + _TASTES)
    tail: Floats = (
        bdtrc(np.minimum(rewards - 1, trials)[..., None], trials[..., None], rates) @ _SHARES
    )
    return tail


def _chances(pairs: Pairs, usual: Floats) -> tuple[Floats, Floats]:
    """For each pair: its tail chance, and (pairs, levels) the chance of reaching each level."""
    chance = np.ones(len(pairs.arm))
    attainable = np.tile(_LEVELS, (len(chance), 1))
    trials, rewards = pairs.trials.astype(np.int64), (pairs.rewards + 1e-9).astype(np.int64)
    steps = np.round(logit(usual) * 10)[pairs.arm]  # arms of about one rate share their tables
    n, x = np.mgrid[: _EXACT_UP_TO + 1, : _EXACT_UP_TO + 1]
    for step in np.unique(steps):
        rate, is_short = expit((step + 0.5) / 10), trials <= _EXACT_UP_TO
        table = np.where(x < 2, 1, _tail(x, n, rate))
        reached = np.where(table[..., None] <= _LEVELS, table[..., None], 0).max(axis=1)
        short = np.flatnonzero((steps == step) & is_short)
        chance[short], attainable[short] = (
            table[trials[short], rewards[short]],
            reached[trials[short]],
        )
        long = np.flatnonzero((steps == step) & ~is_short & (rewards > rate * trials))
        chance[long] = _tail(rewards[long], trials[long], rate)
    return chance, attainable


def _in_numbers(pairs: Pairs, rows: Floats, chance: Floats, attainable: Floats, arms: int) -> Mask:
    """The pairs in an unlikely crowd: more than tastes explain, and more than other arms have."""
    size = np.searchsorted(_FEWEST_ROWS, rows, "right") - 1
    cell, shape = pairs.arm * len(_FEWEST_ROWS) + size, (arms, len(_FEWEST_ROWS))

    def at_least(values: Floats) -> Floats:
        """(arms, sizes x levels), over the sources of each size and above."""
        sums = [
            np.bincount(cell, column, shape[0] * shape[1]).reshape(shape) for column in values.T
        ]
        return np.stack(sums, axis=2)[:, ::-1].cumsum(axis=1)[:, ::-1].reshape(arms, -1)

    seen, expected = at_least((chance[:, None] <= _LEVELS).astype(float)), at_least(attainable)
    alarm = _FALSE_ALARM / seen.size
    is_many = (seen >= 5) & (pdtrc(np.maximum(seen - 1, 0), expected) < alarm)
    # Honest visitors may vary more than was assumed, but then they do so for every arm.
    share = ratio(_EXCESS * expected, expected.sum(axis=0) + (_EXCESS - 1) * expected)
    everywhere = np.broadcast_to(seen.sum(axis=0), seen.shape).astype(np.int64)
    is_lopsided = bdtrc(seen.astype(np.int64) - 1, everywhere, np.minimum(share, 1)) < alarm
    is_alone = (share > 0.98) & (seen >= np.maximum(20, 30 * expected)) & (seen > 0.95 * everywhere)
    is_promoted = (is_many & (is_lopsided | is_alone)).any(axis=1, keepdims=True)
    # Draw the line where it catches most, less twice the honest visitors that it would catch.
    honest = expected * (everywhere - seen + 1) / (expected.sum(axis=0) - expected + 1)
    gain = is_promoted * (seen - 2 * honest)
    fewest, level = np.divmod(gain.argmax(axis=1), len(_LEVELS))
    arm = pairs.arm
    found: Mask = (
        (gain.max(axis=1) > 0)[arm] & (size >= fewest[arm]) & (chance <= _LEVELS[level[arm]])
    )
    return found
