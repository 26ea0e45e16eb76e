"""A policy with features. Each learner sees 14 numbers, so that all share one build."""

import copy
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unswayed import InputError, Policy, bandits
from unswayed import contextual as cx
from unswayed.online import snapshot

ARMS = ["red", "green", "blue"]
COUNTRIES = ["de", "fr", *(f"c{number}" for number in range(9))]
PEOPLE = {"age": float, "income": float, "country": COUNTRIES}
SOMEONE = {"age": 31, "income": 52_000.0, "country": "fr"}


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": rng.lognormal(10.8, 0.5, count),
            "country": rng.choice(COUNTRIES[:2], count),
        }
    )


def liking(frame):
    """(rows, arms) mean rewards: the old like red, the rich green, and the French blue."""
    red, green = (frame["age"] - 18) / 62, np.minimum(frame["income"] / 120_000, 1)
    return np.column_stack([red, green, 0.2 + 0.5 * (frame["country"] == "fr")])


def serve(policy, frame, shown=None, seed=0):
    """The regret of each decision."""
    means, luck = liking(frame), np.random.default_rng(seed).random(len(frame))
    regret = []
    for row, context in enumerate((frame if shown is None else shown).to_dict("records")):
        decision = policy.choose(context=context)
        mean = means[row, ARMS.index(decision.arm)]
        policy.update(decision, float(luck[row] < mean))
        regret.append(means[row].max() - mean)
    return np.array(regret)


def robust(budget=5, **settings):
    learner = cx.RobustLinUCB(budget, randomised=True)
    return Policy(learner, ARMS, features=PEOPLE, seed=1, **settings)


def opinions(policy):
    rows = people(20, seed=9).to_dict("records")
    return np.array([list(policy.probabilities(context=row).values()) for row in rows])


def test_it_learns_from_raw_features():
    frame = people(4000)
    blind = (liking(frame).max(axis=1) - liking(frame).mean(axis=0).max()).mean()
    assert serve(robust(), frame)[2000:].mean() < blind / 8


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_the_units_of_a_feature_change_nothing(factor, shift):
    frame = people(500)
    shown = frame.assign(age=frame["age"] * factor + shift)
    assert serve(robust(), frame, shown) == pytest.approx(serve(robust(), frame))


@pytest.mark.parametrize("rows", [[0], [700], range(40), range(0, 3000, 50)])
def test_huge_contexts_do_not_outweigh_the_rest(rows):
    frame = people(4000)
    shown = frame.astype({"age": float})
    shown.loc[list(rows), ["age", "income"]] = 1e30 * np.random.default_rng(0).random(
        (len(rows), 2)
    )
    assert serve(robust(), frame, shown)[3000:].mean() < 0.025


