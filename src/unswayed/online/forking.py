"""Hold every policy still across `os.fork`, and let the child's copies go their own way."""

import os
import threading
import weakref
from typing import Protocol


class Forkable(Protocol):
    def before_fork(self) -> None: ...
    def after_fork(self, in_child: bool) -> None: ...


_LIVE: weakref.WeakSet[Forkable] = weakref.WeakSet()
_HELD: list[Forkable] = []
_LOCK = threading.Lock()


def watch(policy: Forkable) -> None:
    with _LOCK:
        _LIVE.add(policy)


def _hold() -> None:
    _LOCK.acquire()
    for policy in list(_LIVE):
        policy.before_fork()
        _HELD.append(policy)


def _release(in_child: bool) -> None:
    while _HELD:
        _HELD.pop().after_fork(in_child)
    _LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold,
        after_in_parent=lambda: _release(in_child=False),
        after_in_child=lambda: _release(in_child=True),
    )
