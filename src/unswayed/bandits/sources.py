"""The limit on how many of a source's decisions are learned from, for simulators and policies.

A source's period begins at its first decision, and the first `limit` decisions in it count.
Rewards play no part, since a rule that looked at them would bias the means.

When more sources come than the table holds, it keeps a random half of them, then a quarter, and
so on, and only those count. So a flood neither stops the learning nor lets a source count again.
The sample widens once the sources that it dropped would have been forgotten anyway.

The entries follow from the sequence of `admit` calls alone, whatever the table's capacity.
"""

import hashlib
import math
import reprlib
import struct
from collections.abc import Callable, Mapping
from ipaddress import IPv4Address, IPv6Address
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.linking import cold
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.errors import InputError

type Source = str | int | IPv4Address | IPv6Address | UUID

MOST_SOURCES = 2**22  # at 32 bytes each; three quarters of them can be in their period at once
NO_SOURCE = 0  # the key of a decision that names none, and so always counts
NO_ARM = -1

_FIRST_CAPACITY = 64
_MOST_DECISIONS = 2**31 - 1
_EMPTY = -1
# Odd multipliers, since a simulation's keys are consecutive numbers.
_FOR_SLOT, _FOR_SAMPLE = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1342543DE82EF95)
_COLUMNS = "key", "since", "decisions", "arm"
_COUNTERS = "swept_at", "halvings", "over_limit", "unsampled"


class SourceTable(NamedTuple):
    """Each run's recent sources, in order of arrival, and a hash index into them."""

    limit: int
    period: float  # in the units of `now`: seconds when served, rounds when simulated
    most: int
    key: Ints  # (runs, capacity)
    since: Floats  # (runs, capacity) when the source's period began
    decisions: NDArray[np.int32]  # (runs, capacity) in that period, counted or not
    arm: NDArray[np.int32]  # (runs, capacity) of its latest decision
    slots: NDArray[np.int32]  # (runs, a power of 2 ≥ 2 · capacity) entries, by linear probing
    size: Ints  # (runs,) entries in use
    swept_at: Floats  # (runs,)
    halvings: Ints  # (runs,) the sample is one source in 2 ** halvings
    over_limit: Ints  # (runs,) decisions that did not count, for being past their source's limit
    unsampled: Ints  # (runs,) and for coming from outside the sample


class HeavySource(NamedTuple):
    key: int
    decisions: int
    since: float


def source_table(
    runs: int, limit: int, period: float, most: int = MOST_SOURCES, room: int = 0
) -> SourceTable:
    """An empty table with `room` for that many sources. `with_room` lets it grow to `most`."""
    capacity = min(1 << (max(room, _FIRST_CAPACITY) - 1).bit_length(), most)
    shape = runs, capacity
    return SourceTable(
        limit=int(limit),
        period=float(period),
        most=int(most),
        key=np.zeros(shape, np.int64),
        since=np.zeros(shape),
        decisions=np.zeros(shape, np.int32),
        arm=np.zeros(shape, np.int32),
        slots=np.full((runs, 2 << (capacity - 1).bit_length()), _EMPTY, np.int32),
        size=full(runs, 0, int),
        swept_at=full(runs, -math.inf),
        halvings=full(runs, 0, int),
        over_limit=full(runs, 0, int),
        unsampled=full(runs, 0, int),
    )


def _slot(table: SourceTable, run: int, key: int) -> int:
    """Where the index has this key, or else would put it."""
    mask = table.slots.shape[1] - 1
    slot: int = int(np.int64((np.uint64(key) * _FOR_SLOT) >> np.uint64(32))) & mask
    while table.slots[run, slot] != _EMPTY and table.key[run, table.slots[run, slot]] != key:
        slot = (slot + 1) & mask
    return slot


def _is_sampled(table: SourceTable, run: int, key: int) -> bool:
    bits = (np.uint64(key) * _FOR_SAMPLE) >> np.uint64(1)
    return bool(bits >> np.uint64(63 - table.halvings[run]) == 0)


def _is_current(table: SourceTable, run: int, entry: int, now: float) -> bool:
    return entry != _EMPTY and bool(now < table.since[run, entry] + table.period)


def _reindex(table: SourceTable, run: int) -> None:
    for slot in range(table.slots.shape[1]):
        table.slots[run, slot] = _EMPTY
    for entry in range(table.size[run]):
        table.slots[run, _slot(table, run, table.key[run, entry])] = entry


def _compact(table: SourceTable, run: int, now: float) -> None:
    kept = 0
    for entry in range(table.size[run]):
        if _is_current(table, run, entry, now) and _is_sampled(table, run, table.key[run, entry]):
            table.key[run, kept] = table.key[run, entry]
            table.since[run, kept] = table.since[run, entry]
            table.decisions[run, kept] = table.decisions[run, entry]
            table.arm[run, kept] = table.arm[run, entry]
            kept += 1
    table.size[run] = kept


