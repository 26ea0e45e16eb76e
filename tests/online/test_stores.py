"""The contract that every `Store` keeps."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from unswayed import InputError
from unswayed.online.durable.store import Head, Record


def add(store, kinds, size=3):
    """Append an event of each kind, whose time is its number."""

    def write():
        for number, kind in enumerate(kinds, store.head().last + 1):
            store.append(Record(number, kind, float(number), bytes([number % 256]) * size))

    store.turn(write)


def everything(store, after=0):
    found = []
    while page := store.since(found[-1].number if found else after):
        found += page
    return found


def keep_snapshot(store, number):
    store.turn(lambda: store.put_snapshot(Record(number, 6, 0.5, b"state")))


def test_an_empty_store_has_nothing(connect):
    store = connect()
    assert (store.head(), store.since(0), store.snapshot()) == ((0, 0), [], None)


def test_other_handles_read_events_back_exactly_and_in_pages(connect):
    writer, reader = connect(), connect()
    add(writer, [2, 4, *[0, 1] * 1500])
    add(writer, [0] * 8, size=2**20)
    events = everything(reader)
    assert [event.number for event in events] == list(range(1, 3011))
    assert events[299] == (300, 1, 300.0, bytes([44]) * 3)
    assert len(reader.since(0)) < 3000 and len(reader.since(3002)) < 8
    assert reader.head().last == 3010
    assert reader.find([2, 4]) == events[:2]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_turn_is_seen_whole_or_not_at_all(connect, error):
    store, other = connect(), connect()

    def fail():
        store.append(Record(1, 0, 1.0, b"x"))
        store.put_snapshot(Record(1, 6, 1.0, b"x"))
        assert (other.head().last, other.since(0)) == (0, [])
        raise error

    with pytest.raises(error):
        store.turn(fail)
    assert (store.head().last, store.since(0), store.snapshot()) == (0, [], None)
    assert other.turn(lambda: "free") == "free"


def test_handles_take_turns_and_none_is_starved(connect):
    stores, order, ready = [connect() for _ in range(3)], [], threading.Barrier(3)

    def work(store):
        ready.wait()
        while len(order) < 3000 and min(map(order.count, stores)) < 5:
            add(store, [0])
            order.append(store)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, stores))
    assert [event.number for event in everything(stores[0])] == list(range(1, len(order) + 1))
    assert min(map(order.count, stores)) >= 5


def test_the_newest_snapshot_is_kept(connect):
    store = connect()
    add(store, [0] * 9)
    for number in 3, 7, 5:
        keep_snapshot(store, number)
    assert connect().snapshot(after=6) == (7, 6, 0.5, b"state")
    assert store.snapshot(after=7) is None


@pytest.mark.parametrize(("before", "first_kept"), [(1500.0, 1500), (9999.0, 2001), (0.0, 3)])
def test_pruning_spares_other_kinds_later_events_and_those_after_the_snapshot(
    connect, before, first_kept
):
    store = connect()
    add(store, [2, 4, *[0] * 2498])
    keep_snapshot(store, 2000)
    while store.turn(lambda: store.prune(before, [0, 1])):
        pass
    assert [event.number for event in everything(store)] == [1, 2, *range(first_kept, 2501)]
    assert store.head() == (2500, first_kept - 1 if before else 0)


def test_a_large_snapshot_and_a_copied_head_are_kept(connect):
    store, large = connect(), Record(9, 6, 0.5, bytes(range(255)) * 70_000)
    store.turn(lambda: (store.put_snapshot(large), store.put_head(Head(9, 4))))
    assert (connect().snapshot() == large, connect().head()) == (True, (9, 4))


def test_a_handle_reconnects_until_it_is_closed(connect):
    store = connect()
    add(store, [0])
    store.disconnect()
    add(store, [0])
    store.close()
    with pytest.raises(InputError, match="closed"):
        store.head()
    assert connect().head().last == 2
