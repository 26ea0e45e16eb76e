"""What a policy needs of a database. `tests/online/test_stores.py` is the contract."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

VERSION = 2
PAGE_EVENTS, PAGE_BYTES = 1000, 2**22


class Record(NamedTuple):
    """An event or a snapshot. A store keeps `data` as it is given."""

    number: int  # events count from 1, without gaps; a snapshot has that of its last event
    kind: int
    time: float
    data: bytes


class Head(NamedTuple):
    last: int  # the newest event's number, or 0
    pruned: int  # events up to this number may have been dropped


class Store(Protocol):
    """One handle, for one thread at a time. A bad moment raises `OSError`, and damage `InputError`.

    Reading needs no turn, sees only what has been committed, and holds nobody up.
    """

    @property
    def name(self) -> str:
        """For messages. It holds no password."""

    def turn[Result](self, action: Callable[[], Result]) -> Result:
        """Run `action` while no other handle writes. Its writes are committed together, or if it
        raises, not at all. Handles get their turns fairly."""

    def head(self) -> Head:
        """Where the journal ends, and where its pruned part does."""

    def put_head(self, head: Head) -> None:
        """Within a turn: finish the copy of a journal that has been pruned."""

    def append(self, record: Record) -> None:
        """Within a turn: add the next event."""

    def since(self, number: int) -> list[Record]:
        """The next page of events after `number`, in order; empty if there are none."""

    def find(self, kinds: Collection[int]) -> list[Record]:
        """All events of some rare kinds, in order."""

    def snapshot(self, after: int = 0) -> Record | None:
        """The snapshot, if its number is above `after`."""

    def put_snapshot(self, record: Record) -> None:
        """Within a turn: replace the snapshot, unless that has a higher number."""

    def prune(self, before: float, kinds: Collection[int]) -> bool:
        """Within a turn: drop a page of the oldest events of these kinds, and say whether there
        may be more. It stops at the first event from the time `before` on, and at the snapshot's.
        """

    def disconnect(self) -> None:
        """Let go of the database until the next call, as is needed before a fork."""

    def close(self) -> None:
        """Let go for good."""
