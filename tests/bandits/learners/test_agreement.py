"""Every probability of every round, against a separate transcription."""

import math

import numpy as np
import pytest

from tests.bandits.learners import transcriptions as plain
from tests.bandits.learners.driving import FEW, MANY, ByHand, uneven_rewards
from unswayed import bandits

ROUNDS = 1500
PAIRS = {
    "UCB1": (bandits.UCB1(), plain.UCB),
    "UCB1, Jun et al.'s": (bandits.UCB1(2.25), lambda K: plain.UCB(K, c=2.25)),
    "RobustUCB": (bandits.RobustUCB(7.5), lambda K: plain.UCB(K, C=7.5)),
    "EpsilonGreedy": (bandits.EpsilonGreedy(), lambda K: plain.EpsilonGreedy(K, c=5)),
    "UCB1, in order": (bandits.UCB1(shuffle=False), lambda K: plain.UCB(K, shuffle=False)),
    "RobustUCB, growing": (
        bandits.RobustUCB(0, growth=0.3),
        lambda K: plain.UCB(K, growth=0.3),
    ),
    "EpsilonGreedy, constant and in order": (
        bandits.EpsilonGreedy(epsilon=0.1, shuffle=False),
        lambda K: plain.EpsilonGreedy(K, epsilon=0.1, shuffle=False),
    ),
    "Exp3P": (bandits.Exp3P(), lambda K: plain.Exp3P(K, ROUNDS)),
    "Exp3IX": (bandits.Exp3IX(), lambda K: plain.Exp3IX(K, ROUNDS)),
    "TsallisINF": (bandits.TsallisINF(), plain.TsallisINF),
    "TsallisINF, reduced variance": (
        bandits.TsallisINF("reduced-variance"),
        lambda K: plain.TsallisINF(K, reduced_variance=True),
    ),
    "TrimmedTsallis(0)": (bandits.TrimmedTsallis(0), lambda K: plain.TrimmedTsallis(K, 0)),
    "TrimmedTsallis(2.5)": (bandits.TrimmedTsallis(2.5), lambda K: plain.TrimmedTsallis(K, 2.5)),
    "BARBAR": (bandits.BARBAR(scale=3.3), lambda K: plain.BARBAR(K, 3.3)),
}


def follow(ours, theirs, rewards):
    """Also checks that the arms drawn fit the probabilities, by a martingale for each arm."""
    surplus, variance = np.zeros(ours.arms), np.zeros(ours.arms)
    for t, row in enumerate(rewards, 1):
        p, close = theirs.p(t), 1e-12 if t <= 200 else 1e-11
        assert abs(ours.probabilities() - p).max() < close, f"round {t}"
        ticket = ours.choose()
        assert p[ticket.arm] > 0
        assert abs(ticket.probability - p[ticket.arm]) < close
        ours.update(ticket, row[ticket.arm])
        # Dividing by p magnifies rounding errors, so after 200 free rounds both divide by one p.
        weighted = ticket if t > 200 else ticket._replace(probability=p[ticket.arm])
        theirs.update(t, weighted, row[ticket.arm])
        surplus, variance = surplus - p, variance + p * (1 - p)
        surplus[ticket.arm] += 1
    assert (abs(surplus) < 4.5 * np.sqrt(abs(variance)) + 4).all()


@pytest.mark.parametrize("coins", [False, True], ids=["continuous", "coins"])
@pytest.mark.parametrize("arms", [2, FEW, MANY])
@pytest.mark.parametrize("name", PAIRS)
def test_every_probability_matches(name, arms, coins):
    learner, transcription = PAIRS[name]
    rewards = uneven_rewards(ROUNDS, arms)
    rewards[ROUNDS // 2 :] = rewards[ROUNDS // 2 :, ::-1]
    follow(
        ByHand(learner, arms, ROUNDS), transcription(arms), rewards.round() if coins else rewards
    )


@pytest.mark.parametrize("name", [name for name in PAIRS if "UCB" in name or "Tsallis" in name])
def test_the_shortcuts_for_many_arms_hold_once_a_leader_has_emerged(name):
    learner, transcription = PAIRS[name]
    rewards = 0.3 * uneven_rewards(6000, 200).round(1)
    rewards[:4000, 7] = rewards[2000:, 150] = 1.0
    follow(ByHand(learner, 200), transcription(200), rewards)


@pytest.mark.parametrize(("budget", "horizon"), [(0, 3000), (12.5, 3000), (0, None)])
def test_elimination_matches(budget, horizon):
    theirs = plain.elimination(FEW, horizon, budget)
    rewards = uneven_rewards(3000, FEW)
    follow(ByHand(bandits.Elimination(budget), FEW, horizon), theirs, rewards)
    assert theirs.active[0, 0]
    assert theirs.active.sum() < FEW - 1


def test_the_race_matches_while_a_slow_layer_overrules_a_fooled_one():
    # A short horizon gives four layers, so that each of them sees enough to remove an arm.
    theirs, rewards = plain.layered_elimination(3, 16), np.tile([1.0, 0.0, 0.0], (7000, 1))
    rewards[:600] = 0.0, 1.0, 0.0
    follow(ByHand(bandits.LayeredElimination(horizon=16), 3), theirs, rewards)
    assert not theirs.active[0].any()
    assert theirs.active[-1].tolist() == [True, False, False]


def test_barbar_plays_the_papers_first_epoch_by_default():
    rounds = math.ceil(2 * 1024 * math.log(8 * 2 / 0.05 * math.log2(30_000)))
    played = bandits.simulate(bandits.Fixed([1, 0]), bandits.BARBAR(), rounds=30_000, trace=True)
    assert np.flatnonzero(played.trace.probability[0] != 0.5)[0] == rounds


@pytest.mark.parametrize(
    ("learner", "kind"), [(bandits.Exp3P(), plain.Exp3P), (bandits.Exp3IX(), plain.Exp3IX)]
)
def test_with_no_horizon_the_rates_are_those_of_the_next_power_of_two(learner, kind):
    ours = ByHand(learner, FEW)
    ours.play(uneven_rewards(700, FEW))
    theirs, (sums,) = kind(FEW, 1024), ours.statistics().per_arm.values()
    if kind is plain.Exp3P:
        theirs.w = np.exp(theirs.gamma / (3 * FEW) * sums)
    else:
        theirs.L = sums
    np.testing.assert_allclose(ours.probabilities(), theirs.p(701), rtol=1e-12)


@pytest.mark.parametrize("reduced_variance", [False, True])
def test_tsallis_uses_the_probabilities_and_baselines_of_the_choice_for_a_late_reward(
    reduced_variance,
):
    learner = bandits.TsallisINF("reduced-variance" if reduced_variance else "importance-weighted")
    ours, theirs = ByHand(learner, MANY), plain.TsallisINF(MANY, reduced_variance)
    rng, pending, t = np.random.default_rng(5), [], 1
    for _ in range(12):
        p = theirs.p(t)
        assert abs(ours.probabilities() - p).max() < 1e-9
        baseline = 0.5 * (p >= theirs.eta(t) ** 2) * reduced_variance
        for ticket in [ours.choose() for _ in range(400)]:
            theirs.L += baseline
            pending.append((ticket, p[ticket.arm], baseline[ticket.arm]))
        rng.shuffle(pending)
        while len(pending) > 100:
            ticket, chance, own = pending.pop()
            reward = float(rng.random() < 0.4 + 0.3 * (ticket.arm < 3))
            ours.update(ticket, reward)
            theirs.L[ticket.arm] += (1 - reward - own) / chance
            t += 1
