"""`Policy`: a bandit learner behind a thread-safe `choose` and `update`."""

import dataclasses
import os
import reprlib
import threading
import time as clock
import weakref
from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import closing, nullcontext
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unswayed.bandits.learners.base import Learner
from unswayed.bandits.sources import Source
from unswayed.core.errors import InputError
from unswayed.core.validation import check_count
from unswayed.online import calls, changes, forking, snapshot, status, warm
from unswayed.online.arms import Arm, check_arms
from unswayed.online.decisions import Counts, Decision, Decisions, Estimate, as_ids, as_numbers
from unswayed.online.durable import log, moving, opening
from unswayed.online.durable.address import Address, is_url
from unswayed.online.durable.host import MAX_UNWRITTEN, SYNC_INTERVAL, Host, Pace
from unswayed.online.durable.sqlite import is_database
from unswayed.online.durable.sync import Replica
from unswayed.online.features import Context, Declaration, PerFeature
from unswayed.online.settings import Settings, listed, make_private, writable
from unswayed.online.state import PolicyState
from unswayed.online.status import HeavySource, Status
from unswayed.storage.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd


class _InMemory:
    """What a policy has in place of a `Replica` when it has no store."""

    def __init__(self, state: PolicyState) -> None:
        self.state, self.lock = state, threading.RLock()

    def writing[**P, R](self, action: Callable[Concatenate[PolicyState, P], R]) -> Callable[P, R]:
        bound: Callable[P, R] = action.__get__(self.state)  # quicker to call than a `partial`
        return bound

    reading = writing

    def before_fork(self) -> None:
        self.lock.acquire()

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self.state.diverge()
        self.lock.release()


