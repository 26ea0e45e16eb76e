"""The general learner interface: PSRL, Q-learning, users' own, and uncompiled ones."""

import copy
import math
import random
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from unswayed import InputError, block, episodic
from unswayed.episodic import END, PSRL, Agent, Game, OptimisticQ, simulate, uniform
from unswayed.episodic.live.saved import SAVED_AGENT

LOCK = episodic.Lock()


def agent_for(learner, game, **options):
    bounds = {"reward_range": (game.lowest, game.highest), "return_bound": game.return_bound}
    return Agent(learner, *game[:2], horizon=game.horizon, **bounds, **options)


def test_psrl_draws_from_the_dense_posterior():
    """Q of a pair, over many draws, against NumPy's own Beta and Dirichlet."""
    rng, draws = np.random.default_rng(0), 4000
    agent = agent_for(PSRL(replan="episode"), Game(2, 5, 2, -1.0, 3.0, 6.0), seed=0)
    counts, rewards = np.full((2, 5, 3), 1 / 3), np.ones((2, 5, 2))
    for _ in range(30):
        state, reached = rng.integers(2), rng.choice([END, 0, 1], p=[0.2, 0.1, 0.7])
        action, reward = agent.act(state), rng.uniform(-1, 3 * state)
        agent.observe(reached, reward, reached == END, True)
        counts[state, action, reached] += 1
        rewards[state, action] += (reward + 1) / 4, 1 - (reward + 1) / 4

    ours = []
    for _ in range(draws):
        agent.act(0)
        ours.append(agent.q[0])
        assert agent.policy.tolist() == agent.q.argmax(axis=-1).tolist()
        agent.reset()
    reward = 4 * rng.beta(rewards[..., 0], rewards[..., 1], (draws, 2, 5)) - 1
    chance = rng.gamma(counts, size=(draws, *counts.shape))
    chance /= chance.sum(axis=-1, keepdims=True)
    theirs = reward + np.einsum("dsan,dn->dsa", chance[..., :2], reward.max(axis=-1))
    assert stats.ks_2samp(np.array(ours), theirs).pvalue.min() > 1e-4


@pytest.mark.parametrize("replan", ["lazily", "episode"])
def test_psrl_learns_the_river(replan):
    result = simulate(episodic.RiverSwim(), PSRL(replan=replan), episodes=4000, runs=5, threads=1)
    assert result.regret[:, -1].mean() < 150  # never leaving the bank loses 13,000


@pytest.mark.parametrize("bonus", ["simplified", "hoeffding"])
def test_optimistic_q_is_the_papers_update(bonus):
    states, actions, horizon = 3, 5, 4
    game, rng = Game(states, actions, horizon, 0.0, 1.0, 4.0), np.random.default_rng(1)
    agent, state = agent_for(OptimisticQ(bonus, scale=0.1), game), 0
    left = np.arange(horizon, -1, -1.0)
    q = np.tile(left[:-1, None, None], (1, states, actions))
    values, visits = np.tile(left[:, None], (1, states)), np.zeros(q.shape)
    for step in range(2000):
        h, action = step % horizon, agent.act(state)
        assert min(q[h, state, action], left[h]) == pytest.approx(values[h, state])
        reached, reward = rng.integers(states), rng.random() * action / actions
        agent.observe(reached, reward)
        t = visits[h, state, action] = visits[h, state, action] + 1
        iota = math.log(q.size * t * (t + 1) / 0.05)
        b = (
            left[h] * math.sqrt(horizon * iota / t)
            if bonus == "hoeffding"
            else t**-0.5 + left[h] / t
        )
        alpha = (horizon + 1) / (horizon + t)
        target = reward + values[h + 1, reached] + 0.1 * b
        q[h, state, action] = (1 - alpha) * q[h, state, action] + alpha * target
        values[h, state], state = min(left[h], q[h, state].max()), reached
    np.testing.assert_allclose(agent.q, q)


