import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

from tests.online.helpers import ARMS, LEARNERS, each, fresh, members, play, python
from unswayed import InputError, Policy, bandits


@each(LEARNERS)
def test_a_policy_decides_as_the_simulator_does(learner):
    world, attack = bandits.Bernoulli([0.2, 0.5, 0.9]), bandits.ZeroBest(budget=20)
    trace = bandits.simulate(
        world, learner, attack, rounds=3000, seed=7, threads=1, as_served=True, trace=True
    ).trace
    policy, decisions = Policy(learner, range(3), seed=7), []
    for reward in trace.observed[0]:
        decisions.append(policy.choose())
        policy.update(decisions[-1].id, reward)
    _, arms, probabilities = zip(*decisions, strict=True)
    np.testing.assert_array_equal(arms, trace.arm[0])
    if learner.reports_probabilities:
        assert all(0 < probability <= 1 for probability in probabilities)
    else:
        np.testing.assert_array_equal(np.array(probabilities, float), trace.probability[0])


@each(LEARNERS)
def test_reading_changes_nothing_and_gives_the_next_decisions_probability(learner):
    watched, twin = fresh(learner), fresh(learner)
    for turn in range(100):
        before, estimates = watched.probabilities(), watched.estimates()
        assert (watched.probabilities(), watched.estimates()) == (before, estimates)
        assert sum(before.values()) == pytest.approx(1)
        [(arm, probability)] = chosen = play(watched, 1, turn)
        assert chosen == play(twin, 1, turn)
        assert probability is None or probability == pytest.approx(before[arm], rel=1e-9)


def test_thompsons_probability_is_null_or_from_the_posterior_at_decision_time():
    assert fresh(bandits.Thompson()).choose().probability is None
    policy = fresh(bandits.Thompson(), ["a", "b"], costly_probabilities=True)
    first = policy.choose()
    policy.update(first, 1)
    assert first.probability == pytest.approx(1 / 2)
    for decision in policy.choose_many(20):  # Beta(2, 1) beats Beta(1, 1) two times in three
        assert decision.probability == pytest.approx(2 / 3 if decision.arm == first.arm else 1 / 3)


def test_tied_arms_share_the_first_decision():
    firsts = [fresh(bandits.UCB1(), seed=seed).choose() for seed in range(150)]
    assert {decision.probability for decision in firsts} == {1 / 3}
    assert all(30 < wins < 70 for wins in Counter(d.arm for d in firsts).values())


@pytest.mark.parametrize("arms", [[1, "1", "", " é\n"], [10, 3, -1], [2**70, 0], ["007", "7"]])
def test_arms_are_kept_exactly_as_given(arms, tmp_path):
    fresh(arms=arms).save(tmp_path / "saved")
    with Policy.open(tmp_path / "db", bandits.Exp3(), arms) as durable:
        for policy in fresh(arms=arms), Policy.load(tmp_path / "saved"), durable:
            assert policy.arms == list(policy.probabilities()) == arms
            chosen = [*policy.choose_many(99), policy.choose()]
            assert {(type(d.arm), d.arm) for d in chosen} == {(type(arm), arm) for arm in arms}


def test_rewards_costs_and_the_budget_are_in_the_users_units():
    plain = fresh(bandits.ExpRb(budget=5))
    money = fresh(bandits.ExpRb(budget=40), reward_range=(-2, 6))
    delay = fresh(bandits.ExpRb(budget=40), reward_range=(1, 9), lower_is_better=True)
    for reward in np.random.default_rng(0).integers(5, size=300) / 4:
        for policy, value in (plain, reward), (money, 8 * reward - 2), (delay, 9 - 8 * reward):
            policy.update(policy.choose(), value)
    assert plain.probabilities() == money.probabilities() == delay.probabilities()
    closed, mean = plain.estimates()["a"]
    assert money.estimates()["a"] == pytest.approx((closed, 8 * mean - 2))
    assert delay.estimates()["a"] == pytest.approx((closed, 9 - 8 * mean))


def test_batches_equal_single_calls():
    single, batched = fresh(), fresh()
    for size in 1, 7, 5000:
        ones, many = [single.choose() for _ in range(size)], batched.choose_many(size)
        assert [d[1:] for d in ones] == [d[1:] for d in many]
        assert many[-1].id == many.ids[-1]
        rewards = np.random.default_rng(size).random(size)
        assert all(map(single.update, ones[::-1], rewards, strict=True))
        assert batched.update_many(many[::-1] if size > 7 else many.ids[::-1], rewards).all()
    assert single.probabilities() == batched.probabilities()
    assert not len(batched.update_many([], []))


