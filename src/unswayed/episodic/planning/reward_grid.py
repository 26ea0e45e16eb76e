"""Keep any number of distinct rewards in bounded memory, without changing their mean.

Past `EXACT_REWARDS` distinct ones, a reward is split between the two nearest points of a fixed
grid, in the shares that keep its mean. That only adds a little variance, whose cost vanishes as
data grow. The grid is like floating point in the distance from the best reward, so a very low
reward elsewhere in the range does not make it coarser.
"""

import math

from unswayed.episodic.game import Game

EXACT_REWARDS = 64  # for each group and next state
_CELLS = 8  # in each doubling of the distance
_FINEST = 2.0**-32  # the narrowest cell, as a share of the reward range if that is below 1


def split(game: Game, reward: float) -> tuple[float, float, float]:
    """The grid's points below and above `reward`, and the share that goes to the upper one."""
    top = _top(game)
    width = max(math.ldexp(0.5 / _CELLS, math.frexp(top - reward)[1]), _narrowest(game))
    cells = math.floor((top - reward) / width)
    below = max(top - (cells + 1) * width, game.lowest)
    above = min(top - cells * width, game.highest)
    share = (reward - below) / (above - below) if below < above else 1.0
    return below, above, min(max(share, 0.0), 1.0)


def most_raised(game: Game, point: float) -> float:
    """A bound on how far below `point` a reward can be and still give it a share."""
    return max(abs(_top(game) - point) / _CELLS, _narrowest(game))


def _top(game: Game) -> float:
    return min(game.highest, game.return_bound)


def _narrowest(game: Game) -> float:
    """A power of two, so that cells of different widths share their ends."""
    return math.ldexp(_FINEST, min(math.frexp(game.highest - game.lowest)[1], 0))
