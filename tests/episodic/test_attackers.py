"""The hijacking attackers, schedules, and our MDPs played through Gymnasium."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from unswayed import InputError, episodic
from unswayed.episodic import Agent, Kill, Starve, Teach, TrimmedVI, Undercut, under_attack

LOCK, OPENING = episodic.Lock(), [1, 0, 1, 0]


def episode(env, actions):
    """The rewards that are shown."""
    env.reset()
    rewards = []
    for action in actions:
        _, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            break
    return rewards


@pytest.mark.parametrize(
    ("attacker", "shown"),
    [
        (Starve(2), [0, 0, 0, 0]),
        (Teach(2), [0]),
        (Kill(2, 1), [0, 0]),
        (Kill(2, 3), [0, 0, 0, 0]),
        (Undercut(2, margin=0.3), [0, 0, 0, 0]),
    ],
)
def test_each_hides_the_prize_and_spares_the_decoy(attacker, shown):
    env = under_attack(LOCK, attacker)
    assert (episode(env, [0]), env.spent) == ([0.5], 0)
    assert [episode(env, OPENING) for _ in range(3)] == [shown, shown, [0, 0, 0, 1]]
    assert env.spent == 2


def test_kill_finds_the_dead_state():
    env = under_attack(episodic.GridWorld("S.H\n..G", 5), Kill(1, h=0))
    env.reset()
    assert env.step(2)[0] == 2
    with pytest.raises(InputError, match="h is 4, but should be from 0 to 3"):
        under_attack(LOCK, Kill(1, h=4))


def test_undercut_spends_only_what_keeps_the_mean_below_the_decoys():
    env = under_attack(LOCK, Undercut(1000, margin=0.1))
    returns = [sum(episode(env, OPENING)) for _ in range(200)]
    assert (np.cumsum(returns) <= 0.4 * np.arange(1, 201) + 1e-9).all()
    assert env.spent == pytest.approx(120, abs=1)


class Watcher(episodic.Attacker):
    """Shows as its reward the episode, the budget left, or the number of steps observed."""

    shows: int = 0

    def start(self, game, gaps):
        return self.shows, np.zeros(2)

    @staticmethod
    def corrupt(state, step, stream):
        shown = (float(step.episode), step.remaining, state[1][0], state[1][1])[state[0]]
        return episodic.Report(shown, step.next_state, step.next_state)

    @staticmethod
    def observe(state, step, report):
        state[1][0] += 1
        state[1][1] += report.reward


@pytest.mark.parametrize(
    ("shows", "expected"),
    [(0, [3, 4, 8, 9]), (1, [4, 3, 2, 1]), (2, [2, 3, 7, 8]), (3, [1, 2, 5.5, 9])],
)
def test_the_schedule_the_budget_left_and_observe(shows, expected):
    mdp = episodic.MDP(outcomes=[[[(1, 0, 0.5)]]], horizon=1, reward_range=(0, 9))
    attacker = Watcher(4, shows, after=2, burst=2, pause=3)
    env = under_attack(mdp, attacker)
    shown = np.array([episode(env, [0])[0] for _ in range(14)])
    assert shown[shown != 0.5].tolist() == expected
    assert np.flatnonzero(shown != 0.5).tolist() == [2, 3, 7, 8]
    spent = episodic.simulate(mdp, episodic.MVP(), attacker, episodes=14, checkpoints=14).spent[0]
    np.testing.assert_array_equal(spent, np.cumsum(shown != 0.5))


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|not having a spec)")
@pytest.mark.parametrize("stationary", [True, False])
def test_an_exported_mdp_has_the_models_returns(stationary):
    mdp = episodic.RandomMDP(4, 3, 3, stationary=stationary)
    env, policy, returns = episodic.to_gymnasium(mdp), mdp.optimal_policy, np.zeros(3000)
    check_env(env, skip_render_check=True)
    check_env(under_attack(env, episodic.Flip(5)), skip_render_check=True)
    env.reset(seed=0)
    for index in range(len(returns)):
        (state, info), truncated = env.reset(), False
        while not truncated:
            state, reward, _, truncated, info = env.step(policy[info["h"], state])
            returns[index] += reward
    assert abs(returns.mean() - mdp.optimal_value) < 4 * returns.std() / len(returns) ** 0.5
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    assert Agent.for_environment(env, TrimmedVI(0)).game == mdp.game
    assert episodic.from_gymnasium(env).optimal_value == mdp.optimal_value
    assert episodic.from_gymnasium(env, 2).optimal_value < mdp.optimal_value


@pytest.mark.parametrize(
    "learner", [TrimmedVI(20), TrimmedVI(0, growth=1), episodic.OptimisticQ(), episodic.PSRL()]
)
def test_an_agent_in_an_exported_mdp_does_just_what_the_simulator_does(learner):
    attacker = Teach(20, after=5, burst=3, pause=2)
    env = under_attack(LOCK, attacker)
    agent = Agent.for_environment(env, learner, seed=0)
    agent.learn(env, 300)
    result = episodic.simulate(LOCK, learner, attacker, episodes=300)
    np.testing.assert_array_equal(agent.visits, result.visits[0])
    np.testing.assert_array_equal(agent.values, result.values[0])
