"""What learners share whose constants depend on the horizon T and a chance of failure δ."""

from typing import Annotated

from pydantic import Field

from unswayed.bandits.game import Game
from unswayed.core.arrays import Ints, full
from unswayed.core.validation import Finite

Delta = Annotated[Finite, Field(ge=1e-100, lt=1)]  # so that KT/δ cannot overflow

LONGEST = 10**12  # stands in for an unknown T where only its logarithm matters
_NEVER = 2**62


def first_guess(game: Game, horizon: int | None) -> tuple[int, Ints]:
    """T, and for each run the round at which to double it: never, if T is known."""
    known = horizon or game.horizon
    return known or 1, full(game.runs, _NEVER if known else 1, int)


def is_guess(doubles_at: int) -> bool:
    return doubles_at != _NEVER
