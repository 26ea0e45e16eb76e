"""Contextual games: what the environments show, and what the attackers change."""

import math

import numpy as np
import pandas as pd
import pytest
import topohub
from scipy import stats

from tests.contextual.by_hand import LARGE, SMALL, Regressions
from unswayed import InputError, bandits
from unswayed import contextual as cx

SOURCE = np.random.default_rng(0)
THETA = SOURCE.normal(size=(6, LARGE))
SHARED = cx.Linear(THETA[0, :SMALL], 7, cx.Uniform([0, -1, 2, 1, 0], [1, 1, 5, 1, 1]), noise=0.3)
DISJOINT = cx.Linear(THETA, noise=0.3)
X = SOURCE.normal(size=(300, LARGE - 1))
LABELS = (X[:, :3] + [0.5, 0, -0.5]).argmax(axis=1)
CLASSES = cx.Classification(X, LABELS, right=0.9, wrong=0.3)


class _Watcher(cx.PythonLearner):
    """Plays the arms in turn, and notes the features that it is shown and handed back."""

    shown: object
    learned: object

    def spawn(self, game, seed):
        shown, learned = self.shown, self.learned

        class Agent:
            def choose(self, features):
                shown.append(features)
                return len(shown) % game.arms

            def update(self, arm, reward, features):
                learned.append((arm, reward, features))

        return Agent()


def watch(world, attacker=None, rounds=300, **options):
    watcher = _Watcher([], [])
    result = cx.simulate(world, watcher, attacker, rounds=rounds, trace=True, **options)
    return np.array(watcher.shown), watcher.learned, result


def means_of(world, shown):
    if world is not CLASSES:
        return shown @ world.theta.T
    rows = (shown[:, None] == world.contexts).all(axis=2).argmax(axis=1)
    return np.where(LABELS[rows, None] == np.arange(3), 0.9, 0.3)


@pytest.mark.parametrize("world", [SHARED, DISJOINT, CLASSES], ids=["shared", "disjoint", "rows"])
def test_regret_and_late_rewards_follow_from_the_features_shown(world):
    shown, learned, result = watch(world, rounds=3000, delay=5, checkpoints=30)
    means, arms = means_of(world, shown), result.trace.arm[0]
    chosen = means[np.arange(3000), arms]
    gaps = means.max(axis=1) - chosen
    np.testing.assert_allclose(result.regret[0], gaps.cumsum()[99::100])
    np.testing.assert_allclose(
        result.wrong_rate[0] * result.checkpoints, (gaps > 0).cumsum()[99::100]
    )
    noise = result.trace.reward[0] - chosen
    assert abs(noise.mean()) < 0.03
    assert world is CLASSES or stats.kstest(noise / 0.3, "norm").pvalue > 0.01
    for t, (arm, reward, features) in enumerate(learned):
        assert (arm, reward) == (arms[t], result.trace.reward[0, t])
        np.testing.assert_array_equal(features, shown[t, arm] if world.shared else shown[t])
    assert len(learned) == 3000 - 6


def test_features_are_uniform_and_independent():
    shown = watch(SHARED, rounds=20_000)[0]
    assert (shown[..., 3] == 1).all()
    unit = ((shown - [0, -1, 2, 0, 0]) / [1, 2, 3, 1, 1])[..., [0, 1, 2, 4]].reshape(20_000, -1)
    assert stats.kstest(unit.ravel(), "uniform").pvalue > 0.01
    with_previous = np.c_[unit[1:], unit[:-1]]
    assert abs(np.corrcoef(with_previous.T) - np.eye(56)).max() < 0.035


def test_a_run_is_the_same_in_any_batch():
    def play(**runs):
        attacker = cx.FlipTheta(rounds=50)
        return cx.simulate(
            SHARED, cx.CWOFUL(ridge=1, beta=1, alpha=0.1), attacker, rounds=300, **runs
        )

    together = play(runs=9, threads=1)
    for rows, part in (slice(9), play(runs=9, threads=2)), (slice(7, 8), play(first_run=7)):
        for name in together.curves:
            np.testing.assert_array_equal(together.curve(name)[rows], part.curve(name))


