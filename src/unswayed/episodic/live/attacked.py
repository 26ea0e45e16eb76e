"""Make Gymnasium environments: ours, and any under attack. Only these calls import Gymnasium."""

from collections.abc import Callable
from typing import Any

from unswayed.core.errors import import_extra
from unswayed.episodic.attackers.base import Attacker
from unswayed.episodic.environments.base import Environment


def to_gymnasium(mdp: Environment) -> Any:
    """One of our MDPs as a Gymnasium environment, for any library's agent.

    The observation is the state, and `info["h"]` is the step. An episode is truncated at the
    horizon. A step that terminates shows again the state that it left.

    Examples:
        >>> from unswayed import episodic
        >>> env = episodic.to_gymnasium(episodic.Lock())
        >>> env.reset(seed=0), env.step(1)
        ((0, {'h': 0}), (1, 0.0, False, False, {'h': 1}))
    """
    import_extra("gymnasium", "gymnasium")
    from unswayed.episodic.live.exported import ExportedMDP

    return ExportedMDP(mdp)


def under_attack(
    env: Any,
    attacker: Attacker,
    *,
    horizon: int | None = None,
    reward_range: tuple[float, float] | None = None,
    move: Callable[[Any, Any], None] | None = None,
) -> Any:
    """A Gymnasium wrapper in which `attacker` edits the rewards and states of a discrete `env`.

    The budget lasts for the wrapper's life, over all episodes and seeds, and the wrapper's `spent`
    says how much is gone. Each step's `info` gains `clean_reward`, `true_state` and `falsified`.

    Args:
        env: A Gymnasium environment, or one of our MDPs.
        horizon: The one that `Flip` finds optimal actions for; by default `env`'s limit on steps.
        reward_range: What a step can pay; by default worked out from `env`'s transition table.
        move: `move(env.unwrapped, state)` puts the environment in a state, for teleports. Those
            that end the episode do not need it, nor do FrozenLake, CliffWalking and Taxi.
    """
    import_extra("gymnasium", "gymnasium")
    from unswayed.episodic.live.wrapper import UnderAttack

    env = to_gymnasium(env) if isinstance(env, Environment) else env
    return UnderAttack(env, attacker, horizon, reward_range, move)
