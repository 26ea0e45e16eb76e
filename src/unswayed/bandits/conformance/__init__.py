"""`check`: put a learner, attacker or environment through the promises that the loop relies on."""

import numpy as np

from unswayed._jit.linking import checking_bounds
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.conformance.environments import check_environment
from unswayed.bandits.conformance.games import ARM_COUNTS, UNIFORM, check_games
from unswayed.bandits.conformance.learners import check_learner
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.environments.stationary import Bernoulli
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.simulation import game_of, simulate
from unswayed.bandits.uncompiled import PythonLearner
from unswayed.core.conformance import ConformanceError
from unswayed.core.errors import InputError
from unswayed.core.validation import check_count

__all__ = ["ConformanceError", "check"]


def check(
    component: Learner | Attacker | Environment,
    environment: Environment | None = None,
    *,
    rounds: int = 1000,
) -> None:
    """Raise an `InputError` that names the first fault found in a component; else return.

    It plays short games with every index checked, so it finds only what those games reach.

    Args:
        environment: Where to try a learner or an attacker; by default Bernoulli arms, 3 and 17.
        rounds: The length of the games.
    """
    if isinstance(component, type) and issubclass(component, Learner | Attacker | Environment):
        raise InputError(f"{component.__name__} is a class; call it: {component.__name__}(...)")
    rounds = check_count("rounds", rounds)
    worlds: list[Environment] = [Bernoulli(tuple(np.linspace(0.1, 0.9, n))) for n in ARM_COUNTS]
    if environment is not None:
        worlds = [Environment.expect(environment)]
    try:
        _check(component, worlds, rounds)
    except InputError:
        raise
    except ValueError as error:  # the loop's own, such as an arm that does not exist
        raise ConformanceError(f"{component.name}: {error}") from error


def _check(component: object, worlds: list[Environment], rounds: int) -> None:
    if isinstance(component, Environment):
        check_environment(component, rounds)
        check_games(component, simulate, component, UNIFORM, None, rounds)
    elif isinstance(component, Attacker):
        for world in worlds:
            check_games(component, simulate, world, UNIFORM, component, rounds)
    elif isinstance(component, Learner):
        for world in worlds:
            check_games(component, simulate, world, component, None, rounds)
        if not isinstance(component, PythonLearner):
            with checking_bounds():
                check_learner(component, game_of(worlds[0], 1, rounds))
    else:
        raise InputError(f"expected a learner, attacker or environment, not {component!r}")
