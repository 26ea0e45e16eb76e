"""What the three players of an episodic game are told, and what they hand each other."""

import math
from typing import NamedTuple

from unswayed.core.errors import InputError

END = -1
"""The state after a terminating step. It pays nothing."""

ROUNDING = 1e-13  # values that differ by less than this share of their size are equal

MAX_HORIZON = 100_000
MAX_VALUES = 100_000_000  # of states × actions × horizon


class Game(NamedTuple):
    """All that a learner knows beforehand. Rewards are in the environment's own units."""

    states: int
    actions: int
    horizon: int
    lowest: float  # a step's reward
    highest: float
    return_bound: float  # on any clean reward-to-go
    stationary: bool = True  # if not, each step has its own dynamics and its own counts
    episodes: int = 0  # 0 where it is not known


class Step(NamedTuple):
    """What an attacker sees: an action and its clean outcome."""

    h: int  # the step within the episode, from 0
    state: int
    shown_state: int  # where the learner believes that it is
    action: int
    reward: float
    next_state: int
    episode: int = 1  # from 1
    remaining: float = math.inf  # how many more records it may falsify


class Record(NamedTuple):
    """What a learner sees of a step."""

    h: int
    state: int
    action: int
    reward: float
    next_state: int  # `END` if the step terminated


class Report(NamedTuple):
    """What becomes of a step."""

    reward: float  # the one that the learner sees
    next_state: int  # the true one
    shown_state: int  # the one that the learner sees


def check_size(states: int, actions: int, horizon: int) -> None:
    """Refuse a model that is too large to plan in, before anything is allocated."""
    if horizon > MAX_HORIZON:
        raise InputError(f"the horizon is {horizon:,}; the limit is {MAX_HORIZON:,} steps")
    if states * actions * horizon > MAX_VALUES:
        raise InputError(
            f"{states:,} states × {actions:,} actions × {horizon:,} steps is "
            f"{states * actions * horizon:,} values; the limit is {MAX_VALUES:,}"
        )


def layers(game: Game) -> int:
    """How many steps have dynamics of their own."""
    return 1 if game.stationary else game.horizon


def row_of(game: Game, h: int, state: int) -> int:
    """Where `state` at step `h` is found in a table of `layers` × states rows."""
    return state + h * (0 if game.stationary else game.states)


def tie_width(game: Game) -> float:
    """How far rounding may move one of the game's exact values."""
    return ROUNDING * game.horizon * max(abs(game.lowest), abs(game.highest))
