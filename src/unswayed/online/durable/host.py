"""A copy of a policy that decides without the database, so that many hosts can serve it.

Draws change nothing that is shared. A thread writes them in batches, and only then does this copy,
like every other, apply them, in the journal's order. A reward is committed before it is
acknowledged. If its decision is still unwritten it waits in the store, and the turn that writes the
decision takes it.

No reward ever causes decisions to be written. Otherwise a host that died would lose only decisions
that had no click, and the means would be too high.
"""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Concatenate

import numpy as np
import pydantic

from unswayed.core.errors import InputError
from unswayed.core.validation import Count, Unlimited, explain
from unswayed.online import calls, changes, events, ids
from unswayed.online.decisions import Decision, Ids
from unswayed.online.durable.sync import Replica
from unswayed.online.durable.unwritten import Run, Unwritten
from unswayed.online.kernels import buffers as ask
from unswayed.online.state import PolicyState
from unswayed.online.status import HostStatus

if TYPE_CHECKING:
    from unswayed.online.durable.postgres import PostgresStore

SYNC_INTERVAL, MAX_UNWRITTEN = 0.1, 1_000_000

_LOG = logging.getLogger("unswayed")
_RETRY = 0.5  # seconds between attempts to reach the database
_STALLED = 5.0  # seconds without room in a full buffer, after which nobody waits for any
_RETRACTION = math.nan  # in place of an early reward


class Pace(pydantic.BaseModel, frozen=True):
    """The arguments of `Policy.open` that concern one host."""

    sync_interval: Annotated[Unlimited, pydantic.Field(gt=0)] = SYNC_INTERVAL
    max_unwritten: Count = MAX_UNWRITTEN

    @classmethod
    def taken_from(cls, settings: dict[str, Any]) -> Pace:
        try:
            return cls(**{key: settings.pop(key) for key in cls.model_fields if key in settings})
        except pydantic.ValidationError as error:
            raise explain(error, "Policy.open") from None


