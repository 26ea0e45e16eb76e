"""Which environments a transition table describes, and the form of the states handed back."""

from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

from unswayed import InputError, episodic
from unswayed.episodic import Agent, Flip, Lure, TrimmedVI, from_gymnasium, under_attack


class Stairs(gymnasium.Env):
    """Floors 5 to 7. Action 0 climbs, and pays 1 at the top; action −1 leaves for 0.25."""

    observation_space, action_space = spaces.Discrete(3, start=5), spaces.Discrete(2, start=-1)
    initial_state_distrib = (1.0, 0.0, 0.0)
    P: ClassVar = {
        floor: {-1: [(1.0, floor, 0.25, True)], 0: [(1.0, min(floor + 1, 7), top, bool(top))]}
        for floor, top in ((5, 0), (6, 0), (7, 1))
    }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 5
        return self.s, {}

    def step(self, action):
        _, self.s, reward, terminated = Stairs.P[self.s][action][0]
        return self.s, reward, terminated, False, {}


def test_a_table_is_read_in_its_spaces_own_numbers():
    mdp = from_gymnasium(Stairs(), 3)
    assert mdp.optimal_q[0].tolist() == [[0.25, 1], [0.25, 1], [0.25, 1]]
    env = under_attack(Stairs(), Flip(5), horizon=3)
    agent = Agent.for_environment(env, TrimmedVI(5), horizon=3)
    assert agent.learn(env, 300)[-20:].tolist() == [1] * 20
    teleported = under_attack(Stairs(), episodic.Teleport(1, 0, 1, sink=2))
    teleported.reset()
    assert [teleported.step(0)[:2] for _ in range(2)] == [(7, 0), (7, 1)]


def test_a_table_that_does_not_fit_stops_only_the_calls_that_need_it():
    env = Stairs()
    env.P = list(Stairs.P.values())
    attacked = under_attack(env, Lure(1), reward_range=(0, 1))
    assert Agent.for_environment(attacked, TrimmedVI(1), horizon=3).learn(attacked, 500)[-1] == 1
    with pytest.raises(InputError, match="does not match its spaces"):
        from_gymnasium(env, 3)


class CostlyLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 10 * reward - 0.1, *rest


class LateLake(FrozenLakeEnv):
    def reset(self, **options):
        super().reset(**options)
        self.s = 14
        return self.s, {}


def test_a_subclass_with_its_own_step_does_not_get_its_parents_table():
    for refused in (
        lambda: from_gymnasium(CostlyLake(), 20),
        lambda: Agent.for_environment(CostlyLake(), TrimmedVI(0), horizon=20),
        lambda: under_attack(CostlyLake(), Flip(1), horizon=20, reward_range=(-1, 10)),
    ):
        with pytest.raises(InputError, match="CostlyLake overrides `step`"):
            refused()
    agent = Agent.for_environment(CostlyLake(), TrimmedVI(0), horizon=20, reward_range=(-1, 10))
    assert agent.game.return_bound == 200


def test_its_own_reset_matters_only_where_the_first_state_does():
    with pytest.raises(InputError, match="overrides `reset`"):
        from_gymnasium(LateLake(), 20)
    assert Agent.for_environment(LateLake(), TrimmedVI(0), horizon=20).game.return_bound == 1
    plain = type("PlainLake", (FrozenLakeEnv,), {})
    assert from_gymnasium(plain(), 20).optimal_value == pytest.approx(0.199133, abs=1e-6)


class Still(gymnasium.Env):
    def __init__(self, space):
        self.observation_space = self.action_space = space
        self.place = space.sample()

    def reset(self, *, seed=None, options=None):
        return self.place, {}

    def step(self, action):
        return self.place, 0.0, False, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([2, 3], dtype=np.int8),
        spaces.MultiDiscrete([2, 3], dtype=np.uint32, start=[1, 1]),
        spaces.Discrete(4, start=2, dtype=np.int32),
        spaces.Tuple([spaces.Discrete(2, dtype=np.uint8), spaces.Discrete(3)]),
    ],
    ids=str,
)
def test_decoded_states_and_actions_have_the_spaces_dtype(space, tmp_path):
    def dtypes(element):
        return [np.asarray(p).dtype for p in (element if type(element) is tuple else [element])]

    env = under_attack(Still(space), episodic.RandomCorruption(99, 1), reward_range=(0, 1))
    Agent.for_environment(env, TrimmedVI(0), horizon=30).save(tmp_path / "agent")
    agent, state = Agent.load(tmp_path / "agent"), env.reset(seed=0)[0]
    for _ in range(20):
        action = agent.act(state)
        state, *outcome, _ = env.step(action)
        agent.observe(state, *outcome)
        assert dtypes(state) == dtypes(action) == dtypes(space.sample())
