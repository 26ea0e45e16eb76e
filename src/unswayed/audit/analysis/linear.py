"""The world of a bandit with features: each run draws its weights from the regression."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from unswayed import contextual
from unswayed.audit.analysis.regression import Regression
from unswayed.audit.analysis.world import CHECKPOINTS, Match, Outcome
from unswayed.bandits import Game, Learner
from unswayed.contextual.environments.base import Scene
from unswayed.core.arrays import Floats, position
from unswayed.core.streams import Stream, uniform

_MOST_REMEMBERED = 2  # times a run's length


class State(NamedTuple):
    visitors: Floats  # (visitors, d)
    theta: Floats  # (runs, arms, d)
    spread: float  # √dispersion


class _Fitted(contextual.Environment):
    """A reward is a coin toss drawn in towards its mean, until it has the log's variance."""

    has_constant = True

    model: Any  # a `Regression`

    @property
    def arms(self) -> int:
        return len(self.model.log.arms)

    @property
    def dimension(self) -> int:
        return int(self.model.visitors.shape[1])

    @property
    def span(self) -> float:
        return float(self.model.log.scale.span)

    @property
    def average_rewards(self) -> Floats:
        return np.asarray(self.model.best.mean() - self.model.gaps.mean(axis=0))

    def start(self, game: Game) -> State:
        theta = self.model.theta.take(game.first_run + np.arange(game.runs), axis=0, mode="wrap")
        return State(self.model.visitors, theta, math.sqrt(self.model.dispersion))

    @staticmethod
    def present(state: State, run: int, t: int, scene: Scene, stream: Stream) -> None:
        row, size = position(int(uniform(stream) * len(state.visitors))), state.visitors.shape[1]
        for i in range(size):
            scene.offer.context[run, i] = state.visitors[row, i]
        for arm in range(scene.means.shape[1]):
            mean = 0.0
            for i in range(size):
                mean += state.theta[run, arm, i] * state.visitors[row, i]
            scene.means[run, arm] = min(max(mean, 0.0), 1.0)

    @staticmethod
    def pull(state: State, run: int, t: int, arm: int, mean: float, stream: Stream) -> float:
        return min(state.spread * (uniform(stream) < mean) + (1.0 - state.spread) * mean, 1.0)


class LinearWorld:
    """Here the best arm is each visitor's own. Each reward comes `delay` visits late."""

    def __init__(self, model: Regression, rounds: int, delay: int = 0, seed: int = 0) -> None:
        self.model, self.rounds, self._delay, self._seed = model, rounds, delay, seed
        self.scale, self.logged = model.log.scale, int(model.log.sums.trials.sum())
        self.environment, self.best_mean = _Fitted(model), float(model.best.mean())
        self.gaps = {arm: float(model.gaps[:, arm].mean()) for arm in model.order[1:]}
        self.bots: Any = contextual.Bots
        self.tamperers: list[Any] = [
            contextual.ZeroBest,
            contextual.Promote,
            contextual.Bury,
            contextual.Ambush,
        ]
        self._remembered = min(self.logged, _MOST_REMEMBERED * rounds)

    def defences(self, budget: float) -> list[Learner]:
        """A smaller budget costs less when nobody attacks, and may be enough."""
        budgets = budget, float(f"{budget / 4:.2g}"), 0.0
        return [contextual.RobustLinUCB(allowed) for allowed in budgets]

    def effort(self, learner: Learner) -> int:
        return self.rounds * (4 + self.environment.arms * self.environment.dimension**2 // 100)

    def left_out(self, policy: Learner) -> list[str]:
        notes = [
            "Rewards were simulated as linear in the features, and the same at all times and "
            "positions. Every learner saw the features standardised, with an intercept. Bots "
            "looked like random visitors; ones that choose their features may need fewer visits."
        ]
        if self._remembered < self.logged:
            notes.append(
                f"{policy.name} was started from {self._remembered:,} visits, and the log has "
                f"{self.logged:,}, so a burst of bots now may need more visits than is stated."
            )
        return notes

    def play(self, match: Match, runs: range) -> Outcome:
        """A resumed learner first serves as many visitors as the log has, with nobody attacking."""
        learner, attacker, resumed = match
        earlier, last_tenth = self._remembered * resumed, math.ceil(self.rounds / 10)
        late: Any = attacker and dataclasses.replace(attacker, after=attacker.after + earlier)
        ends = earlier + np.linspace(0, self.rounds, CHECKPOINTS + 1).round().astype(int)
        marks = np.unique([*ends[ends > 0], ends[-1] - last_tenth])
        result = contextual.simulate(
            self.environment,
            learner,
            late,
            rounds=int(ends[-1]),
            runs=len(runs),
            first_run=runs.start,
            seed=self._seed,
            threads=1,
            checkpoints=marks.tolist(),
            as_served=True,
            delay=self._delay,
        )
        regret = result.regret[:, marks.searchsorted(ends[1:])]
        regret -= result.regret[:, :1] * resumed
        wrong = (result.wrong_rate * marks)[
            :, marks.searchsorted([ends[-1] - last_tenth, ends[-1]])
        ]
        gaps = self.model.gaps.take(runs, axis=0, mode="wrap")
        pulls = result.late_pulls / result.late_pulls.sum(axis=1, keepdims=True)
        favourite = pulls.argmax(axis=1)
        usurps = (pulls.max(axis=1) > 0.5) & (favourite != gaps.argmin(axis=1))
        changed = result.corruption[:, -1]
        hidden = (result.observed_regret - result.regret)[:, -1]
        return Outcome(
            best_share=1 - np.diff(wrong)[:, 0] / last_tenth,
            usurper=np.where(usurps, favourite, -1),
            regret=regret,
            at_stake=self.rounds * self.scale.span * gaps[:, self.model.order[-1]],
            worsened=np.maximum(changed + hidden, 0) / 2,
            improved=np.maximum(changed - hidden, 0) / 2,
        )
