"""A policy's state as plain data: a header and arrays. See docs/formats.md."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic
from numpy.typing import NDArray

from unswayed._version import __version__
from unswayed.bandits import sources
from unswayed.bandits.learners.base import Learner, Statistics, arrays_of
from unswayed.core.arrays import Ints
from unswayed.online import ids, version_1
from unswayed.online.arms import Arm, ArmNames, check_arms
from unswayed.online.bound_learner import BoundLearner, inherited
from unswayed.online.events import ArmsChanged, Reconfigured, WarmStarted, learner_from
from unswayed.online.history import Checkpoint, History, Mark
from unswayed.online.kernels import ring, silence
from unswayed.online.kernels.rules import source_rule
from unswayed.online.settings import Settings
from unswayed.online.state import PolicyState
from unswayed.storage.archive import Archive, Arrays, Contents

SAVED = Archive("policy", version=2, migrations={1: version_1.migrate_saved})

_Whole = Annotated[int, pydantic.Field(ge=0, le=2**62)]
_Word = Annotated[int, pydantic.Field(ge=0, lt=2**64)]
_STEADY = "writer", "sequence", "tag", "offer"  # columns that are stored as their differences


class _Configuration(pydantic.BaseModel):
    learner: _Whole  # its place in the list of learners
    settings: Settings


class _Mark(pydantic.BaseModel):
    steps: _Whole
    made: _Whole
    oldest: _Whole
    change: ArmsChanged | WarmStarted | _Configuration | None
    checkpoint: _Configuration | None


class _Header(_Configuration):
    release: str
    names: list[Arm]
    counts: dict[str, _Whole]
    marks: Annotated[list[_Mark], pydantic.Field(min_length=1)]
    own_stream: _Word
    clock: float
    stale: _Whole
    urgent: bool
    solvent_at: int
    old_writer: int
    old_first: _Whole


class Snapshot(NamedTuple):
    """The learners are apart, so that a copy can have one that could not be saved."""

    learners: list[Learner]
    contents: Contents

    def pack(self, compress: bool = True) -> bytes:
        header = self.contents.header | {"learners": [one.to_plain() for one in self.learners]}
        return SAVED.pack(header, self.contents.arrays, compress=compress)


def unpack(source: str | bytes, name: str) -> PolicyState:
    """The state in a file, or in the bytes of one."""
    with SAVED.opened(source, name) as contents:
        learners = list(map(learner_from, contents.header["learners"]))
        return restore(Snapshot(learners, contents))


def take(state: PolicyState) -> Snapshot:
    """A copy of everything."""
    parts, history = state.parts, state.history
    learners: list[Learner] = []

    def configuration(of: BoundLearner | Checkpoint | Reconfigured) -> _Configuration:
        if not any(of.learner is known for known in learners):
            learners.append(of.learner)
        place = next(place for place, known in enumerate(learners) if known is of.learner)
        return _Configuration(learner=place, settings=of.settings)

    def plain(mark: Mark) -> _Mark:
        change = mark.change
        return _Mark(
            **dict(zip(("steps", "made", "oldest"), mark[:3], strict=True)),
            change=configuration(change) if isinstance(change, Reconfigured) else change,
            checkpoint=mark.checkpoint and configuration(mark.checkpoint),
        )

    header = _Header.model_construct(
        **dict(configuration(state.bound)),
        release=__version__,
        names=state.arms.names,
        counts={name: count.item() for name, count in state.counters._asdict().items()},
        marks=list(map(plain, history.marks)),
        own_stream=parts.learner.own_stream.item(),
        clock=state.signals.clock.item(),
        stale=state.signals.stale.item(),
        urgent=bool(state.urgent),
        solvent_at=state.solvent_at,
        old_writer=parts.signer.old_writer,
        old_first=parts.signer.old_first,
    )
    rows, steps = ring.contents(parts.ring, history.marks[0].steps)
    columns = {n: _differences(c) if n in _STEADY else c for n, c in rows._asdict().items()}
    offers = history.offers
    live = {
        "silence": parts.silence._asdict(),
        "sources": sources.saved(parts.sources),
        "ids": {"secret": parts.signer.secret, "old_tokens": parts.signer.old_tokens},
        # Caches rebuilt from the statistics can differ in their last bits.
        "kernel": _caches(state.bound),
    }
    groups = {group: {n: a.copy() for n, a in some.items()} for group, some in live.items()}
    groups["ids"]["writers"] = ids.writer_rows(parts.writers)
    groups["recent"] = columns | {"steps": _differences(steps)}
    groups["offers"] = {
        "key": np.array(list(offers), np.int64),
        "length": np.array(list(map(len, offers.values())), np.int64),
        "bits": np.frombuffer(b"".join(offers.values()), np.uint8),
    }
    for place, mark in enumerate(history.marks):
        groups[f"checkpoint/{place}"] = mark.checkpoint.arrays if mark.checkpoint else {}
    arrays = {f"{group}/{n}": a for group, some in groups.items() for n, a in some.items()}
    return Snapshot(
        learners, Contents(header.model_dump(mode="json"), state.bound.saved() | arrays)
    )


def restore(snapshot: Snapshot) -> PolicyState:
    """The state that was taken, with the same draws to come and ids of its own.

    Raises:
        ValueError: If it has an index that a kernel could not trust.
    """
    (learners, contents), header = snapshot, _Header(**snapshot.contents.header)
    known, tags = len(header.names), _summed(contents.arrays["recent/tag"])
    numbers = header.counts["first"] + np.arange(len(tags))
    past = (contents.group(f"checkpoint/{place}") for place in range(len(header.marks)))
    takeovers = sorted({inherited(contents.arrays), *map(inherited, past)})
    drawn_by = np.searchsorted(takeovers, numbers) - 1  # a tag means nothing to another learner

    def checkpoint(made: _Configuration, arrays: Arrays) -> Checkpoint:
        saved = Contents({}, arrays)
        had = saved.checked("progress/known", "i", (1,), 2, known).item()
        keys = saved.checked("arms/key", "i", (len(arrays["arms/key"]),), 0, had - 1)
        _require(keys.dtype == np.int64 and len(keys) > 1 and (np.diff(keys) > 0).all(), "arms")
        rounds = saved.checked("progress/rounds", "i", (1,), 0, 2**62).item()
        saved.checked("progress/taught", "i", (1,), 0, rounds)
        for name, most in ("closed", 2**62), ("silent", 2**62), ("missed", rounds):
            saved.checked(f"arms/{name}", "i", keys.shape, 0, most)
        saved.checked("arms/earned", "f", keys.shape, 0, 2.0**62)
        saved.checked("arms/missed_share", "f", keys.shape, 0, 1)
        if "features/changes" in arrays:
            saved.checked("features/changes", "i", (len(made.settings.features),), 0, 2**62)
        learner, groups = learners[made.learner], (saved.group("per_arm"), saved.group("shared"))
        has_nan = any(np.isnan(array).any() for group in groups for array in group.values())
        _require(not (has_nan and learner.is_built_in()), "statistics")
        own_tags = tags[drawn_by == takeovers.index(inherited(arrays))]
        _require(learner.is_sound(Statistics(*groups), own_tags), "statistics")
        return Checkpoint(learner, made.settings, arrays)

    def mark(place: int, plain: _Mark) -> Mark:
        change: Any = plain.change
        if isinstance(change, _Configuration):
            change = Reconfigured(0.0, learners[change.learner], change.settings)
        arrays = contents.group(f"checkpoint/{place}")
        kept = None if plain.checkpoint is None else checkpoint(plain.checkpoint, arrays)
        return Mark(plain.steps, plain.made, plain.oldest, change, kept)

    own_stream = np.array([header.own_stream], np.uint64)
    bound = BoundLearner.restored(*checkpoint(header, contents.arrays), own_stream)
    if header.release == __version__:
        _restore_caches(bound, contents.group("kernel"))
    history = History([mark(*pair) for pair in enumerate(header.marks)], _offers(contents))
    _check_marks(history, bound)
    keys = bound.input.keys.tolist()
    _require(len(bound.input.positions) == known, "arms")
    check_arms([header.names[key] for key in keys])
    quiet = silence.blank_silence()
    for name, view in quiet._asdict().items():
        most = 1 if view.dtype == float else 2**62
        view[:] = contents.checked(f"silence/{name}", view.dtype.kind, view.shape, 0, most)
    table = sources.restored(contents.group("sources"), *source_rule(header.settings))
    contents.checked("sources/arm", "i", (table.size.item(),), 0, known - 1)
    writers = contents.checked("ids/writers", "i", (len(contents.arrays["ids/writers"]), 3), 0)
    secret = contents.checked("ids/secret", "u", (2,)).astype(np.uint64)
    old_tokens = contents.arrays["ids/old_tokens"].astype(np.uint64).ravel()
    state = PolicyState(
        ArmNames(header.names, keys),
        bound,
        history,
        _restored_ring(contents, header, history, bound),
        quiet,
        table,
        ids.writer_table(writers),
        ids.Signer(secret, header.old_writer, header.old_first, old_tokens),
    )
    state.signals.clock[0], state.signals.stale[0] = header.clock, header.stale
    state.now[0] = header.clock
    state.urgent, state.solvent_at = header.urgent, header.solvent_at
    return state


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not add up")


def _differences(values: Ints) -> NDArray[Any]:
    """Runs and counting take a byte or two each."""
    steps = np.diff(values, prepend=0)
    widest = int(max(steps[1:].max(initial=0), -steps[1:].min(initial=0)))
    kind = np.dtype(np.min_scalar_type(-1 - min(widest, 2**62))).newbyteorder("<")
    return np.concatenate([steps[:1].astype("<i8").view(kind), steps[1:].astype(kind)])


def _summed(differences: NDArray[Any]) -> Ints:
    width = 8 // differences.itemsize  # the first value takes a whole word
    first = differences[:width].view("<i8")
    return np.cumsum(np.concatenate([first, differences[width:].astype(np.int64)]))


def _caches(bound: BoundLearner) -> Arrays:
    return arrays_of(bound.state) if bound.learner.implements("statistics") else {}


def _restore_caches(bound: BoundLearner, saved: Arrays) -> None:
    """Take the saved caches in place of those that the statistics give, if they are plausible."""
    rebuilt, arms = _caches(bound), len(bound.input.keys)
    if saved.keys() == rebuilt.keys() and all(_fits(saved[n], rebuilt[n], arms) for n in rebuilt):
        for name, array in rebuilt.items():
            array[...] = saved[name]


def _fits(saved: NDArray[Any], rebuilt: NDArray[Any], arms: int) -> bool:
    """Wherever the two differ, an integer could be an index."""
    if (saved.dtype, saved.shape) != (rebuilt.dtype, rebuilt.shape):
        return False
    other = saved[(saved != rebuilt) & (rebuilt == rebuilt)]
    return bool(
        (other == other if other.dtype.kind == "f" else (other >= 0) & (other < arms)).all()
    )


def _offers(contents: Contents) -> dict[int, bytes]:
    keys, bits = contents.arrays["offers/key"].tolist(), contents.arrays["offers/bits"].tobytes()
    ends = np.cumsum([0, *contents.arrays["offers/length"]]).tolist()
    return {key: bits[a:b] for key, a, b in zip(keys, ends[:-1], ends[1:], strict=True)}


def _check_marks(history: History, bound: BoundLearner) -> None:
    """The arms that each change leads to must be those of the next checkpoint."""
    origin = history.marks[0].checkpoint
    if origin is None:
        raise ValueError("its history has no beginning")
    keys, known = origin.arrays["arms/key"], origin.arrays["progress/known"].item()
    for mark in history.marks[1:]:
        if isinstance(change := mark.change, ArmsChanged):
            added = np.arange(known, known + len(change.added))
            keys, known = np.append(keys[~np.isin(keys, change.retired)], added), known + len(added)
        elif isinstance(change, WarmStarted):
            counts, sums = np.array([change.counts, change.sums])
            _require(np.isin(change.arms, keys).all() and (counts >= sums).all(), "warm starts")
        if mark.checkpoint:
            had = mark.checkpoint.arrays
            _require(
                np.array_equal(had["arms/key"], keys) and had["progress/known"] == known, "arms"
            )
    _require(np.array_equal(keys, bound.input.keys) and known == len(bound.input.positions), "arms")


def _restored_ring(
    contents: Contents, header: _Header, history: History, bound: BoundLearner
) -> ring.Ring:
    counters, marks = ring.blank_counters(), history.marks
    for name, count in counters._asdict().items():
        count[0] = header.counts[name]
    first, oldest, made = (header.counts[name] for name in ("first", "oldest", "made"))
    recent = contents.group("recent")
    rows = ring.Rows._make(
        _summed(recent[n]) if n in _STEADY else recent[n] for n in ring.Rows._fields
    )
    steps, size = _summed(recent["steps"]), made + 1 - first
    contents.checked("recent/arm", "i", (size,), 0, len(header.names) - 1)
    contents.checked("recent/status", "i", (size,), 0, ring.RETRACTED)
    is_open, places = ring.is_open(rows.status), [mark.steps for mark in marks]
    commits = steps[steps & 1 == 0] >> 1
    _require(
        all(len(column) == size for column in rows)
        and rows.memo.shape[1:] == bound.input.memo.shape[1:]
        and 1 <= first <= marks[0].oldest <= oldest <= made + 1
        and is_open.sum() == counters.pending[0]
        and not is_open[: oldest - first].any()
        and not ((rows.reward < 0) | (rows.reward > 1)).any()
        and not ((rows.probability <= 0) | (rows.probability > 1)).any()
        and places == sorted(places)
        and places[-1] <= places[0] + len(steps) == counters.steps[0]
        and len(steps) <= 2 * size
        and ((2 * first <= steps) & (steps <= 2 * made + 1)).all()
        and np.array_equal(commits, np.arange(marks[0].made + 1, made + 1))
        and np.isin(rows.offer[commits - first], [0, *history.offers]).all(),
        "pending decisions",
    )
    return ring.filled(rows, steps, counters)
