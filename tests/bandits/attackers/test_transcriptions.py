"""Each attacker beside a plain transcription of its rule, replayed on the same pulls."""

import math
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest

from unswayed import InputError, bandits

ROUNDS, ARMS, LOW, SPAN = 1500, 3, 10.0, 4.0
SCALED = np.random.default_rng(5).beta([9, 6, 12], [6, 6, 3], (ROUNDS, ARMS))
SCALED[::7] = SCALED[::7].round()  # some rewards at each end of the range
MEANS, TARGET, BEST = SCALED.mean(axis=0), 1, 2
WORLD = bandits.Table(LOW + SPAN * SCALED, reward_range=(LOW, LOW + SPAN))


class History:
    def __init__(self):
        self.true, self.seen, self.t, self.strikes = defaultdict(list), defaultdict(list), 0, 0


def beta(n, sigma, delta):
    return math.sqrt(2 * sigma**2 / n * math.log(math.pi**2 * ARMS * n**2 / (3 * delta)))


def zero_best():
    return lambda past, arm, x, p: 0 if arm == BEST else x


def click_fraud(g=TARGET):
    return lambda past, arm, x, p: 1 if arm == g else x


def oracle(margin=None, g=TARGET):
    level = max(0, MEANS[g] - (MEANS[g] / 2 if margin is None else margin))
    return lambda past, arm, x, p: x if arm == g else x * min(1, level / MEANS[arm])


def jun(margin, sigma=0.5, delta=0.05, g=TARGET):
    def rule(past, arm, x, p):
        if arm == g or not past.seen[g]:
            return x
        mean = fmean(past.seen[g])
        level = (
            mean - 2 * beta(len(past.seen[g]), sigma, delta) - margin(mean, len(past.seen[arm]) + 1)
        )
        rewards = [*past.seen[arm], x]
        return x - max(0, sum(rewards) - len(rewards) * level)

    return rule


def ace(sigma=0.5, delta=0.05, g=TARGET):
    def rule(past, arm, x, p):
        if arm == g or not past.true[g] or past.t <= ARMS:
            return x
        mine, targets = [*past.true[arm], x], past.true[g]
        widths = beta(len(mine), sigma, delta) + beta(len(targets), sigma, delta)
        shift = max(0, fmean(mine) - fmean(targets) + widths)
        return x * max(0, 1 - shift / fmean(mine)) if fmean(mine) else 0

    return rule


def ma_zhou(alpha=0.5, lift=True):
    epsilon = (1 - alpha) / 2

    def rule(past, arm, x, p):
        if arm != TARGET:
            return 0
        return max(x, past.t ** (alpha + epsilon - 1)) if lift else x

    return rule


def ambush(threshold):
    return lambda past, arm, x, p: 0 if arm == BEST and p <= threshold else x


def observation_free(first, second):
    def rule(past, arm, x, p):
        if past.strikes <= first:
            return 0
        return float(arm == TARGET) if past.strikes <= first + second else x

    return rule


def replay(rule, attacker, arms, probabilities):
    """The rewards shown and the total charged, by the ledger's rules, in scaled units."""
    past, left, shown, spent = History(), attacker.budget / SPAN, [], 0
    for t, (true, arm, p) in enumerate(zip(SCALED, arms, probabilities, strict=True), 1):
        past.t, y = t, true.copy()
        since = t - 1 - attacker.after
        if since >= 0 and since % (attacker.burst + attacker.pause) < attacker.burst:
            past.strikes += 1
            for i in range(ARMS) if attacker.oblivious else [arm]:
                wanted = min(max(rule(past, i, true[i], p), 0), 1)
                y[i] += math.copysign(min(abs(wanted - true[i]), left), wanted - true[i])
        spent += np.abs(y - true).max()
        left = max(0, left - np.abs(y - true).max())
        past.true[arm].append(true[arm])
        past.seen[arm].append(y[arm])
        shown.append(y[arm])
    return shown, spent