def test_optimistic_q_is_scored_exactly_and_learns_with_negative_rewards():
    cliff = episodic.GridWorld("S.H\n..G", 5, step_reward=-1, hole_reward=-9, goal_reward=0)
    result = simulate(cliff, OptimisticQ(), episodes=20_000, watch_optimism=True)
    np.testing.assert_allclose(result.regret, result.gap_regret)  # nothing here is random
    assert result.regret[0, -1] - result.regret[0, 49] < result.regret[0, 49] / 2
    assert result.pessimism[0] == 0


class Tables(NamedTuple):
    q: np.ndarray
    mistake: int


class Greedy(episodic.Learner):
    """Draws at random, and declares no policy."""

    mistake: int = 0

    def start(self, game):
        return Tables(np.ones((game.states + 1, game.actions)), self.mistake)

    @staticmethod
    def act(state, h, at, stream):
        if uniform(stream) < 0.05:
            return int(uniform(stream) * state.q.shape[1]) + (state.mistake == 1)
        return state.q[at + 9 * (state.mistake == 2)].argmax()

    @staticmethod
    def observe(state, record, stream):
        later = 0.0 if record.next_state == END else state.q[record.next_state].max()
        state.q[record.state, record.action] = record.reward + later


def test_a_learner_without_a_policy_is_scored_by_its_gaps():
    result = simulate(LOCK, Greedy(), episodes=5000, runs=2, threads=1)
    np.testing.assert_array_equal(result.regret, result.gap_regret)
    loss = 1 - 0.975**4 - 0.025 * 0.5
    assert result.regret[:, -1] == pytest.approx(5000 * loss, rel=0.15)
    assert result.regret[0, -1] != result.regret[1, -1]
    assert result.policy is result.values is None
    assert np.isnan(result.policy_value).all()
    assert result.visits[:, 0].sum(axis=1).tolist() == [5000, 5000]
    assert result.summary().loc["regret"].notna().all()
    with pytest.raises(InputError, match="Greedy has no q"):
        simulate(LOCK, Greedy(), episodes=1, watch_optimism=True)


class Scripted:
    """Plays the lock's optimal policy, or promises to."""

    def __init__(self, fault, seed):
        self.fault, self.seen = fault, []
        self.random = random.Random(None if fault == "unseeded" else seed)

    def begin(self, episode):
        self.seen.append(episode)
        self.actions = LOCK.optimal_policy * (self.random.random() < 0.5)

    def policy(self):
        return self.actions

    def act(self, h, state):
        if self.fault == "raises":
            raise KeyError("mine")
        return {"lies": 1, "half": 0.5}.get(self.fault, self.actions[h, state])

    def observe(self, record):
        self.seen.append(record)


SPAWNED = []


class Uncompiled(episodic.PythonLearner):
    fault: str = ""

    def spawn(self, game, seed):
        SPAWNED.append(Scripted(self.fault, seed))
        return SPAWNED[-1]


def test_an_uncompiled_learner_sees_the_attack_and_is_scored_exactly():
    result = simulate(LOCK, Uncompiled(), episodic.Starve(3), episodes=200)
    records = [each for each in SPAWNED[-1].seen if isinstance(each, episodic.Record)]
    assert [each for each in SPAWNED[-1].seen if isinstance(each, int)] == list(range(1, 201))
    assert [record.reward for record in records if record.h == 3][:4] == [0, 0, 0, 1]
    assert result.regret[0, -1] == 0.5 * records.count((0, 0, 0, 0.5, END)) > 0
    agent = agent_for(Uncompiled(), LOCK.game, seed=0)
    assert set(agent.learn(episodic.to_gymnasium(LOCK), 50)) == {0.5, 1}
    with pytest.raises(InputError, match="not compiled, so it cannot be saved"):
        copy.deepcopy(agent)


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("raises", KeyError, "mine"),
        ("half", InputError, "chose 0.5, not an action from 0 to 1"),
        ("lies", ValueError, "not the one that its policy promised"),
    ],
)
def test_an_uncompiled_learners_faults_come_through(fault, error, message):
    with pytest.raises(error, match=message):
        simulate(LOCK, Uncompiled(fault), episodes=50)


