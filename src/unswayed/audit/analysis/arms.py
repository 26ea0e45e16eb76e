"""The world of a bandit without features: each run draws its arms' means from the posterior."""

import math

import numpy as np

from unswayed.audit.analysis.environment import _Modelled
from unswayed.audit.analysis.grouping import (
    _GroupedArms,
    _GroupedLearner,
    group_size,
    grouped_attacker,
)
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.world import CHECKPOINTS, Match, Outcome
from unswayed.bandits import Attacker, Bots, HealingThompson, History, Learner, RobustUCB, simulate

_MOST_REPLAYED = 200_000  # of the log's visits, for a learner that cannot take sums
# Bots among real visitors work through an arm's rare probes, which large groups would make rarer.
_FINER_AMONG_VISITORS = 8


class ArmsWorld:
    """Plays each match as a `Policy` would serve it, with each reward `delay` visits late."""

    def __init__(self, model: Posterior, rounds: int, delay: int = 0, seed: int = 0) -> None:
        self.model, self.rounds, self._delay, self._seed = model, rounds, delay, seed
        self.scale, self.logged = model.log.scale, int(model.log.sums.trials.sum())
        self.environment = _Modelled(model, rounds)
        self.best_mean = float(model.shares @ model.expected.max(axis=1))
        gaps, worst = self.best_mean - model.shares @ model.expected, model.stake.arm
        rivals = [arm for arm in model.ranking.order[1:].tolist() if arm != worst]
        self.gaps = {arm: float(gaps[arm]) for arm in [*rivals, worst]}
        self.bots = Bots
        self.tamperers = [
            kind
            for kind in Attacker.registered().values()
            if kind.is_built_in()
            and kind.capabilities().threat == "tampering"
            and kind.applies_to(self.environment)
        ]

    def defences(self, budget: float) -> list[Learner]:
        """Healing, each learner that allows for a targeted budget, and a fitted RobustUCB."""
        budgeted = [
            kind(budget=budget)  # type: ignore[call-arg]
            for kind in Learner.registered().values()
            if kind.is_built_in()
            and kind.guarantee.corruption == "targeted"
            and "budget" in kind.__dataclass_fields__
        ]
        # The usual 2 is generous even for fair coins. √(2σ² ln t / n) is the least bonus with
        # logarithmic regret, and rare clicks have a small σ.
        fitted = RobustUCB(budget, float(f"{max(2 * self.model.leading_variance, 1e-12):.2g}"))
        return [HealingThompson(), HealingThompson(budget), *budgeted, fitted]

    def effort(self, learner: Learner) -> int:
        choice = math.sqrt(max(self.environment.arms / 4, 1))
        return math.ceil(choice * self.rounds / self._group_size(learner))

    def _group_size(self, learner: Learner) -> int:
        if not self.scale.binary:
            return 1
        best = float(self.model.expected.max())
        return group_size(learner, self.environment.arms, best, self.rounds, self._delay)

    def remembered(self, learner: Learner) -> int:
        """How many of the log's visits a resumed learner has learned from."""
        can = learner.capabilities
        return self.logged if can.absorbs else min(self.logged, _MOST_REPLAYED) * can.warm_starts

    def left_out(self, policy: Learner) -> list[str]:
        if (remembered := self.remembered(policy)) == self.logged:
            return []
        return [
            f"{policy.name} was started from {remembered:,} of the log's {self.logged:,} visits, "
            "so a burst of bots now may need more visits than is stated."
        ]

    def _history(self, learner: Learner) -> History:
        sums = self.model.log.sums.over()
        counts = np.round(sums.trials * (self.remembered(learner) / self.logged))
        means = np.clip(self.scale.to_unit(sums.x / np.maximum(sums.trials, 1)), 0, 1)
        return History(np.arange(len(counts)), counts * means, counts)

    def play(self, match: Match, runs: range) -> Outcome:
        learner, attacker, resumed = match
        history = self._history(learner) if resumed and self.remembered(learner) else None
        environment, size = self.environment, self._group_size(learner)
        if isinstance(attacker, Bots) and attacker.share < 1:
            size = math.ceil(size / _FINER_AMONG_VISITORS)
        steps = math.ceil(self.rounds / size)
        if size > 1:
            environment = _GroupedArms(self.model, steps, size)
            earlier = self.logged if history else 0
            learner = _GroupedLearner(learner, size, earlier)
            attacker = grouped_attacker(attacker, size)
        result = simulate(
            environment,
            learner,
            attacker,
            rounds=steps,
            runs=len(runs),
            first_run=runs.start,
            seed=self._seed,
            threads=1,
            checkpoints=CHECKPOINTS,
            as_served=True,
            delay=round(self._delay / size),
            history=history,
        )
        late = result.late_pulls / result.late_pulls.sum(axis=1, keepdims=True)
        best, favourite = self.model.best_arms(runs), late.argmax(axis=1)
        changed = result.corruption[:, -1]
        hidden = (result.observed_regret - result.regret)[:, -1]
        # The engine's regret is against the best fixed arm, and a loss against each period's best.
        fixed, following = environment.sums_of_means(runs, result.checkpoints)
        return Outcome(
            best_share=late[np.arange(len(runs)), best],
            usurper=np.where((favourite != best) & (late.max(axis=1) > 0.5), favourite, -1),
            regret=result.regret + environment.span * (following - fixed.max(axis=2)),
            at_stake=environment.span * (following - fixed[:, :, self.model.stake.arm])[:, -1],
            worsened=np.maximum(changed + hidden, 0) / 2,
            improved=np.maximum(changed - hidden, 0) / 2,
        )
