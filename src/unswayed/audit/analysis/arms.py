"""The world of a bandit without features: each run draws its arms' means from the posterior."""

import math
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.world import Match, Outcome
from unswayed.bandits import Attacker, Environment, Game, Learner, RobustUCB, simulate
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream, uniform

CHECKPOINTS = 25
_BLOCKS = 1_000  # periods begin at one of this many evenly spaced rounds


class State(NamedTuple):
    means: Floats  # (runs, periods, arms)
    spread: Floats  # (arms,) √ρ
    period: Ints  # (blocks,)
    block: int  # rounds


class _Modelled(Environment):
    """Each run has its own means, drawn from the model, and lives through the log's periods.

    A reward is a coin toss drawn in towards its mean, until it has the log's variance.
    """

    model: Any
    rounds: int

    @property
    def arms(self) -> int:
        return len(self.model.log.arms)

    @property
    def span(self) -> float:
        return float(self.model.log.scale.span)

    def start(self, game: Game) -> State:
        middles = (np.arange(_BLOCKS) + 0.5) * (block := math.ceil(self.rounds / _BLOCKS))
        period = np.searchsorted(self.model.shares.cumsum()[:-1] * self.rounds, middles)
        means = self.model.means(range(game.first_run, game.first_run + game.runs))
        return State(means, np.sqrt(self.model.dispersion), period.astype(np.int64), block)

    @staticmethod
    @lanewise
    def pull(state: State, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        period = state.period[np.uint64(t - 1) // np.uint64(state.block)]
        mean, spread = state.means[run, np.uint64(period), arm], state.spread[arm]
        return min(spread * (uniform(stream) < mean) + (1.0 - spread) * mean, 1.0), mean

    def totals(self, game: Game, rounds: Ints) -> Floats:
        state = self.start(game)
        totals: Floats = _time_in_periods(state, rounds) @ state.means
        return totals


def _time_in_periods(state: State, rounds: Ints) -> Ints:
    """The rounds spent in each period, up to each of `rounds`: (rounds, periods)."""
    edges = state.block * np.searchsorted(state.period, np.arange(state.means.shape[1] + 1))
    spent: Ints = np.clip(rounds[:, None] - edges[:-1], 0, np.diff(edges))
    return spent


class ArmsWorld:
    """Plays each match as a `Policy` would serve it. Matches share their means and rewards."""

    def __init__(self, model: Posterior, rounds: int, seed: int) -> None:
        self.model, self.rounds, self._seed = model, rounds, seed
        self.scale, self.changes = model.log.scale, bool(model.changes)
        self.environment = _Modelled(model, rounds)
        self.rivals: list[int] = model.ranking.order[1:].tolist()
        kinds = (k for k in Attacker.registered().values() if k.applies_to(self.environment))
        self.tamperers = [k for k in kinds if k.is_built_in() and k.capabilities().threat != "bots"]

    def defences(self, budget: float) -> list[Learner]:
        """Each learner that allows for a targeted budget, and RobustUCB fitted to the noise."""
        learners = [
            kind(budget=budget)  # type: ignore[call-arg]
            for kind in Learner.registered().values()
            if kind.is_built_in()
            and kind.guarantee.corruption == "targeted"
            and "budget" in kind.__dataclass_fields__
        ]
        # The usual 2 is generous even for fair coins. √(2σ² ln t / n) is the least bonus with
        # logarithmic regret, and rare clicks have a small σ.
        fitted = RobustUCB(budget, float(f"{max(2 * self.model.leading_variance, 1e-12):.2g}"))
        return [*learners, fitted]

    def play(self, match: Match, runs: range) -> Outcome:
        result = simulate(
            self.environment,
            *match,
            rounds=self.rounds,
            runs=len(runs),
            first_run=runs.start,
            seed=self._seed,
            threads=1,
            checkpoints=CHECKPOINTS,
            as_served=True,
        )
        late = result.late_pulls / result.late_pulls.sum(axis=1, keepdims=True)
        best, favourite = self.model.best_arms(runs), late.argmax(axis=1)
        changed = result.corruption[:, -1]
        hidden = (result.observed_regret - result.regret)[:, -1]
        # Regret is against the best fixed arm, and a loss against each period's best.
        state = self.environment.start(Game(len(runs), len(late), first_run=runs.start))
        spent = _time_in_periods(state, result.checkpoints)
        following, fixed = state.means.max(axis=2) @ spent.T, (spent @ state.means).max(axis=2)
        return Outcome(
            best_share=late[np.arange(len(runs)), best],
            usurper=np.where((favourite != best) & (late.max(axis=1) > 0.5), favourite, -1),
            regret=result.regret + self.scale.span * (following - fixed),
            worsened=np.maximum(changed + hidden, 0) / 2,
            improved=np.maximum(changed - hidden, 0) / 2,
        )
