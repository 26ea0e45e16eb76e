"""The arrays through which the loop's stages hand a round to each other."""

from collections.abc import Callable
from typing import NamedTuple

from unswayed.bandits.game import Ticket
from unswayed.core.arrays import Floats, Ints, full, position

Stage = Callable[..., None]
"""`stage(t, *arrays)`: one part of a round for all of a batch's runs, to bind in a `Routine`."""


class Tickets(NamedTuple):
    """A `Ticket` for each run."""

    arm: Ints  # (runs,)
    probability: Floats  # (runs,)
    tag: Ints  # (runs,)


class Outcomes(NamedTuple):
    """What the environment answered in each run."""

    reward: Floats  # (runs,)
    mean: Floats  # (runs,)


class Round(NamedTuple):
    """The round in play, for each run."""

    tickets: Tickets
    outcomes: Outcomes
    observed: Floats  # (runs,)


class Subtotals(NamedTuple):
    """Sums since the last checkpoint, which keeps their rounding errors small."""

    earned: Floats  # (runs,)
    hidden: Floats  # (runs,) true − observed reward
    changed: Floats  # (runs,) |true − observed reward|


class Clock(NamedTuple):
    """How far a batch has come: (1,) each."""

    visits: Ints  # by real visitors and bots
    rounds: Ints  # real visitors
    checkpoints: Ints
    stop: Ints  # the round at which to return


class Record(NamedTuple):
    """What a batch keeps."""

    checkpoints: Ints  # (checkpoints,)
    clock: Clock
    pulls: Ints  # (runs, arms)
    earned: Floats  # (runs, checkpoints), as are the rest
    hidden: Floats
    changed: Floats
    spent: Floats


class Trace(NamedTuple):
    """Every round of every run: (runs, rounds). Rewards are scaled as kernels see them."""

    arm: Ints
    probability: Floats
    reward: Floats
    observed: Floats


def blank_tickets(runs: int) -> Tickets:
    return Tickets(full(runs, 0, int), full(runs, 0.0), full(runs, 0, int))


def blank_outcomes(runs: int) -> Outcomes:
    return Outcomes(full(runs, 0.0), full(runs, 0.0))


def ticket_of(tickets: Tickets, run: int) -> Ticket:
    return Ticket(position(tickets.arm[run]), tickets.probability[run], tickets.tag[run])
