"""The decisions that a host has served and has yet to write."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unswayed.core.arrays import Ints
from unswayed.online import events, ids
from unswayed.online.events import DECISION, LEARNED, STICKY_REPEAT, UNTRUSTED, Decided
from unswayed.online.kernels.buffers import CHUNK
from unswayed.online.kernels.learning import RETIRED
from unswayed.online.state import PolicyState

_RUN_OVERHEAD = 500  # bytes
_MOST_RUNS, _MOST_BYTES = 500, 2**22  # in one turn


@dataclass(slots=True)
class Run:
    """Consecutive decisions among the same arms."""

    sticky: bool
    offer: bytes
    keys: Ints  # (arms,) those that were live, to which `offer` refers
    drawn_by: tuple[type, int]
    rows: bytearray = field(default_factory=bytearray)
    memo: bytearray = field(default_factory=bytearray)

    @property
    def size(self) -> int:
        return len(self.rows) + len(self.memo) + len(self.offer) + _RUN_OVERHEAD

    def pieces(self, state: PolicyState, now: float) -> Iterator[Decided]:
        """Events for the decisions that the state lacks: a commit that seemed to fail may not have.

        No piece is so long that its first decision would close before its last was made.
        """
        writer, writers = state.buffers.writer.own.item(), state.parts.writers
        rows = np.frombuffer(bytearray(self.rows), DECISION)
        # A replaced learner's tickets mean nothing to the present one, and nor do a retired arm's.
        # They are marked first, so that this copy applies just the rows that the others will read.
        is_stale = state.bound.input.positions[rows["arm"]] == RETIRED
        is_stale |= self.drawn_by != _learner_in(state)
        rows["standing"][is_stale & (rows["standing"] != STICKY_REPEAT)] = UNTRUSTED
        memo = np.frombuffer(bytes(self.memo)).reshape(len(rows), -1)
        is_new = rows["sequence"] > writers.latest[ids.writer_slot(writers, writer)]
        offer, size = self._offer_in(state), min(CHUNK, state.settings.max_pending)
        for start in range(len(rows) - int(is_new.sum()), len(rows), size):
            piece = slice(start, start + size)
            yield Decided(now, writer, self.sticky, offer, rows[piece].copy(), memo[piece])

    def _offer_in(self, state: PolicyState) -> bytes:
        """The arms, or the learner, may have changed since the draws."""
        live = state.bound.input.keys
        if not state.bound.can.subsets:
            return b""
        if live is self.keys:
            return self.offer
        had = (
            self.keys[events.unpack_offer(self.offer, len(self.keys))] if self.offer else self.keys
        )
        offered = np.isin(live, had)
        return events.pack_offer(offered) if 0 < offered.sum() < len(live) else b""


def _learner_in(state: PolicyState) -> tuple[type, int]:
    """This changes when another learner takes over, and not with a new budget."""
    return type(state.bound.learner), state.bound.input.inherited.item()


class Unwritten:
    """A queue of runs, of the size of `most` plain decisions. The caller keeps threads apart.

    Attributes:
        unrecorded: Decisions that came while it was full.
    """

    def __init__(self, most: int) -> None:
        self.most, self.count, self.unrecorded = most, 0, 0
        self.room = most * DECISION.itemsize + _RUN_OVERHEAD  # bytes
        self._runs: deque[Run] = deque()
        self._open: Run | None = None  # the last run, unless it is being written
        self._arms: dict[int, int] = {}  # the last arm of each source, by their keys

    def add(self, event: Decided, state: PolicyState) -> None:
        _, _, sticky, offer, rows, memo = event
        if self.room <= 0:
            self.unrecorded += len(rows)
            return
        run, keys = self._open, state.bound.input.keys
        kind = sticky, offer, _learner_in(state)
        if not (run and run.keys is keys and (run.sticky, run.offer, run.drawn_by) == kind):
            self._runs.append(run := Run(sticky, offer, keys, kind[-1]))
            self._open, self.room = run, self.room - run.size
        run.rows += rows.tobytes()
        run.memo += memo.tobytes()
        self.room -= rows.nbytes + memo.nbytes
        self.count += len(rows)
        if len(run.rows) >= _MOST_BYTES:
            self._open = None
        if any(sources := rows["source"].tolist()) and (sticky or rows.item(0)[-1] != UNTRUSTED):
            self._arms.update(zip(sources, rows["arm"].tolist(), strict=True))

    def stick(self, event: Decided, state: PolicyState) -> tuple[Decided, list[int]]:
        """Give sources the arms that the state cannot know of yet, and say which rows changed."""
        learner, rows, changed, here = state.bound.input, event.rows.copy(), [], dict[int, int]()
        for place, (source, drawn) in enumerate(rows[["source", "arm"]].tolist()):
            arm = here.get(source, self._arms.get(source)) if source else None
            at = RETIRED if arm is None else learner.positions[arm]
            if (
                arm is None
                or at == RETIRED
                or (event.offer and not learner.availability.offered[at])
            ):
                here[source] = drawn
                continue
            rows[["arm", "probability", "tag", "standing"]][place] = arm, 1.0, 0, STICKY_REPEAT
            changed.append(place)
        return event._replace(rows=rows), changed

    def would_count(self, sequences: Ints, limit: int | None) -> NDArray[np.bool_]:
        """Whether these decisions are to be learned from, for all that this host knows."""
        rows = np.frombuffer(b"".join(run.rows for run in self._runs), DECISION)
        if not len(rows):
            return np.zeros(len(sequences), bool)
        places = np.searchsorted(rows["sequence"], sequences).clip(max=len(rows) - 1)
        counts = rows["standing"] == LEARNED
        if limit and rows["source"][places].any():
            rivals = np.flatnonzero(counts & (rows["source"] != 0))
            rivals = rivals[np.argsort(rows["source"][rivals], kind="stable")]
            sources: NDArray[Any] = rows["source"][rivals]
            counts[rivals] = np.arange(len(rivals)) - np.searchsorted(sources, sources) < limit
        found: NDArray[np.bool_] = counts[places] & (rows["sequence"][places] == sequences)
        return found

    def seal(self) -> int:
        """Let no run grow any more, and return their number."""
        self._open = None
        return len(self._runs)

    def oldest(self, most: int) -> list[Run]:
        """As many runs as one turn should write, which is at least one."""
        runs, size = [], 0
        for run in itertools.islice(self._runs, min(most, _MOST_RUNS)):
            runs.append(run)
            if (size := size + run.size) >= _MOST_BYTES:
                break
        return runs

    def drop(self, count: int) -> None:
        """Forget the oldest runs, which have been written."""
        for _ in range(count):
            run = self._runs.popleft()
            self.room += run.size
            self.count -= len(run.rows) // DECISION.itemsize
            if self._arms:
                for source in np.frombuffer(run.rows, DECISION)["source"].tolist():
                    self._arms.pop(source, None)
