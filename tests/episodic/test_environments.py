import itertools
import pickle

import gymnasium
import numpy as np
import pytest
import scipy.sparse
from scipy.stats import chisquare

from unswayed import InputError, episodic
from unswayed._jit.routine import Routine
from unswayed.core.streams import Stream
from unswayed.episodic import END, MDP, GridWorld, from_gymnasium
from unswayed.episodic.sampling import draw, sampler_of

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi"))


def arrays(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(shape[-2]), shape), rng.normal(size=shape)


def dense_value(transitions, rewards, policy):
    """Forward through the distribution over states, for per-step arrays."""
    where, total, states = np.eye(len(policy[0]))[0], 0.0, np.arange(len(policy[0]))
    for p, r, action in zip(transitions, rewards, policy, strict=True):
        total, where = total + where @ r[states, action], where @ p[states, action]
    return total


def test_the_solver_finds_the_best_of_all_policies():
    transitions, rewards = arrays(3, 2, 2)
    mdp = MDP(transitions, rewards)
    policies = np.array(list(itertools.product(range(2), repeat=6))).reshape(-1, 3, 2)
    values = [dense_value(transitions, rewards, policy) for policy in policies]
    assert [mdp.evaluate(policy) for policy in policies] == pytest.approx(values)
    assert mdp.optimal_value == pytest.approx(max(values))
    assert mdp.evaluate(mdp.optimal_policy) == pytest.approx(max(values))
    assert mdp.evaluate(np.full((2, 2), 0.5)) == pytest.approx(np.mean(values))


def test_every_way_of_writing_an_mdp_gives_the_same_one():
    p, r = arrays(4, 3)
    lists = [[[(p[s, a, t], t, r[s, a]) for t in range(4)] for a in range(3)] for s in range(4)]
    forms = [
        MDP(p.tolist(), r.tolist(), 5),
        MDP(p.astype(np.float32), r, 5),
        MDP(p, np.repeat(r[..., None], 4, -1), 5),
        MDP(np.stack([p] * 5), r),
        MDP(scipy.sparse.csr_array(p.reshape(12, 4)), r, 5),
        MDP(outcomes=lists, horizon=5),
        MDP(outcomes=[lists] * 5, per_step=True),
        MDP(outcomes={s: dict(enumerate(lists[s])) for s in (3, 1, 0, 2)}, horizon=5),
        pickle.loads(pickle.dumps(MDP(p, r, 5))),
    ]
    for mdp in forms:
        np.testing.assert_allclose(mdp.optimal_q, MDP(p, r, 5).optimal_q, atol=1e-6)


def test_a_terminal_state_pays_nothing_whatever_its_rows_say():
    transitions = [[[0.5, 0.5]], [[0, 0]]]
    mdp = MDP(transitions, [[-1], [np.nan]], 3, terminal=[1])
    assert mdp.optimal_value == -1.75
    assert mdp.game[3:6] == (-1, -1, -1)


@pytest.mark.parametrize(
    ("mdp", "value", "told"),
    [
        (lambda: episodic.Lock(), 1, (4, 2, 4, 0, 1, 1)),
        (lambda: episodic.Lock(9, 5), 1, (9, 5, 9, 0, 1, 1)),
        (lambda: episodic.RiverSwim(), 3.397264, (6, 2, 20, 0, 1, 20)),
        (lambda: episodic.Arms([0.2, 0.7], bernoulli=True), 0.7, (1, 2, 1, 0, 1, 1)),
        (lambda: from_gymnasium("FrozenLake-v1", 20), 0.199133, (16, 4, 20, 0, 1, 1)),
        (lambda: from_gymnasium("FrozenLake-v1", 50), 0.545909, (16, 4, 50, 0, 1, 1)),
        (lambda: from_gymnasium("FrozenLake8x8-v1", 100), 0.640719, (64, 4, 100, 0, 1, 1)),
        (lambda: from_gymnasium("CliffWalking-v1", 20), -13, (48, 4, 20, -100, -1, -1)),
        (lambda: from_gymnasium(TAXI), 7.93, (500, 6, 200, -10, 20, 20)),
    ],
)
def test_known_values_and_what_is_worked_out(mdp, value, told):
    assert mdp().optimal_value == pytest.approx(value, abs=1e-6)
    assert mdp().game[:6] == told


def test_a_text_map_can_be_frozen_lake():
    lake = episodic.Gymnasium("FrozenLake-v1", 30, {"map_name": "4x4"})
    for text in "SFFF\nFHFH\nFFFH\nHFFG", "\n s . . .\r\n . h . h\n\n . . . h\n h . . g\n":
        np.testing.assert_allclose(GridWorld(text, 30, slip=2 / 3).optimal_q, lake.optimal_q)


def test_walls_block_and_steps_cost():
    grid = GridWorld(["S#G", "..."], 10, step_reward=-1, goal_reward=10)
    assert grid.optimal_value == 7
    assert grid.optimal_q[0, 0].tolist() == [6, 7, 6, 6]


def test_a_random_mdp_depends_on_its_seed_alone():
    values = [episodic.RandomMDP(seed=seed).optimal_value for seed in (0, 0, 1)]
    assert values[0] == values[1] != values[2]


def _tally(draws, sampler, counter, counts):
    for _ in range(draws):
        counts[draw(sampler, 0, Stream(counter, 0))] += 1