@pytest.mark.parametrize("pattern", ["alternating", "in blocks", "rare", "creeping"])
def test_features_that_do_not_come_at_random(pattern):
    t = np.arange(6000)
    x = {"alternating": t % 2, "in blocks": t // 1500 % 2, "rare": t % 97 == 96}.get(pattern)
    x = t // 100 % 24 if x is None else x * 1.0  # the hour of the day
    policy, wanted, chosen = robust(0), np.where(x > x.max() / 2, "red", "green"), []
    for value, arm in zip(x, wanted, strict=True):
        decision = policy.choose(context=SOMEONE | {"age": value})
        policy.update(decision, float(decision.arm == arm))
        chosen.append(decision.arm)
    for arm in "red", "green":
        assert (np.array(chosen) == arm)[3000:][wanted[3000:] == arm].mean() > 0.8


@pytest.mark.parametrize("shared", [False, True])
def test_linucb_sees_exactly_the_features_given(shared):
    rng = np.random.default_rng(0)
    centre, scale = rng.normal(size=14), rng.uniform(1, 9, 14)
    fixed = {"centre": centre, "scale": scale} if shared else {}
    policy = Policy(cx.LinUCB(ridge=2.0, beta=0.7), range(3), features=14, **fixed)
    V, b = np.tile(2.0 * np.eye(14), (3, 1, 1)), np.zeros((3, 14))
    for _ in range(200):
        given = rng.normal(30, 10, (3, 14) if shared else 14)
        x = (given - centre) / scale if shared else np.tile(given, (3, 1))
        solved = np.linalg.solve(V, x[..., None])[..., 0]
        arm = np.argmax((solved * b).sum(axis=1) + 0.7 * np.sqrt((solved * x).sum(axis=1)))
        decision = policy.choose(
            **{"actions": dict(enumerate(given))} if shared else {"context": given}
        )
        assert decision.arm == arm
        policy.update(decision, reward := rng.random())
        which = slice(None) if shared else arm
        V[which] += np.outer(x[arm], x[arm])
        b[which] += reward * x[arm]


def test_large_collinear_features_keep_their_mean():
    x = [3000, 3001, *[0] * 12]
    for rival, winner in (0.2499, 0), (0.2501, 1):
        policy = Policy(cx.LinUCB(beta=0.0), [0, 1], features=14)
        for arm, rewards in (0, np.arange(20_000) % 4 == 0), (1, np.full(20_000, rival)):
            policy.update_many(policy.choose_many(available=[arm], contexts=[x] * 20_000), rewards)
        assert policy.choose(context=x).arm == winner


def test_a_batch_makes_the_decisions_of_single_calls_in_any_form():
    frame, one_by_one = people(2500), robust()
    serve(one_by_one, people(300, seed=3))
    forms = frame[["country", "income", "age"]], frame.to_numpy(), frame.to_dict("records")
    batches = [copy.deepcopy(one_by_one).choose_many(contexts=form) for form in forms]
    singles = [one_by_one.choose(context=row)[1:] for _, row in frame.iterrows()]
    for batch in batches:
        assert [decision[1:] for decision in batch] == singles


def test_a_shared_model_finds_the_best_of_new_arms():
    rng, policy = np.random.default_rng(0), Policy(cx.RobustLinUCB(), range(20), features=13)
    table = rng.random((21, 13)) * [1e-4, 1e6, *[0] * 11]
    table[20, :2] = 1.1e-4, 1.1e6
    worth = table[:, :2] @ [4e3, 4e-7]
    for _ in range(1500):
        offered = rng.choice(20, 5, replace=False)
        decision = policy.choose(actions={arm: table[arm] for arm in offered})
        assert decision.arm in offered
        policy.update(decision, float(rng.random() < worth[decision.arm]))
    policy.change_arms(add=[20], retire=[0])
    assert policy.choose(actions=table[1:]).arm == 20
    assert set(policy.choose_many(3, [1, 20], actions=table[1:]).arms) == {20}


def test_arms_come_and_go_and_the_others_keep_their_models():
    policy = robust()
    serve(policy, people(1500))
    before = opinions(policy)
    policy.add_arm("pink")
    assert policy.choose(context=SOMEONE, learn=False).arm == "pink"
    policy.retire_arm("pink")
    policy.reconfigure(cx.RobustLinUCB(6))
    policy.reconfigure(cx.RobustLinUCB(5, randomised=True))
    assert (opinions(policy) == before).all()


def test_retraction_leaves_no_trace_in_the_model_or_the_scales():
    attacked, spared = robust(50, source_limit=None), robust(50)
    for row, context in enumerate(people(300).to_dict("records")):
        for _ in range(2):
            bot = attacked.choose(context=context | {"age": 1e6 * row}, source="bot")
            attacked.update(bot, 1.0)
        for policy in attacked, spared:
            policy.update(policy.choose([ARMS[row % 3]], context=context), context["age"] > 40)
    assert not np.allclose(opinions(attacked), opinions(spared))
    assert attacked.retract(source="bot") == 600
    assert (opinions(attacked) == opinions(spared)).all()


def test_a_source_past_its_limit_moves_nothing():
    policy = robust()
    policy.update(policy.choose(context=SOMEONE, source="bot"), 1.0)
    before = opinions(policy)
    batch = policy.choose_many(contexts=people(100), sources=["bot"] * 100)
    assert not policy.update_many(batch, np.ones(100)).any()
    assert (opinions(policy) == before).all()


def test_a_saved_policy_goes_on_as_the_original(tmp_path):
    policy, frame = robust(), people(200, seed=4)
    serve(policy, people(100))
    policy.warm_start(["red"] * 200, liking(frame)[:, 0], contexts=frame)
    first, pending = policy.choose(context=SOMEONE), policy.choose(context=SOMEONE)
    policy.save(tmp_path / "saved")
    loaded = Policy.load(tmp_path / "saved")
    for one in policy, loaded:
        assert one.update(pending, 1.0) and one.retract(first)
    assert (serve(loaded, frame) == serve(policy, frame)).all()
    assert (opinions(loaded) == opinions(policy)).all()


@pytest.fixture
def durable(tmp_path):
    learner = cx.RobustLinUCB(5, randomised=True)
    with Policy.open(tmp_path / "p.db", learner, ARMS, features=PEOPLE, synchronous=False) as one:
        yield one


def test_two_handles_agree_and_the_log_has_the_features(durable):
    frame, other = people(200), Policy.open(durable.path, synchronous=False)
    serve(durable, frame[:100])
    serve(other, frame[100:])
    assert (opinions(durable) == opinions(other)).all()
    log = other.log()
    other.close()
    assert log.attrs["feature_columns"] == list(PEOPLE)
    assert log[list(PEOPLE)].to_dict("list") == frame.to_dict("list")
    with pytest.raises(InputError, match="features"):
        Policy.open(durable.path, durable.learner, ARMS, features=dict(reversed(PEOPLE.items())))


def test_a_warm_start_from_a_log_is_that_from_its_columns(durable, tmp_path):
    serve(durable, people(1000))
    log, direct = durable.log(), robust()
    direct.warm_start(log["arm"], log["reward"], contexts=log)
    assert serve(copy.deepcopy(direct), people(500, seed=2)).mean() < 0.04
    durable.export(tmp_path / "log.csv")
    for source in durable.path, log, tmp_path / "log.csv":
        policy = robust()
        policy.warm_start(source)
        assert opinions(policy) == pytest.approx(opinions(direct))


def test_a_durable_shared_model_logs_the_chosen_arm(tmp_path):
    names = ["time", *(f"f{number}" for number in range(13))]
    given, table = (tmp_path / "p.db", cx.LinUCB(), range(3)), np.arange(42.0).reshape(3, 14)
    with Policy.open(*given, features=names) as policy:
        policy.update(policy.choose(actions=table), 1.0)
    with Policy.open(*given, features=names) as policy:
        policy.choose(actions={1: table[1]})
        assert policy.log()["feature_time"].tolist() == [28.0, 14.0]


def test_a_plain_learner_has_its_features_logged(tmp_path):
    with Policy.open(tmp_path / "p.db", bandits.UCB1(), ARMS, features=PEOPLE) as policy:
        policy.choose(context=SOMEONE)
        assert policy.log()[list(PEOPLE)].to_dict("records") == [SOMEONE]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"context": SOMEONE | {"age": math.nan}}, "'age' should be a finite number"),
        ({"context": SOMEONE | {"income": -math.inf}}, "'income' should be a finite number"),
        ({"context": SOMEONE | {"age": 1e200}}, "'age' should be a finite number"),
        ({"context": SOMEONE | {"age": 10**400}}, "'age' should be a finite number"),
        ({"context": SOMEONE | {"age": "31"}}, "'age' should be a finite number"),
        ({"context": SOMEONE | {"age": None}}, "'age' should be a finite number"),
        ({"context": SOMEONE | {"country": "xx"}}, "unknown category 'xx' of the feature"),
        ({"context": SOMEONE | {"country": ["de"]}}, "unknown category"),
        ({"context": SOMEONE | {"agee": 3}}, "'agee'"),
        ({"context": {"age": 3, "income": 4}}, "'country' is missing"),
        ({"context": [31, 52_000]}, "expected 3 features, not 2"),
        ({"context": np.zeros((1, 3))}, "expected 3 features, not shape"),
        ({"context": "abc"}, "a dict or a list"),
        ({"context": 3.0}, "a dict or a list"),
        ({}, "takes a context"),
        ({"actions": {"red": SOMEONE}}, "takes a context"),
        ({"contexts": [SOMEONE] * 3000 + [SOMEONE | {"age": math.nan}]}, "row 3,000"),
        ({"contexts": people(3).drop(columns="age")}, "no column for the feature 'age'"),
        ({"contexts": [SOMEONE], "count": 2}, "for 2 decisions, not 1"),
    ],
)
def test_bad_features_change_nothing(given, message):
    policy, twin = robust(), robust()
    for one in policy, twin:
        serve(one, people(20))
    with pytest.raises(InputError, match=message):
        (policy.choose_many if "contexts" in given else policy.choose)(**given)
    assert (serve(policy, people(40)) == serve(twin, people(40))).all()
    assert policy.counts == twin.counts


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "needs features="),
        ({"features": 0}, "1 to 2,000"),
        ({"features": 10**12}, "1 to 2,000"),
        ({"features": "age"}, "a list of names"),
        ({"features": ["age", "age"]}, "twice"),
        ({"features": {"country": "de"}}, "list of its categories"),
        ({"features": {"country": []}}, "no categories"),
        ({"features": ["age"], "scale": 0}, "scale"),
        ({"features": ["age"], "scale": {"agee": 1}}, "agee"),
        ({"features": ["age"], "centre": [40]}, "give it a scale"),
        ({"features": 2000, "arms": range(1000)}, "GiB"),
    ],
)
def test_bad_declarations(settings, message):
    with pytest.raises(InputError, match=message):
        Policy(cx.RobustLinUCB(), **{"arms": ARMS} | settings)