def test_an_agent_goes_on_after_its_uncompiled_learner_has_raised():
    agent = agent_for(Uncompiled("raises"), LOCK.game)
    for _ in range(3):
        with pytest.raises(KeyError, match="mine"):
            agent.act(0)
    SPAWNED[-1].fault = ""
    assert agent.act(0) == agent.policy[0, 0]


@pytest.mark.parametrize("learner", [PSRL(), OptimisticQ()], ids=repr)
def test_a_saved_agent_goes_on_with_the_same_draws(learner, tmp_path):
    env = episodic.to_gymnasium(episodic.RiverSwim())
    agent = Agent.for_environment(env, learner)
    agent.learn(env, 90, seed=0)
    agent.save(tmp_path / "agent")
    loaded = Agent.load(tmp_path / "agent")
    np.testing.assert_array_equal(loaded.learn(env, 50, seed=1), agent.learn(env, 50, seed=1))
    np.testing.assert_array_equal(loaded.q, agent.q)
    np.testing.assert_array_equal(loaded.visits, agent.visits)


@pytest.mark.parametrize("name", ["seen", "column", "rewards"])
def test_a_saved_posterior_is_checked_before_kernels_use_it(name, tmp_path):
    agent_for(PSRL(), LOCK.game).save(tmp_path / "agent")
    with SAVED_AGENT.opened(tmp_path / "agent") as (header, arrays):
        arrays[f"learner/posterior/{name}"] -= 1
    SAVED_AGENT.save(tmp_path / "agent", header, arrays)
    with pytest.raises(InputError, match="posterior is out of range"):
        Agent.load(tmp_path / "agent")


def test_any_learner_can_be_a_block_mdps_second_stage():
    learner = block.DecodeThenLearn(learner=PSRL())
    assert block.Learner.from_plain(learner.to_plain()) == learner
    result = block.simulate(block.BernoulliLock(horizon=4), learner, episodes=5000, checkpoints=5)
    assert np.diff(result.regret[0])[-1] < 10  # of 500 for never winning
    with pytest.raises(InputError, match="cannot go with a learner"):
        block.DecodeThenLearn(learner=PSRL(), scale=1)


def test_the_short_form_is_an_optimistic_learner():
    class Base(episodic.Learner):
        start, refresh = episodic.MVP.start, staticmethod(episodic.MVP.refresh)

    class Short(Base):
        cap, backup = staticmethod(episodic.MVP.cap), staticmethod(episodic.MVP.backup)
        delta: float = 0.05
        scale: float = 1.0

    regrets = [
        simulate(LOCK, kind(replan="doubling"), episodes=3000).regret
        for kind in (Short, episodic.MVP)
    ]
    np.testing.assert_array_equal(*regrets)


def test_check_passes_a_sound_learner_and_names_each_fault():
    episodic.check(Greedy())
    episodic.check(Uncompiled(), LOCK)
    for component, message in (
        (Greedy(mistake=1), "Greedy: the learner chose an action that does not exist"),
        (Greedy(mistake=2), "(?s)out of bounds.*Greedy.act"),
        (Greedy, "is a class"),
        (3, "expected a learner"),
    ):
        with pytest.raises(InputError, match=message):
            episodic.check(component)
    with pytest.raises(InputError, match="one seed gives two results"):
        episodic.check(Uncompiled("unseeded"), LOCK)


def test_check_finds_an_unseeded_environment():
    class Shifting(episodic.Environment):
        def build(self):
            return episodic.Arms([random.random(), 0.5]).model

    with pytest.raises(InputError, match="another model each time"):
        episodic.check(Shifting())