@pytest.mark.parametrize("size", [1, 2, 3, 7, 200])
@pytest.mark.parametrize("evenness", [0.3, 1, 1e9])
def test_draws_follow_the_probabilities(size, evenness):
    chances = np.random.default_rng(size).dirichlet(np.full(size, evenness))
    sampler = sampler_of(MDP(outcomes=[[[(p, END, 0) for p in chances]]], horizon=1).model)
    kept = sampler.keep[:size] / 2**40
    implied = kept + np.bincount(np.arange(size) + sampler.jump[:size], 1 - kept, size)
    np.testing.assert_allclose(implied / size, chances, atol=1e-11)
    if size > 1 and evenness >= 1:
        counts = np.zeros(size)
        Routine(_tally, sampler, np.zeros(1, np.uint64), counts).run(10**6)
        assert chisquare(counts, chances * 10**6).pvalue > 1e-3


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


P, R = np.full((3, 2, 3), 1 / 3), np.zeros((3, 2))
STEPS = np.stack([P, P])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MDP(changed(P, (2, 1, 0), 0), R, 4), "state 2, action 1: .* sum to 0.666"),
        (lambda: MDP(changed(P, (1, 0), 0), R, 4), "state 1, action 0: .* sum to 0,"),
        (lambda: MDP(changed(P, (1, 1), [2, -1, 0]), R, 4), "action 1: a probability is -1"),
        (lambda: MDP(changed(P, (0, 1, 1), np.nan), R, 4), "action 1: a probability is nan"),
        (lambda: MDP(changed(STEPS, (1, 2, 0, 0), 1), R), "step 1, state 2, action 0"),
        (lambda: MDP(P, changed(R, (1, 1), np.inf), 4), "state 1, action 1: a reward is inf"),
        (
            lambda: MDP(P, changed(R, (2, 0), 7), 4, reward_range=(0, 1)),
            r"state 2, action 0: the reward 7 is outside reward_range \(0, 1\)",
        ),
        (lambda: MDP(P, R + 1, 4, return_bound=2), "can total 4, which is above return_bound"),
        (lambda: MDP(P, R, 4, reward_range=(1, 0)), "from low to high"),
        (lambda: MDP(P, R), "horizon is required"),
        (lambda: MDP(STEPS, R, 3), "cover 2 steps"),
        (lambda: MDP(P, R.T, 4), r"rewards should have the shape \(3, 2\)"),
        (lambda: MDP(P.transpose(1, 0, 2), R, 4), "transitions should be"),
        (lambda: MDP([[1], [1, 2]], R, 4), "rectangular"),
        (lambda: MDP(P, horizon=4), "either transitions and rewards"),
        (lambda: MDP(P, R, 4, initial=3), "initial should be"),
        (lambda: MDP(P, R, 4, initial=[0.5, 0.2, 0]), "sum to 0.7"),
        (lambda: MDP(P, R, 4, terminal=[0]), "both initial and terminal"),
        (lambda: MDP(P, R, 4, terminal=[3]), "terminal has state 3"),
        (lambda: MDP(outcomes=[[[(1, 5, 0)]]], horizon=2), "action 0: the next state is 5"),
        (lambda: MDP(outcomes=[[[(1, 0.5, 0)]]], horizon=2), "state 0, action 0: expected"),
        (lambda: MDP(outcomes=[[[(1, 0)]]], horizon=2), "state 0, action 0: expected"),
        (lambda: MDP(outcomes=[[[]]], horizon=2), "sum to 0"),
        (lambda: MDP(outcomes=[[[(1, 0, 0)]], []], horizon=2), "state 1 has 0 actions"),
        (lambda: MDP(outcomes={"a": []}, horizon=2), "keys 0, 1, 2"),
        (lambda: MDP(outcomes=[], horizon=2), "at least one"),
        (lambda: episodic.RandomMDP(10**9), "the limit is 100,000,000"),
        (lambda: episodic.RandomMDP(10**5, branching=10**5), "the limit is 50,000,000"),
        (lambda: episodic.RiverSwim(horizon=10**6), "the limit is 100,000 steps"),
        (lambda: episodic.Needle(3, 3), "actions are 0 to 2"),
        (lambda: GridWorld("S.\n.", 5), "row 1 has 1 cells"),
        (lambda: GridWorld("S?", 5), r"row 0 has '\?'"),
        (lambda: GridWorld("", 5), "no start"),
        (lambda: MDP(P, R, 4).evaluate([0, 2, 0]), "step 0, state 1: the action"),
        (lambda: MDP(P, R, 4).evaluate(R), "sum to 1"),
        (lambda: MDP(P, R, 4).evaluate([0, 1]), "a policy is"),
        (lambda: from_gymnasium("CartPole-v1"), "observation space is continuous"),
        (lambda: from_gymnasium("Blackjack-v1", 5), "no transition table.*Agent"),
        (lambda: from_gymnasium("CliffWalking-v1"), "give a horizon"),
        (lambda: from_gymnasium(gymnasium.make(TAXI, fickle_passenger=True)), "fickle"),
        (lambda: from_gymnasium(object()), "expected a Gymnasium environment"),
        (
            lambda: from_gymnasium(gymnasium.wrappers.ClipReward(gymnasium.make(TAXI), -1, 1)),
            "the wrapper ClipReward",
        ),
        (lambda: episodic.Gymnasium("this:FrozenLake-v1"), "unknown Gymnasium id"),
        (lambda: episodic.Gymnasium("FrozenLake-v1", options={"size": 3}), "cannot make"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()
