"""Reading and migrating version 1 of the SQLite file. See docs/formats.md."""

import contextlib
import itertools
import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.bandits.learners.base import Learner
from unswayed.core.errors import InputError
from unswayed.online import events, ids, snapshot
from unswayed.online.arms import Arm, check_arms
from unswayed.online.durable import records
from unswayed.online.durable.sqlite import SQLiteStore
from unswayed.online.durable.sync import snapshot_record
from unswayed.online.events import Event, Progress
from unswayed.online.kernels.rules import NEVER, rules_of
from unswayed.online.settings import Settings, make_private
from unswayed.online.state import PolicyState
from unswayed.online.version_1 import plain_learner

_CHOICES, _REWARDS, _ARMS = range(3)
_CHOICE = np.dtype("<i8, <u8, <i8, <f8, <i8, <f8")  # number, token, arm, probability, tag, time
_ANSWER = np.dtype("<i8, <u8, <i8, <f8")  # number, token, verdict, reward
_VERDICTS = np.array([events.ACCEPTED, events.FOR_RETIRED_ARM, events.REPEAT, events.LATE])


class _Row(NamedTuple):
    event: int
    kind: int
    time: float
    decisions: int
    oldest: int
    available: bytes | None
    data: bytes


@contextlib.contextmanager
def _noticing_damage(store: SQLiteStore) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"the journal in {store.name} is damaged ({reason})") from None


