"""Unbounded rewards."""

import math

import numpy as np
import pytest
from scipy import stats

from unswayed import InputError, bandits

WORLD = bandits.Gaussian(means=[-30.0, 5.0], sd=10.0)


def test_rewards_are_normal_and_regret_is_in_their_units():
    result = bandits.simulate(WORLD, bandits.UCB1(exploration=1e6), rounds=40_000, trace=True)
    arms, rewards = result.trace.arm[0], result.trace.reward[0]
    assert stats.kstest((rewards - np.take(WORLD.means, arms)) / 10, "norm").pvalue > 0.01
    assert result.regret[0, -1] == pytest.approx(35 * result.pulls[0, 0])


def test_scaling_every_setting_with_the_rewards_scales_the_game():
    def play(unit):
        world = bandits.Gaussian([0.0, unit], sd=0.1 * unit)
        attacker = bandits.JunUCB(math.inf, target=0, margin=0.1 * unit)
        return bandits.simulate(world, bandits.UCB1(0.09 * unit**2), attacker, rounds=3000)

    small, large = play(1.0), play(1024.0)
    np.testing.assert_array_equal(small.pulls, large.pulls)
    np.testing.assert_allclose(large.spent, 1024 * small.spent)
    assert small.pulls[0, 0] > 2900
    assert small.spent[0, -1] / small.pulls[0, 1] > 1.2  # more than any bounded reward allows


@pytest.mark.parametrize(
    ("players", "message"),
    [
        ((bandits.ExpRb(5),), "ExpRb needs rewards within a known range.* UCB1"),
        ((bandits.UCB1(), bandits.ZeroBest(5)), "ZeroBest needs rewards within.* JunUCB"),
        ((bandits.UCB1(), bandits.Bots(5)), "Bots needs rewards within"),
        ((bandits.UCB1(), bandits.JunUCB(5)), "give a margin"),
    ],
)
def test_whatever_needs_bounds_refuses_by_name(players, message):
    with pytest.raises(InputError, match=message):
        bandits.simulate(WORLD, *players, rounds=10)
