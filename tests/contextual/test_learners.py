"""Each learner against a plain transcription that solves its system afresh."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.contextual.by_hand import LARGE, SMALL, ByHand, Regressions
from unswayed import InputError, bandits
from unswayed import contextual as cx
from unswayed._jit.routine import Routine
from unswayed.contextual import ridge

ARMS = 7
MODELS = pytest.mark.parametrize(("size", "shared"), [(SMALL, True), (LARGE, False)])


def rounds(count, size, shared, seed=0):
    """Each round's features, and every arm's reward."""
    source = np.random.default_rng(seed)
    theta = source.normal(size=size if shared else (ARMS, size))
    for _ in range(count):
        features = source.normal(size=(ARMS, size) if shared else size) / math.sqrt(size)
        yield features, np.clip(0.5 + 0.3 * (theta * features).sum(1) + source.normal(0, 0.1), 0, 1)


def inverse_gaps(scores, gamma):
    chances = 1 / (len(scores) + gamma * (scores.max() - scores))
    chances[scores.argmax()] += 1 - chances.sum()
    return chances


@MODELS
@pytest.mark.parametrize(("alpha", "delay"), [(None, 0), (0.2, 0), (0.2, 9)])
def test_linucb_and_cwoful(size, shared, alpha, delay):
    learner = cx.CWOFUL(ridge=0.7, beta=0.4, alpha=alpha) if alpha else cx.LinUCB(0.7, 0.4)
    ours, plain, waiting = (
        ByHand(learner, ARMS, size, shared),
        Regressions(ARMS, size, 0.7, shared),
        [],
    )
    for features, rewards in rounds(400, size, shared):
        (ticket, memo), (m, u) = ours.choose(features), plain.assess(features)
        np.testing.assert_allclose(ours.state.scores.score[:ARMS], m + 0.4 * u, rtol=0, atol=1e-9)
        assert ticket == ((m + 0.4 * u).argmax(), 1.0, 0)
        weight = min(1, alpha / u[ticket.arm]) if alpha else 1
        waiting.append((ticket, memo, features, rewards[ticket.arm], weight))
        if len(waiting) > delay:
            ticket, memo, features, reward, weight = waiting.pop(0)
            ours.update(ticket, memo, reward)
            plain.learn(ticket.arm, features, reward, weight)


def test_cwoful_defaults_to_the_papers_constants():
    game = bandits.Game(1, 3, 1000, features=4, noise=0.1)
    state = cx.CWOFUL(budget=50, theta_norm=2, feature_norm=1, delta=0.1).start(game)
    assert state.model.diagonal[0] == pytest.approx(400)
    assert 1 / state.inverse_alpha == pytest.approx(0.3 / 50)
    assert state.beta == pytest.approx(0.2 * math.sqrt(math.log(4_000_010)) + 0.1 + 0.3)


@pytest.mark.parametrize(("size", "shared"), [(SMALL, True), (LARGE, False), (LARGE, True)])
@pytest.mark.parametrize(("budget", "randomised"), [(0, False), (40, False), (40, True)])
def test_robust_linucb(size, shared, budget, randomised):
    ours = ByHand(cx.RobustLinUCB(budget, randomised), ARMS, size - 1, shared)
    plain, pulls, squares = Regressions(ARMS, size, 0.3, shared), np.zeros(ARMS), 0.25
    for t, (features, rewards) in enumerate(rounds(400, size - 1, shared), 1):
        ticket, memo = ours.choose(features)
        features = np.concatenate([features, np.ones_like(features[..., :1])], axis=-1)
        m, u = plain.assess(features)
        scores = (
            m
            + 2 * math.sqrt(squares / t) * u
            + (0.3**0.5 * u + budget * u * u if shared else budget / (1 + pulls))
        )
        np.testing.assert_allclose(ours.state.scores.score[:ARMS], scores, rtol=0, atol=1e-9)
        tied, arm = np.flatnonzero(scores > scores.max() - 1e-12), ticket.arm
        best = min(tied, key=lambda arm: (arm - t + 1) % ARMS)
        if randomised:
            chances = inverse_gaps(
                scores + 1e-14 * (np.arange(ARMS) == best), 30 * (ARMS * t) ** 0.5
            )
            assert ticket.probability == pytest.approx(chances[arm], abs=1e-9)
        else:
            assert arm == best
        ours.update(ticket, memo, rewards[arm])
        weight = min(1, 2 * math.sqrt(size) / (budget * u[arm])) if budget else 1
        plain.learn(arm, features, rewards[arm] - 0.5, weight)
        pulls[arm] += 1
        squares += (rewards[arm] - 0.5 - m[arm]) ** 2 / (1 + u[arm] ** 2)


def test_squarecb_draws_with_its_chances_among_the_available_arms():
    ours = ByHand(cx.SquareCB(), ARMS, LARGE, restricted=True)
    plain, reported, surprise = Regressions(ARMS, LARGE, 1.0, False), np.zeros(ARMS), 0
    report = ours.routines.probabilities(ours.offer, reported)
    for t, (features, rewards) in enumerate(rounds(1500, LARGE, False), 1):
        ours.offer.availability[:] = available = np.arange(ARMS) % 3 != t % 4
        chances, gamma = np.zeros(ARMS), 10 * math.sqrt(available.sum() * t)
        chances[available] = inverse_gaps(plain.assess(features)[0][available], gamma)
        ticket, memo = ours.choose(features)
        report.run(t)
        np.testing.assert_allclose(reported, chances, rtol=0, atol=1e-9)
        assert ticket.probability == reported[ticket.arm] > 0
        surprise += np.array(
            [(ticket.arm == chances.argmax()) - chances.max(), chances.max() * (1 - chances.max())]
        )
        ours.update(ticket, memo, rewards[ticket.arm])
        plain.learn(ticket.arm, features, rewards[ticket.arm])
    assert abs(surprise[0]) < 3.5 * math.sqrt(surprise[1])


@MODELS
def test_linear_thompson_draws_from_its_posterior(size, shared):
    ours = ByHand(cx.LinearThompson(scale=0.5), ARMS, size, shared)
    plain = Regressions(ARMS, size, 1.0, shared)
    for features, rewards in rounds(60, size, shared):
        ticket, memo = ours.choose(features)
        ours.update(ticket, memo, rewards[ticket.arm])
        plain.learn(ticket.arm, features, rewards[ticket.arm])
    (m, u), draws = plain.assess(features), []
    for _ in range(5000):
        arm = ours.choose(features)[0].arm
        draws.append(ours.state.scores.score[:ARMS].copy())
        assert arm == draws[-1].argmax()
    standard = (draws - m) / (0.5 * u)
    assert min(stats.kstest(standard, "norm").pvalue) > 1e-3
    together = (
        features @ np.linalg.solve(plain.V[0], features.T) / np.outer(u, u)
        if shared
        else np.eye(ARMS)
    )
    np.testing.assert_allclose(np.corrcoef(standard.T), together, atol=0.05)


@MODELS
def test_statistics_bring_a_learner_back_and_an_imposed_arm_gets_its_memo(size, shared):
    learner = cx.RobustLinUCB(5)
    ours, twin = (ByHand(learner, ARMS, size - 1, shared) for _ in range(2))
    for t, (features, rewards) in enumerate(rounds(80, size - 1, shared)):
        if t >= 70:
            learner.restore(twin.state, learner.statistics(ours.state))
        ticket, memo = ours.choose(features)
        if t >= 70:
            twin.t = t
            assert twin.choose(features)[0] == ticket
            np.testing.assert_array_equal(twin.state.scores.score, ours.state.scores.score)
            twin.routines.memo[:] = 0
            twin.routines.impose_memo(twin.offer).run(t)
            np.testing.assert_array_equal(twin.routines.memo[0], memo)
        ours.update(ticket, memo, rewards[ticket.arm])


def _learn_rows(count, model, rows):
    for step in range(count):
        ridge.learn(model, 0, 0, rows[step % len(rows)], 1.0 * (step % 4 == 0), 1.0)


def width_after(rows, laps, probe):
    ours = ByHand(cx.LinUCB(), 2, LARGE)
    rows, probe = (np.pad(x, [(0, 0), (0, LARGE - np.shape(x)[1])]) for x in (rows, [probe]))
    Routine(_learn_rows, ours.state.model, rows[:, None].copy()).run(laps * len(rows))
    ours.choose(probe[0])
    return ours.state.model.mean[0], ours.state.model.variance[0]


def test_large_and_nearly_collinear_features_keep_their_width():
    mean, variance = width_after([[3000.0, 3001.0]], 20_000, [3000.0, 3001.0])
    assert mean == pytest.approx(0.25, abs=1e-9)
    assert variance == pytest.approx(1 / (20_000 + 1 / (3000**2 + 3001**2)), rel=1e-9)


def test_widths_do_not_drift_with_indicators_beside_an_intercept():
    source = np.random.default_rng(0)
    rows = np.c_[np.eye(6)[source.integers(6, size=1000)], source.normal(size=1000), np.ones(1000)]
    fresh = rows[0] @ np.linalg.solve(np.eye(8) + 1000 * rows.T @ rows, rows[0])
    assert width_after(rows, 1000, rows[0])[1] == pytest.approx(fresh, rel=1e-8)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: cx.LinUCB(ridge=0), "ridge should be greater than"),
        (lambda: cx.LinUCB(beta=math.nan), "beta"),
        (lambda: ByHand(cx.LinUCB(), 1000, 2000), "GiB, and the limit is 4"),
        (lambda: ByHand(cx.LinUCB(), 2, 5000), "1 to 2,000 features"),
        (lambda: ByHand(cx.CWOFUL(), 2, 3, noise=0.0), "give a ridge"),
        (lambda: bandits.simulate(bandits.OneBest(), cx.LinUCB(), rounds=5), "contextual.simulate"),
    ],
)
def test_bad_settings_are_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_contextual_learners_are_listed_apart_and_load_beside_plain_ones():
    assert "LinUCB" not in bandits.Learner.registered()
    for learner in cx.RobustLinUCB(5, randomised=True), bandits.UCB1():
        assert cx.Learner.from_plain(learner.to_plain()) == learner
