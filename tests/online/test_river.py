"""River does not ship its bandit tests, so these ask the same of our class: ranking, and beating
random play in each of River's environments. Its general checks are imported and run as they are.
"""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from river import bandit, dummy, linear_model, metrics, model_selection, stats
from river.checks import common

from unswayed import InputError, bandits
from unswayed.online.river import RiverPolicy


@pytest.mark.parametrize(
    "check",
    [
        common.check_repr,
        common.check_str,
        common.check_doc,
        common.check_clone_same_class,
        common.check_clone_is_idempotent,
        common.check_clone_changes_memory_addresses,
        common.check_clone_with_new_params_applies,
        common.check_get_params_matches_signature,
        common.check_init_has_default_params_for_tests,
        common.check_init_default_params_are_not_mutable,
        common.check_mutate_can_be_idempotent,
        common.check_pickling_supports_roundtrip,
        common.check_repr_roundtrips_clone,
    ],
)
def test_rivers_general_checks(check):
    [parameters] = RiverPolicy._unit_test_params()
    check(RiverPolicy(**parameters))


class Random(bandit.base.Policy):
    def __init__(self):
        super().__init__()
        self._rng = np.random.default_rng(0)

    def _pull(self, arm_ids):
        return arm_ids[self._rng.integers(len(arm_ids))]


@pytest.mark.parametrize(
    ("name", "learner", "reward_range"),
    [
        ("KArmedTestbed", bandits.EpsilonGreedy(), (-8, 8)),
        ("CandyCaneContest", bandits.Thompson(), (0, 1)),
    ],
)
def test_it_beats_random_play_in_rivers_environments(name, learner, reward_range):
    steps = bandit.evaluate(
        [RiverPolicy(learner, reward_range, seed=0), Random()],
        gymnasium.make(f"river_bandits/{name}-v0"),
        n_episodes=3,
        seed=0,
    )
    earned = np.zeros((3, 2))
    for step in steps:
        earned[step["episode"], step["policy_idx"]] += step["reward"]
    assert (earned[:, 0] > earned[:, 1]).all()


@pytest.mark.parametrize(("lower_is_better", "ranking"), [(False, [2, 0, 1]), (True, [1, 0, 2])])
def test_the_ranking_puts_the_best_arm_first(lower_is_better, ranking):
    policy = RiverPolicy(bandits.Exp3(), lower_is_better=lower_is_better, seed=0)
    for _ in range(1000):
        arm = policy.pull(range(3))
        policy.update(arm, [0.5, 0.1, 0.9][arm])
    assert policy.ranking == ranking
    assert max(policy.policy.probabilities().items(), key=lambda pair: pair[1])[0] == ranking[0]


def test_arms_may_come_and_go_and_a_trained_policy_can_be_copied():
    policy = RiverPolicy(bandits.ExpRb(budget=1), seed=0)
    for offered in ["a"], ["a", "b"], ["c", "b"], ["c"], ["a", "b", "c"]:
        arm = policy.pull(offered)
        assert arm in offered
        policy.update(arm, 1)
    for twin in copy.deepcopy(policy), pickle.loads(pickle.dumps(policy)):
        assert twin.policy.probabilities() == policy.policy.probabilities()
    with pytest.raises(InputError, match="no pull"):
        policy.update("a", 1)
    with pytest.raises(InputError, match="range"):
        policy.update(policy.pull(["a", "b"]), float("nan"))


def test_it_can_be_evaluated_on_a_log():
    shown = np.random.default_rng(0).integers(3, size=3000).tolist()
    history = [([0, 1, 2], None, arm, float(arm == 1)) for arm in shown]
    total, used = bandit.evaluate_offline(RiverPolicy(bandits.Exp3(), seed=0), history)
    assert total.get() / used > 0.6


def test_pulls_that_an_offline_evaluation_discards_teach_nothing():
    rng, means = np.random.default_rng(0), np.array([0.6, *[0.3] * 9])
    shown = rng.integers(10, size=115_000)  # more pulls than can be pending
    rows = zip(shown.tolist(), (rng.random(len(shown)) < means[shown]).tolist(), strict=True)
    policy, arms = RiverPolicy(bandits.Thompson(), seed=0), list(range(10))
    _, used = bandit.evaluate_offline(policy, ((arms, None, *row) for row in rows))
    assert policy.policy.estimates()[0].mean == pytest.approx(0.6, abs=0.02)
    assert policy.policy.counts.decisions == used


def test_it_selects_among_regressors_and_among_classifiers():
    rng = np.random.default_rng(0)
    regressor = model_selection.BanditRegressor(
        [dummy.StatisticRegressor(stats.Mean()), linear_model.LinearRegression()],
        metrics.MAE(),
        RiverPolicy(bandits.Thompson(), seed=0),
    )
    classifier = model_selection.BanditClassifier(
        [dummy.NoChangeClassifier(), linear_model.LogisticRegression()],
        metrics.Accuracy(),
        RiverPolicy(bandits.Thompson(), seed=0),
    )
    for x in rng.normal(size=600).tolist():
        regressor.learn_one({"x": x}, 100 * x)  # errors far outside [0, 1]
        classifier.learn_one({"x": x}, x > 0)
    for selector in regressor, classifier:
        assert selector.best_model is selector[1]
        assert selector.policy.policy.probabilities()[1] > 0.9
