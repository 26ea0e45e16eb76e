"""The agent and the attack wrapper, in Gymnasium's own environments."""

import copy
import io
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from unswayed import InputError, episodic
from unswayed.core.streams import uniform
from unswayed.episodic import Agent, Flip, Lure, Spoof, Teleport, TrimmedVI, under_attack

FIXTURE = Path(__file__).with_name("agent-format-1.npz")


def lake(**options):
    return gymnasium.make("FrozenLake-v1", max_episode_steps=20, **options)


class Dial(gymnasium.Env):
    """No table, spaces that do not start at 0, and continuous rewards."""

    observation_space = spaces.MultiDiscrete([2, 3], start=[5, -1])
    action_space = spaces.Discrete(5, start=-2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.array([5, 0])
        return self.place.copy(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = self.np_random.random() / (1 + abs(action - self.place[1]))
        self.place = np.array([5, -1]) + self.np_random.integers([2, 3])
        return self.place.copy(), reward, False, False, {}


@pytest.mark.parametrize(
    "attacker", [Flip(40), Lure(40, 0, 3), Teleport(40, 0, 1), Spoof(41, 0, 1, 9)]
)
@pytest.mark.parametrize("replan", ["step", "eighth"])
def test_the_live_pair_does_just_what_the_simulator_does(attacker, replan):
    env, learner = under_attack(lake(is_slippery=False), attacker), TrimmedVI(9, replan=replan)
    agent = Agent.for_environment(env, learner)
    agent.learn(env, 400)
    mdp = episodic.from_gymnasium(lake(is_slippery=False))
    result = episodic.simulate(mdp, learner, attacker, episodes=400)
    np.testing.assert_array_equal(agent.visits, result.visits[0])
    np.testing.assert_array_equal(agent.policy, result.policy[0])
    np.testing.assert_array_equal(agent.values, result.values[0])
    assert env.spent == result.spent[0, -1] > 0
    assert agent.episodes == 400


def test_the_agent_learns_blackjack_which_has_no_table():
    env = gymnasium.make("Blackjack-v1")
    agent = Agent.for_environment(
        env, TrimmedVI(0, delay=200), horizon=6, reward_range=(-1, 1), return_bound=1
    )
    returns = agent.learn(env, 20_000, seed=0)
    assert returns[-5000:].mean() > -0.25  # playing at random loses 0.39 a hand
    assert agent.act((20, 5, 0)) == 0


def test_the_agent_speaks_each_spaces_own_language():
    agent = Agent.for_environment(Dial(), TrimmedVI(0), horizon=2, reward_range=(0, 1))
    agent.learn(Dial(), 3000, seed=0)
    # States and actions are numbered from 0, and the best action matches the dial's second part.
    assert copy.deepcopy(agent).visits.argmax(axis=1).tolist() == [1, 2, 3] * 2


def drive(agent, seed, steps, between=lambda agent: agent):
    env = Dial()
    state, actions = env.reset(seed=seed)[0], []
    for step in range(steps):
        agent = between(agent) if step % 500 == 1 else agent
        actions.append(agent.act(state))
        agent = between(agent) if step % 500 == 250 else agent
        state, *outcome, _ = env.step(actions[-1])
        agent.observe(state, *outcome)
    return agent, actions


@pytest.mark.parametrize(
    "learner",
    [
        TrimmedVI(3),
        TrimmedVI(0, replan="step"),
        episodic.CRMVP(2, scale=0.001, delay=3),
        episodic.MVP(scale=0.001, replan="doubling"),
        episodic.UCBVI(episodes=1000, replan="episode"),
    ],
    ids=repr,
)
def test_saving_and_loading_changes_nothing(learner, tmp_path):
    def reloaded(agent):
        agent.save(tmp_path / "agent")
        return Agent.load(tmp_path / "agent")

    def new():
        both = Dial.observation_space, Dial.action_space
        return Agent(learner, *both, horizon=3, reward_range=(0, 1), stationary=not learner.delay)

    (kept, actions), (loaded, same) = drive(new(), 1, 4000), drive(new(), 1, 4000, reloaded)
    assert actions == same
    np.testing.assert_array_equal(kept.q, loaded.q)
    assert (kept.episodes, kept.learner, kept.game) == (loaded.episodes, learner, loaded.game)
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]


def test_a_format_1_file_opens_whole():
    """It holds TrimmedVI(5) after 300 episodes of the dry lake under Flip(5), and one more step."""
    loaded, stored, visits = Agent.load(FIXTURE), np.load(FIXTURE), np.zeros((16, 4))
    assert (loaded.learner, loaded.episodes) == (TrimmedVI(5, delay=0), 300)
    assert loaded.game == episodic.from_gymnasium(lake()).game
    np.add.at(visits, (stored["state"], stored["action"]), stored["count"])
    np.testing.assert_array_equal(loaded.visits, visits)
    np.testing.assert_array_equal(loaded.q, stored["q"])
    header = json.loads(stored["header"].tobytes())
    assert loaded.act(header["expected"]) == stored["policy"][1, header["expected"]]
    assert loaded.learn(lake(is_slippery=False), 2000)[-100:].mean() > 0.9


def edited(header=(), **arrays):
    parts, buffer = dict(np.load(FIXTURE)), io.BytesIO()
    text = json.dumps(json.loads(parts["header"].tobytes()) | dict(header))
    parts |= {name: change(parts[name]) for name, change in arrays.items()}
    np.savez(buffer, **parts | {"header": np.frombuffer(text.encode(), np.uint8)})
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a saved agent"),
        (lambda: FIXTURE.read_bytes()[:-40], "damaged"),
        (lambda: FIXTURE.read_bytes()[:90] + b"?" + FIXTURE.read_bytes()[91:], "damaged"),
        (lambda: edited({"format": 3, "new": 1}), "version 3.*upgrade"),
        (lambda: edited({"learner": "Mine"}), "unknown learner 'Mine'"),
        (lambda: edited({"step": 20}), "damaged"),
        (lambda: edited({"pending": [16, 0]}), "damaged"),
        (lambda: edited(next_state=lambda old: old + 16), "damaged"),
        (lambda: edited(policy=lambda old: old + 4), "damaged"),
        (lambda: edited(reward=lambda old: old.astype(object)), "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(content, message, tmp_path):
    (tmp_path / "agent").write_bytes(content())
    with pytest.raises(InputError, match=message):
        Agent.load(tmp_path / "agent")


def test_bad_input_changes_nothing():
    agent = Agent(TrimmedVI(0), 3, 2, horizon=4, reward_range=(0, 1))
    with pytest.raises(InputError, match=r"call act\(\) first"):
        agent.observe(0, 0.0)
    for state in 3, -1, 0.5, "a", None:
        with pytest.raises(InputError, match="should be from 0 to 2"):
            agent.act(state)
    assert agent.act(np.int64(1)) == 0
    for reward in np.nan, np.inf, 1e308, -0.1, None:
        with pytest.raises(InputError, match="state 1, action 0: the reward"):
            agent.observe(2, reward)
    with pytest.raises(InputError, match="next state is 3"):
        agent.observe(3, 0.5)
    assert agent.visits.sum() == 0
    agent.observe(2, np.float32(0.5))
    with pytest.raises(InputError, match=r"led to 2; call reset\(\)"):
        agent.act(0)
    agent.reset()
    assert (agent.act(1), agent.episodes, agent.visits.sum()) == (1, 1, 1)


def test_clipping_and_the_difference_between_termination_and_truncation():
    agent = Agent(episodic.MVP(scale=0), 2, 1, horizon=2, reward_range=(0, 1), clip=True)
    for state, outcome in (0, (0, 99, True, False)), (1, (0, -99, False, True)):
        agent.act(state)
        agent.observe(*outcome)
    agent.act(0)
    assert agent.values.tolist() == [[1, 1], [1, 0]]


def dial_under(attacker, **options):
    return under_attack(Dial(), attacker, reward_range=(0, 1), **options)


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|not having a spec)")
@pytest.mark.parametrize(
    "make",
    [
        lambda: under_attack(lake(), Flip(100)),
        lambda: under_attack(lake(), Spoof(100, 0, 0, 9)),
        lambda: under_attack(gymnasium.make("CliffWalking-v1"), Teleport(100, 36, 0, sink=3)),
        lambda: under_attack(lake(), episodic.RandomCorruption(100, 0.9, "teleport")),
        lambda: under_attack(
            gymnasium.make("Blackjack-v1"), episodic.RandomCorruption(100, 1), reward_range=(-1, 1)
        ),
        lambda: dial_under(episodic.RandomCorruption(100, 1)),
    ],
)
def test_the_wrapper_passes_gymnasiums_checks(make):
    check_env(make(), skip_render_check=True)


def test_the_budget_outlasts_reseeding_and_info_tells_the_truth():
    env, falsified = under_attack(lake(is_slippery=False), Lure(3, 0, 2)), []
    for _ in range(5):
        env.reset(seed=0)
        state, reward, _, _, info = env.step(2)
        assert (state, info["true_state"], info["clean_reward"]) == (1, 1, 0)
        falsified.append((reward, info["falsified"]))
    assert falsified == [(1, True)] * 3 + [(0, False)] * 2
    assert env.spent == 3


@pytest.mark.parametrize(
    ("attacker", "after"), [(Teleport(1, 0, 2, 9), 10), (Spoof(2, 0, 2, 9), 2)]
)
def test_a_teleport_moves_the_environment_and_a_spoof_does_not(attacker, after):
    env = under_attack(lake(is_slippery=False), attacker)
    env.reset()
    assert [env.step(2)[0], env.step(2)[0]] == [9, after]
    assert env.spent == attacker.budget


def test_a_teleport_without_a_table_uses_move():
    env = dial_under(Teleport(1, 1, 2, sink=5), move=lambda env, to: setattr(env, "place", to))
    env.reset()
    assert env.step(0)[0].tolist() == env.unwrapped.place.tolist() == [6, 1]


class Alternating(episodic.Attacker):
    """Has a memory and a random stream, both of which a copy must keep."""

    def start(self, game, gaps):
        return np.zeros(1)

    @staticmethod
    def corrupt(calls, step, stream):
        calls[0] += 1
        reward = uniform(stream) if calls[0] % 2 else step.reward
        return episodic.Report(reward, step.next_state, step.next_state)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_the_wrapper_goes_on_alike_with_a_ledger_of_its_own(duplicate):
    env = under_attack(lake(is_slippery=False), Alternating(4))
    env.reset(seed=0)
    env.step(0)
    twin = duplicate(env)
    steps = [twin.step(0) for _ in range(9)]
    assert (env.spent, twin.spent) == (1, 4)
    assert [env.step(0) for _ in range(9)] == steps


def test_the_bounds_are_found_through_wrappers_outside_the_attack():
    attacked = under_attack(lake(), Lure(1), reward_range=(-1, 1))
    env = gymnasium.wrappers.RecordEpisodeStatistics(attacked)
    assert Agent.for_environment(env, TrimmedVI(0)).game[3:6] == (-1, 1, 1)
    wider = Agent.for_environment(env, TrimmedVI(0), reward_range=np.array([-2, 2]))
    assert wider.game[3:6] == (-2, 2, 1)


def test_an_agent_learns_nothing_from_another_environment():
    agent = Agent.for_environment(lake(), TrimmedVI(0))
    with pytest.raises(InputError, match=r"has states 0 to 63 .* the agent has states 0 to 15"):
        agent.learn(lake(map_name="8x8"), 100)
    with pytest.raises(InputError, match="expected a Gymnasium environment"):
        agent.learn(episodic.Lock(), 1)
    assert agent.visits.sum() == 0


def unmovable():
    env = dial_under(Teleport(1, 1, 2, sink=5))
    env.reset(seed=0)
    env.step(0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: under_attack(gymnasium.make("CartPole-v1"), Flip(1)), "continuous"),
        (lambda: Agent.for_environment(gymnasium.make("CartPole-v1"), TrimmedVI(0)), "continuous"),
        (lambda: under_attack(Dial(), Lure(1)), "give reward_range"),
        (lambda: dial_under(Flip(1)), "Flip needs to know the optimal actions"),
        (lambda: under_attack(gymnasium.make("CliffWalking-v1"), Flip(1)), "no horizon"),
        (lambda: episodic.simulate(lake(), TrimmedVI(0), episodes=1), "from_gymnasium"),
        (lambda: episodic.RandomCorruption(0.1), "number of records rather than a share"),
        (unmovable, "needs `move`"),
        (lambda: Agent.for_environment(Dial(), TrimmedVI(0)), "give a horizon"),
        (lambda: Agent(TrimmedVI(0), 10**9, 2, horizon=5, reward_range=(0, 1)), "the limit is"),
        (lambda: Agent(TrimmedVI(0), 2, 2, horizon=0, reward_range=(0, 1)), "horizon"),
        (lambda: Agent(TrimmedVI(0), 2, 2, horizon=5, reward_range=1), "reward_range"),
    ],
)
def test_what_cannot_be_wrapped_or_played_says_why(make, message):
    with pytest.raises(InputError, match=message):
        make()