@pytest.mark.parametrize("reward", [True, 1, np.float32(1), np.int8(1), np.True_, Decimal(1)])
def test_any_kind_of_number_is_a_reward(reward):
    policy = fresh()
    assert policy.update(policy.choose(), reward)
    assert policy.update_many([policy.choose()], [reward]).all()
    assert {mean for _, mean in policy.estimates().values()} - {None} == {1.0}


BAD_REWARDS = [math.nan, math.inf, 1e308, 10**400, "1", None, [1.0]]


@pytest.fixture(params=["memory", "sqlite"])
def policy(request, tmp_path):
    if request.param == "memory":
        return fresh()
    return Policy.open(tmp_path / "db", bandits.ExpRb(budget=5), ARMS, synchronous=False)


def test_bad_input_names_its_cause_and_changes_nothing(policy, tmp_path):
    play(policy, 20)
    batch, decision = policy.choose_many(3000), policy.choose()
    lineage, token, number = decision.id.split("-")
    strangers = [
        *("", "nonsense", None, 21, b"x", fresh().choose()),
        *(f"{lineage}-{token}-{n}" for n in (0, -1, int(number) + 1, 10**30)),
        f"{lineage}-{int(token, 16) ^ 1:016x}-{number}",
    ]
    before = members(policy, tmp_path)
    for reward in BAD_REWARDS:
        with pytest.raises(InputError, match="reward"):
            policy.update(decision, reward)
        with pytest.raises(InputError, match="reward"):
            policy.update_many(batch, [0.5] * 2999 + [reward])
    for stranger in strangers:
        with pytest.raises(InputError, match="unknown decision id"):
            policy.update(stranger, 1)
        with pytest.raises(InputError, match="unknown decision id"):
            policy.update_many([*batch, stranger], np.ones(3001))
    for call, cause in [
        (lambda: policy.update_many(batch, [1.0]), "expected 3,000 rewards"),
        (lambda: policy.update_many(decision.id, [1.0]), "should be a list"),
        (lambda: policy.choose(["a", "z"]), "unknown arm 'z'"),
        (lambda: policy.choose([]), "empty"),
        (lambda: policy.choose("ab"), "should be a list"),
        (lambda: policy.choose_many(0), "count"),
        (lambda: policy.choose_many(10**9), "max_pending"),
        (lambda: policy.add_arm("a"), "twice"),
        (lambda: policy.add_arm(1.5), "string or an integer"),
        (lambda: policy.retire_arm("z"), "unknown arm 'z'"),
        (lambda: policy.change_arms(retire=["a", "b"]), "at least 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert members(policy, tmp_path) == before
    assert policy.update(decision, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"arms": ["a"]}, "at least 2"),
        ({"arms": "abc"}, "should be a list"),
        ({"arms": [True, False]}, "string or an integer"),
        ({"arms": range(10**12)}, "at most 1,000,000"),
        ({"arms": ["a", "\ud800"]}, "Unicode"),
        ({"learner": bandits.Exp3}, "call it"),
        ({"reward_range": (1, 0)}, "least, greatest"),
        ({"reward_range": (0, math.inf)}, "finite"),
        ({"window": 0}, "window"),
        ({"window": math.nan}, "window"),
        ({"window": math.inf}, "give max_pending"),
        ({"max_pending": 10**8}, "max_pending"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        fresh(**arguments)


def test_threads_share_a_policy(policy):
    def serve(_):
        decisions = [policy.choose() for _ in range(300)]
        return decisions, sum(policy.update(d, 1) for d in decisions)

    with ThreadPoolExecutor(4) as pool:
        decisions, taken = zip(*pool.map(serve, range(4)), strict=True)
        everyone = [decision for some in decisions for decision in some]
        assert not any(pool.map(lambda decision: policy.update(decision, 0), everyone))
    assert len({d.id for d in everyone}) == sum(taken) == policy.updates == 1200
    assert policy.estimates() == {a: (n, 1) for a, n in Counter(d.arm for d in everyone).items()}


def test_a_generator_of_available_arms_may_read_the_policy(policy):
    assert policy.choose(arm for arm in "xyb" if arm in policy.arms).arm == "b"


def test_seeds_repeat_and_the_default_does_not():
    def draws(seed):
        return tuple(fresh(seed=seed).choose_many(200).arms)

    assert draws(0) == draws(0)
    assert len({draws(seed) for seed in [*range(8), None, None]}) == 10


def test_decisions_can_be_sent_to_another_process(policy):
    decision, batch = pickle.loads(pickle.dumps((policy.choose(), policy.choose_many(3))))
    assert policy.update(decision, 1)
    assert policy.update_many(batch, [0, 1, 1]).all()


def test_importing_the_package_loads_nothing_heavy():
    loaded = python("-c", "import sys, unswayed; print(*sys.modules)").split()
    assert not {"numpy", "numba", "pydantic"} & set(loaded)
