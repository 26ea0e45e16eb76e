"""Arms that come, go, or are not always available."""

import numpy as np
import pytest

from tests.online.helpers import LEARNERS, MEANS, each, fresh, members, play, statistic
from unswayed import InputError, Policy, bandits

FLEXIBLE = [learner for learner in LEARNERS if learner.capabilities.subsets]
# Those that log costly probabilities would take most of the time, and share Thompson's rule.
FAMILIES = [learner for learner in FLEXIBLE if not learner.reports_probabilities]
RIGID = [learner for learner in LEARNERS if learner not in FLEXIBLE]


def serve(policy, means, rng, size, available=None):
    batch = policy.choose_many(size, available)
    policy.update_many(batch, rng.random(size) < np.array(means)[batch.arms])
    return batch.arms


@each(FLEXIBLE)
def test_only_available_arms_are_chosen_with_the_probabilities_reported(learner):
    policy = fresh(learner)
    assert policy.probabilities(["a", "b"]) == pytest.approx({"a": 0.5, "b": 0.5, "c": 0})
    assert policy.choose(["a", "b"]).probability in (None, pytest.approx(0.5))
    play(policy, 200)
    surplus = variance = 0.0
    for _ in range(1000):
        chances, decision = policy.probabilities({"b", "c"}), policy.choose({"b", "c"})
        assert (chances["a"], sum(chances.values())) == (0, pytest.approx(1))
        assert decision.arm != "a"
        assert decision.probability in (None, pytest.approx(chances[decision.arm]))
        policy.update(decision, 0.5)
        surplus += (decision.arm == "b") - chances["b"]
        variance += chances["b"] * chances["c"]
    assert abs(surplus) <= 4 * variance**0.5 + 1e-6


@each(FAMILIES)
@pytest.mark.parametrize("mean", [0.1, 0.9], ids=["bad", "good"])
def test_a_rarely_available_arm_is_taken_on_its_merits(learner, mean):
    policy, rng, means = fresh(learner, range(3)), np.random.default_rng(0), [0.5, 0.6, mean]
    taken = []
    for _ in range(800):
        serve(policy, means, rng, 98, available=[0, 1])
        taken.extend(serve(policy, means, rng, 2) == 2)
    share = np.mean(taken[800:])
    assert share < 0.15 if mean < 0.5 else share > 0.7


@each([kind(budget=300) for kind in (bandits.ExpRb, bandits.TrimmedTsallis, bandits.RobustUCB)])
def test_a_large_budget_gives_a_rare_bad_arm_no_more_pulls_than_a_common_one(learner):
    rare, common = fresh(learner, range(3)), fresh(learner, range(3))
    rng, means, pulls = np.random.default_rng(0), [0.5, 0.6, 0.1], np.zeros(2)
    for _ in range(400):
        serve(rare, means, rng, 450, available=[0, 1])
        pulls += [(serve(p, means, rng, n) == 2).sum() for p, n in ((rare, 50), (common, 500))]
    assert pulls[0] < 1.1 * pulls[1]


@each(FAMILIES)
@pytest.mark.parametrize("mean", [0.1, 0.9], ids=["bad", "good"])
def test_a_new_arm_is_taken_on_its_merits(learner, mean):
    policy, rng, means = fresh(learner, range(2)), np.random.default_rng(0), [0.5, 0.6, mean]
    for _ in range(200):
        serve(policy, means, rng, 200)
    policy.add_arm(2)
    share = np.mean([serve(policy, means, rng, 20) == 2 for _ in range(500)])
    assert share < 0.1 if mean < 0.5 else share > 0.6


@each([*RIGID, bandits.Exp3(restart=True)])
def test_other_learners_refuse_to_add_or_restrict_arms(learner, tmp_path):
    policy = fresh(learner)
    play(policy, 10)
    before = members(policy, tmp_path)
    for call in policy.choose, policy.probabilities, lambda _: policy.add_arm("d"):
        with pytest.raises(InputError, match=f"{learner.name}.* cannot"):
            call(["a", "b"])
    assert members(policy, tmp_path) == before
    assert policy.choose(["c", "b", "a"])


@each(LEARNERS)
def test_a_retired_arm_goes_and_the_others_keep_their_order(learner):
    policy = fresh(learner)
    play(policy, 2000)
    if learner in RIGID and not learner.retires_arms:
        with pytest.raises(InputError, match="cannot retire arms"):
            policy.retire_arm("b")
        return
    policy.retire_arm("b")
    assert sum(policy.probabilities().values()) == pytest.approx(1)
    arms = [arm for arm, _ in play(policy, 200)]
    assert arms.count("a") + arms.count("c") == 200
    assert arms.count("c") > 120


def test_a_late_reward_for_a_retired_arm_is_credited_to_no_other(tmp_path):
    policy = fresh()
    play(policy, 300)
    of_b, of_c = policy.choose(["b"]), policy.choose(["c"])
    a, _, c = statistic(policy, tmp_path, "estimate")
    policy.retire_arm("b")
    policy.add_arm("d")
    policy.save(tmp_path / "saved")
    policy = Policy.load(tmp_path / "saved")
    assert sum(policy.probabilities().values()) == pytest.approx(1)
    policy.add_arm("b")  # a new arm with an old name
    assert (policy.update(of_b, 1), policy.update(of_c, 1)) == (False, True)
    assert policy.arms == ["a", "c", "d", "b"]
    assert statistic(policy, tmp_path, "estimate").tolist() == [a, c + 1, 0, 0]
    assert policy.counts.retired == 1
    assert "d" in dict(play(policy, 100, means=MEANS | {"d": 0.5}))
