"""The rarer calls on a state. Each checks its input, and then records one event."""

import base64
import dataclasses
import time
from typing import Any

import numpy as np

from unswayed.bandits.learners.base import Learner
from unswayed.bandits.sources import Source
from unswayed.core.arrays import Ints
from unswayed.core.errors import InputError
from unswayed.online import calls, events, ids
from unswayed.online.arms import Arm
from unswayed.online.bound_learner import BoundLearner
from unswayed.online.decisions import Ids
from unswayed.online.kernels import ring
from unswayed.online.past import Past
from unswayed.online.state import PolicyState
from unswayed.online.status import HeavySource


def change_arms(state: PolicyState, added: list[Arm], retired: list[Arm]) -> None:
    state.record(events.ArmsChanged(time.time(), *state.arms.check_change(added, retired)))


def reconfigure(state: PolicyState, learner: Learner | None, changes: dict[str, Any]) -> None:
    learner, changes = learner or state.bound.learner, dict(changes)
    if "budget" in changes:
        if "budget" not in learner.settings():
            raise InputError(f"{learner.name} has no budget; give a learner that has one")
        learner = dataclasses.replace(learner, budget=changes.pop("budget"))  # type: ignore[call-arg]
    settings = state.settings.changed(**changes)
    if settings.shared != state.settings.shared and not _is_unused(state):
        raise InputError("shared cannot change once a policy has been used")
    if state.outbox is not None:
        learner.to_plain()  # refuse now what could not be stored
    state.record(events.Reconfigured(time.time(), learner, settings))


def share_model(state: PolicyState, available: list[Arm] | None, actions: Any) -> None:
    """Give an unused policy one model for all arms, if its first `actions` are sound."""
    if state.settings.features and not state.settings.shared and _is_unused(state):
        old, settings = state.bound, state.settings.changed(shared=True)
        keys, positions = old.input.keys, old.input.positions
        trial = BoundLearner(old.learner, settings, keys, len(positions), old.input.own_stream)
        assert trial.features
        trial.features.read_actions(actions, state.arms, positions, available)
        reconfigure(state, None, {"shared": True})


def _is_unused(state: PolicyState) -> bool:
    counters = state.counters
    return not (counters.decisions[0] or counters.made[0] or state.bound.input.rounds[0])


def warm_start(state: PolicyState, past: Past) -> None:
    keys, decisions = state.arms.keys(past.arms), ""
    if state.bound.can.contextual:
        if past.features is None:
            raise InputError(f"{state.bound.learner.name} needs each past decision's contexts=")
        rows = np.column_stack([keys[past.arm], past.scaled, past.features]).astype("<f8")
        decisions = base64.b64encode(rows.tobytes()).decode()
    counts, sums = past.totals()
    state.record(events.WarmStarted(time.time(), keys.tolist(), counts, sums, decisions))


def retract_ids(state: PolicyState, given: Ids) -> int:
    worst = np.full(len(given.token), state.settings.worst)
    numbers, writers = calls.look_up(state, given, worst, None), state.parts.writers
    too_old = ~_is_retractable(state, numbers) & (numbers > 0)
    for writer in np.unique(given.writer):
        last_forgotten = writers.forgotten[ids.writer_slot(writers, writer)]
        too_old |= (given.writer == writer) & (given.sequence <= last_forgotten)
    if too_old.any():
        raise InputError(
            f"{too_old.sum():,} of these decisions are too old to retract, so none was: the policy "
            f"keeps the last {state.settings.max_retractable:,}, which max_retractable sets"
        )
    return _retract(state, np.unique(numbers[numbers > 0]))


def retract_sources(state: PolicyState, sources: list[Source | HeavySource]) -> int:
    keys = [s.key if isinstance(s, HeavySource) else state.source_key(s) for s in sources]
    first, stop = state.counters.first.item(), state.counters.made.item() + 1
    theirs = np.isin(ring.between(state.parts.ring.rows.source, first, stop), keys)
    numbers = first + np.flatnonzero(theirs)
    return _retract(state, numbers[_is_retractable(state, numbers)])


def _status(state: PolicyState, numbers: Ints) -> Any:
    status = state.parts.ring.rows.status
    return status[numbers % len(status)]


def _is_retractable(state: PolicyState, numbers: Ints) -> Any:
    status = _status(state, numbers)
    is_recent = numbers > state.history.marks[0].made
    return is_recent | ring.is_open(status) | (status == ring.RETRACTED)


def _retract(state: PolicyState, numbers: Ints) -> int:
    numbers = numbers[_status(state, numbers) != ring.RETRACTED]
    if len(numbers):
        state.record(events.Retracted(time.time(), numbers.tolist()))
    return len(numbers)
