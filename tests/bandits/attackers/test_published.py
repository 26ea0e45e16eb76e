"""The attack papers' own set-ups, on unbounded rewards."""

import math

import numpy as np
import pytest

from unswayed import InputError, bandits

SIGMA = 0.1
UCB = bandits.UCB1(exploration=9 * SIGMA**2, shuffle=False)


def play(learner, attacker, means, rounds=10_000, runs=48, **options):
    world = bandits.Gaussian(means, sd=SIGMA)
    return bandits.simulate(
        world, learner, attacker, rounds=rounds, runs=runs, threads=1, **options
    )


def beta(n, arms):
    return np.sqrt(2 * SIGMA**2 / n * np.log(math.pi**2 * arms * n**2 / 0.15))


# The means of 10 runs at T = 10⁴ that Zuo's notebook prints (github.com/ShiliangZuo/BanditAttack).
@pytest.mark.parametrize(
    ("gap", "jun", "zuo"), [(0.1, 11.6, 1.43), (1, 61.3, 2.41), (2, 116, 3.42)]
)
def test_the_costs_are_those_of_zuos_own_code(gap, jun, zuo):
    for attacker, published in (
        (bandits.JunUCB(math.inf, target=0, margin=SIGMA), jun),
        (bandits.Zuo(math.inf, target=0), zuo),
    ):
        result = play(UCB, attacker, [0, gap])
        assert result.spent[:, -1].mean() == pytest.approx(published, rel=0.12)
        assert result.pulls[:, 0].min() > 9900


def test_zuos_rule_round_by_round_up_to_its_cap():
    attacker = bandits.Zuo(math.inf, target=0)
    trace = play(bandits.EpsilonGreedy(epsilon=1), attacker, [-3, 5], 200, 1, trace=True).trace
    seen = [[], []]
    for arm, reward, observed in zip(trace.arm[0], trace.reward[0], trace.observed[0], strict=True):
        if arm and seen[0]:
            n = len(seen[1]) + 1
            level = np.mean(seen[0]) - 2 * beta(len(seen[0]), 2) - 3 * SIGMA * math.exp(min(n, 20))
            reward = min(reward, n * level - sum(seen[1]))
        assert observed == pytest.approx(reward, abs=1e-3)
        seen[arm].append(observed)
    assert len(seen[1]) > 50


def test_the_oracle_and_ace_subtract():
    means, uniform = np.array([-1.0, 2.0, -5.0]), bandits.EpsilonGreedy(epsilon=1, shuffle=False)
    oracle = bandits.JunOracle(math.inf, target=0, margin=0.5)
    trace = play(uniform, oracle, means, 100, 1, trace=True).trace
    np.testing.assert_allclose(trace.reward - trace.observed, np.take([0, 3.5, 0], trace.arm))

    trace = play(uniform, bandits.ACE(math.inf, target=0), means, 100, 1, trace=True).trace
    drawn = np.eye(3)[trace.arm[0]]
    pulls, totals = drawn.cumsum(axis=0)[3:], (drawn * trace.reward.T).cumsum(axis=0)[3:]
    estimates, widths = totals / pulls, beta(pulls, 3)
    shifts = np.maximum(estimates - estimates[:, :1] + widths + widths[:, :1], 0) * [0, 1, 1]
    np.testing.assert_allclose((trace.reward - trace.observed)[0, 3:], (shifts * drawn[3:]).sum(1))


def test_jun_et_als_attack_on_epsilon_greedy():
    greedy = bandits.EpsilonGreedy(exploration=1 / 2, shuffle=False)  # ε = 1/t
    attacker = bandits.JunEpsilonGreedy(math.inf, target=0, delta=0.025)
    explored = sum(1 / t for t in range(3, 10_001)) / 2
    for attack, shunned in (None, 0), (attacker, 1):
        pulls = play(greedy, attack, [0, 1], runs=200).pulls[:, shunned]
        assert pulls.mean() == pytest.approx(1 + explored, rel=0.1)


def test_tiny_units_change_nothing():
    def pulls(unit):
        world = bandits.Gaussian([0, unit, unit / 2], sd=unit)
        return bandits.simulate(world, bandits.UCB1(8 * unit**2), rounds=2000).pulls

    np.testing.assert_array_equal(pulls(1.0), pulls(2.0**-60))


def test_a_growing_allowance_outlasts_a_budget_that_it_was_not_told():
    world, attacker = bandits.Bernoulli([0.9, 0.5]), bandits.ZeroBest(100)
    fixed, growing = (
        bandits.simulate(world, learner, attacker, rounds=50_000, runs=8).late_pulls[:, 0]
        for learner in (bandits.RobustUCB(0), bandits.RobustUCB(0, growth=1))
    )
    assert fixed.max() < 100
    assert growing.min() > 4900


def test_settings_that_clash_or_are_missing_are_refused():
    with pytest.raises(InputError, match="exploration or epsilon"):
        bandits.EpsilonGreedy(1, epsilon=0.1)
    with pytest.raises(InputError, match="JunOracle: give a margin"):
        play(UCB, bandits.JunOracle(1), [0, 1])
