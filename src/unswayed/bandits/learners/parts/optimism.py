"""Beta posteriors that give every arm back the successes that a tamperer could have taken.

An arm with rewards that sum to s in n pulls is drawn from Beta(1 + s', 1 + n − s'), where
s' = min(s + C, n). Rewards enter the sum as they are: tossing a coin for each, as plain Thompson
sampling does, would let a lucky tamperer take more than C.
"""

from typing import NamedTuple

from unswayed._jit.linking import cold
from unswayed.bandits.game import Game
from unswayed.bandits.learners.parts import sampler
from unswayed.bandits.learners.parts.sums import PULLS, REWARD
from unswayed.core.arrays import Floats, full


class Optimism(NamedTuple):
    """Each arm's sums, and the posteriors that follow from them and an allowance."""

    sums: Floats  # (runs, arms, 2) PULLS and REWARD
    allowance: Floats  # (runs,) C
    posteriors: sampler.Sampler


def no_sums(game: Game, allowance: float) -> Optimism:
    sums = full((game.runs, game.arms, 2), 0.0)
    return Optimism(sums, full(game.runs, allowance), sampler.uniform_priors(game))


def _set_posterior(state: Optimism, run: int, arm: int) -> None:
    pulls, reward = state.sums[run, arm, PULLS], state.sums[run, arm, REWARD]
    successes = min(max(reward, 0.0) + state.allowance[run], pulls)  # forgetting can round below 0
    state.posteriors.a[run, arm] = 1.0 + successes
    state.posteriors.b[run, arm] = 1.0 + (pulls - successes)


def add_rewards(state: Optimism, run: int, arm: int, count: float, total: float) -> None:
    state.sums[run, arm, PULLS] += count
    state.sums[run, arm, REWARD] += total
    _set_posterior(state, run, arm)
    sampler.classify(state.posteriors, run, arm)


@cold
def set_posteriors(state: Optimism, run: int) -> None:
    for arm in range(state.sums.shape[1]):
        _set_posterior(state, run, arm)
    sampler.classify_all(state.posteriors, run)
