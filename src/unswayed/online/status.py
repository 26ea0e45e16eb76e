"""What can be read from a state."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from unswayed.bandits import sources
from unswayed.core.arrays import Floats, Ints
from unswayed.online import calls, events
from unswayed.online.arms import Arm
from unswayed.online.decisions import Counts, Estimate
from unswayed.online.kernels import ring
from unswayed.online.kernels.learning import RETIRED
from unswayed.online.state import PolicyState

RECENT = 10_000  # decisions

_Z = NormalDist().inv_cdf(0.975)


class Rate(NamedTuple):
    """A mean reward with its 95% Wilson interval, which is cautious for amounts.

    It describes the rewards as they were reported, and allows for no attacker.
    """

    closed: int
    mean: float | None
    interval: tuple[float, float]


class ArmStatus(NamedTuple):
    """An arm's rate for the policy's life and in the last 10,000 closed decisions, and its share
    of those."""

    lifetime: Rate
    recent: Rate
    share: float


class HeavySource(NamedTuple):
    """A source's keyed hash, and its decisions since its period began. `retract` takes it."""

    key: int
    decisions: int
    since: datetime


class DetectedChange(NamedTuple):
    """A change that the learner found in an arm's rewards. `time` is None if it is forgotten."""

    arm: Arm
    decision: int
    time: datetime | None


class HostStatus(NamedTuple):
    """How one host of a policy in PostgreSQL stands with the database.

    Attributes:
        error: Why it cannot reach the database, or None if it can.
        lag: Seconds since it last caught up.
        unwritten: Decisions that it has served and has yet to write.
        unrecorded: Decisions that it served while its buffer was full, and will never write.
    """

    error: str | None
    lag: float
    unwritten: int
    unrecorded: int


@dataclass(frozen=True)
class Status:
    """A policy at a glance.

    Attributes:
        arms: The rates of each current arm.
        counts: As `Policy.counts`.
        held: Rewards that have come, and wait for their decisions to close.
        clipped: Rewards that lay outside the range.
        retracted: Decisions that were taken back.
        unlearned: Decisions that were served and not learned from, for any reason.
        over_limit: Decisions past their source's limit.
        unsampled: Decisions from sources that there was no room to remember.
        no_room: Decisions that came while `max_pending` were open.
        default_reward: What an unanswered decision gets.
        patience: Without a window, the number of further decisions after which one closes, if
            silence has been found to be an answer; otherwise None.
        retractable_since: The time of the oldest closed decision that can be retracted.
        heaviest_sources: The ten with the most decisions in their present periods.
        changes: Those that the learner has detected, if it looks for any.
        host: For a policy in PostgreSQL; otherwise None.
    """

    arms: dict[Arm, ArmStatus]
    counts: Counts
    held: int
    clipped: int
    retracted: int
    unlearned: int
    over_limit: int
    unsampled: int
    no_room: int
    default_reward: float
    patience: int | None
    retractable_since: datetime | None
    heaviest_sources: list[HeavySource]
    changes: list[DetectedChange]
    host: HostStatus | None = None


def counts(state: PolicyState) -> Counts:
    return Counts._make(count.item() for count in state.counters[: len(Counts._fields)])


def probabilities(
    state: PolicyState, available: list[Arm] | None, context: object, actions: object
) -> dict[Arm, float]:
    state.refresh()
    available = calls.offer_features(state, available, context is not None, actions)
    if context is not None:
        state.context.load(context)
        state.bound.input.memo[0, -len(state.context.row) :] = state.context.row
    if offer := calls.packed_offer(state, available):
        state.bound.offer(events.unpack_offer(offer, len(state.arms.live)))
    return dict(zip(state.arms.live, state.bound.probabilities(bool(offer)).tolist(), strict=True))


def estimates(state: PolicyState) -> dict[Arm, Estimate]:
    state.refresh()
    worst, reach = state.settings.worst, state.settings.reach
    closed, sums = state.bound.input.totals.closed, state.bound.sums(state.default)
    rows = zip(state.arms.live, closed.tolist(), sums.tolist(), strict=True)
    return {arm: Estimate(n, worst + reach * total / n if n else None) for arm, n, total in rows}


