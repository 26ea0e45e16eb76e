"""`Policy`: a bandit learner behind a thread-safe `choose` and `update`."""

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unswayed.bandits.learners.base import Learner
from unswayed.core.errors import InputError
from unswayed.core.validation import check_count
from unswayed.online import forking, saved
from unswayed.online.book import ACCEPTED, Counts
from unswayed.online.database import is_database
from unswayed.online.decisions import Decision, Decisions, Estimate, as_rewards, parse_ids
from unswayed.online.engine import Engine
from unswayed.online.settings import Arm, Settings, check_arms, listed, writable
from unswayed.storage.atomic import replacing

if TYPE_CHECKING:
    from unswayed.online.durable import DurablePolicy

_new_tuple: Callable[..., Decision] = tuple.__new__  # half the cost of `Decision(...)`


class Policy:
    """A learner that serves real decisions and takes their rewards later, in any order.

    Bad input raises `InputError`, a `ValueError`, and changes nothing.

    Args:
        learner: Any bandit learner. Its budget is in your reward units, for the policy's life.
        arms: Two or more strings or integers.
        reward_range: The least and the greatest reward.
        lower_is_better: The rewards are costs, such as delays.
        window: Seconds for which a decision stays open. Its reward, or the worst one if none has
            come, is applied only when it closes. Set this if only successes are reported.
        max_pending: A decision also closes once this many more have been made. By default
            100,000, or 10,000,000 with a window.
        costly_probabilities: Work out each decision's probability even where that is slow, as it
            is for Thompson sampling.
        seed: For tests. By default the draws come from the system's entropy, because an attacker
            who can predict them defeats the randomisation.
    """

    _reading: AbstractContextManager[object]
    _writing: AbstractContextManager[object]

    def __init__(
        self,
        learner: Learner,
        arms: Iterable[Arm],
        *,
        reward_range: tuple[float, float] = (0.0, 1.0),
        lower_is_better: bool = False,
        window: float | timedelta | None = None,
        max_pending: int | None = None,
        costly_probabilities: bool = False,
        seed: int | None = None,
    ) -> None:
        settings = Settings.checked(
            reward_range=reward_range,
            lower_is_better=lower_is_better,
            window=window,
            max_pending=max_pending,
            costly_probabilities=costly_probabilities,
            seed=seed,
        )
        self._adopt(Engine(Learner.expect(learner), check_arms(arms), settings))

    def _adopt(self, engine: Engine) -> None:
        self._engine = engine
        self._reading = self._writing = self._lock = threading.RLock()
        forking.watch(self)

    def choose(self, available: Iterable[Arm] | None = None) -> Decision:
        """Draw an arm, from among those `available` now if that is given."""
        if available is not None:
            with self._offering(available):
                return Policy.choose(self)
        # This and `update` are written flat, as each further call or `with` would add a tenth.
        try:
            self._lock.acquire()  # within `try`, or Ctrl-C could leave it held
            engine = self._engine
            if engine.plain and engine.made[0] < engine.full_at:
                engine.issue_kernel(1)
            else:
                engine.issue(1)
            numbers, _, arm, chance, _, _ = engine.chosen
            engine.latest_number = number = numbers[0]
            engine.latest_id = text = f"{engine.stem}-{number}"
            p = chance[0]
            return _new_tuple(Decision, (text, engine.arms[arm[0]], p if p == p else None))
        finally:
            self._lock.release()

    def choose_many(self, count: int, available: Iterable[Arm] | None = None) -> Decisions:
        """The decisions that `count` calls of `choose` would make."""
        count = check_count("count", count)
        if count > (limit := self.settings.max_pending):
            raise InputError(
                f"{count:,} decisions would expire each other: max_pending is {limit:,}; "
                "raise that, or make smaller batches"
            )
        with self._writing if available is None else self._offering(available):
            return self._engine.choose_many(count)

    @contextmanager
    def _offering(self, available: Iterable[Arm]) -> Iterator[None]:
        offered = listed(available, "available")  # before the lock: a generator may read the policy
        with self._writing, self._engine.offering(self._engine.mask(offered)):
            yield

    def update(self, decision: Decision | str, reward: float) -> bool:
        """Report the reward of a decision, given as itself or as its id.

        Returns:
            Whether it counts. A repeat, a reward for an expired decision and one for a retired
            arm do not; `counts` tallies them.
        """
        text = decision[0] if type(decision) is Decision else decision
        try:
            self._lock.acquire()
            engine = self._engine
            number, token, verdict, value = engine.answered
            if text is engine.latest_id:
                token[0], number[0] = engine.token, engine.latest_number
            else:
                token[0], number[0] = engine.parse(text)
            try:
                value[0] = reward
            except TypeError, ValueError:
                raise engine.bad_reward(reward) from None
            if engine.plain:
                engine.answer_kernel(1)
            else:
                engine.answer(1)
            if verdict[0] == ACCEPTED:
                return True
            engine.review()
            return False
        finally:
            self._lock.release()

    def update_many(
        self, decisions: Decisions | Iterable[Decision | str], rewards: ArrayLike
    ) -> NDArray[np.bool_]:
        """`update` for each pair in turn. If any id or reward is bad, none is taken."""
        tokens, numbers = parse_ids(decisions, self._engine.lineage)
        values = as_rewards(rewards, len(numbers))
        with self._writing:
            return self._engine.update_many(tokens, numbers, values)

    def settle(self) -> None:
        """Close the decisions whose window has passed, as every `choose` and `update` does."""
        with self._writing:
            self._engine.answer(0)

    def add_arm(self, arm: Arm) -> None:
        """Add an arm, of which nothing is known yet."""
        self.change_arms(add=[arm])

    def retire_arm(self, arm: Arm) -> None:
        """Drop an arm and what was learned of it. Rewards still to come for it are ignored."""
        self.change_arms(retire=[arm])

    def change_arms(self, *, add: Iterable[Arm] = (), retire: Iterable[Arm] = ()) -> None:
        """Retire and add several arms in one step."""
        added, retired = listed(add, "add"), listed(retire, "retire")
        if added or retired:
            with self._writing:
                self._engine.change_arms(added, self._engine.positions(retired))

    def probabilities(self, available: Iterable[Arm] | None = None) -> dict[Arm, float]:
        """Each arm's chance of being chosen next, unless more is learned first."""
        offered = None if available is None else listed(available, "available")
        with self._reading:
            engine = self._engine
            chances = engine.probabilities(engine.mask(offered))
            return dict(zip(engine.arms, chances.tolist(), strict=True))

    def estimates(self) -> dict[Arm, Estimate]:
        """Each arm's plain mean reward as reported, with expired decisions as the worst."""
        worst, reach = self.settings.worst, self.settings.reach
        with self._reading:
            arms, pages = self._engine.arms, self._engine.book
            rows = zip(arms, pages.closed.tolist(), pages.earned.tolist(), strict=True)
        return {
            arm: Estimate(n, worst + reach * total / n if n else None) for arm, n, total in rows
        }

    @property
    def counts(self) -> Counts:
        """How many decisions there have been, and what became of them and of their rewards."""
        with self._reading:
            return Counts._make(count.item() for count in self._engine.tally[: len(Counts._fields)])

    @property
    def updates(self) -> int:
        """The number of reported rewards that have been applied."""
        return self.counts.updates

    @property
    def arms(self) -> list[Arm]:
        """The current arms."""
        with self._reading:
            return list(self._engine.arms)

    @property
    def learner(self) -> Learner:
        """The learner that this policy was built with."""
        return self._engine.learner

    @property
    def settings(self) -> Settings:
        """The other arguments that this policy was built with."""
        return self._engine.settings

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything, pending decisions included. A crash leaves the old file or the new."""
        saved.check_saveable(self.learner)
        with self._reading:
            data = saved.dump(self._engine)
        with replacing(writable(path)) as draft:
            draft.write_bytes(data)

    @staticmethod
    def load(path: str | os.PathLike[str], *, fresh_draws: bool = False) -> Policy:
        """Continue a saved policy, with the very draws that it would have made.

        Args:
            fresh_draws: Unless it was seeded, draw differently from other loads of this file.
        """
        if is_database(path):
            raise InputError(f"{path} is a database, not a saved file; use Policy.open")
        engine = saved.load(io.BytesIO(Path(path).read_bytes()), os.fspath(path), Engine)
        engine.diverge(draws=fresh_draws)
        policy = Policy.__new__(Policy)
        policy._adopt(engine)
        return policy

    @staticmethod
    def open(
        path: str | os.PathLike[str],
        learner: Learner | None = None,
        arms: Iterable[Arm] | None = None,
        *,
        synchronous: bool = True,
        **settings: Any,
    ) -> DurablePolicy:
        """Create or reopen a policy that lives in an SQLite file, which processes can share.

        Args:
            learner: With `arms` and `settings`, as for `Policy`. They must match an existing
                file; leave them all out to take the file's own.
            synchronous: Wait for the disk at each call. Without that a killed process still loses
                nothing, but a power cut can lose the last calls.
        """
        from unswayed.online.durable import DurablePolicy

        return DurablePolicy(path, learner, arms, synchronous=synchronous, **settings)

    def __repr__(self) -> str:
        made, arms = int(self._engine.tally.decisions[0]), len(self._engine.arms)
        return f"<{type(self).__name__} of {self.learner!r}: {arms:,} arms, {made:,} decisions>"

    def __getstate__(self) -> tuple[Learner, bytes]:
        with self._reading:
            return self.learner, saved.dump(self._engine)

    def __setstate__(self, state: tuple[Learner, bytes]) -> None:
        engine = saved.load(io.BytesIO(state[1]), "the copy", Engine, state[0])
        engine.diverge()
        self._adopt(engine)

    def _before_fork(self) -> None:
        self._lock.acquire()

    def _after_fork(self, in_child: bool) -> None:
        if in_child:
            self._engine.diverge()
        self._lock.release()
