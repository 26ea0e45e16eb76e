"""One process's copy of a durable policy, kept in step with its store.

A call catches up, takes its turn, applies what others added meanwhile, acts, and appends its own
event. So a commit writes one small record however large the learner is, a reward is in the journal
once or not at all, and a process that is far behind holds nobody up.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate

from unswayed.core.errors import InputError
from unswayed.online import snapshot
from unswayed.online.durable import records
from unswayed.online.durable.store import Record, Store
from unswayed.online.events import ArmsChanged, Event, Reconfigured
from unswayed.online.state import PolicyState
from unswayed.online.status import HostStatus

# Work is counted in bytes of records. Applying an event costs about as much as this many more.
_EVENT_COST = 4000
_LEAST_BACKLOG = 5000 * _EVENT_COST
_NEAR = 2000  # events; applying more takes longer than loading a snapshot


class Replica:
    """A state and its store. Each has a lock, and the state's is free while the store works."""

    state: PolicyState

    def __init__(self, store: Store) -> None:
        self.store, self._wrote = store, False
        self._store_lock, self._guard = threading.RLock(), threading.RLock()
        self._applied: int | None = None  # the state's last event; None if it must be reloaded
        self._backlog = self._backlog_limit = 0  # the cost of the events since a snapshot was due
        self._is_busy = self._is_snapshot_due = False
        self._end = 0  # within a turn, the last event's number
        self._journalled: list[Event] = []  # by the last action

    def create(self, state: PolicyState) -> None:
        """Start the journal with a fresh state, unless another process gets there first."""
        now, progress, bound = time.time(), state.progress(), state.bound
        arms = ArmsChanged(now, state.arms.names, [])
        first: list[Event] = [arms, Reconfigured(now, bound.learner, bound.settings)]
        packed = snapshot_record(state, len(first))

        def write() -> None:
            if not self.store.head().last:
                for number, event in enumerate(first, 1):
                    self.store.append(records.encode(number, event, progress))
                self.store.put_snapshot(packed)

        self.store.turn(write)

    def reading[**P, R](self, action: Callable[Concatenate[PolicyState, P], R]) -> Callable[P, R]:
        return partial(self._alone, self._read, action)

    def writing[**P, R](self, action: Callable[Concatenate[PolicyState, P], R]) -> Callable[P, R]:
        return partial(self._alone, self._transact, self._journal, action)

    def sync(self) -> None:
        self._alone(self._catch_up)

    def status(self) -> HostStatus | None:
        return None

    def with_store[R](self, action: Callable[[Store], R]) -> R:
        with self._store_lock:
            return action(self.store)

    def _alone(self, step: Callable[..., Any], *arguments: Any) -> Any:
        with self._store_lock:
            if self._is_busy:
                raise OSError(f"{self.store.name} is in use by the call that a signal interrupted")
            try:
                self._is_busy = True
                return step(*arguments)
            finally:
                self._is_busy = False

    def _read(self, action: Callable[..., Any], *arguments: Any) -> Any:
        self._catch_up()
        return action(self.state, *arguments)

    def _transact(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Take a step, which calls `_journal`, in a turn and at the journal's end."""
        self._catch_up()
        if self.state.urgent:
            with self._guard:
                self.state.refresh()
        result = self.store.turn(partial(self._in_turn, step, arguments))
        self._applied = self._end
        if self._is_snapshot_due:
            with contextlib.suppress(OSError):  # a snapshot only spares the next reader a replay
                self._put_snapshot()
        return result

    def _in_turn(self, step: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self._end = began = self._catch_up()
        # Until the commit the state may be ahead of the store, so any failure discards it.
        self._applied, self._is_snapshot_due = None, False
        try:
            return step(*arguments)
        except InputError:  # which has changed nothing
            self._applied = None if self._journalled or self._end != began else began
            raise

    def _journal(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Act on the state, and append the events that this causes."""
        with self._guard:
            try:
                result = action(self.state, *arguments)
            finally:
                self._journalled, self.state.outbox = self.state.outbox or [], []
            progress = self.state.progress()
        for event in self._journalled:
            self._end += 1
            self.store.append(record := records.encode(self._end, event, progress))
            self._is_snapshot_due |= self._add_to_backlog(record)
            self._wrote = True
        return result

    def prune(self, before: float) -> None:
        self._alone(self._put_snapshot)
        page = partial(self.store.prune, before, records.PRUNABLE)
        while self._alone(self.store.turn, page):  # others get their turn in between
            pass

    def close(self) -> None:
        with self._store_lock:
            wrote, self._wrote = self._wrote, False
            if wrote:
                with contextlib.suppress(OSError):
                    self._alone(self._put_snapshot)
            self.store.close()

    def before_fork(self) -> None:
        self._store_lock.acquire()
        self._guard.acquire()
        self.store.disconnect()  # a connection that crosses a fork corrupts SQLite's locks

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self.state.diverge()
        self._guard.release()
        self._store_lock.release()

    def _put_snapshot(self) -> None:
        number = self._catch_up()
        with self._guard:
            taken = snapshot.take(self.state)
        record = _sealed(taken, number)
        self.store.turn(partial(self.store.put_snapshot, record))
        self._start_backlog(record)

    def _catch_up(self) -> int:
        last = self.store.head().last
        if last == self._applied:
            return last
        applied, self._applied = self._applied, None
        if applied is None:
            applied = self._load(after=0)
            if not applied:
                raise InputError(f"{self.store.name} is damaged: its snapshot is missing")
        while applied < last:
            leapt = self._load(after=applied + _NEAR) if last - applied > _NEAR else 0
            applied = leapt or self._apply_page(applied)
        if applied > last and applied > self.store.head().last:
            raise records.damaged(self.store.name, last + 1)
        self._applied = applied
        return applied

    def _apply_page(self, applied: int) -> int:
        page, name = self.store.since(applied), self.store.name
        for record in page:
            if record.number != applied + 1:
                break
            event, _ = records.decode(record, name)
            try:
                with self._guard:
                    self.state.apply(event)
            except ValueError, LookupError:
                raise records.damaged(name, record.number) from None
            applied += 1
            if self._add_to_backlog(record) and (leapt := self._load(after=applied + 1)):
                return leapt
        else:
            if page:
                return applied
        if leapt := self._load(after=applied):  # the rest has been pruned
            return leapt
        raise records.damaged(name, applied + 1)

    def _load(self, after: int) -> int:
        """Take the state from the snapshot if that is past an event, and return its number or 0."""
        if (record := self.store.snapshot(after)) is None:
            return 0
        packed = bytes(records.body_of(record, self.store.name))
        state = snapshot.unpack(packed, f"the snapshot in {self.store.name}")
        state.outbox = []
        state.diverge()
        self.state = state
        self._start_backlog(record)
        return record.number

    def _start_backlog(self, taken: Record) -> None:
        """Space snapshots in proportion to their size, to keep them a small part of the work."""
        self._backlog, self._backlog_limit = 0, _LEAST_BACKLOG + 10 * len(taken.data)

    def _add_to_backlog(self, record: Record) -> bool:
        """Say whether a snapshot falls due at this event. It is the task of the event's writer."""
        self._backlog += len(record.data) + _EVENT_COST
        if record.kind > records.REWARDED:  # a new learner is built
            self._backlog += 100 * _EVENT_COST + 50 * len(self.state.arms.live)
        if is_due := self._backlog >= self._backlog_limit:
            self._backlog = 0
        return is_due


def snapshot_record(state: PolicyState, number: int) -> Record:
    return _sealed(snapshot.take(state), number)


def _sealed(taken: snapshot.Snapshot, number: int) -> Record:
    return records.sealed(number, records.SNAPSHOT, time.time(), taken.pack(compress=False))