class Policy:
    """A learner that serves real decisions and takes their rewards later, in any order.

    Bad input raises `InputError`, a `ValueError`, and changes nothing.

    Args:
        learner: Any bandit or contextual learner. Its budget is in your reward units, for the
            policy's life.
        arms: Two or more strings or integers.
        features: What each decision comes with: a count, a list of names, or a dict such as
            `{"age": float, "country": ["de", "fr"]}`. A plain learner only has them logged.
        shared: The features are the arms' own, for one model. It is set for you if the first
            `choose` has `actions`.
        centre: With `scale`, numbers for `(x - centre) / scale`: one for all features, a list, or
            a dict. `RobustLinUCB` finds those that are left out; other learners go without.
        scale: See `centre`.
        reward_range: The least and the greatest reward. One beyond it counts as its nearer end.
        lower_is_better: The rewards are costs, such as delays.
        window: Seconds for which a decision stays open. Its reward, or the default if none has
            come, is applied only when it closes.
        max_pending: The most decisions that can be open. By default 100,000, after which the
            oldest closes; or with a window 10,000,000, after which new ones are not learned from.
        default_reward: What an unanswered decision gets. By default the worst reward; but the
            best, if the rewards are costs and only errors are ever reported.
        source_limit: How many of a source's decisions are learned from in each period, or None
            for all of them.
        source_period: In seconds, from the source's first decision.
        sticky: A source keeps its arm for its period.
        max_retractable: How many of the latest decisions can be retracted. By default 250,000.
            With many features, this default and that of `max_pending` are lower.
        costly_probabilities: Work out each decision's probability even where that is slow, as it
            is for plain Thompson sampling.
        seed: For tests. By default the draws come from the system's entropy, because an attacker
            who can predict them defeats the randomisation.

    Examples:
        >>> from unswayed import Policy, bandits
        >>> policy = Policy(bandits.RobustUCB(budget=50), arms=["red", "green"])
        >>> decision = policy.choose(source="203.0.113.7")
        >>> policy.update(decision.id, 1.0)
        True
        >>> policy.retract(source="203.0.113.7"), policy.updates
        (1, 0)
    """

    def __init__(
        self,
        learner: Learner,
        arms: Iterable[Arm],
        *,
        features: Declaration | None = None,
        shared: bool = False,
        centre: PerFeature | None = None,
        scale: PerFeature | None = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
        lower_is_better: bool = False,
        window: float | timedelta | None = None,
        max_pending: int | None = None,
        default_reward: float | None = None,
        source_limit: int | None = 1,
        source_period: float | timedelta = timedelta(days=1),
        sticky: bool = False,
        max_retractable: int | None = None,
        costly_probabilities: bool = False,
        seed: int | None = None,
    ) -> None:
        given = locals()
        settings = Settings.checked(**{name: given[name] for name in Settings.model_fields})
        self._hold(
            _InMemory(PolicyState.fresh(Learner.expect(learner), check_arms(arms), settings))
        )

    def _hold(self, keeper: _InMemory | Replica) -> None:
        self._keeper = keeper
        self._lock = (
            keeper.lock if isinstance(keeper, _InMemory) else nullcontext()
        )  # it has its own
        self._choose_with = keeper.writing(calls.choose_with_features)
        has_features = keeper.state.settings.features
        self._choose = self._choose_with if has_features else keeper.writing(calls.choose)
        self._update = keeper.writing(calls.update)
        forking.watch(keeper)

    def _read[R](self, action: Callable[..., R], *arguments: Any) -> R:
        with self._lock:
            return self._keeper.reading(action)(*arguments)

    def _write[R](self, action: Callable[..., R], *arguments: Any) -> R:
        with self._lock:
            return self._keeper.writing(action)(*arguments)

    def choose(
        self,
        available: Iterable[Arm] | None = None,  # keyword-only parameters would slow each call
        source: Source | None = None,
        learn: bool = True,
        sticky: bool | None = None,
        context: Context | None = None,
        actions: Mapping[Any, Context] | ArrayLike | None = None,
    ) -> Decision:
        """Draw an arm.

        Args:
            available: The arms to draw from, if not all.
            source: Who is asking: an address, an account. Past `source_limit` it is still served,
                and not learned from. Only a keyed hash of it is kept.
            learn: False serves a visit that is not trusted, and learns nothing from it.
            sticky: Give the source the arm that it last got in its period, if that is available.
                Such a repeat is not learned from. By default, as the policy was built.
            context: The visit's features, by name or in order, for a model of each arm.
            actions: Or else each available arm's features, for one model that they share; as an
                array, a row for each of `arms`.
        """
        if available is not None:  # before the lock: a generator may read the policy
            available = listed(available, "available")
        if context is None:
            if actions is None:
                with self._lock:
                    return self._choose(available, source, learn, sticky)
            self._share_model(available, actions)
        with self._lock:
            return self._choose_with(available, source, learn, sticky, context, actions)

    def _share_model(self, available: Iterable[Arm] | None, actions: object) -> None:
        if actions is not None and not self._keeper.state.settings.shared:
            self._write(changes.share_model, available, actions)

    def choose_many(
        self,
        count: int | None = None,
        available: Iterable[Arm] | None = None,
        *,
        sources: Iterable[Source | None] | None = None,
        learn: bool = True,
        sticky: bool | None = None,
        contexts: Iterable[Context] | ArrayLike | None = None,
        actions: Mapping[Any, Context] | ArrayLike | None = None,
    ) -> Decisions:
        """The decisions that `count` calls of `choose` would make, with a source for each.

        Args:
            contexts: One for each decision: an array, a data frame or a list. `count` can then be
                left out.
            actions: The same for every decision.
        """
        if contexts is not None and not isinstance(contexts, Sized):
            contexts = listed(contexts, "contexts")  # type: ignore[arg-type]
        count = check_count(
            "count", len(contexts) if count is None and contexts is not None else count
        )
        given = _listed(available, "available"), _listed(sources, "sources")
        if contexts is None:
            self._share_model(given[0], actions)
        return self._write(calls.choose_many, count, *given, learn, sticky, contexts, actions)

    def update(
        self, decision: Decision | str, reward: float, time: float | datetime | None = None
    ) -> bool:
        """Report the reward of a decision, given as itself or as its id.

        Args:
            time: When it was earned, as Unix seconds or a datetime; by default now. If that is
                within the decision's window, it counts even after the window has closed.

        Returns:
            Whether it counts. A repeat and a late reward do not, nor one for a retired arm, or for
            a decision that is retracted or not learned from.
        """
        with self._lock:
            return self._update(decision, reward, time)

    def update_many(
        self,
        decisions: Decisions | Iterable[Decision | str],
        rewards: ArrayLike,
        *,
        time: ArrayLike | datetime | None = None,
    ) -> NDArray[np.bool_]:
        """`update` for each pair in turn, with one time or one each. One bad row refuses all."""
        given = as_ids(decisions)
        values = as_numbers(rewards, len(given.token), "rewards")
        return self._write(calls.update_many, given, values, time)

    def settle(self) -> None:
        """Close the decisions whose window has passed, and teach every reward that is due."""
        self._write(calls.settle)

    def retract(
        self,
        decisions: Decision | str | Decisions | Iterable[Decision | str] | None = None,
        *,
        source: Source | HeavySource | Iterable[Source | HeavySource] | None = None,
    ) -> int:
        """Take decisions back, open or closed, as if the learner had never met them.

        Args:
            decisions: A decision, an id, or many. One older than `max_retractable` is an error.
            source: Or else all that can still be retracted of a source, or of a list of them.

        Returns:
            How many were taken back. Retracting twice does no harm.
        """
        if decisions is not None and source is None:
            many = [decisions] if isinstance(decisions, Decision | str) else decisions
            return self._write(changes.retract_ids, as_ids(many))
        if decisions is not None or source is None:
            raise InputError("retract takes either decisions or source=")
        is_one = isinstance(source, str | bytes | HeavySource) or not isinstance(source, Iterable)
        return self._write(changes.retract_sources, [source] if is_one else list(source))  # type: ignore[arg-type]

    def warm_start(
        self,
        arms: Iterable[Arm] | pd.DataFrame | str | os.PathLike[str],
        rewards: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        contexts: Iterable[Context] | ArrayLike | None = None,
        **options: Any,
    ) -> None:
        """Learn from past results, as well as from what the policy has seen.

        Args:
            arms: The arm of each past decision. Or, alone, a data frame or a log file, which is
                read as the audit reads it.
            rewards: The reward of each; with `counts`, their sums.
            counts: How many decisions each row stands for.
            contexts: Each row's features; with a shared model, those of its arm.
            options: For a frame or a file, the names of its columns, such as `reward="clicked"`.
        """
        found = warm.checked(arms, rewards, counts, contexts, options, self.settings, self.arms)
        self._write(changes.warm_start, found)

    def reconfigure(self, learner: Learner | None = None, **settings: Any) -> None:
        """Change a live policy's learner, `budget` or settings, keeping what it has learned.

        Another budget keeps all of the learner's statistics. Any other learner starts from each
        arm's count and mean, which is refused for a contextual one. `reward_range`,
        `lower_is_better`, `seed` and the features cannot change.
        """
        self._write(
            changes.reconfigure, None if learner is None else Learner.expect(learner), settings
        )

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
            self._write(changes.change_arms, added, retired)

    def probabilities(
        self,
        available: Iterable[Arm] | None = None,
        *,
        context: Context | None = None,
        actions: Mapping[Any, Context] | ArrayLike | None = None,
    ) -> dict[Arm, float]:
        """Each arm's chance of being chosen next, unless more is learned first."""
        offered = _listed(available, "available")
        if context is None:
            self._share_model(offered, actions)
        return self._read(status.probabilities, offered, context, actions)

    def estimates(self) -> dict[Arm, Estimate]:
        """Each arm's plain mean reward as reported, with the default for expired decisions."""
        return self._read(status.estimates)

    def status(self) -> Status:
        """Each arm's rates, what is held or ignored, the heaviest sources and detected changes."""
        return self._read(status.status)

    @property
    def counts(self) -> Counts:
        """How many decisions there have been, and what became of them and of their rewards."""
        return self._read(status.counts)

    @property
    def updates(self) -> int:
        """The number of reported rewards that have been applied."""
        return self.counts.updates

    @property
    def arms(self) -> list[Arm]:
        """The current arms."""
        return self._read(lambda state: list(state.arms.live))

    @property
    def learner(self) -> Learner:
        """The learner in use."""
        return self._read(lambda state: state.bound.learner)  # type: ignore[no-any-return]

    @property
    def settings(self) -> Settings:
        """The other arguments in force."""
        return self._read(lambda state: state.settings)  # type: ignore[no-any-return]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything, pending decisions included. A crash leaves the old file or the new."""
        target, packed = writable(path), self._read(snapshot.take).pack()
        make_private(target)
        with replacing(target, private=True) as draft:
            draft.write_bytes(packed)

    @staticmethod
    def load(path: str | os.PathLike[str], *, fresh_draws: bool = True) -> Policy:
        """Continue a saved policy.

        Args:
            fresh_draws: Unless it was seeded, draw differently from other loads of this file.
                Without that, make the very draws that the original would have made.
        """
        if is_url(path):
            raise InputError("a policy in a database is opened with Policy.open")
        if is_database(path):
            raise InputError(f"{path} is a database, not a saved file; use Policy.open")
        state, policy = snapshot.unpack(os.fspath(path), os.fspath(path)), Policy.__new__(Policy)
        state.diverge(draws=fresh_draws)
        policy._hold(_InMemory(state))
        return policy

    @staticmethod
    def open(
        path: str | os.PathLike[str],
        learner: Learner | None = None,
        arms: Iterable[Arm] | None = None,
        *,
        name: str | None = None,
        synchronous: bool = True,
        reconfigure: bool = False,
        sync_interval: float = SYNC_INTERVAL,
        max_unwritten: int = MAX_UNWRITTEN,
        **settings: Any,
    ) -> DurablePolicy:
        """Create or reopen a policy in a database, which processes can share.

        Args:
            path: An SQLite file, or for several hosts a URL such as `postgresql://host/db`.
            learner: With `arms` and `settings`, as for `Policy`. They must match an existing
                policy's first or present ones, though any arms that it once had will do. Leave
                them all out to take its own.
            name: In PostgreSQL, which of the database's policies this is.
            synchronous: Wait for the disk at each commit. Without that a killed process still
                loses nothing, but a power cut, or a crash of PostgreSQL, can lose the last calls.
            reconfigure: Where they do not match, change the policy, keeping what it has learned.
            sync_interval: In PostgreSQL, the seconds after which a host writes its decisions and
                catches up.
            max_unwritten: In PostgreSQL, how many decisions a host holds while it cannot write.
        """
        return DurablePolicy(
            path,
            learner,
            arms,
            name=name,
            synchronous=synchronous,
            reconfigure=reconfigure,
            sync_interval=sync_interval,
            max_unwritten=max_unwritten,
            **settings,
        )

    def __repr__(self) -> str:
        state = self._keeper.state
        made, arms = state.counters.decisions.item(), len(state.arms.live)
        name = f"{type(self).__name__} of {state.bound.learner!r}"
        return f"<{name}: {arms:,} arms, {made:,} decisions>"

    def __getstate__(self) -> snapshot.Snapshot:
        return self._read(snapshot.take)

    def __setstate__(self, taken: snapshot.Snapshot) -> None:
        state = snapshot.restore(taken)
        state.diverge()
        self._hold(_InMemory(state))