def test_arrays_of_any_type_and_of_the_wrong_shape():
    policy, x = Policy(cx.SquareCB(), ARMS, features=14), np.arange(14)
    policy.update(policy.choose(context=x), 1.0)
    forms = x * 1.0, x.astype(">f8"), x.astype("f2"), x.astype(object), (x * 1.0).repeat(2)[::2]
    for form in *forms, pd.Series(x), tuple(x):
        assert policy.probabilities(context=form) == policy.probabilities(context=x.tolist())
    for bad in np.ones(1), np.ones((1, 14)), np.array(1.0), x.astype(str), x * np.nan:
        with pytest.raises(InputError, match="feature"):
            policy.choose(context=bad)


def test_what_cannot_be_done_with_features_is_refused():
    policy = robust()
    with pytest.raises(InputError, match="unknown arm"):
        policy.choose(actions={"pink": SOMEONE})
    serve(policy, people(20))
    for wish, message in [
        (lambda: policy.reconfigure(cx.LinUCB(intercept=True)), "warm_start it"),
        (lambda: policy.reconfigure(features=3), "cannot change"),
        (lambda: policy.reconfigure(shared=True), "cannot change"),
        (lambda: policy.warm_start(["red"], [1.0]), "contexts="),
        (lambda: Policy(bandits.UCB1(), ARMS).choose(context=[1.0]), "takes no features"),
    ]:
        with pytest.raises(InputError, match=message):
            wish()


