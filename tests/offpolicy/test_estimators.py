import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import binomtest

from unswayed import InputError, offpolicy


def logged(seed, rows=200):
    generator = np.random.default_rng(seed)
    logger, target = generator.dirichlet([3, 3, 3], (2, rows))
    arms = (generator.random((rows, 1)) > logger.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return (
        generator.random(rows),
        logger[range(rows), arms],
        target,
        generator.random((rows, 3)),
        arms,
    )


@pytest.mark.parametrize("seed", range(3))
def test_estimates_match_a_transcription(seed):
    y, p, target, model, arms = logged(seed)
    found = offpolicy.estimate(y, p, target, model, arms=arms)
    rho = [target[i, a] / p[i] for i, a in enumerate(arms)]
    robust = [target[i] @ model[i] + rho[i] * (y[i] - model[i, a]) for i, a in enumerate(arms)]
    assert found.ips.value == pytest.approx(np.dot(rho, y) / len(y))
    assert found.snips.value == pytest.approx(np.dot(rho, y) / sum(rho))
    assert found.doubly_robust.value == pytest.approx(np.mean(robust))
    assert found.effective_sample_size == pytest.approx(sum(rho) ** 2 / np.dot(rho, rho))

    at = range(len(y)), arms
    assert offpolicy.estimate(y, p, target[at], (model[at], (target * model).sum(axis=1))) == found


@pytest.mark.parametrize("budget", [0, 0.3, 7, 1e6])
def test_the_reach_of_a_budget_matches_a_linear_programme(budget):
    y, p, target, _, arms = logged(0, 50)
    found = offpolicy.estimate(y, p, target, arms=arms, budget=budget, reward_range=(0, 1))
    rho = target[range(50), arms] / p
    down, up = (
        -linprog(-rho, A_ub=[np.ones(50)], b_ub=[budget], bounds=[(0, r) for r in room]).fun
        for room in (y, 1 - y)
    )
    for one, divisor in (found.ips, 50), (found.snips, rho.sum()):
        assert one.reach == pytest.approx((one.value - down / divisor, one.value + up / divisor))


@pytest.mark.parametrize("clicks", [0, 3, 400])
def test_without_weights_the_interval_is_wilsons(clicks):
    found = offpolicy.estimate(np.arange(2_000) < clicks, 0.5, 0.5)
    wilson = binomtest(clicks, 2_000).proportion_ci(method="wilson")
    assert found.snips.interval == pytest.approx(wilson, rel=5e-3, abs=1e-12)


@pytest.mark.parametrize("adaptive", [False, True])
def test_intervals_cover(adaptive):
    generator, logs, rows = np.random.default_rng(0), 1_000, 600
    means = generator.uniform(0.05, 0.6, (logs, 3))
    wins, pulls, (y, p) = np.ones((logs, 3)), np.full((logs, 3), 2), np.zeros((2, rows, logs))
    every = np.arange(logs)
    for t in range(rows):  # ε-greedy, whose ε falls
        epsilon = (t + 1) ** (-1 / 3) if adaptive else 0.3
        leader = (wins / pulls).argmax(axis=1) * adaptive
        arm = np.where(generator.random(logs) < epsilon, generator.integers(3, size=logs), leader)
        y[t] = generator.random(logs) < means[every, arm]
        p[t] = epsilon / 3 + (1 - epsilon) * (arm == leader)
        wins[every, arm] += y[t]
        pulls[every, arm] += 1
    found = [offpolicy.estimate(y[:, i], p[:, i], 1 / 3) for i in range(logs)]
    for name in "ips", "snips":
        low, high = np.transpose([getattr(one, name).interval for one in found])
        assert ((low <= means.mean(axis=1)) & (means.mean(axis=1) <= high)).mean() >= 0.93
        assert np.median(high - low) < 0.25


@pytest.mark.parametrize(
    ("propensities", "target", "problem"),
    [
        (0.5, 0.0, "never have made"),
        ([0.001] + [0.999] * 999, [1.0] + [0.0] * 999, "say as much as 1.0"),
        (0.999, 0.5, "lacks choices"),
        (0.1, 0.5, "propensities are wrong"),
    ],
)
def test_a_log_that_cannot_support_an_estimate_says_so(propensities, target, problem):
    found = offpolicy.estimate(np.arange(1_000) % 2, propensities, target)
    assert not found.supported
    assert problem in " ".join(found.problems)


def test_choices_that_the_log_lacks_widen_the_interval():
    low, high = offpolicy.estimate(np.arange(10_000) % 10 == 0, 0.9999, 0.5).snips.interval
    assert low <= 0.05 < 0.55 <= high


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": [1, np.nan]}, r"rewards\[1\] is nan"),
        ({"rewards": []}, "a number for each decision"),
        ({"rewards": ["a", "b"]}, "array of numbers"),
        ({"propensities": [0.5, 0]}, r"propensities\[1\] is 0"),
        ({"propensities": [0.5] * 3}, "2 numbers"),
        ({"propensities": [1, 1]}, "never explores"),
        ({"target_probabilities": [0.5, 1.5]}, r"target_probabilities\[1\]"),
        ({"target_probabilities": [[0.5, 0.5]] * 2}, "give `arms`"),
        ({"target_probabilities": [[0.5, 0.4]], "arms": [0, 1]}, "sum to 1"),
        ({"predicted": [0.1, 0.2]}, "should be a pair"),
        ({"reward_range": (0, 0.5)}, r"rewards\[0\] is 1"),
        ({"budget": -1}, "budget"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    given = {"rewards": [1, 0], "propensities": [0.5, 0.5], "target_probabilities": [0.5, 0.5]}
    with pytest.raises(InputError, match=message):
        offpolicy.estimate(**given | change)


@pytest.mark.parametrize(
    ("logger", "ips", "snips", "size"),  # IPS and SNIPS are those of vw-estimators 0.2.2
    [
        ("random", 0.0046, 0.0046, 10_000),
        ("bts", 0.0030086263272564827, 0.0031894231622774096, 655.7),
    ],
)
def test_the_open_bandit_data(shared_data, logger, ips, snips, size):
    path = shared_data / f"open_bandit_{logger}_men.csv"
    frame = pd.read_csv(path)
    direct = offpolicy.estimate(frame.click, frame.propensity_score, 1 / 34)
    for found in direct, offpolicy.evaluate(path, "uniform").targets["uniform"]:
        assert (found.ips.value, found.snips.value) == pytest.approx((ips, snips), rel=1e-9)
        assert found.effective_sample_size == pytest.approx(size, abs=0.05)
        assert found.supported
