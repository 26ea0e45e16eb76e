"""The steps of TrimmedVI's regret bound, and what the tie rule and growth buy."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.episodic.feeding import feed
from unswayed import episodic
from unswayed.episodic import END, Agent, Flip, Game, Teach, TrimmedVI, simulate

DELTA = 0.05


def constants(game, episodes):
    states, actions, horizon = game[:3]
    span = horizon * (max(game.highest, 0) - min(game.lowest, 0))
    return span, math.log(4 * states**2 * actions * horizon**2 * episodes / DELTA)


def width(n, game, budget, episodes):
    span, iota = constants(game, episodes)
    n = np.maximum(n, 1e-9)
    rest = (budget + game.horizon * game.states * iota) / n
    return span * np.minimum(1, 2 * np.sqrt(iota / n) + 2 * rest)


def bound(game, budget, episodes):
    (span, iota), pairs, h = constants(game, episodes), game.states * game.actions, game.horizon
    terms = 6 * math.sqrt(pairs * h * episodes * iota)
    terms += 4 * pairs * (budget + h * game.states * iota) * iota
    return math.e * span * (terms + h * (pairs + budget + math.sqrt(2 * episodes * iota)))


@pytest.mark.parametrize("moves", ["spoof", "teleport", "keep"])
def test_steps_1_and_5_the_budget_bounds_false_records_and_touched_episodes(moves):
    mdp, rng = episodic.RandomMDP(4, 2, 5), np.random.default_rng(0)
    env = episodic.under_attack(mdp, episodic.RandomCorruption(60, 0.3, moves))
    records, draws, touched = Counter(), Counter(), 0
    for number in range(100):
        true = shown = env.reset(seed=number)[0]
        before = env.spent
        for action in rng.integers(2, size=5).tolist():
            seen, reward, *_, info = env.step(action)
            records[shown, action, reward, seen] += 1
            if not info["falsified"]:
                assert (shown, reward, seen) == (true, info["clean_reward"], info["true_state"])
                draws[true, action, reward, seen] += 1
            true, shown = info["true_state"], seen
        touched += env.spent > before
    assert touched <= (records - draws).total() == env.spent == 60


@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(0, 50), st.sampled_from([2, 10**6]))
def test_step_2_the_width_with_forged_and_split_records(seed, n, budget, levels):
    game, rng = Game(1, 1, 1, -3.0, 1.0, 1.0), np.random.default_rng(seed)
    clean = np.ceil(rng.beta(*rng.uniform(0.1, 5, 2), n) * levels) / levels * 4 - 3
    shown = np.concatenate([np.full(min(budget, n), rng.choice([-3.0, 1.0])), clean[budget:]])
    planner = TrimmedVI(budget).player(game)
    feed(planner, 0, 0, 0, shown, END)
    planner.replan.run(0)
    span, iota = constants(game, n)
    excess = planner.q.item() - clean.mean()
    assert -1e-12 <= excess <= span * (math.sqrt(iota / (2 * n)) + 2 * budget / n)


@given(st.floats(1e-6, 1), st.integers(1, 10**6), st.integers(1, 200), st.floats(1, 30))
def test_step_3_a_next_states_frequency(chance, n, horizon, iota):
    most = chance + chance / horizon + 2 * horizon * iota / n
    assert stats.binom.sf(math.floor(n * most), n, chance) <= math.exp(-iota)


@pytest.mark.parametrize("seed", range(5))
def test_steps_3_and_4_a_plans_regret_is_within_its_trajectorys_widths(seed):
    mdp, rng, budget = episodic.RandomMDP(4, 3, 3, seed=seed), np.random.default_rng(seed), 1000
    game, model, episodes = mdp.game, mdp.model, 10**9
    planner, visits = TrimmedVI(budget).player(game), 10 ** rng.integers(5, 9, (4, 3))
    moves, rewards = np.zeros((4, 3, 4)), np.zeros((4, 3))
    for pair, (state, action) in enumerate(np.ndindex(4, 3)):
        rows = slice(model.first[pair], model.first[pair + 1])
        chance, reached, reward = (column[rows] for column in model[3:])
        np.add.at(moves[state, action], reached, chance)
        rewards[state, action] = chance @ reward
        times = rng.multinomial(visits[state, action] - budget, chance)
        feed(planner, 0, state, action, reward, reached, times)
        feed(planner, 0, state, action, game.highest, 0, budget)
    planner.replan.run(0)

    widths, values = width(visits, game, budget, episodes), np.zeros((4, 4))
    values[:3], optimal = planner.q.max(axis=-1), np.vstack([mdp.optimal_values, np.zeros(4)])
    assert (planner.q >= mdp.optimal_q).all()
    for h in range(3):
        later = values[h + 1] + (values[h + 1] - optimal[h + 1]) / game.horizon
        assert (planner.q[h] <= rewards + moves @ later + widths).all()
    along = episodic.MDP(moves, widths, 3, initial=model.initial).evaluate(planner.policy)
    assert model.initial @ values[0] - mdp.evaluate(planner.policy) <= math.e * along < 1


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("replan", ["episode", "doubling", "eighth"])
def test_step_6_a_plans_counts_are_recent(replan, delay):
    """Each plan lowers the one pair's Q, which shows when it was made."""
    agent = Agent(TrimmedVI(0, replan=replan, delay=delay), 1, 1, horizon=3, reward_range=(0, 1))
    planned_at, q = 0, 1.0
    for record in range(1, 1000):
        agent.act(0)
        if agent.q[-1].item() != q:
            planned_at, q = record - 1, agent.q[-1].item()
        assert planned_at >= (record - 3 * (delay + 1)) / 2
        agent.observe(0, 0.0)