def test_a_file_of_format_2_opens(monkeypatch):
    """It is `robust()` after `serve(policy, people(100))`, and is never written again."""
    monkeypatch.setattr(snapshot, "__version__", "a later release")
    policy = Policy.load(Path(__file__).parent / "features-2.policy")
    assert policy.updates == 100 and policy.settings.features[2] == ("country", tuple(COUNTRIES))
    expected = {"red": 0.007287241, "green": 0.012623723, "blue": 0.980089036}
    assert policy.probabilities(context=SOMEONE) == pytest.approx(expected, abs=1e-7)


def test_two_hosts_learn_the_same_from_features(postgres):
    given = postgres.url, cx.RobustLinUCB(5, randomised=True), ARMS
    settings = {"name": "features", "features": PEOPLE, "sync_interval": math.inf}
    with Policy.open(*given, **settings) as one, Policy.open(*given, **settings) as other:
        frame = people(60)
        for host, rows in (one, frame[:30]), (other, frame[30:]):
            made = [host.choose(context=row) for row in rows.to_dict("records")]
            host.update_many(made, rows["age"] > 40)
            host.sync()
        one.sync()
        assert one.updates == 60 and (opinions(one) == opinions(other)).all()
        assert one.log()["age"].tolist() == frame["age"].tolist()
