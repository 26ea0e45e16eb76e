"""The environment in which each run has its own means, and lives through the log's periods."""

import math
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.bandits import Environment, Game
from unswayed.core.arrays import Floats, Ints, position
from unswayed.core.streams import Stream, uniform

_BLOCKS = 1_000  # periods begin at one of this many evenly spaced rounds


class State(NamedTuple):
    means: Floats  # (runs, periods, arms)
    spread: Floats  # (arms,) √ρ
    period: Ints  # (blocks,)
    block: int  # rounds


def period_of(state: State, t: int) -> int:
    return position(state.period[np.uint64(t - 1) // np.uint64(state.block)])


class _Modelled(Environment):
    """A reward is a coin toss drawn in towards its mean, until it has the log's variance."""

    model: Any  # a `Posterior`
    rounds: int

    @property
    def arms(self) -> int:
        return len(self.model.log.arms)

    @property
    def span(self) -> float:
        return float(self.model.log.scale.span)

    def layout(self, runs: range) -> State:
        middles = (np.arange(_BLOCKS) + 0.5) * (block := math.ceil(self.rounds / _BLOCKS))
        period = np.searchsorted(self.model.shares.cumsum()[:-1] * self.rounds, middles)
        spread = np.sqrt(self.model.dispersion)
        return State(self.model.means(runs), spread, period.astype(np.int64), block)

    def start(self, game: Game) -> Any:
        return self.layout(range(game.first_run, game.first_run + game.runs))

    @staticmethod
    @lanewise
    def pull(state: Any, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        mean, spread = state.means[run, period_of(state, t), arm], state.spread[arm]
        return min(spread * (uniform(stream) < mean) + (1.0 - spread) * mean, 1.0), mean

    def totals(self, game: Game, rounds: Ints) -> Floats:
        return self.sums_of_means(range(game.first_run, game.first_run + game.runs), rounds)[0]

    def sums_of_means(self, runs: range, rounds: Ints) -> tuple[Floats, Floats]:
        """Up to each of `rounds`: every arm's (runs, rounds, arms), and each period's best's."""
        state = self.layout(runs)
        edges = state.block * np.searchsorted(state.period, np.arange(state.means.shape[1] + 1))
        spent = np.clip(rounds[:, None] - edges[:-1], 0, np.diff(edges))  # (rounds, periods)
        return spent @ state.means, state.means.max(axis=2) @ spent.T