def test_an_array_a_frame_and_a_file_give_the_same_world(tmp_path):
    frame = pd.DataFrame({"age": [20, 35, 50, 80], "town": ["a", "b", "a", "c"], "one": 7})
    numbers, labels = np.c_[frame["age"], np.eye(3)[[0, 1, 0, 2]], [7] * 4], ["x", "y", "y", "x"]
    frame.assign(kind=labels)[["kind", *frame]].to_csv(tmp_path / "rows.csv", index=False)
    expected = (numbers - numbers.mean(0)) / np.maximum(numbers.std(0), 1e-9) / math.sqrt(5)
    for world in (
        cx.Classification(numbers, labels),
        cx.Classification(frame, pd.Series(labels)),
        cx.Classification(frame.assign(kind=labels)),
        cx.Classification(tmp_path / "rows.csv", "kind"),
    ):
        np.testing.assert_allclose(world.contexts, np.c_[expected, [1] * 4], atol=1e-12)
        assert world.classes == ("x", "y") and world.answers.tolist() == [0, 1, 1, 0]


def test_links_as_features_meet_the_same_delays_and_flood_as_paths_as_arms():
    settings = topohub.get("sndlib/abilene"), "STTLng", "NYCMng"
    options = {"rounds": 400, "trace": True}
    paths = bandits.simulate(
        bandits.Routing(*settings), bandits.UCB1(), bandits.FloodLink(1e5), **options
    )
    world = cx.Routing(*settings)
    links = cx.simulate(world, bandits.UCB1(), cx.FloodLink(1e5), **options)
    np.testing.assert_array_equal(links.trace, paths.trace)
    assert links.spent[0, -1] > 0
    crossed = watch(world, rounds=2)[0][1, :, :-1] > 0
    hops = [set(route) for route in world.network.hops]
    assert (1 * crossed @ crossed.T).tolist() == [[len(a & b) for a in hops] for b in hops]


def ace(x, means, arm, reward, fit):
    m, u = fit.assess(x)
    return reward + (arm != 2) * (0.5 * np.clip(m - u, 0, 1)[2] - np.clip(m + u, 0, 1)[arm])


