"""Thompson sampling skips most of its draws, so it is held to the law of the plain rule."""

import numpy as np
import pytest
from scipy import integrate, stats

from tests.bandits.learners.driving import FEW, MANY, ByHand, uneven_rewards
from unswayed import bandits


def chances_by_quadrature(a, b):
    def wins_at(x):
        below = stats.beta.cdf(x, a, b)
        others = np.where(np.eye(len(a), dtype=bool), 1.0, below).prod(axis=1)
        return stats.beta.pdf(x, a, b) * others

    return integrate.quad_vec(wins_at, 0, 1, points=a / (a + b), epsabs=1e-11)[0]


def with_posteriors(a, b, seed=0):
    ours = ByHand(bandits.Thompson(), len(a), seed=seed)
    saved = ours.statistics()
    ours.restore(saved._replace(per_arm={"a": np.array(a, float), "b": np.array(b, float)}), 0)
    return ours


POSTERIORS = {
    "fresh": ([1, 1, 1], [1, 1, 1]),
    "close": ([30, 28, 3, 1], [20, 22, 4, 3]),
    "a leader": ([9000, 8, 4, 15, 1], [1000, 5, 4, 6, 2]),
    "clicks": ([450, 30, 2, 1], [9550, 900, 120, 90]),
    "near 1": ([5000, 200, 30], [1, 1, 2]),
    "never failed": ([5 + 3 * i for i in range(MANY)], [1] * MANY),
    "many": ([700] + [1 + i % 7 for i in range(MANY - 1)], [200] + [4] * (MANY - 1)),
}


@pytest.mark.parametrize("name", POSTERIORS)
def test_reported_probabilities_match_quadrature(name):
    a, b = map(np.array, POSTERIORS[name])
    assert abs(with_posteriors(a, b).probabilities() - chances_by_quadrature(a, b)).max() < 1e-7


def test_probabilities_match_a_closed_form_and_survive_huge_counts():
    # The larger of draws from Beta(a, 1) and Beta(c, 1) is the first with probability a/(a + c).
    assert with_posteriors([3, 9], [1, 1]).probabilities() == pytest.approx([0.25, 0.75], abs=1e-9)
    huge = with_posteriors([5e9 + 5e4, 5e9], [5e9 - 5e4, 5e9]).probabilities()
    assert huge[0] == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=1e-4)


@pytest.mark.parametrize("name", POSTERIORS)
def test_draws_have_those_probabilities(name):
    ours, draws = with_posteriors(*POSTERIORS[name]), 60_000
    counts = np.bincount([ours.choose().arm for _ in range(draws)], minlength=ours.arms)
    p = ours.probabilities()
    tail = np.minimum(stats.binom.cdf(counts, draws, p), stats.binom.sf(counts - 1, draws, p))
    assert tail.min() > 1e-5


@pytest.mark.parametrize("arms", [FEW, MANY])
def test_step_by_step_it_keeps_the_plain_posteriors_and_draws_like_the_plain_rule(arms):
    ours, rng = ByHand(bandits.Thompson(), arms), np.random.default_rng(2)
    a, b, surplus = np.ones(arms), np.ones(arms), np.zeros((2, arms))
    for row in uneven_rewards(8000, arms).round():
        surplus[0, rng.beta(a, b).argmax()] += 1
        ticket = ours.choose()
        surplus[1, ticket.arm] += 1
        ours.update(ticket, row[ticket.arm])
        (a if row[ticket.arm] else b)[ticket.arm] += 1
        learned = ours.statistics().per_arm
        assert (learned["a"] == a).all()
        assert (learned["b"] == b).all()
    assert (abs(surplus[0] - surplus[1]) < 4 * np.sqrt(surplus.sum(axis=0)) + 1).all()


def test_a_fractional_reward_is_a_coin():
    ours = ByHand(bandits.Thompson(), 2)
    ours.play(np.full((5000, 2), 0.3))
    a, b = ours.statistics().per_arm.values()
    assert a.sum() + b.sum() == 5004
    assert a.sum() - 2 == pytest.approx(1500, abs=4 * np.sqrt(5000 * 0.21))


def test_no_probability_rounds_above_one():
    ours, rng = with_posteriors([1, 1], [1, 1]), np.random.default_rng(0)
    for _ in range(500):
        a, b = rng.integers(1, [[3000, 300], [300, 3000]]).astype(float)
        ours.restore(ours.statistics()._replace(per_arm={"a": a, "b": b}), 0)
        assert ours.probabilities().max() <= 1.0
