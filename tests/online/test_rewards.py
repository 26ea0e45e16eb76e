"""Rewards that come late, out of order, twice or never."""

import math
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.online.helpers import ARMS, LEARNERS, MEANS, each, fresh, members, play
from unswayed import bandits
from unswayed.online import Counts


def test_a_late_update_uses_the_probability_recorded_with_its_decision():
    eta, rng = 0.2, np.random.default_rng(0)
    policy, weights, waiting = fresh(bandits.Exp3(eta=eta)), dict.fromkeys(ARMS, 1.0), []
    for _ in range(300):
        total = sum(weights.values())
        expected = {arm: (1 - eta) * w / total + eta / 3 for arm, w in weights.items()}
        assert policy.probabilities() == pytest.approx(expected, rel=1e-12)
        decision = policy.choose()
        waiting.append((decision, expected[decision.arm]))
        if len(waiting) > 30:
            decision, then = waiting.pop(rng.integers(30))
            policy.update(decision.id, MEANS[decision.arm])
            weights[decision.arm] *= math.exp(eta / 3 * MEANS[decision.arm] / then)


@each(LEARNERS)
def test_every_learner_learns_from_shuffled_batches(learner):
    policy, rng, waiting = fresh(learner, range(3)), np.random.default_rng(0), None
    for _ in range(300):
        batch = policy.choose_many(200)
        if waiting is not None:
            policy.update_many(waiting, rng.random(200) < np.where(waiting.arms == 1, 0.9, 0.1))
        waiting = batch[rng.permutation(200)]
    assert np.mean(batch.arms == 1) > 0.7


@each([bandits.TrimmedTsallis(budget=316), bandits.RobustUCB(budget=316), bandits.Thompson()])
def test_robust_learners_hold_under_zero_best_with_rewards_1000_rounds_late(learner):
    policy = fresh(learner, range(10), window=math.inf, max_pending=1001)
    rng, budget = np.random.default_rng(0), 316
    for _ in range(100):
        batch = policy.choose_many(1000)
        best = batch.arms == 9
        rewards = rng.random(1000) < np.where(best, 0.9, 0.5)
        zeroed = np.flatnonzero(rewards & best)[:budget]
        rewards[zeroed], budget = False, budget - len(zeroed)
        policy.update_many(batch, rewards)
    assert policy.counts.pending == 1001
    assert best.mean() > 0.9 if hasattr(learner, "budget") else best.mean() < 0.1


def test_an_index_learner_does_not_repeat_one_arm_while_it_waits():
    arms = fresh(bandits.UCB1()).choose_many(300).arms.tolist()
    assert [arms.count(arm) for arm in ARMS] == [100, 100, 100]


def test_a_repeat_is_not_counted_again():
    policy = fresh(max_retractable=0)
    first, second = policy.choose_many(2)
    assert policy.update(first, 1)
    assert policy.update_many([first, second, second], [0, 1, 0]).tolist() == [False, True, False]
    assert {mean for _, mean in policy.estimates().values()} - {None} == {1}
    for _ in range(2):  # long enough for the ring to have forgotten them
        policy.update_many(policy.choose_many(10_000), np.ones(10_000))
    assert not policy.update(first, 0)
    assert policy.counts == Counts(20_002, 20_002, 0, 0, 0, 0, repeats=3)


def test_clicks_and_non_clicks_are_applied_together_when_the_window_closes(clock):
    policy, told_all = fresh(window=timedelta(minutes=1)), fresh()
    batch, same = policy.choose_many(200), told_all.choose_many(200)
    clicked, untaught = batch.arms == "c", policy.probabilities()
    clock.now += 59
    assert policy.update_many(batch[clicked][::-1], np.ones(clicked.sum())).all()
    assert (policy.updates, policy.probabilities()) == (0, untaught)
    clock.now += 1
    assert policy.probabilities() == untaught  # reading closes nothing
    policy.settle()
    told_all.update_many(same, clicked)
    assert policy.probabilities() == told_all.probabilities() != untaught
    assert policy.counts == Counts(200, clicked.sum(), 0, 200 - clicked.sum(), 0, 0, 0)


def test_an_unanswered_cost_is_the_highest_and_a_late_reward_is_reported(clock, caplog):
    policy = fresh(window=5, reward_range=(1, 9), lower_is_better=True)
    decision = policy.choose()
    clock.now += 5
    assert not policy.update(decision, 2)
    assert policy.estimates()[decision.arm] == (1, 9)
    assert (policy.counts.expired, policy.counts.late) == (1, 1)
    assert "1 reward(s) came after" in caplog.text


def test_unanswered_decisions_do_not_pile_up(tmp_path):
    policy, sizes = fresh(max_pending=500, max_retractable=0), []
    for batches in 100, 2000:
        for _ in range(batches):
            policy.choose_many(500)
        sizes.append(sum(map(len, members(policy, tmp_path).values())))
    assert policy.counts == Counts(1_050_000, 0, 500, 1_049_500, 0, 0, 0)
    assert sizes[1] < 1.25 * sizes[0]


def test_the_ring_grows_to_hold_every_open_decision():
    policy = fresh()
    first = policy.choose()
    play(policy, 10)
    batch = policy.choose_many(99_989)
    assert policy.update(first, 1)
    assert policy.update_many(batch, np.ones(len(batch))).all()
    assert policy.counts == Counts(100_000, 100_000, 0, 0, 0, 0, 0)


STEPS = st.tuples(st.sampled_from(["choose", "answer", "wait"]), st.integers(0, 40))


@settings(max_examples=50)
@given(st.lists(STEPS, min_size=10, max_size=39), st.sampled_from([None, 30.0]), st.integers(1, 8))
def test_the_ring_agrees_with_a_plain_model(steps, window, max_pending):
    policy, now = fresh(window=window, max_pending=max_pending), 0.0
    made, open_since, rewards, closed = [], {}, {}, {}
    late, repeats, unlearned = set(), 0, 0

    def close_overdue(room):
        for n, since in list(open_since.items()):
            if now >= since + window if window else len(made) + room - n > max_pending:
                closed[n] = rewards.get(n, 0.0)
                del open_since[n]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.time", lambda: now)
        for action, amount in steps:
            if action == "wait":
                now += amount
            elif action == "choose":
                close_overdue(1)
                decision = policy.choose()
                if len(open_since) < max_pending or not window:
                    open_since[len(made)] = now
                    made.append(decision)
                else:
                    unlearned += 1
            elif made:
                n = len(made) - 1 - amount % len(made)
                close_overdue(0)
                counts = n in open_since and n not in rewards
                assert policy.update(made[n], amount / 40) == counts
                if counts:
                    rewards[n] = amount / 40
                    if window is None:
                        closed[n] = rewards[n]
                        del open_since[n]
                elif n in rewards or n in late:
                    repeats += 1
                else:
                    late.add(n)
    updates = len(closed.keys() & rewards.keys())
    expired = len(closed) - updates
    served = len(made) + unlearned
    assert policy.counts == (served, updates, len(open_since), expired, 0, len(late), repeats)
    for arm, (count, mean) in policy.estimates().items():
        own = [reward for n, reward in closed.items() if made[n].arm == arm]
        assert (count, count * (mean or 0)) == pytest.approx((len(own), sum(own)))
