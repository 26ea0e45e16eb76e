"""`DurablePolicy`: one policy in an SQLite file, shared by any number of processes."""

import contextlib
import os
import reprlib
import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from unswayed.bandits.learners.base import Learner
from unswayed.core.errors import InputError
from unswayed.online import database, forking, log, saved
from unswayed.online.database import Origin
from unswayed.online.decisions import Decision
from unswayed.online.engine import Engine
from unswayed.online.policy import Policy
from unswayed.online.replica import Replica, Transaction
from unswayed.online.settings import Arm, Settings, check_arms, writable

if TYPE_CHECKING:
    import pandas as pd

_PRUNED_AT_ONCE = 2000


class DurablePolicy(Policy):
    """What `Policy.open` returns. Whatever a call has returned is already in the file.

    A full disk, or a lock held for a minute, raises `OSError`; the call may then be repeated.
    Copies, forks and pickles are further handles on the same file.
    """

    _reading: Transaction
    _writing: Transaction

    def __init__(
        self,
        path: str | os.PathLike[str],
        learner: Learner | None = None,
        arms: Iterable[Arm] | None = None,
        *,
        synchronous: bool = True,
        **settings: Any,
    ) -> None:
        self.path = writable(path).resolve()
        self._replica = replica = Replica(self.path, synchronous)
        self._reading = Transaction(replica, "BEGIN")
        self._writing = Transaction(replica, "BEGIN IMMEDIATE")
        self._lock = replica.lock
        wanted = _wanted(learner, arms, settings)
        try:
            with database.plain_errors(self.path):
                origin = self._find_or_create(wanted, learner)
            if wanted is not None:
                _check_same(self.path, origin, wanted)
            replica.learner = learner or origin.learner.build()
            current = self.arms
            if wanted is not None and set(wanted.arms) not in (set(origin.arms), set(current)):
                raise _other_arms(self.path, current, wanted.arms)
        except BaseException:
            replica.disconnect()
            raise
        forking.watch(self)

    def _find_or_create(self, wanted: Origin | None, learner: Learner | None) -> Origin:
        connect = self._replica.connect
        if self.path.exists() and (origin := database.read_origin(connect(), self.path)):
            return origin
        if wanted is None or learner is None:
            raise InputError(f"there is no policy in {self.path}; give a learner and arms")
        snapshot = saved.dump(Engine(learner, wanted.arms, wanted.settings))
        return database.create(connect("rwc"), self.path, wanted, snapshot)

    @property
    def _engine(self) -> Engine:  # type: ignore[override]
        return self._replica.engine

    def choose(self, available: Iterable[Arm] | None = None) -> Decision:
        if available is not None:
            return Policy.choose(self, available)  # which starts the transaction itself
        with self._writing:
            return Policy.choose(self)

    def update(self, decision: Decision | str, reward: float) -> bool:
        with self._writing:
            return Policy.update(self, decision, reward)

    def _take_snapshot(self) -> None:
        with self._writing:
            self._replica.ask_for_snapshot()

    def log(self) -> pd.DataFrame:
        """Every decision that has not been pruned, as `read_log` returns them."""
        return log.read_log(self.path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the log to a `.parquet` or `.csv` file, atomically."""
        log.export(self.path, self._other_file(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the present state, without the log, as a file for `Policy.load`."""
        super().save(self._other_file(path))

    def _other_file(self, path: str | os.PathLike[str]) -> Path:
        if Path(path).exists() and self.path.samefile(path):
            raise InputError(f"{path} is this policy's database, and is always up to date")
        return writable(path)

    def prune(self, before: datetime | timedelta) -> None:
        """Drop the log up to a time, or an age. What was learned and what is pending both stay."""
        if isinstance(before, timedelta):
            limit = time.time() - before.total_seconds()
        elif isinstance(before, datetime):
            limit = before.timestamp()
        else:
            raise InputError(f"before is a datetime or a timedelta, not {reprlib.repr(before)}")
        self._take_snapshot()
        with self._reading as db:
            # The snapshot's own event stays, so that the journal never loses its place.
            start, stop = db.execute(
                "SELECT (SELECT min(event) FROM journal WHERE kind != ?), "
                "min(event, coalesce((SELECT min(event) FROM journal WHERE time >= ?), event)) "
                "FROM snapshot",
                (database.ARMS, limit),
            ).fetchone()
        for first in range(start, stop, _PRUNED_AT_ONCE):  # others get their turn in between
            with self._writing as db:
                db.execute(
                    "DELETE FROM journal WHERE event >= ? AND event < ? AND kind != ?",
                    (first, min(first + _PRUNED_AT_ONCE, stop), database.ARMS),
                )

    def close(self) -> None:
        """Let go of the file. Nothing is lost if this is never called."""
        if self._replica.wrote and not self._replica.closed:
            with contextlib.suppress(OSError):  # a snapshot only spares the next reader a replay
                self._take_snapshot()
        with self._lock:
            self._replica.closed = True
            self._replica.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, type(self.learner), self._replica.synchronous)

    def _before_fork(self) -> None:
        super()._before_fork()
        self._replica.disconnect()  # a connection that crosses a fork corrupts SQLite's locks

    def _after_fork(self, in_child: bool) -> None:
        self._lock.release()


def _reopen(path: Path, _imported: type[Learner], synchronous: bool) -> DurablePolicy:
    """Unpickling the learner's class has imported it, so the file's name for it is known."""
    return DurablePolicy(path, synchronous=synchronous)


def _wanted(
    learner: Learner | None, arms: Iterable[Arm] | None, settings: dict[str, Any]
) -> Origin | None:
    if learner is None and arms is None and not settings:
        return None
    if learner is None or arms is None:
        raise InputError("give both a learner and arms, or only the path of an existing policy")
    saved.check_saveable(Learner.expect(learner))
    recipe = saved.Recipe.of(learner)
    return Origin(learner=recipe, settings=Settings.checked(**settings), arms=check_arms(arms))


def _check_same(path: Path, stored: Origin, wanted: Origin) -> None:
    old, new = {"learner": stored.learner.name}, {"learner": wanted.learner.name}
    if old == new:
        # Building it fills in any setting that a later release has added.
        old |= saved.Recipe.of(stored.learner.build()).settings
        new |= wanted.learner.settings
    pairs = [(key, old[key], new[key]) for key in old]
    pairs += [(key, value, getattr(wanted.settings, key)) for key, value in stored.settings]
    if differences := [f"{key}={a!r}, not {b!r}" for key, a, b in pairs if a != b]:
        raise InputError(f"{path} was created with {'; '.join(differences)}")


def _other_arms(path: Path, current: list[Arm], wanted: list[Arm]) -> InputError:
    held, given = set(current), set(wanted)
    differences = {
        "it lacks": [arm for arm in wanted if arm not in held],
        "it also has": [arm for arm in current if arm not in given],
    }
    told = " and ".join(f"{how} {reprlib.repr(arms)}" for how, arms in differences.items() if arms)
    return InputError(f"{path} has other arms: {told}; open it by its path and use change_arms")