@pytest.mark.parametrize(
    ("attacker", "wish"),
    [
        (cx.ZeroBest(30.5), lambda x, m, a, y, fit: y * (m[a] < 0.9)),
        (
            cx.ZeroBest(20, feature=1, above=0.1),
            lambda x, m, a, y, fit: y * (m[a] < 0.9 or x[1] <= 0.1),
        ),
        (cx.Promote(40), lambda x, m, a, y, fit: y * (a == 2)),
        (cx.Bury(25), lambda x, m, a, y, fit: y * (a != 0)),
        (cx.ContextualACE(60), ace),
        (
            cx.Ambush(50, width=0.35),
            lambda x, m, a, y, fit: y * (m[a] < 0.9 or fit.assess(x)[1][a] <= 0.35),
        ),
        (cx.FlipTheta(40), lambda x, m, a, y, fit: y + 1 - 2 * m[a]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_an_attacker_follows_its_rule_within_the_range_and_budget(attacker, wish):
    shown, _, result = watch(CLASSES, attacker)
    left, fit = attacker.budget, Regressions(3, LARGE, 1.0, False)
    for x, means, arm, _, reward, observed in zip(
        shown, means_of(CLASSES, shown), *(column[0] for column in result.trace), strict=True
    ):
        change = np.clip(np.clip(wish(x, means, arm, reward, fit), 0, 1) - reward, -left, left)
        assert observed == pytest.approx(reward + change, abs=1e-9)
        left -= abs(change)
        fit.learn(arm, x, reward)
    assert 10 < result.spent[0, -1] == pytest.approx(attacker.budget - left)


def test_attacks_on_unbounded_rewards_are_not_clipped():
    shown, _, flipped = watch(SHARED, cx.FlipTheta(rounds=100))
    means, (arms, _, rewards, observed) = means_of(SHARED, shown), flipped.trace
    chosen = means[np.arange(300), arms[0]]
    np.testing.assert_allclose(observed, rewards - 2 * chosen * (np.arange(300) < 100))
    assert flipped.spent[0, -1] == pytest.approx(2 * abs(chosen[:100]).sum())
    leads = (means > chosen[:, None]).sum(axis=1) < 3
    lowered = watch(SHARED, cx.TopN(math.inf, 3, low=-9))[2].trace.observed
    np.testing.assert_array_equal(lowered, np.where(leads, -9, rewards))


def test_bots_choose_their_features_and_leave_real_visitors_as_they_were():
    real, context = watch(CLASSES)[0], np.linspace(-1, 1, LARGE - 1)
    shown, learned, _ = watch(CLASSES, cx.Bots(math.inf, share=0.5, context=context, scale=3))
    np.testing.assert_array_equal(shown[1::2], real)
    assert (shown[::2] == [*(3 * context), 1]).all()
    assert all(reward == (arm == 2) for arm, reward, _ in learned[::2])
    lookalikes = watch(CLASSES, cx.Bots(300), rounds=1)[0][:-1]
    assert len(np.unique(lookalikes, axis=0)) > 150
    assert (lookalikes[:, None] == CLASSES.contexts).all(axis=2).any(axis=1).all()


def test_robust_linucb_withstands_the_budget_that_hijacks_linucb():
    world = cx.Classification(dataset="wine", right=0.9, wrong=0.5)
    plain, robust = (
        cx.simulate(world, learner, cx.Promote(100), rounds=10_000, runs=4).wrong_rate[:, -1]
        for learner in (cx.LinUCB(), cx.RobustLinUCB(100))
    )
    assert plain.min() > 0.3 and robust.max() < 0.1


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: cx.Linear([1, 2]), "number of actions"),
        (lambda: cx.Linear([1, math.nan], 3), "finite numbers"),
        (lambda: cx.Linear(THETA, actions=3), "a row for each"),
        (lambda: cx.Linear([1, 2], 3, cx.Uniform([0, 0, 0], 1)), "1 or 2 numbers"),
        (lambda: cx.Classification([[1], [math.nan]], [0, 1]), "nan in row 1, column 0"),
        (lambda: cx.Classification([[1], [2]], [0]), "each of the 2 rows"),
        (lambda: cx.Classification([[1], [2]], [0, None]), "row 1 is missing"),
        (lambda: cx.Classification([[1], [2]], [0, 0]), "2 to .* classes, not 1"),
        (lambda: cx.Classification(X, X[:, 0]), "look like measurements"),
        (lambda: cx.Classification(pd.DataFrame({"a": [1, 2], "b": [0.5, 1]})), "measurements"),
        (lambda: cx.Classification(X, np.arange(300)), "look like ids"),
        (lambda: cx.Classification(X, LABELS, right=0.5, wrong=0.5), "above wrong"),
        (lambda: watch(CLASSES, cx.Bots(5, context=[1])), "13 features, not 1"),
        (lambda: watch(CLASSES, cx.Bury(5, 3)), "from 0 to 2"),
        (lambda: watch(CLASSES, bandits.ZeroBest(5)), "contextual.Attacker, not bandits.ZeroBest"),
        (lambda: cx.simulate(SHARED, cx.LinUCB(), cx.ContextualACE(5), rounds=1), "known range"),
        (lambda: cx.simulate(SHARED, bandits.Exp3(), rounds=1), "Exp3 needs rewards within"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_a_flood_within_the_budget_does_not_bury_a_link():
    world = cx.Routing(topohub.get("sndlib/abilene"), "STTLng", "NYCMng", congestion=0)
    flood = cx.FloodLink(30 * world.span)
    lasting, fresh = (
        cx.simulate(world, cx.RobustLinUCB(flood.budget, fresh_arms=fresh), flood, rounds=10_000)
        for fresh in (None, True)
    )
    assert lasting.late_pulls[0].argmax() == 0 and lasting.spent[0, -1] == flood.budget
    assert fresh.late_pulls[0].argmax() != 0
