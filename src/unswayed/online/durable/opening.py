"""Creating a durable policy, or reopening one and checking that it is the one meant."""

import os
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from unswayed.bandits.learners.base import Learner
from unswayed.core.errors import InputError
from unswayed.online import changes
from unswayed.online.arms import Arm, check_arms
from unswayed.online.durable import records, version_1
from unswayed.online.durable.address import Address, is_url
from unswayed.online.durable.sqlite import SQLiteStore
from unswayed.online.durable.store import Store
from unswayed.online.durable.sync import Replica
from unswayed.online.events import ArmsChanged, Event, Reconfigured
from unswayed.online.settings import Settings, make_private, writable
from unswayed.online.state import PolicyState


class Wanted(NamedTuple):
    """What `Policy.open` was given."""

    learner: Learner
    arms: list[Arm]
    settings: Settings

    @classmethod
    def checked(
        cls, learner: Learner | None, arms: Iterable[Arm] | None, settings: dict[str, Any]
    ) -> Wanted | None:
        if learner is None and arms is None and not settings:
            return None
        if learner is None or arms is None:
            raise InputError("give both a learner and arms, or only the path of an existing policy")
        Learner.expect(learner).to_plain()  # refuse now what could not be loaded again
        return cls(learner, check_arms(arms), Settings.checked(**settings))


def open_sqlite(path: Path, synchronous: bool, may_create: bool) -> SQLiteStore:
    store = SQLiteStore(path, synchronous=synchronous)
    store.check_complete()
    match store.version():
        case 0 if may_create:
            make_private(path)
            store.set_up()
        case 0:
            raise _no_policy(store)
        case 1:
            version_1.migrate(store)
    return store


def locate(place: str | os.PathLike[str], name: str | None) -> Path | Address:
    if is_url(place):
        return Address.checked(place, name)
    if name is not None:
        raise InputError(f"{place} is a file, which holds one policy; a name is for PostgreSQL")
    return writable(place).resolve()


def open_store(place: Path | Address, synchronous: bool, may_create: bool) -> Store:
    if isinstance(place, Path):
        return open_sqlite(place, synchronous, may_create)
    from unswayed.online.durable.postgres import PostgresStore  # it needs an extra

    return PostgresStore(place, synchronous=synchronous, may_create=may_create)


def attach[R: Replica](replica: R, wanted: Wanted | None, reconfigure: bool) -> R:
    """Bring a new replica up to date, creating or changing the policy if need be."""
    store = replica.store
    try:
        if not store.head().last:
            if wanted is None:
                raise _no_policy(store)
            replica.create(PolicyState.fresh(*wanted))
        differences = replica.reading(_differences)(wanted)
        if wanted and differences and reconfigure:
            replica.writing(_adopt)(wanted)
        elif wanted and (differences := _unlike_the_first(store, wanted, differences)):
            raise InputError(
                f"{store.name} has {'; '.join(differences.values())}. "
                "Pass reconfigure=True to change it, keeping what it has learned"
            )
    except BaseException:
        store.close()
        raise
    return replica


def _no_policy(store: Store) -> InputError:
    return InputError(f"there is no policy in {store.name}; give a learner and arms")


def _differences(state: PolicyState, wanted: Wanted | None) -> dict[str, str]:
    stored = Wanted(state.bound.learner, list(state.arms.live), state.settings)
    return _compared(stored, wanted) if wanted else {}


def _unlike_the_first(store: Store, wanted: Wanted, differences: dict[str, str]) -> dict[str, str]:
    """The line that created a policy still opens it after it has been changed while live.

    So does one that later set its arms, whatever has been added or retired since.
    """
    if not differences:
        return {}
    found = store.find([records.ARMS_CHANGED, records.RECONFIGURED])
    past = (records.decode(record, store.name)[0] for record in found)
    if "arms" in differences and _once_had(set(wanted.arms), past):
        differences = {part: told for part, told in differences.items() if part != "arms"}
    match [records.decode(record, store.name)[0] for record in found[:2]]:
        case [ArmsChanged(_, arms), Reconfigured(_, learner, settings)]:
            also = _compared(Wanted(learner, arms, settings), wanted)
            return {part: told for part, told in differences.items() if part in also}
    raise records.damaged(store.name, 1)


def _once_had(arms: set[Arm], past: Iterable[Event]) -> bool:
    names, live = list[Arm](), set[Arm]()  # the names are by key
    for event in past:
        if isinstance(event, ArmsChanged):
            names += event.added
            live.difference_update(names[key] for key in event.retired)
            live.update(event.added)
            if live == arms:
                return True
    return False


def _compared(stored: Wanted, wanted: Wanted) -> dict[str, str]:
    found, old, new = {}, stored.learner.to_plain(), wanted.learner.to_plain()
    pairs = [("learner", old.pop("name"), new.pop("name"))]
    if pairs[0][1] == pairs[0][2]:
        pairs += [(key, old.get(key), new.get(key)) for key in old | new]
    if told := [f"{key}={a!r}, not {b!r}" for key, a, b in pairs if a != b]:
        found["learner"] = "; ".join(told)
    for key, value in stored.settings:
        if key == "shared" and value:  # the first `actions` may have made it so
            continue
        if value != (given := getattr(wanted.settings, key)):
            found[key] = f"{key}={value!r}, not {given!r}"
    sides = zip(("it lacks", "it also has"), _arm_changes(stored.arms, wanted.arms), strict=True)
    if told := [f"{how} {reprlib.repr(arms)}" for how, arms in sides if arms]:
        found["arms"] = f"other arms: {' and '.join(told)}"
    return found


def _arm_changes(held: Iterable[Arm], given: list[Arm]) -> tuple[list[Arm], list[Arm]]:
    """Those to add, and those to retire."""
    have, want = set(held), set(given)
    return [arm for arm in given if arm not in have], [arm for arm in held if arm not in want]


def _adopt(state: PolicyState, wanted: Wanted) -> None:
    """Both changes are in one turn, so that both are made or neither."""
    differences = _differences(state, wanted)
    if differences.keys() - {"arms"}:
        shared = {"shared": state.settings.shared or wanted.settings.shared}
        changes.reconfigure(state, wanted.learner, dict(wanted.settings) | shared)
    if "arms" in differences:
        changes.change_arms(state, *_arm_changes(state.arms.live, wanted.arms))
