import time
import uuid

import pytest

from unswayed.online.durable.opening import locate, open_store


class Clock:
    now = 1_800_000_000.0


@pytest.fixture
def clock(monkeypatch):
    """The time of day, which stands still until the test adds to `clock.now`."""
    stopped = Clock()
    monkeypatch.setattr(time, "time", lambda: stopped.now)
    return stopped


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    """A function that opens one more handle on the same store, which starts empty."""
    place, handles = tmp_path / "store", []
    if request.param == "postgres":
        place = locate(request.getfixturevalue("postgres").url, uuid.uuid4().hex)

    def handle():
        handles.append(open_store(place, synchronous=False, may_create=True))
        return handles[-1]

    yield handle
    for store in handles:
        store.close()
