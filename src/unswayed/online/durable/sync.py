"""One process's copy of a durable policy, kept in step with its store.

A call catches up, takes its turn, applies what others added meanwhile, acts, and appends its own
event. So a commit writes one small record however large the learner is, a reward is in the journal
once or not at all, and a process that is far behind holds nobody up.
"""

import contextlib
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

# Work is counted in bytes of records. Applying an event costs about as much as this many more.
_EVENT_COST = 4000
_LEAST_BACKLOG = 5000 * _EVENT_COST
_NEAR = 2000  # events; applying more takes longer than loading a snapshot


class Replica:
    """A state and its store. The caller keeps threads apart."""

    state: PolicyState

    def __init__(self, store: Store) -> None:
        self.store, self.wrote = store, False
        self._applied: int | None = None  # the state's last event; None if it must be reloaded
        self._backlog = self._backlog_limit = 0  # the cost of the events since a snapshot was due
        self._is_busy = False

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
        return partial(self._alone, self._write, action)

    def _alone(self, step: Callable[..., Any], *arguments: Any) -> Any:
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

    def _write(self, action: Callable[..., Any], *arguments: Any) -> Any:
        self._catch_up()
        if self.state.urgent:
            self.state.refresh()
        result, self._applied, is_due = self.store.turn(partial(self._act, action, arguments))
        if is_due:
            with contextlib.suppress(OSError):  # a snapshot only spares the next reader a replay
                self._put_snapshot(self.state)
        return result

    def _act(self, action: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, int, bool]:
        number, is_due = self._catch_up(), False
        # Until the commit the state may be ahead of the store, so any failure discards it.
        self._applied, outbox = None, self.state.outbox
        assert outbox is not None
        try:
            result = action(self.state, *arguments)
        except InputError:  # which has changed nothing
            self._applied = None if outbox else number
            raise
        for event in outbox:
            number += 1
            self.store.append(record := records.encode(number, event, self.state.progress()))
            is_due |= self._add_to_backlog(record)
            self.wrote = True
        outbox.clear()
        return result, number, is_due

    def save_snapshot(self) -> None:
        self.reading(self._put_snapshot)()

    def _put_snapshot(self, state: PolicyState) -> None:
        assert self._applied is not None
        record = snapshot_record(state, self._applied)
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
    packed = snapshot.take(state).pack(compress=False)
    return records.sealed(number, records.SNAPSHOT, time.time(), packed)
