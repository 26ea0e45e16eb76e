"""The `Game` that a live environment poses, from what is declared and what it publishes."""

import math
from typing import Any

from pydantic import BaseModel, ValidationError

from unswayed.core.errors import InputError
from unswayed.core.validation import Count, Finite, explain
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.environments.toy_text import is_transparent, tabled_mdp, why_no_table
from unswayed.episodic.game import Game
from unswayed.episodic.model import check_range


class _Declared(BaseModel):
    horizon: Count
    reward_range: tuple[Finite, Finite]
    return_bound: Finite | None
    stationary: bool


def declared_game(subject: str, states: int, actions: int, **settings: Any) -> Game:
    """A game from checked settings. By default every step may pay the highest reward."""
    try:
        told = _Declared(**settings)
    except ValidationError as error:
        raise explain(error, subject) from None
    lowest, highest = check_range(told.reward_range)
    bound = max(highest, told.horizon * highest) if told.return_bound is None else told.return_bound
    if bound < lowest or not math.isfinite(bound):
        raise InputError(f"return_bound is {bound:g}, but one step pays at least {lowest:g}")
    return Game(states, actions, told.horizon, lowest, highest, bound, told.stationary)


def table_of(
    env: Any, horizon: int, reward_range: tuple[float, float] | None
) -> tuple[Environment | None, tuple[float, float]]:
    """`env`'s clean MDP if it publishes one, and the reward range."""
    while env is not env.unwrapped:
        if hasattr(type(env), "falsifies_records"):
            reward_range = env.reward_range if reward_range is None else reward_range
        elif not is_transparent(env):
            break
        env = env.env
    obstacle = why_no_table(env)
    if obstacle is None:
        mdp = tabled_mdp(env, horizon, reward_range, None)
        return mdp, (mdp.game.lowest, mdp.game.highest)
    if reward_range is None:
        raise InputError(f"{obstacle}, so give reward_range, the least and most that a step pays")
    return None, reward_range


def checked_reward(reward: Any, game: Game, clip: bool, state: Any, action: Any) -> float:
    try:
        value = float(reward)
    except TypeError, ValueError, OverflowError:
        value = math.nan
    if game.lowest <= value <= game.highest:
        return value
    if clip and not math.isnan(value):
        return min(max(value, game.lowest), game.highest)
    raise InputError(
        f"state {state}, action {action}: the reward {reward!r} is outside reward_range "
        f"({game.lowest:g}, {game.highest:g})"
    )