@cold
def _sweep(table: SourceTable, run: int, now: float) -> None:
    """Forget the sources whose periods are over, and fit the sample to those that remain."""
    _compact(table, run, now)
    while 4 * table.size[run] > 3 * table.most:
        table.halvings[run] += 1
        _compact(table, run, now)
    if now >= table.swept_at[run] + table.period:  # so no source dropped before is in its period
        expected = table.size[run] + 1
        while table.halvings[run] and 4 * expected <= table.most:
            table.halvings[run] -= 1
            expected *= 2
    table.swept_at[run] = now
    _reindex(table, run)


def admit(table: SourceTable, run: int, key: int, now: float, arm: int) -> bool:
    """Record a decision that showed `arm` to a source, and say whether it counts."""
    if key == NO_SOURCE:
        return True
    if table.size[run] >= table.most or now >= table.swept_at[run] + table.period:
        _sweep(table, run, now)
    if not _is_sampled(table, run, key):
        table.unsampled[run] += 1
        return False
    slot = _slot(table, run, key)
    entry = int(table.slots[run, slot])
    is_current = _is_current(table, run, entry, now)
    if entry == _EMPTY:
        entry = table.size[run]
        if entry == table.key.shape[1]:
            raise ValueError("the table of sources was given no room to grow")
        table.slots[run, slot], table.key[run, entry] = entry, key
        table.size[run] += 1
    if not is_current:
        table.since[run, entry], table.decisions[run, entry] = now, 0
    counts = bool(table.decisions[run, entry] < table.limit)
    table.decisions[run, entry] += table.decisions[run, entry] < _MOST_DECISIONS
    table.arm[run, entry] = arm
    table.over_limit[run] += not counts
    return counts


def would_count(table: SourceTable, run: int, key: int, now: float) -> bool:
    """What `admit` would say unless it resized the sample, changing nothing."""
    entry = table.slots[run, _slot(table, run, key)]
    if _is_current(table, run, entry, now):
        return bool(table.decisions[run, entry] < table.limit)
    return key == NO_SOURCE or _is_sampled(table, run, key)


def latest_arm(table: SourceTable, run: int, key: int, now: float) -> int:
    """The arm that a source was last shown in its present period, or `NO_ARM`."""
    entry = table.slots[run, _slot(table, run, key)]
    return int(table.arm[run, entry]) if _is_current(table, run, entry, now) else NO_ARM


def keyed_hash(secret: bytes) -> Callable[[Source], int]:
    """A function from a source to its key, which needs the `secret` of up to 32 bytes."""
    fresh, unpack = hashlib.blake2s(key=secret, digest_size=8).copy, struct.Struct("<q").unpack

    def key_of(source: Source) -> int:
        digest = fresh()
        text = source if type(source) is str and source else _text_of(source)
        digest.update(text.encode("utf-8", "surrogatepass"))
        return unpack(digest.digest())[0] or 1

    return key_of


def _text_of(source: object) -> str:
    kinds = str, int, np.integer, IPv4Address, IPv6Address, UUID
    if isinstance(source, kinds) and not isinstance(source, bool) and (text := str(source)):
        return text
    raise InputError(
        "a source is a non-empty string, an integer, an IP address or a UUID, "
        f"not {reprlib.repr(source)}"
    )


def spare_room(table: SourceTable) -> float:
    """How many more decisions `admit` can take before `with_room` is due."""
    capacity = table.key.shape[1]
    return math.inf if capacity == table.most else capacity - int(table.size[0])


def with_room(table: SourceTable, decisions: int) -> SourceTable:
    """A table of one run, or a larger copy of it, that can take this many more decisions."""
    if spare_room(table) >= decisions:
        return table
    return restored(saved(table), table.limit, table.period, table.most, decisions)


def saved(table: SourceTable) -> dict[str, NDArray[Any]]:
    """Views of all that a table of one run has recorded."""
    columns = {name: getattr(table, name)[0, : table.size[0]] for name in _COLUMNS}
    return columns | {name: getattr(table, name) for name in _COUNTERS}


def restored(
    arrays: Mapping[str, NDArray[Any]],
    limit: int,
    period: float,
    most: int = MOST_SOURCES,
    room: int = 0,
) -> SourceTable:
    """The table that was `saved`, perhaps under another limit and period, with `room` to spare."""
    size = len(arrays["key"])
    if size > most or not 0 <= arrays["halvings"][0] < 63:
        raise ValueError("its table of sources does not add up")
    table = source_table(1, limit, period, most, size + room)
    table.size[0] = size
    for name, view in saved(table).items():
        view[...] = arrays[name].reshape(view.shape)
    if size:
        Routine(_reindexing, table).run()
    return table


def _reindexing(t: int, table: SourceTable) -> None:
    _reindex(table, 0)


def heaviest(table: SourceTable, now: float, count: int = 10) -> list[HeavySource]:
    """The sources of a table of one run with the most decisions in their periods, most first."""
    key, since, decisions = (saved(table)[name] for name in ("key", "since", "decisions"))
    current = np.flatnonzero(now < since + table.period)
    rank = current - (decisions[current].astype(np.int64) << 32)  # ties go to the earliest
    top = np.argpartition(rank, count)[:count] if len(rank) > count else np.arange(len(rank))
    entries = current[top[np.argsort(rank[top])]]
    return [HeavySource(int(key[i]), int(decisions[i]), float(since[i])) for i in entries]