def status(state: PolicyState) -> Status:
    state.refresh()
    counters, table, quiet = state.counters, state.parts.sources, state.parts.silence
    lifetime = _rates(state, state.bound.input.totals.closed, state.bound.sums(state.default))
    closed, sums = _recent(state)
    shares = (closed / max(int(closed.sum()), 1)).tolist()
    arms = map(ArmStatus, lifetime, _rates(state, closed, sums), shares, strict=True)
    return Status(
        arms=dict(zip(state.arms.live, arms, strict=True)),
        counts=counts(state),
        held=counters.held.item(),
        clipped=counters.clipped.item(),
        retracted=counters.retracted.item(),
        unlearned=counters.unlearned.item(),
        over_limit=table.over_limit.item(),
        unsampled=table.unsampled.item(),
        no_room=counters.no_room.item(),
        default_reward=state.progress().default_reward,
        patience=quiet.patience.item() if quiet.presuming[0] else None,
        retractable_since=_time_of(state, state.history.marks[0].made + 1),
        heaviest_sources=[
            HeavySource(key, decisions, datetime.fromtimestamp(since, UTC))
            for key, decisions, since in sources.heaviest(table, time.time())
        ],
        changes=_changes(state),
    )


def _recent(state: PolicyState) -> tuple[Ints, Floats]:
    """Each arm's count and scaled sum over the last decisions to have closed."""
    recent, learner = state.parts.ring, state.bound.input
    steps = ring.between(recent.steps, state.history.marks[0].steps, state.counters.steps.item())
    slots = (steps[steps & 1 == 1] >> 1) % len(recent.latest)
    slots = slots[recent.rows.status[slots] != ring.RETRACTED][-RECENT:]
    arms = learner.positions[recent.rows.arm[slots]]
    rewards = np.nan_to_num(recent.rows.reward[slots], nan=state.default)[arms != RETIRED]
    arms, size = arms[arms != RETIRED], len(learner.keys)
    return np.bincount(arms, minlength=size), np.bincount(arms, rewards, size).astype(float)


def _rates(state: PolicyState, closed: Ints, sums: Floats) -> list[Rate]:
    worst, reach = state.settings.worst, state.settings.reach
    means = np.clip(sums / np.maximum(closed, 1), 0.0, 1.0)
    half = _Z * np.sqrt(sums * (1.0 - means) + _Z**2 / 4)
    ends = np.clip((sums + _Z**2 / 2 + np.array([-half, half])) / (closed + _Z**2), 0.0, 1.0)
    low, high = np.sort(worst + reach * ends, axis=0).tolist()
    rows = zip(closed.tolist(), (worst + reach * means).tolist(), low, high, strict=True)
    return [Rate(n, mean if n else None, (least, most)) for n, mean, least, most in rows]


def _time_of(state: PolicyState, number: int) -> datetime | None:
    if not state.counters.first[0] <= number <= state.counters.made[0]:
        return None
    times = state.parts.ring.rows.time
    return datetime.fromtimestamp(times[number % len(times)], UTC)


def _changes(state: PolicyState) -> list[DetectedChange]:
    """The learner counts rounds, which leave out retracted decisions."""
    bound, first = state.bound, state.counters.first.item()
    if not (changes := bound.learner.changes(bound.state)):
        return []
    status = ring.between(state.parts.ring.rows.status, first, state.counters.made.item() + 1)
    numbers, found = first + np.flatnonzero(status != ring.RETRACTED), []
    for round_, position in ((change.round, change.arm) for change in changes):
        back = bound.input.rounds.item() - round_
        when = _time_of(state, int(numbers[-1 - back])) if 0 <= back < len(numbers) else None
        found.append(DetectedChange(state.arms.names[bound.input.keys[position]], round_, when))
    return found