class _Converter:
    """Turns rows into events, and follows the arms' positions as it goes."""

    def __init__(self, store: SQLiteStore, writer: int) -> None:
        [(text,)] = store.query("SELECT json FROM origin")
        origin, self._store, self._writer = json.loads(text), store, writer
        self._learner = Learner.from_plain(plain_learner(origin["learner"]))
        self._settings = Settings(**origin["settings"])
        self.names: list[Arm] = check_arms(origin["arms"])
        self.keys = np.arange(len(self.names))

    def _progress(self, made: int, oldest: int) -> Progress:
        return Progress(made, oldest, self._settings.window is not None, self._settings.worst)

    def beginning(self) -> Iterator[tuple[Event, Progress]]:
        yield events.ArmsChanged(0.0, list(self.names), []), self._progress(0, 1)
        yield events.Reconfigured(0.0, self._learner, self._settings), self._progress(0, 1)

    def rows(self, after: int, last: float) -> Iterator[_Row]:
        later = "SELECT * FROM journal WHERE event > ? AND event <= ? ORDER BY event"
        while page := self._store.page(later, (after, last)):
            yield from map(_Row._make, page)
            after = page[-1][0]

    def merged(self, last: float) -> Iterator[tuple[Event, Progress]]:
        """The events up to `last`, a minute's to an event: enough for the log, not for a replay."""

        def group(row: _Row) -> tuple[float, ...]:
            return (row.event,) if row.kind == _ARMS else (row.event // 256, row.time // 60)

        for _, rows in itertools.groupby(self.rows(0, last), group):
            yield from self.converted(list(rows))

    def converted(self, rows: list[_Row]) -> Iterator[tuple[Event, Progress]]:
        last = rows[-1]
        progress = self._progress(last.decisions, last.oldest)
        if last.kind == _ARMS:
            change, known = json.loads(last.data), len(self.names)
            retired = sorted(set(self.keys[change["retired"]].tolist()))
            self.names += change["added"]
            kept = np.delete(self.keys, change["retired"])
            self.keys = np.append(kept, np.arange(known, len(self.names)))
            yield events.ArmsChanged(last.time, change["added"], retired), progress
            return
        choices, answers = (b"".join(r.data for r in rows if r.kind == k) for k in range(_ARMS))
        if choices:
            yield self._decided(last, np.frombuffer(choices, _CHOICE), len(rows) == 1), progress
        if answers or not choices:
            yield self._rewarded(last, np.frombuffer(answers, _ANSWER)), progress

    def _decided(self, last: _Row, old: NDArray[Any], has_offer: bool) -> events.Decided:
        rows, offer = np.zeros(len(old), events.DECISION), b""
        if (old["f2"] < 0).any():
            raise ValueError("a recorded arm does not exist")
        rows["sequence"], rows["arm"], rows["tag"] = old["f0"], self.keys[old["f2"]], old["f4"]
        rows["probability"], rows["time"] = np.minimum(old["f3"], 1.0), old["f5"]
        if has_offer and last.available is not None:
            bits = np.unpackbits(np.frombuffer(last.available, np.uint8), count=len(self.keys))
            offer = events.pack_offer(bits.view(bool))
        return events.Decided(last.time, self._writer, False, offer, rows, np.zeros((len(old), 0)))

    def _rewarded(self, last: _Row, old: NDArray[Any]) -> events.Rewarded:
        rows = np.zeros(len(old), events.REWARD)
        rows["writer"], rows["sequence"], rows["number"] = self._writer, old["f0"], old["f0"]
        rows["reward"], rows["verdict"] = old["f3"], _VERDICTS[old["f2"]]
        rows["time"] = np.where(rows["verdict"] >= events.REPEAT, math.inf, -math.inf)
        return events.Rewarded(last.time, rows)


def read_events(store: SQLiteStore) -> Iterator[tuple[Event, Progress]]:
    """What the log is made from, without changing the file."""
    with _noticing_damage(store):
        converter = _Converter(store, writer=0)
        [(last,)] = store.query("SELECT coalesce(max(event), 0) FROM journal")
        yield from converter.beginning()
        yield from converter.merged(last)


def migrate(store: SQLiteStore) -> None:
    """Rewrite the file in one transaction, so that a kill leaves the old version whole."""

    def rewrite() -> None:
        if store.version() == 1:  # or another process got there first
            with _noticing_damage(store):
                _rewrite(store)

    for file in store.path, store.beside("wal"), store.beside("shm"):
        make_private(file)
    store.turn(rewrite)


def _rewrite(store: SQLiteStore) -> None:
    [(at, packed)] = store.query("SELECT event, policy FROM snapshot")
    store.create_tables()
    numbers = itertools.count(1)
    with snapshot.SAVED.opened(packed, f"the snapshot in {store.name}") as contents:
        converter = _Converter(store, contents.header["old_writer"])
        for event, progress in itertools.chain(converter.beginning(), converter.merged(at)):
            store.append(records.encode(next(numbers), event, progress))
        _use_keys(contents.header, contents.arrays, converter)
        learners = list(map(Learner.from_plain, contents.header["learners"]))
        state = snapshot.restore(snapshot.Snapshot(learners, contents))
    _follow_old_rules(state)
    signer = state.parts.signer
    tokens = [signer.old_tokens]
    for expected, row in enumerate(converter.rows(at, math.inf), at + 1):
        [(event, progress)] = converter.converted([row])
        state.apply(event)
        if (row.event, row.decisions) != (expected, state.counters.made[0]):
            raise records.damaged(store.name, expected)
        if isinstance(event, events.ArmsChanged):
            _follow_old_rules(state)
        elif row.kind == _CHOICES:
            tokens.append(np.frombuffer(row.data, _CHOICE)["f1"])
        store.append(records.encode(next(numbers), event, progress))
    state.bind(
        signer=ids.Signer(*signer[:3], np.concatenate(tokens)), rules=rules_of(state.settings)
    )
    store.put_snapshot(snapshot_record(state, store.head().last))
    for table in "origin", "snapshot", "journal":
        store.query(f"DROP TABLE {table}")


def _use_keys(header: dict[str, Any], arrays: dict[str, Any], converter: _Converter) -> None:
    """A saved policy knows only its present arms. The journal knows all that there have been."""
    names, keys = converter.names, converter.keys
    if [names[key] for key in keys] != header["names"][: len(arrays["arms/key"])]:
        raise ValueError("its arms are not the journal's")
    header["names"], retired = list(names), np.setdiff1d(np.arange(len(names)), keys)
    arrays["recent/arm"] = np.append(keys, retired)[arrays["recent/arm"]]
    for group in "", "checkpoint/0/":
        arrays[f"{group}arms/key"], arrays[f"{group}progress/known"] = keys, np.array([len(names)])


def _follow_old_rules(state: PolicyState) -> None:
    """Version 1 inferred nothing, closed by count even in a window, and drew every choice again."""
    state.bound.input = state.bound.input._replace(lockstep=True, counts_offers=True)
    state.bound.note_absences()
    old = {"max_age": state.settings.max_pending, "max_open": NEVER}
    rules = state.parts.rules._replace(infers_patience=False, infers_default=False, **old)  # type: ignore[arg-type]
    state.bind(rules=rules)
