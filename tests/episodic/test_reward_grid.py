"""Many distinct rewards: bounded memory, an exact mean, optimism, and no linear regret."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.episodic.feeding import feed
from tests.episodic.reference import trimmed_value
from unswayed import episodic
from unswayed.episodic import CRMVP, END, MDP, Agent, Game, Report, TrimmedVI
from unswayed.episodic.planning.counts import listing


class Nudge(episodic.Attacker):
    """Uses up the exact rewards, by showing action 1 as `first`, `first` − `gap`, and so on."""

    first: float = 0.61
    gap: float = 1e-6

    def start(self, game, gaps):
        return np.array([self.first, self.gap])

    @staticmethod
    def corrupt(state, step, stream):
        if step.action != 1:
            return Report(step.reward, step.next_state, step.next_state)
        state[0] -= state[1]
        return Report(state[0], step.next_state, step.next_state)


def one_step(*rewards, **bounds):
    """Each action pays one of its rewards, all equally likely."""
    lists = [[(1 / np.size(paid), END, r) for r in np.ravel(paid)] for paid in rewards]
    return MDP(outcomes=[lists], horizon=1, **bounds)


@pytest.mark.parametrize("worst", [-100, -1e6, -1e12, -1e100])
@pytest.mark.parametrize("attacker", [Nudge(64), Nudge(64, 0.9), Nudge(64, 0, 1.5)], ids=repr)
def test_using_up_the_exact_rewards_does_not_hide_a_gap(attacker, worst):
    mdp = one_step(0.9, 0.61, worst, reward_range=(worst, 1), return_bound=1)
    result = episodic.simulate(mdp, TrimmedVI(64), attacker, episodes=100_000)
    assert result.spent[0, -1] == 64
    assert result.visits[0, 0, 1:].max() < 1000


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(
    ("learner", "worst"),
    [(TrimmedVI(0), -100), (TrimmedVI(0), -1e9), (CRMVP(0, scale=1e-4), -100)],
    ids=repr,
)
def test_many_rewards_do_not_beat_a_better_sure_one(learner, worst, offset):
    if offset and learner.name == "CRMVP":
        offset = -offset  # its bonus grows with the distance from zero to the best reward
        learner = CRMVP(0, scale=1e-12)
    mdp = one_step(offset + 0.75, offset + np.linspace(0.65, 0.75, 1000), offset + worst)
    result = episodic.simulate(mdp, learner, episodes=200_000, runs=4, threads=1)
    assert (result.visits[:, 0, 1] < 20_000).all()


def planned(learner, game, rewards, times=1):
    planner = learner.player(game)
    feed(planner, 0, 0, 0, rewards, END, times)
    planner.replan.run(0)
    return planner


@pytest.mark.parametrize("lowest", [0.0, -100.0, -1e100])
def test_the_error_vanishes_in_bounded_memory(lowest):
    rewards, errors = np.random.default_rng(0).beta(200, 500, 1000), []
    for times in 10**2, 10**6:
        planner = planned(TrimmedVI(0), Game(1, 1, 1, lowest, 1.0, 1.0), rewards, times)
        epsilon = math.log(2 * math.sqrt(1000 * times + 1) / 0.05) / (1000 * times)
        exact = trimmed_value(rewards, np.full(1000, times), 0, 1, epsilon)
        errors.append(planner.q.item() - exact)
        assert planner.counts.used[0] < 80
    assert 0 <= errors[1] < errors[0] / 50 < 1e-5


def test_rewards_of_every_size_fit_in_bounded_memory():
    rewards = -(10 ** np.random.default_rng(0).uniform(-300, 0, 20_000))
    planner = planned(TrimmedVI(0), Game(1, 1, 1, -1.0, 0.0, 0.0), rewards)
    assert planner.counts.used[0] <= 64 + 257


@given(
    st.floats(-5, 5),
    st.floats(1e-3, 10),
    st.floats(0.01, 1),
    st.floats(0, 1),
    st.integers(0, 100),
)
def test_splitting_keeps_the_mean(lowest, span, bound, crowd, seed):
    game = Game(1, 1, 1, lowest, lowest + span, lowest + bound * span)
    rewards = lowest + bound * span * np.random.default_rng(seed).random(300) ** crowd
    *_, kept, _, times = listing(planned(TrimmedVI(0), game, rewards).counts)
    assert kept @ times == pytest.approx(rewards.sum(), abs=1e-9)


@pytest.mark.parametrize("budget", [0, 30])
@pytest.mark.parametrize("later", [0.13, 0.31, 0.47, 0.77])
def test_a_split_reward_that_just_reaches_the_return_bound_stays_optimistic(later, budget):
    """Its upper part lies above the cap, where clipping would lose some of its mean."""
    planner = TrimmedVI(budget).player(Game(2, 1, 2, 0.0, 1.0, 1.0))
    rewards = 1 - later - 1e-4 * np.random.default_rng(0).random(1000)
    feed(planner, 0, 1, 0, later, END, 10**9)
    feed(planner, 0, 0, 0, rewards, 1, 10**6)
    planner.replan.run(0)
    assert rewards.mean() + later <= planner.q[0, 0, 0] <= 1


def test_a_version_1_agent_keeps_its_rounded_rewards(tmp_path):
    """It holds TrimmedVI(3) after 2,000 uniform rewards, most of them rounded up to 256ths."""
    fixture = Path(__file__).with_name("agent-format-1-rounded.npz")
    Agent.load(fixture).save(tmp_path / "again.npz")
    with np.load(fixture) as old, np.load(tmp_path / "again.npz") as new:
        assert len(old["reward"]) > 300
        for name in "action", "reward", "count", "q", "policy":
            np.testing.assert_array_equal(new[name], old[name])