class DurablePolicy(Policy):
    """What `Policy.open` returns. Whatever a call has returned is already in the database, apart
    from a PostgreSQL host's latest decisions.

    A full disk, a lock that is held too long or a database out of reach raises `OSError`; the call
    may then be repeated. Copies, forks and pickles are further handles on the same policy.

    Attributes:
        path: The SQLite file, or the address in PostgreSQL.
    """

    _keeper: Replica

    def __init__(
        self,
        path: str | os.PathLike[str],
        learner: Learner | None = None,
        arms: Iterable[Arm] | None = None,
        *,
        name: str | None = None,
        synchronous: bool = True,
        reconfigure: bool = False,
        **settings: Any,
    ) -> None:
        self.path = place = opening.locate(path, name)
        pace = Pace.taken_from(settings)
        self._options = {"synchronous": synchronous, **dict(pace)}
        wanted = opening.Wanted.checked(learner, arms, settings)
        store: Any = opening.open_store(place, synchronous, may_create=wanted is not None)
        if isinstance(place, Path):
            self._hold(opening.attach(Replica(store), wanted, reconfigure))
        else:
            self.path = store.address  # which has the name, if that was left out
            self._hold(host := opening.attach(Host(store, pace), wanted, reconfigure))
            weakref.finalize(self, host.abandon)
            host.start()

    def sync(self) -> None:
        """Write the decisions that this host holds, and catch up with the others."""
        self._keeper.sync()

    def status(self) -> Status:
        """As `Policy.status`. In PostgreSQL, its `host` says whether the database is in reach."""
        return dataclasses.replace(super().status(), host=self._keeper.status())

    def log(self) -> pd.DataFrame:
        """Every decision that has not been pruned, as `read_log` returns them."""
        if isinstance(self.path, Path):
            return log.read_log(self.path)
        self.sync()
        return log.read_log(self.path.url, name=self.path.name)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the log to a `.parquet` or `.csv` file, atomically."""
        log.export(self.log, self._other_file(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the present state, without the log, as a file for `Policy.load`."""
        super().save(self._other_file(path))

    def _other_file(self, path: str | os.PathLike[str]) -> Path:
        target = writable(path)
        if isinstance(self.path, Path) and target.exists() and self.path.samefile(target):
            raise InputError(f"{path} is this policy's database, and is always up to date")
        return target

    def copy_to(self, path: str | os.PathLike[str], *, name: str | None = None) -> None:
        """Copy the whole policy to a new SQLite file, or to a new name in PostgreSQL.

        The log, the open decisions and their ids go with it. Close the other handles first.
        """
        self.sync()
        with closing(opening.open_store(opening.locate(path, name), True, True)) as target:
            self._keeper.with_store(partial(moving.copy, target=target))

    def prune(self, before: datetime | timedelta) -> None:
        """Drop the log up to a time, or an age. What is learned, pending or retractable stays."""
        if isinstance(before, timedelta):
            limit = clock.time() - before.total_seconds()
        elif isinstance(before, datetime):
            limit = before.timestamp()
        else:
            raise InputError(f"before is a datetime or a timedelta, not {reprlib.repr(before)}")
        self.settle()
        self._keeper.prune(limit)

    def close(self) -> None:
        """Let go of the database. A PostgreSQL host first writes its decisions, as it does at exit.

        Raises:
            OSError: If it has decisions that it cannot write. It is closed all the same.
        """
        self._keeper.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, type(self.learner), self._options)


def _reopen(place: Path | Address, _imported: type[Learner], options: Any) -> DurablePolicy:
    """Unpickling the learner's class has imported it, so the store's name for it is known."""
    if isinstance(place, Path):
        return DurablePolicy(place, **options)
    return DurablePolicy(place.url, name=place.name, **options)


def _listed(values: Iterable[Any] | None, what: str) -> list[Any] | None:
    return None if values is None else listed(values, what)