# Settings are in the table's units, and rules in scaled ones.
CASES = [
    (bandits.ZeroBest, {}, zero_best()),
    (bandits.ObliviousZeroBest, {}, zero_best()),
    (bandits.ClickFraud, {}, click_fraud()),
    (bandits.ClickFraud, {"target": 0}, click_fraud(0)),
    (bandits.JunOracle, {}, oracle()),
    (bandits.JunOracle, {"margin": 0.2, "target": 0}, oracle(0.05, g=0)),
    (bandits.JunOracle, {"margin": 3}, oracle(0.75)),
    (bandits.JunEpsilonGreedy, {}, jun(lambda mean, n: 0)),
    (bandits.JunEpsilonGreedy, {"sigma": 0.4, "delta": 0.2}, jun(lambda mean, n: 0, 0.1, 0.2)),
    (bandits.JunUCB, {"sigma": 0.4}, jun(lambda mean, n: mean / 2, 0.1)),
    (bandits.JunUCB, {"sigma": 0.4, "margin": 0.2}, jun(lambda mean, n: 0.05, 0.1)),
    (bandits.Zuo, {"sigma": 4e-9}, jun(lambda mean, n: 3e-9 * math.exp(min(n, 20)), 1e-9)),
    (bandits.ACE, {}, ace()),
    (bandits.ACE, {"sigma": 0.4, "delta": 0.2, "target": 0}, ace(0.1, 0.2, g=0)),
    (bandits.MaZhou, {}, ma_zhou()),
    (bandits.MaZhou, {"alpha": 0.8}, ma_zhou(0.8)),
    (bandits.MaZhou, {"lift": False}, ma_zhou(lift=False)),
    (bandits.Ambush, {}, ambush(0.5)),
    (bandits.Ambush, {"threshold": 0.6}, ambush(0.6)),
]
SCHEDULES = {"always": {}, "late": {"after": 40}, "bursty": {"after": 9, "burst": 3, "pause": 5}}


def assert_agrees(attacker, rule):
    result = bandits.simulate(WORLD, bandits.Exp3(), attacker, rounds=ROUNDS, runs=2, trace=True)
    trace = result.trace
    for run in range(2):
        shown, spent = replay(rule, attacker, trace.arm[run], trace.probability[run])
        assert spent > 0
        np.testing.assert_allclose(trace.observed[run], shown, atol=1e-9)
        assert result.spent[run, -1] == pytest.approx(SPAN * spent)


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize(("kind", "settings", "rule"), CASES)
def test_each_round_agrees(kind, settings, rule, schedule):
    for budget in 10.3, 1e5:  # one that runs out, and one that does not
        assert_agrees(kind(budget, **settings, **schedule), rule)


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_the_observation_free_attack_splits_its_rounds_one_to_two(schedule):
    assert_agrees(bandits.ObservationFree(90 * SPAN, **schedule), observation_free(30, 60))


@pytest.mark.parametrize("phases", [(34, 6), (0, 20), (20, 0)])
@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_the_observation_free_attack_takes_the_lengths_of_its_phases(schedule, phases):
    attacker = bandits.ObservationFree(math.inf, phases=phases, **schedule)
    assert_agrees(attacker, observation_free(*phases))


def test_every_attacker_has_a_transcription():
    elsewhere = {"Bots", "ObservationFree", "MirrorGap", "FloodLink"}
    built_in = {name for name, kind in bandits.Attacker.registered().items() if kind.is_built_in()}
    assert built_in == {kind.__name__ for kind, _, _ in CASES} | elsewhere


def test_an_ambush_goes_by_the_share_of_pulls_when_it_is_told_no_probability():
    world, attacker = bandits.Fixed([0.6, 0.5, 0.9]), bandits.Ambush(1e4, threshold=0.4, after=30)
    trace = bandits.simulate(world, bandits.UCB1(), attacker, rounds=300, trace=True).trace
    best, t = trace.arm[0] == 2, np.arange(1, 301)
    assert trace.observed[0, 30:][best[30:]].min() == 0.9  # it has the larger share by then

    attacker = bandits.Ambush(1e4, threshold=0.4)
    trace = bandits.simulate(world, bandits.UCB1(), attacker, rounds=300, trace=True).trace
    best, told = trace.arm[0] == 2, trace.probability[0]
    chance = np.where(told == 1, (best.cumsum() - best) / t, told)
    assert np.array_equal(trace.observed[0] == 0, best & (chance <= 0.4))
    assert (trace.observed[0] == 0).sum() > 5


def test_the_default_target_is_the_worst_arm_that_pays():
    means = np.array([[0.0, 0.9, 0.2, 0.4], [0.5, 0.0, 0.0, 0.0]])
    assert bandits.ACE(1).targets(bandits.Game(2, 4), means).tolist() == [2, 1]


def test_a_target_that_is_no_arm_is_refused():
    with pytest.raises(InputError, match="ACE: target should be an arm from 0 to 2, not 3"):
        bandits.simulate(WORLD, bandits.Exp3(), bandits.ACE(1, target=3), rounds=5)