class Host(Replica):
    store: PostgresStore

    def __init__(self, store: PostgresStore, pace: Pace) -> None:
        super().__init__(store)
        self._interval, self._unwritten = pace.sync_interval, Unwritten(pace.max_unwritten)
        self._serving: PolicyState | None = None  # `state`, except while that is being reloaded
        self._error: str | None = None
        self._synced_at, self._is_stalled, self._is_closed = time.monotonic(), False, False
        self._worker: threading.Thread | None = None
        self._wake, self._has_room = threading.Event(), threading.Condition(self._guard)

    def start(self) -> None:
        self._worker = threading.Thread(target=self._work, name="unswayed-sync", daemon=True)
        self._worker.start()

    def status(self) -> HostStatus:
        lag = time.monotonic() - self._synced_at
        return HostStatus(self._error, lag, self._unwritten.count, self._unwritten.unrecorded)

    def writing[**P, R](self, action: Callable[Concatenate[PolicyState, P], R]) -> Callable[P, R]:
        if action in (calls.choose, calls.choose_with_features, calls.choose_many):
            return partial(self._decide, action)
        if action in (calls.update, calls.update_many):
            return partial(self._online, self._transact, self._reward, action)
        step = self._retract if action is changes.retract_ids else self._journal
        return partial(self._online, self._after_own_decisions, step, action)

    def reading[**P, R](self, action: Callable[Concatenate[PolicyState, P], R]) -> Callable[P, R]:
        return partial(self._read_freshest, action)

    def sync(self) -> None:
        self._online(self._write_decisions)

    def _live(self) -> PolicyState:
        if self._is_closed or self._serving is None:
            raise InputError(f"this handle on {self.store.name} has been closed")
        return self._serving

    def _decide(self, action: Callable[..., Any], *arguments: Any) -> Any:
        with self._guard:
            if self._unwritten.room <= 0:
                self._await_room()
            state = self._live()
            result = action(state, *arguments)
            event: Any = state.outbox.pop()  # type: ignore[union-attr]
            if event.sticky:
                event, changed = self._unwritten.stick(event, state)
                for place in changed:
                    result = _with_arm(result, place, state.arms.names[event.rows["arm"][place]])
            self._unwritten.add(event, state)
        return result

    def _await_room(self) -> None:
        """A caller that outruns a working database is slowed, so that nothing is lost."""
        if not self._is_stalled:
            self._wake.set()
            self._has_room.wait_for(lambda: self._unwritten.room > 0 or self._error, _STALLED)
            if self._unwritten.room <= 0:
                self._is_stalled = True
                _LOG.warning("%s: the buffer is full, so decisions go unrecorded", self.store.name)

    def _read_freshest(self, action: Callable[..., Any], *arguments: Any) -> Any:
        if not self._error:
            harmless = [OSError] if self._serving else []
            with self._store_lock, contextlib.suppress(*harmless):
                if not self._error:  # which the call before may have just found
                    self.sync()
        with self._guard:
            return action(self._live(), *arguments)

    def _online(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Take a step that needs the database, and note how that went."""
        return self._alone(self._noting_outcome, step, arguments)

    def _noting_outcome(self, step: Callable[..., Any], arguments: Any) -> Any:
        try:
            result = step(*arguments)
        except OSError as error:
            self._applied = None  # after a failover, the journal may not be the one we followed
            self._note_failure(error)
            raise
        if self._error:
            self._error = None
            _LOG.warning("%s is back", self.store.name)
        with self._guard:
            self._live().refresh()
        return result

    def _note_failure(self, error: Exception) -> None:
        if not self._error:
            _LOG.warning("%s; decisions go on, and rewards are refused", error)
        with self._guard:
            self._error = str(error)
            self._has_room.notify_all()

    def _transact(self, step: Callable[..., Any], *arguments: Any) -> Any:
        return self._persisting(super()._transact, step, *arguments)

    def _persisting(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """A connection may have died unnoticed, or been cut off while a turn was compiling."""
        was_connected = self.store.is_connected
        try:
            return step(*arguments)
        except OSError as error:
            if self.store.is_in_doubt or isinstance(error, TimeoutError) or not was_connected:
                raise
        self._applied = None
        return step(*arguments)

    def _catch_up(self) -> int:
        asked_at, applied = time.monotonic(), super()._catch_up()
        with self._guard:
            state, old = self.state, self._serving
            if old is not None and old is not state:
                state.buffers.writer.own[:] = old.buffers.writer.own
                state.buffers.writer.sequence[:] = old.buffers.writer.sequence
                state.bound.input.own_stream[:] = old.bound.input.own_stream
            state.detached, state.skew = ask.DETACHED, self.store.skew
            self._serving, self._synced_at = state, asked_at
        return applied

    def _write_decisions(self) -> None:
        with self._guard:
            left = self._unwritten.seal()
        if not left:
            self._persisting(self._catch_up)
        while left:
            with self._guard:
                runs = self._unwritten.oldest(left)
            self._transact(self._write_runs, runs)
            with self._guard:
                self._unwritten.drop(len(runs))
                self._is_stalled, left = False, left - len(runs)
                self._has_room.notify_all()

    def _write_runs(self, runs: list[Run]) -> None:
        state, now = self.state, time.time() + self.store.skew
        last = np.frombuffer(runs[-1].rows, events.DECISION)["sequence"][-1].item()
        early = np.zeros(0, events.REWARD)
        if released := self.store.release(state.buffers.writer.own.item(), last):
            early = np.array([(*reward, 0, 0) for reward in released], events.REWARD)
        for run in runs:
            for piece in run.pieces(state, now):
                due = np.searchsorted(early["sequence"], piece.rows["sequence"][-1], "right")
                self._journal(_record_piece, piece, early[:due])
                early = early[due:]

    def _after_own_decisions(self, step: Callable[..., Any], *arguments: Any) -> Any:
        self._write_decisions()
        return self._transact(step, *arguments)

    def _reward(self, action: Callable[..., Any], *arguments: Any) -> Any:
        result = self._journal(action, *arguments)
        rows = self._journalled[0].rows if self._journalled else np.zeros(0, events.REWARD)  # type: ignore[union-attr]
        if not len(places := np.flatnonzero(rows["verdict"] == events.EARLY)):
            return result
        early = rows[places]
        counted = self.store.hold(early[["writer", "sequence", "reward", "time"]].tolist())
        with self._guard:
            if (is_own := early["writer"] == self.state.buffers.writer.own).any():
                limit = self.state.settings.source_limit
                counted[is_own] &= self._unwritten.would_count(early["sequence"][is_own], limit)
        if not isinstance(result, np.ndarray):
            return bool(counted[0])
        result[places] = counted
        return result

    def _retract(self, action: Callable[..., int], given: Ids) -> int:
        count, writers = self._journal(action, given), self.state.parts.writers
        early = [
            (writer, sequence, _RETRACTION, 0.0)
            for writer, sequence in zip(given.writer.tolist(), given.sequence.tolist(), strict=True)
            if sequence > writers.latest[ids.writer_slot(writers, writer)]
        ]
        return int(count + (self.store.hold(early).sum() if early else 0))

    def _work(self) -> None:
        while not self._is_closed:
            pause = _RETRY if self._error else self._interval
            self._wake.wait(min(pause, threading.TIMEOUT_MAX))
            self._wake.clear()
            try:
                self.sync()
            except Exception as error:  # such as damage, or a learner that this host lacks
                if not self._is_closed:
                    self._note_failure(error)

    def close(self) -> None:
        with self._store_lock:
            if self._is_closed:
                return
            try:
                self.sync()
                super().close()
            except OSError as error:
                if lost := self._unwritten.count:
                    raise OSError(f"{lost:,} decisions could not be written: {error}") from None
            finally:
                self._is_closed = True
                self._wake.set()
                self.store.close()

    def abandon(self) -> None:
        """Close a handle that is collected, or still open at exit, where nobody could catch."""
        if threading.current_thread() is self._worker:  # the collector ran in the midst of a sync
            threading.Thread(target=self.abandon).start()
            return
        try:
            self.close()
        except (OSError, InputError) as error:
            _LOG.warning("%s", error)

    def after_fork(self, in_child: bool) -> None:
        """The parent writes the decisions that it made."""
        if in_child and not self._is_closed:
            self._live().diverge()
            self._unwritten = Unwritten(self._unwritten.most)
            self._wake, self._has_room = threading.Event(), threading.Condition(self._guard)
            self.start()
        super().after_fork(in_child)


def _with_arm(result: Any, place: int, arm: Any) -> Any:
    if isinstance(result, Decision):
        return result._replace(arm=arm, probability=1.0)
    result.arms[place], result.probabilities[place] = arm, 1.0
    return result


def _record_piece(state: PolicyState, piece: events.Decided, early: np.ndarray) -> None:
    """Some decisions, and what came for them before they were written."""
    state.record(piece)
    is_retraction = np.isnan(early["reward"])
    if not is_retraction.all():
        state.record(events.Rewarded(piece.time, early[~is_retraction]))
    if is_retraction.any():
        made = piece.rows["sequence"][piece.rows["standing"] == events.LEARNED]
        places = np.flatnonzero(np.isin(made, early["sequence"][is_retraction]))
        if numbers := (state.counters.made.item() + 1 - len(made) + places).tolist():
            state.record(events.Retracted(piece.time, numbers))
