"""Any bandit learner as a policy for River. It needs the `river` extra."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from unswayed.bandits.learners import ExpRb, Learner
from unswayed.core.errors import InputError, import_extra
from unswayed.online import calls
from unswayed.online.arms import Arm
from unswayed.online.policy import Policy
from unswayed.online.settings import Settings

_Base: Any = import_extra("river.bandit.base", "river").Policy
_metrics: Any = import_extra("river.metrics", "river")


class RiverPolicy(_Base):  # type: ignore[misc]
    """A `Policy` behind River's `pull(arm_ids)` and `update(arm_id, reward)`.

    River has no decision ids, so a reward goes to the arm's latest unanswered pull. A pull that is
    never answered teaches nothing. Arms are added when they are first offered, and count as
    unavailable when they are not offered.

    Args:
        learner: With the next three, as for `Policy`.
        reward_obj: River's statistic or metric for each arm. With a metric, as `BanditRegressor`
            gives it, the reward is the sample's score. A loss x then counts as x / (x + the mean
            loss), unless `reward_range` is set.
    """

    def __init__(
        self,
        learner: Learner,
        reward_range: tuple[float, float] = (0.0, 1.0),
        lower_is_better: bool = False,
        seed: int | None = None,
        reward_obj: Any = None,
    ) -> None:
        super().__init__(reward_obj)
        self.learner = Learner.expect(learner)
        self.reward_range, self.lower_is_better, self.seed = reward_range, lower_is_better, seed
        self._has_metric = isinstance(reward_obj, _metrics.base.BaseMetric)
        self._settings = Settings.checked(
            reward_range=reward_range,
            lower_is_better=not reward_obj.bigger_is_better
            if self._has_metric
            else lower_is_better,
            max_retractable=0,
            seed=seed,
        )
        self.policy: Policy | None = None  # once two arms have been seen
        self._arms: list[Arm] = []
        self._pulls, self._mean_loss = 0, 0.0
        self._unanswered: defaultdict[Arm, deque[tuple[int, Any]]] = defaultdict(deque)

    def _pull(self, arm_ids: Sequence[Arm]) -> Arm:
        offered = list(arm_ids)
        if not offered:
            raise InputError("arm_ids is empty; there must be an arm to pull")
        everything = offered == self._arms
        if not everything:
            self._meet(offered)
        if (policy := self.policy) is None:
            arm, drawn = offered[0], None
        else:
            with policy._lock:
                arm, drawn = calls.draw(policy._keeper.state, None if everything else offered)
        self._pulls += 1
        waiting = self._unanswered[arm]
        waiting.append((self._pulls, drawn))
        while waiting[0][0] <= self._pulls - self._settings.max_pending:
            waiting.popleft()
        return arm

    def _meet(self, offered: list[Arm]) -> None:
        known = set(self._arms)
        new = [arm for arm in dict.fromkeys(offered) if arm not in known]
        if self.policy is not None:
            self.policy.change_arms(add=new)
        elif len(known) + len(new) > 1:
            self.policy = Policy(self.learner, self._arms + new, **dict(self._settings))
        self._arms += new

    def update(self, arm_id: Arm, *outcome: Any, **named: Any) -> None:
        """Report the reward of the arm's latest unanswered pull, or what the metric takes."""
        if not (waiting := self._unanswered.get(arm_id)):
            raise InputError(f"the arm {arm_id!r} has no pull that is waiting for a reward")
        if self._has_metric:
            super().update(arm_id, *outcome, **named)
            reward = self._score(arm_id, outcome, named)
        else:
            outcome = outcome or (named.pop("reward", None),)
            reward = outcome[0]
        if (policy := self.policy) is not None and (drawn := waiting[-1][1]):
            with policy._lock:
                calls.learn(policy._keeper.state, drawn, reward)
        if not self._has_metric:
            super().update(arm_id, *outcome, **named)
        waiting.pop()

    def _score(self, arm: Arm, outcome: tuple[Any, ...], named: dict[str, Any]) -> float:
        """A metric that is no mean, such as F1, says nothing of one sample: take the arm's own."""
        metric = self._rewards[arm]
        if isinstance(metric, _metrics.base.MeanMetric | _metrics.Accuracy):
            metric = metric.clone()
            metric.update(*outcome, **named)
        score = float(metric.get())
        if not self._settings.lower_is_better or self._settings.reward_range != (0.0, 1.0):
            return score
        if not math.isfinite(score):  # a model that has diverged
            return 1.0
        self._mean_loss += (score - self._mean_loss) / min(self._n, 1000)
        return score and score / (score + self._mean_loss)

    @property
    def ranking(self) -> list[Arm]:
        """The arms that have had a reward, by their mean, the best first."""
        ranking: list[Arm] = super().ranking
        return ranking[::-1] if self.lower_is_better and not self._has_metric else ranking

    def __repr__(self) -> str:
        # River's table of rewards fails while it has no rows.
        return str(super().__repr__()) if self.ranking else f"RiverPolicy({self.learner!r})"

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"learner": ExpRb(budget=1)}
