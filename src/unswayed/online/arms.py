"""Arms' names. Each arm has a lasting key, which is never reused, even if its name is."""

import reprlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unswayed.bandits.game import MAX_ARMS
from unswayed.core.arrays import Ints
from unswayed.core.errors import InputError
from unswayed.online.settings import listed

Arm = str | int

_ARM_TYPES = str, int, np.integer


class ArmNames:
    """Every arm that a policy has had.

    Attributes:
        names: By key.
        live: The key of each arm that has not been retired, in the learner's order.
    """

    def __init__(self, names: list[Arm], live: Iterable[int]) -> None:
        self.names = names
        self.live = {names[key]: key for key in live}

    @cached_property
    def labels(self) -> NDArray[Any]:
        """`names` as an array, of integers if every live arm is one."""
        if all(map(_is_small_integer, self.live)):
            return np.array([name if _is_small_integer(name) else 0 for name in self.names])
        return np.array(self.names, object)

    def keys(self, arms: Iterable[Arm]) -> Ints:
        """The keys of live arms."""
        found, live = [], self.live
        for arm in arms:
            kind = type(arm)
            if kind not in (str, int) and (kind is bool or not isinstance(arm, _ARM_TYPES)):
                raise InputError(f"an arm is a string or an integer, not {reprlib.repr(arm)}")
            if arm not in live:
                raise InputError(f"unknown arm {arm!r}; the arms are {reprlib.repr(list(live))}")
            found.append(live[arm])
        return np.array(found, np.int64)

    def check_change(self, added: list[Arm], retired: list[Arm]) -> tuple[list[Arm], list[int]]:
        """The plain names to add and the keys to retire, if the arms that result are sound."""
        keys, names = set(self.keys(retired).tolist()), _check_names(added)
        for name in names:
            if name in self.live and self.live[name] not in keys:
                raise InputError(f"the arm {name!r} would appear twice")
        _check_size(len(self.live) - len(keys) + len(names))
        return names, sorted(keys)

    def change(self, added: list[Arm], retired: list[int]) -> None:
        for key in retired:
            del self.live[self.names[key]]
        self.live.update((name, key) for key, name in enumerate(added, len(self.names)))
        self.names += added
        vars(self).pop("labels", None)


def check_arms(arms: Iterable[Arm]) -> list[Arm]:
    """At least two distinct strings or integers, with NumPy's scalars turned into Python's."""
    given = listed(arms[: MAX_ARMS + 1] if isinstance(arms, range) else arms, "arms")
    _check_size(len(given))
    return _check_names(given)


def _check_size(count: int) -> None:
    if count > MAX_ARMS:
        raise InputError(f"a policy can have at most {MAX_ARMS:,} arms")
    if count < 2:
        raise InputError(f"a policy needs at least 2 arms, and this would have {count}")


def _check_names(arms: list[Any]) -> list[Arm]:
    names = [arm.item() if isinstance(arm, np.generic) else arm for arm in arms]
    for name in names:
        if isinstance(name, bool) or not isinstance(name, str | int):
            raise InputError(f"an arm is a string or an integer, not {reprlib.repr(name)}")
        if isinstance(name, str) and name.encode(errors="ignore").decode() != name:
            raise InputError(f"the arm {name!r} is not valid Unicode, so it could not be saved")
    if len(set(names)) < len(names):
        raise InputError(f"the arm {Counter(names).most_common(1)[0][0]!r} would appear twice")
    return names


def _is_small_integer(name: Arm) -> bool:
    return type(name) is int and abs(name) < 2**63
