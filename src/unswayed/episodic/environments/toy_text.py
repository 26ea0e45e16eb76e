"""Gymnasium environments that publish their transition table, as MDPs."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, import_extra, unknown
from unswayed.core.validation import Count, Finite
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.environments.mdp import MDP
from unswayed.episodic.game import layers
from unswayed.episodic.model import Model, Outcomes, tabulate
from unswayed.episodic.spaces import Numbering

# What `gymnasium.make` adds. Any other wrapper may change what the table says.
_TRANSPARENT = {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"}


def from_gymnasium(
    env: Any,
    horizon: int | None = None,
    *,
    reward_range: tuple[float, float] | None = None,
    return_bound: float | None = None,
) -> Environment:
    """The MDP in the table `env.unwrapped.P`, as FrozenLake, CliffWalking and Taxi have.

    The reward range and the return bound are worked out from the table unless given.

    Args:
        env: An environment, or the id of a registered one.
        horizon: By default, the environment's own limit on steps.
    """
    env = _make(env, {}) if isinstance(env, str) else env
    Numbering.of_environment(env)
    if obstacle := why_no_table(env) or _why_overridden(env.unwrapped, "reset"):
        raise InputError(f"{obstacle}; use `episodic.Agent`, which needs no table")
    horizon = step_limit(env) if horizon is None else horizon
    if horizon is None:
        raise InputError("this environment has no limit on steps; give a horizon")
    return tabled_mdp(env, horizon, reward_range, return_bound)


def tabled_mdp(
    env: Any, horizon: int, reward_range: tuple[float, float] | None, return_bound: float | None
) -> Environment:
    """The MDP of an environment for which `why_no_table` finds no obstacle."""
    if known := getattr(env.unwrapped, "known_mdp", None):
        return _Reframed(known, horizon, reward_range, return_bound)
    return MDP(
        outcomes=_numbered_table(env.unwrapped),
        initial=env.unwrapped.initial_state_distrib,
        horizon=horizon,
        reward_range=reward_range,
        return_bound=return_bound,
    )


def _numbered_table(bare: Any) -> list[list[list[tuple[Any, ...]]]]:
    """`P`, whose keys and next states are the spaces' elements, with those numbered from 0."""
    states, actions = Numbering.of_environment(bare)

    def entries(table: Any, space: Numbering) -> list[Any]:
        table = table if isinstance(table, Mapping) else dict(enumerate(table))
        numbered = {space.number(key, "key"): entry for key, entry in table.items()}
        return [numbered[number] for number in range(space.size)]

    def outcome(chance: float, reached: Any, reward: float, ends: bool = False) -> tuple[Any, ...]:
        return chance, 0 if ends else states.number(reached, "next state"), reward, ends

    return [
        [[outcome(*listed) for listed in outcomes] for outcomes in entries(row, actions)]
        for row in entries(bare.P, states)
    ]


def _why_overridden(bare: Any, method: str) -> str | None:
    """A table that came with one class says nothing of what a subclass's own method does."""
    base = import_extra("gymnasium", "gymnasium").Env
    owners = [kind for kind in (bare, *type(bare).__mro__[:-1]) if method in vars(kind)]
    if len([kind for kind in owners if kind is not base]) > 1:
        return f"{type(bare).__name__} overrides `{method}`, so its table may not describe it"
    return None


def why_no_table(env: Any) -> str | None:
    """Why `env` is not described by a transition table, or None if it is."""
    bare = env.unwrapped
    is_ours = hasattr(bare, "known_mdp")
    if not (is_ours or (hasattr(bare, "P") and hasattr(bare, "initial_state_distrib"))):
        return f"{type(bare).__name__} has no transition table (`P` and `initial_state_distrib`)"
    if getattr(bare, "fickle_passenger", False):
        return "Taxi's fickle passenger is not in its transition table"
    if overridden := _why_overridden(bare, "step"):
        return overridden
    while env is not bare:
        if not is_transparent(env):
            return f"the wrapper {type(env).__name__} is not in the transition table"
        env = env.env
    if is_ours:
        return None
    try:
        fits = np.shape(bare.initial_state_distrib) in ((), (len(_numbered_table(bare)),))
    except InputError, KeyError, TypeError:
        fits = False
    return None if fits else f"the table of {type(bare).__name__} does not match its spaces"


def is_transparent(wrapper: Any) -> bool:
    """Whether this wrapper leaves states, actions and rewards as they are."""
    kind = type(wrapper)
    return kind.__name__ in _TRANSPARENT or kind.__module__.endswith(".rendering")


def step_limit(env: Any) -> int | None:
    """The least limit of the `TimeLimit` wrappers around `env`, and of our own MDP's horizon."""
    known = getattr(env.unwrapped, "known_mdp", None)
    limits = [known and known.game.horizon]
    while env is not env.unwrapped:
        limits.append(vars(env).get("_max_episode_steps"))
        env = env.env
    return min(filter(None, limits), default=None)


def has_steps_of_its_own(env: Any) -> bool:
    """Whether `env` is one of our MDPs, with other dynamics at each step."""
    known = getattr(env.unwrapped, "known_mdp", None)
    return known is not None and not known.game.stationary


class _Reframed(Environment):
    """One of our MDPs, cut short or with other bounds where those are given."""

    mdp: Environment
    horizon: Count
    reward_range: tuple[Finite, Finite] | None
    return_bound: Finite | None

    def build(self) -> Model:
        game, initial, first, *columns = self.mdp.model
        if self.horizon > game.horizon:
            raise InputError(f"the horizon is {self.horizon}, but episodes end at {game.horizon}")
        pairs = layers(game._replace(horizon=self.horizon)) * game.states * game.actions
        pair = np.repeat(np.arange(pairs), np.diff(first[: pairs + 1]))
        declared = game.return_bound if self.horizon == game.horizon else None
        return tabulate(
            Outcomes(pair, *(column[: len(pair)] for column in columns)),
            states=game.states,
            actions=game.actions,
            horizon=self.horizon,
            initial=initial,
            stationary=game.stationary,
            reward_range=self.reward_range or (game.lowest, game.highest),
            return_bound=declared if self.return_bound is None else self.return_bound,
        )


def _make(name: str, options: dict[str, Any]) -> Any:
    gymnasium = import_extra("gymnasium", "gymnasium")
    # `make` would import the module in "module:Name", and a spec must never run code.
    if name not in gymnasium.registry:
        raise unknown("Gymnasium id", name, gymnasium.registry)
    try:
        return gymnasium.make(name, **options)
    except (TypeError, KeyError, AssertionError, gymnasium.error.Error) as error:
        raise InputError(f"Gymnasium cannot make {name}: {error!r}") from None


class Gymnasium(Environment):
    """A registered Gymnasium environment with a transition table; `from_gymnasium` for specs.

    Args:
        id: Such as `"FrozenLake-v1"`.
        horizon: By default, the environment's own limit on steps.
        options: Keywords for `gymnasium.make`, such as `{"map_name": "8x8"}`.
    """

    id: str
    horizon: Count | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def build(self) -> Model:
        return from_gymnasium(_make(self.id, self.options), self.horizon).model
