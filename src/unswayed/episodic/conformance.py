"""`check`: put a learner, attacker or environment through the promises that the loops rely on."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from unswayed._jit.linking import checking_bounds
from unswayed.core.components import Component
from unswayed.core.conformance import ConformanceError, require
from unswayed.core.errors import InputError
from unswayed.core.validation import check_count
from unswayed.episodic.attackers import Attacker, RandomCorruption
from unswayed.episodic.environments import MDP, Environment, RandomMDP
from unswayed.episodic.game import END
from unswayed.episodic.learners import Learner, OptimisticQ, PythonLearner
from unswayed.episodic.live.agent import Agent
from unswayed.episodic.result import Result
from unswayed.episodic.simulation import simulate

_FIELDS = (*Result.curves, "policy", "values", "visits")


def check(
    component: Learner | Attacker | Environment,
    environment: Environment | None = None,
    *,
    episodes: int = 300,
) -> None:
    """Raise an `InputError` that names the first fault found in a component; else return.

    It plays short games with every index checked, so it finds only what those games reach. It does
    not judge how well a learner learns.

    Args:
        environment: Where to try a learner or an attacker. By default there are two small MDPs,
            with termination, negative rewards, five actions and per-step dynamics between them.
        episodes: The length of the games.

    Examples:
        >>> from unswayed import episodic
        >>> episodic.check(episodic.Lock(length=6))
    """
    if isinstance(component, type) and issubclass(component, Learner | Attacker | Environment):
        raise InputError(f"{component.__name__} is a class; call it: {component.__name__}(...)")
    if not isinstance(component, Learner | Attacker | Environment):
        raise InputError(f"expected a learner, attacker or environment, not {component!r}")
    episodes = check_count("episodes", episodes)
    worlds = _worlds() if environment is None else [Environment.expect(environment)]
    with _blaming(component):
        if isinstance(component, Environment):
            rebuilt = zip(component.build()[1:], component.model[1:], strict=True)
            same = all(np.array_equal(*arrays) for arrays in rebuilt)
            require(same, component, "`build` gives another model each time; seed its draws")
        elif isinstance(component, Attacker):
            for world in worlds:
                _check_runs(component, world, OptimisticQ(), component, episodes)
        else:
            for world in worlds:
                _check_runs(component, world, component, RandomCorruption(episodes), episodes)
                if not isinstance(component, PythonLearner):
                    _check_saving(component, world, episodes)


def _worlds() -> list[Environment]:
    def outcomes(state: int, action: int) -> list[tuple[float, int, float]]:
        return [(0.7, (state + action) % 3, action - 2.0), (0.3, END, 3.0 - state)]

    table = [[outcomes(state, action) for action in range(5)] for state in range(3)]
    ending = MDP(outcomes=table, horizon=4, initial=[0.5, 0.5, 0.0])
    return [ending, RandomMDP(7, 2, 5, stationary=False)]


@contextlib.contextmanager
def _blaming(component: Component) -> Iterator[None]:
    try:
        with checking_bounds():
            yield
    except InputError:
        raise
    except (ValueError, IndexError) as error:  # the loop's own, or an index out of bounds
        raise ConformanceError(f"{component.name}: {error}") from error


def _check_runs(
    component: Component, world: Environment, learner: Learner, attacker: Attacker, episodes: int
) -> None:
    def play(**runs: Any) -> Result:
        return simulate(world, learner, attacker, episodes=episodes, threads=1, **runs)

    together, again, alone = play(runs=2), play(runs=2), play(first_run=1)
    for name in _FIELDS:
        both, same, last = (getattr(result, name) for result in (together, again, alone))
        if both is None:
            continue
        require(
            np.array_equal(both, same, equal_nan=True),
            component,
            "one seed gives two results; draw only from `stream`, and build a new state in `start`",
        )
        require(
            np.array_equal(both[1:], last, equal_nan=True),
            component,
            "a run depends on the run before it; build a new state in `start`",
        )
    is_nan = together.values is not None and np.isnan(together.values).any()
    require(not is_nan, component, "its values hold NaN")


def _check_saving(learner: Learner, world: Environment, episodes: int) -> None:
    """An agent and its saved copy must act alike on the same made-up steps."""
    states, actions, horizon, lowest, highest, bound, stationary, _ = world.game
    try:
        agent = Agent(
            learner,
            states,
            actions,
            horizon=horizon,
            reward_range=(lowest, highest),
            return_bound=bound,
            stationary=stationary,
            seed=0,
        )
    except InputError:
        return  # it needs the number of episodes, and says so to whoever makes an agent of it
    rng, agents, state = np.random.default_rng(0), [agent], 0
    for step in range(2 * episodes):
        if step == episodes:
            agents.append(copy.deepcopy(agent))
        chosen = {each.act(state) for each in agents}
        require(len(chosen) == 1, learner, "a saved agent does not go on as the original does")
        state, reward = int(rng.integers(states)), lowest if rng.random() < 0.5 else highest
        for each in agents:
            each.observe(state, reward)