@given(st.integers(1, 20), st.integers(0, 1000), st.integers(1, 10**4))
def test_step_6_the_sum_over_a_pairs_records(horizon, budget, episodes):
    game, records = Game(2, 2, horizon, 0.0, 1.0, horizon), horizon * episodes
    span, iota = constants(game, episodes)
    total = width((np.arange(1, records + 1) - horizon) / 2, game, budget, episodes).sum()
    rest = 4 * (budget + 2 * horizon * iota) * iota
    assert total <= span * (horizon + 4 * math.sqrt(2 * iota * records) + rest)


def regret(mdp, learner, attacker=None, episodes=100_000):
    return simulate(mdp, learner, attacker, episodes=episodes, threads=1).regret[0, -1]


def test_the_bound_holds_where_a_hijacked_learner_breaks_it():
    arms, episodes = episodic.Arms([0.5, 1.0]), 10**6
    known = bound(arms.game, 100, episodes)
    assert regret(arms, TrimmedVI(100), Flip(100), episodes) <= known
    unknown = 100**2 + bound(arms.game, math.sqrt(2 * episodes), episodes)
    assert regret(arms, TrimmedVI(0, growth=1), Flip(100), episodes) <= unknown
    assert regret(arms, episodic.UCBVI("simplified"), Flip(100), episodes) > 2 * known


GRID = episodic.GridWorld("S..H\n.#..\n...G", 12, slip=0.1)
GAMBLE = episodic.MDP(outcomes=[[[(1, END, 0.2)], [(0.35, END, 1), (0.65, END, 0)]]], horizon=1)


@pytest.mark.parametrize(
    ("mdp", "unattacked", "attacked"),
    [(episodic.Lock(), 20, 1600), (GRID, 1000, 13_500), (GAMBLE, 1100, 1100)],
    ids=["lock", "grid", "gamble"],
)
def test_the_price_of_a_budget_of_1000(mdp, unattacked, attacked):
    assert regret(mdp, TrimmedVI(1000)) <= unattacked
    for kind in Flip, Teach, episodic.Starve, episodic.Kill, episodic.Undercut:
        assert regret(mdp, TrimmedVI(1000), kind(1000)) <= attacked, kind


def test_growth_is_cheap_and_is_trapped_until_its_allowance_catches_up():
    growing = TrimmedVI(0, growth=0.3)
    assert regret(episodic.RiverSwim(), growing) < 2000  # a budget of 1,000 costs 19,000
    assert regret(episodic.Lock(), growing, Teach(1000)) > 49_000
    result = simulate(episodic.Lock(), growing, Teach(100), episodes=224_000, checkpoints=2)
    assert result.regret[0, 0] == result.regret[0, 1] > 1000  # free by (100/0.3)² episodes


def test_a_growing_allowance_is_that_budget_at_each_doubling(tmp_path):
    env = episodic.to_gymnasium(episodic.RiverSwim(3, 4))
    agent = Agent.for_environment(env, TrimmedVI(2, growth=0.5, replan="episode"))
    agent.learn(env, 256, seed=0)
    agent.save(tmp_path / "agent")
    fixed = TrimmedVI(2 + 0.5 * math.sqrt(512)).player(agent.game)
    with np.load(tmp_path / "agent") as saved:
        feed(
            fixed, *(saved[n] for n in ("step", "state", "action", "reward", "next_state", "count"))
        )
    fixed.replan.run(0)
    for each in agent, Agent.load(tmp_path / "agent"):
        each.act(0)
        np.testing.assert_array_equal(each.q, fixed.q)
