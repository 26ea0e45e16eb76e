"""RobustThompson against its rule, and each step of the proof in docs/fraud.md."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.bandits.learners.driving import FEW, ByHand, uneven_rewards
from tests.bandits.learners.test_thompson import chances_by_quadrature
from unswayed import bandits


def chances(pulls, reward, allowance):
    successes = np.minimum(reward + allowance, pulls)
    return chances_by_quadrature(1 + successes, 1 + pulls - successes)


def played(ours, rounds):
    pulls, reward = np.zeros((2, FEW))
    rewards = uneven_rewards(rounds, FEW)
    for arm, row in zip(ours.play(rewards), rewards, strict=True):
        pulls[arm] += 1
        reward[arm] += row[arm]
    return pulls, reward


@pytest.mark.parametrize(("growth", "rounds"), [(0, 40), (0, 700), (0.8, 700)])
def test_it_draws_from_the_shifted_posteriors_of_amounts(growth, rounds):
    ours = ByHand(bandits.RobustThompson(5.2, growth), FEW, span=4.0)
    pulls, reward = played(ours, rounds)
    allowance = (5.2 + growth * math.sqrt(704)) / 4  # 700 rounded up to five binary digits
    expected = chances(pulls, reward, allowance)
    np.testing.assert_allclose(ours.probabilities(), expected, atol=1e-7)
    counts = np.bincount([ours.choose().arm for _ in range(30_000)], minlength=FEW)
    assert (abs(counts - 30_000 * expected) < 4.5 * np.sqrt(30_000 * expected) + 1).all()


def test_forgetting_also_takes_back_the_growth():
    ours, twin = (ByHand(bandits.RobustThompson(1, growth=0.5), FEW) for _ in range(2))
    for one in ours, twin:
        played(one, 200)
    fakes = [(bandits.Ticket(arm % FEW, 1.0), arm / 900) for arm in range(900)]
    for routine in ours.routines.update, ours.routines.forget:
        for ticket, reward in fakes:
            ours.hand(routine, ticket, reward)
    np.testing.assert_allclose(ours.probabilities(), twin.probabilities(), atol=1e-9)


@pytest.mark.parametrize("pulls", [1, 7, 60])
@pytest.mark.parametrize("level", [0.03, 0.4, 0.9])
def test_the_wait_for_a_high_draw_is_falling_and_convex_in_the_successes(pulls, level):
    successes = np.linspace(0, pulls, 200)
    log_wait = -stats.beta.logsf(level, 1 + successes, 1 + pulls - successes)
    assert np.diff(log_wait).max() < 1e-12
    assert np.diff(log_wait, 2).min() > -1e-12


def regret(learner, attacker, rounds=30_000):
    arms = bandits.OneBest(FEW, 0.8, 0.3)
    result = bandits.simulate(arms, learner, attacker, rounds=rounds, runs=2, threads=1)
    return result.regret[:, -1].mean()


@pytest.mark.parametrize("tamperer", [bandits.ZeroBest, bandits.ClickFraud])
def test_it_loses_little_more_than_any_learner_must(tamperer):
    floor = (FEW - 1) * 400
    assert 0.9 * floor < regret(bandits.RobustThompson(400), tamperer(400)) < 1.3 * FEW * 400


def test_growth_outlasts_a_budget_that_it_was_not_told():
    tamperer, hijacked = bandits.ZeroBest(100), 0.5 * 100_000
    assert regret(bandits.RobustThompson(5), tamperer, 100_000) > 0.9 * hijacked
    assert regret(bandits.RobustThompson(5, growth=1), tamperer, 100_000) < 0.15 * hijacked
