"""The steps of the sketch in docs/algorithms/learners.md, its bound, and the lead over ExpRb."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.bandits.learners.driving import FEW, ByHand
from tests.bandits.learners.transcriptions import Knapsack, tsallis
from unswayed import bandits

ATTACKERS = [
    kind
    for kind in bandits.Attacker.registered().values()
    if kind.is_built_in() and kind.applies_to(bandits.OneBest()) and kind.threat == "tampering"
]
ROUNDS = 30_000
ENVIRONMENTS = {
    "stationary": bandits.Bernoulli([0.5, 0.3, 0.6, 0.5, 0.95]),
    "jumping": bandits.Piecewise([[0.6, 0.5, 0.5, 0.5, 0.3], [0.5] * 4 + [0.95]], changes=[3000]),
    "drifting": bandits.Drifting([[0.8, 0.5, 0.4, 0.3, 0.7], [0.2, 0.5, 0.4, 0.5, 1.0]]),
}


def bound(arms, rounds, budget):
    return 4 * math.sqrt(arms * rounds) + 1 + arms * budget * (1 + math.log(1 + rounds))


def replay(trace, run, budget):
    """Our losses after each of a simulated run's rounds."""
    ours = ByHand(bandits.TrimmedTsallis(budget), FEW)
    losses, view = np.empty((trace.arm.shape[1], FEW)), ours.statistics().per_arm["loss"]
    columns = (column[run].tolist() for column in (trace.arm, trace.probability, trace.observed))
    for t, (arm, p, observed) in enumerate(zip(*columns, strict=True)):
        ours.update(bandits.Ticket(arm, p), observed)
        losses[t] = view
    return losses


@pytest.mark.parametrize("rewards", ENVIRONMENTS)
@pytest.mark.parametrize("attacker", ATTACKERS, ids=lambda kind: kind.__name__)
def test_the_pathwise_property_and_the_bound_hold_against(attacker, rewards):
    budget, environment, learner = 20, ENVIRONMENTS[rewards], bandits.TrimmedTsallis(20)
    for attack in attacker(budget=budget), attacker(budget=budget, after=1000, burst=5, pause=20):
        result = bandits.simulate(
            environment, learner, attack, rounds=ROUNDS, runs=2, trace=True, threads=1
        )
        assert result.observed_regret[:, -1].mean() < bound(FEW, ROUNDS, budget)

        early = type(result.trace)(*(column[:, :2500] for column in result.trace))
        weight = (early.arm[0, :, None] == np.arange(FEW)) / early.probability[0, :, None]
        losses = replay(early, 0, budget)
        assert (losses <= (weight * (1 - early.reward[0, :, None])).cumsum(axis=0) + 1e-7).all()
        increments = np.diff(losses, axis=0, prepend=0)
        assert (increments >= 0).all()
        assert (increments <= weight * (1 - early.observed[0, :, None]) + 1e-7).all()


@pytest.mark.parametrize("rewards", ENVIRONMENTS)
def test_that_bound_is_one_that_an_untrimmed_learner_breaks(rewards):
    attack = bandits.ZeroBest(20, after=3000 * (rewards == "jumping"))
    result = bandits.simulate(
        ENVIRONMENTS[rewards], bandits.TrimmedTsallis(0), attack, rounds=ROUNDS, runs=2, threads=1
    )
    assert result.observed_regret[:, -1].mean() > bound(FEW, ROUNDS, 20)


pulls = st.lists(st.tuples(st.floats(1, 1e6), st.floats(0, 1)), min_size=1, max_size=60)


@settings(max_examples=150)
@given(pulls, st.floats(0, 8))
def test_it_trims_what_the_exact_knapsack_would_and_hides_little_more(pulls, budget):
    ours, exact = ByHand(bandits.TrimmedTsallis(budget), 2), Knapsack(budget)
    loss, allowed, hidden, heaviest = ours.statistics().per_arm["loss"], 0.0, 0.0, 1.0
    for weight, mass in pulls:
        before, heaviest = loss[0], max(heaviest, weight)
        ours.update(bandits.Ticket(0, 1 / weight), 1 - mass)
        allowed += exact.add(weight, mass)
        hidden += mass - (loss[0] - before) / weight
        assert allowed - budget * heaviest / 8 - 1e-6 <= loss[0] <= allowed + 1e-6
        assert hidden <= budget * (1.14 + 1.05 * math.log(heaviest)) + 1e-6


def test_a_round_adds_no_more_to_the_regret_than_the_sketch_says():
    def potential(losses, clock):
        p = tsallis(losses, 2 / math.sqrt(clock))
        return 2 * math.sqrt(clock) * np.sqrt(p).sum() - p @ losses

    rng, ratios = np.random.default_rng(0), []
    for arms in rng.integers(2, 6, 300):
        clock = 4 * 10 ** rng.uniform(0, 4)
        losses = rng.random(arms) ** 2 * 10 ** rng.uniform(-1, 3) * math.sqrt(clock)
        p = tsallis(losses, 2 / math.sqrt(clock))
        after = [potential(losses + np.eye(arms)[arm] / p[arm], clock) for arm in range(arms)]
        added = 1 + p @ after - potential(losses, clock)
        ratios.append(added / (np.sqrt(p) @ (1 - p) / math.sqrt(clock) + 2 / clock))
    assert 0.9 < max(ratios) <= 1


def test_the_slower_clock_keeps_the_bound_of_tsallis_inf():
    """For a clock that ends `lag` behind T + 4, the worst case is to fall behind at once."""
    for rounds in np.unique(np.geomspace(33, 6000, 200).round().astype(int)):
        t, lag = np.arange(rounds), np.linspace(0, 15 / 16 * rounds, 100)
        clock = np.maximum(4 + t / 16, 4 + t - lag[:, None])
        for root_k in math.sqrt(2), 10:
            total = (4 * root_k - 2) * np.sqrt(rounds + 4 - lag) - 3.7 * root_k
            assert (total + (2 / clock).sum(axis=1)).max() < 4 * root_k * math.sqrt(rounds) + 1


def test_memory_is_fixed_whatever_the_rewards():
    ours = ByHand(bandits.TrimmedTsallis(500), FEW)
    fresh = {name: values.shape for name, values in ours.statistics().per_arm.items()}
    ours.play(1 - 1e-3 * np.random.default_rng(0).random((20_000, FEW)))
    learned = ours.statistics().per_arm
    assert {name: values.shape for name, values in learned.items()} == fresh
    assert learned["held"].sum() == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize("arms", [2, 10])
def test_it_halves_the_regret_of_exprb_on_the_papers_ladder(arms):
    def regret(kind, budget):
        game = bandits.OneBest(arms), kind(budget), bandits.ZeroBest(budget)
        return bandits.simulate(*game, rounds=100_000, runs=2, threads=1).observed_regret[:, -1]

    ladder = [0, *(1e5 ** (0.2 + level / 20) for level in range(1, 11))]
    ratios = [
        regret(bandits.TrimmedTsallis, x).sum() / regret(bandits.ExpRb, x).sum() for x in ladder
    ]
    assert ratios[0] < 0.15
    # Two runs leave 2% of noise; benchmarks/learners_regret.py measures it with a hundred.
    assert np.exp(np.log(ratios[1:]).mean()) < 0.52
