"""The planner and each learner's backup, against the plain transcription."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.episodic.feeding import feed
from tests.episodic.reference import Reference, trimmed_value
from unswayed import InputError
from unswayed._jit.elementary4 import exp, log
from unswayed._jit.routine import Routine
from unswayed._jit.vector4 import LANES, load, store
from unswayed.episodic import CRMVP, END, MVP, UCBVI, Game, TrimmedVI
from unswayed.episodic.learners.shortfall import lower_bound, trim

LEARNERS = [
    MVP(scale=0.01),
    CRMVP(7, scale=0.02, delta=0.1),
    UCBVI(episodes=500),
    UCBVI("simplified"),
    TrimmedVI(0),
    TrimmedVI(7),
    TrimmedVI(2.5, share=0.05),
]
GAMES = [
    Game(5, 2, 4, 0.0, 1.0, 4.0),
    Game(4, 6, 3, -2.0, 3.0, 5.0),
    Game(3, 4, 4, -5.0, -1.0, -1.0, stationary=False),
]


def random_records(game, rng, size):
    h, state, action = (rng.integers(n, size=size) for n in (game.horizon, *game[:2]))
    # Mostly onward, so that some states are not the ancestors of others.
    next_state = np.minimum(state + rng.integers(3, size=size), game.states)
    next_state[next_state == game.states] = END
    reward = game.lowest + (game.highest - game.lowest) * rng.integers(3, size=size) / 2
    return h, state, action, reward, next_state, (10 ** rng.uniform(0, 4, size)).astype(int)


@pytest.mark.parametrize("game", GAMES, ids=["plain", "wide", "negative-per-step"])
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_each_incremental_plan_is_the_transcriptions(learner, game):
    rng = np.random.default_rng(1)
    planner, reference = learner.player(game), Reference(learner, game)
    for size in 0, 1, 3, 40, 1, 150, 2:
        records = random_records(game, rng, size)
        feed(planner, *records)
        for record in zip(*records, strict=True):
            reference.add(*record)
        planner.replan.run(0)
        np.testing.assert_allclose(planner.q, reference.plan(), atol=1e-6)

        tied = planner.q >= planner.q.max(axis=-1, keepdims=True) - 1e-12
        if learner.name == "TrimmedVI" and learner.budget:
            tied = reference.best_if_trusted(planner.q, tied, planner.plan.caps)
        least_visited = np.where(tied, planner.visits, np.inf).argmin(axis=-1)
        np.testing.assert_array_equal(planner.plan.policy, least_visited)


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_an_incremental_plan_is_the_same_bits_as_a_fresh_one(learner):
    game, rng = Game(30, 3, 8, 0.0, 1.0, 8.0), np.random.default_rng(2)
    stepwise, fresh = learner.player(game), learner.player(game)
    for size in [200, *[1] * 60]:
        records = random_records(game, rng, size)
        feed(stepwise, *records)
        feed(fresh, *records)
        stepwise.replan.run(int(rng.integers(2) * rng.integers(game.horizon)))
    for planner in stepwise, fresh:
        planner.replan.run(0)
    np.testing.assert_array_equal(stepwise.q, fresh.q)
    np.testing.assert_array_equal(stepwise.plan.policy, fresh.plan.policy)


@pytest.mark.parametrize(
    ("n", "budget", "variance", "reward", "bonus"),
    [
        (10_000, 0, 0.04, 0.25, 0.245791917),
        (10_000, 100, 0.04, 0.25, 0.392192294),
        (1_000_000, 100, 0.01, 0.05, 0.012691033),
    ],
)
def test_worked_values_of_the_slides_bonus(n, budget, variance, reward, bonus):
    # An unvisited state is worth 1 and the end 0, so a share p of the former has variance p − p².
    share = (1 - math.sqrt(1 - 4 * variance)) / 2
    planner = CRMVP(budget).player(Game(2, 1, 2, 0.0, 1.0, 1.0))
    feed(planner, 0, 0, 0, reward, [1, END], [share * n, n - share * n])
    planner.replan.run(0)
    assert planner.q[0, 0, 0] - reward - share == pytest.approx(bonus, abs=5e-10)


@pytest.mark.parametrize(("budget", "visits"), [(0, 223), (100, 1759), (1000, 8500)])
def test_the_literal_bonus_is_vacuous_for_long(budget, visits):
    planner = CRMVP(budget).player(Game(1, 2, 1, 0.0, 1.0, 1.0))
    feed(planner, 0, 0, [0, 1], 0.0, END, [visits - 1, visits])
    planner.replan.run(0)
    assert planner.q[0, 0, 0] == 1 > planner.q[0, 0, 1]


@pytest.mark.parametrize("learner", [UCBVI(episodes=10), TrimmedVI(0)], ids=repr)
def test_each_step_starts_from_its_own_bound(learner):
    planner = learner.player(Game(2, 2, 3, 0.0, 1.0, 3.0))
    planner.replan.run(0)
    assert planner.q[:, 0, 0].tolist() == [3, 2, 1]


def _bound(size, shortfall, count, terms):
    trim(shortfall, count, size, load(terms, 0))
    store(terms, 0, lower_bound(shortfall, count, size + 1, load(terms, 1), load(terms, 2)))


def compiled_values(problems):
    """Steps 2 to 4 with a cap of 1, for `LANES` problems of (values, counts, budget, ε)."""
    size = max(len(values) for values, *_ in problems)
    shortfall, count, terms = np.zeros((size + 1, LANES)), np.zeros((size + 1, LANES)), []
    for lane, (values, counts, budget, epsilon) in enumerate(problems):
        shortfall[: len(values), lane], count[: len(values), lane] = 1 - np.array(values), counts
        terms.append((budget, sum(counts), epsilon))
    terms = np.array(terms, float).T.copy()
    Routine(_bound, shortfall, count, terms).run(size)
    return 1 - terms[0]


def test_worked_value_of_the_trimmed_bound():
    problem = [0, 0.2, 0.6], [10, 60, 30], 15, 0.05
    assert compiled_values([problem] * LANES)[0] == pytest.approx(0.53982228, abs=5e-9)


@st.composite
def problems(draw):
    value = st.floats(0, 1) | st.sampled_from([0, 0.5, 1 - 1e-12, 1])
    records = draw(st.lists(st.tuples(value, st.integers(1, 10**7)), min_size=1, max_size=9))
    values, counts = zip(*records, strict=True)
    budget = draw(st.just(0) | st.integers(0, sum(counts) - 1))
    return values, counts, budget, draw(st.floats(2, 40)) / sum(counts)


@settings(max_examples=150)
@given(st.lists(problems(), min_size=LANES, max_size=LANES))
def test_the_search_finds_the_bisections_bound_whatever_is_in_the_other_lanes(four):
    found = compiled_values(four)
    best = [trimmed_value(values, counts, c, 1, epsilon) for values, counts, c, epsilon in four]
    np.testing.assert_allclose(found, best, atol=1e-7)
    assert (found >= np.array(best) - 1e-10).all()
    assert compiled_values([four[0]] * LANES)[0] == found[0]


def _log_and_exp(size, x, logs, exps):
    for row in range(size):
        store(logs, row, log(load(x, row)))
        store(exps, row, exp(load(logs, row)))


def test_logarithm_and_exponential_of_lanes():
    x = np.append(np.geomspace(1e-300, 1e300, 2000), 1 + np.linspace(-1e-6, 1e-6, 2000))
    logs, exps = np.empty_like(x), np.empty_like(x)
    Routine(_log_and_exp, x, logs, exps).run(len(x) // LANES)
    np.testing.assert_allclose(logs, np.log(x), rtol=1e-15)
    np.testing.assert_allclose(exps, np.exp(logs), rtol=1e-13)


@pytest.mark.parametrize(
    ("replan", "counts"),
    [
        ("doubling", [1, 2, 4, 8, 16]),
        ("eighth", [*range(1, 17), 18, 20, 22, 24, 27, 30]),
        ("episode", list(range(1, 32))),
    ],
)
def test_when_plans_fall_due(replan, counts):
    planner, due = MVP(replan=replan).player(Game(1, 1, 1, 0.0, 1.0, 1.0)), []
    for n in range(1, 32):
        planner.replan.run(0)
        feed(planner, 0, 0, 0, 0.0, END)
        due += [n] * bool(planner.counts.due[0])
    assert due == counts


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(InputError, match="set episodes"):
        UCBVI().player(GAMES[0])
    with pytest.raises(InputError, match="delay"):
        TrimmedVI(0, replan="step", delay=3)
    with pytest.raises(InputError, match="replan"):
        MVP(replan="never")
    with pytest.raises(InputError, match="budget"):
        CRMVP(-1)
