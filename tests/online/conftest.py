import time

import pytest

from unswayed.online.durable.sqlite import SQLiteStore


class Clock:
    now = 1_800_000_000.0


@pytest.fixture
def clock(monkeypatch):
    """The time of day, which stands still until the test adds to `clock.now`."""
    stopped = Clock()
    monkeypatch.setattr(time, "time", lambda: stopped.now)
    return stopped


@pytest.fixture(params=["sqlite"])
def connect(request, tmp_path):
    """A function that opens one more handle on the same store, which starts empty."""
    handles = []

    def handle():
        handles.append(SQLiteStore(tmp_path / "store", synchronous=False))
        handles[-1].set_up()
        return handles[-1]

    yield handle
    for store in handles:
        store.close()
