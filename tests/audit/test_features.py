"""The audit of a log with features. Four and a constant share the contextual tests' build."""

import json

import numpy as np
import pandas as pd
import pytest

from unswayed import InputError, Policy, audit, offpolicy
from unswayed import contextual as cx
from unswayed.audit.analysis.linear import LinearWorld
from unswayed.audit.analysis.regression import Regression
from unswayed.audit.analysis.world import Match
from unswayed.audit.present.code import policy_line
from unswayed.audit.reading import read_logs
from unswayed.audit.settings import Settings
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_sums

FEATURES = ["age", "income", "country"]


def visits(rows, strength=1.0, seed=0, favoured=1 / 3):
    """A log, and each row's true means. The old may be shown "a" more often than others are."""
    rng = np.random.default_rng(seed)
    age, french = rng.uniform(18, 80, rows), rng.random(rows) < 0.4
    taste = np.column_stack([(age - 49) / 100, (49 - age) / 100, 0.3 * french - 0.3])
    means = 0.4 + strength * taste
    arm = np.where(
        rng.random(rows) < np.where(age > 49, favoured, 1 / 3), 0, rng.integers(1, 3, rows)
    )
    frame = pd.DataFrame(
        {
            "arm": np.array(["a", "b", "c"])[arm],
            "click": 1 * (rng.random(rows) < means[np.arange(rows), arm]),
            "age": age,
            "income": rng.lognormal(10.8, 0.5, rows),
            "country": np.where(french, "fr", "de"),
        }
    )
    return frame, means


def fit(frame, **options):
    return Regression(read_sums(frame, ReadOptions(features=FEATURES, **options))[""], seed=0)


@pytest.mark.parametrize("favoured", [1 / 3, 0.9])
def test_the_fit_finds_the_true_gaps_whoever_was_shown_what(favoured):
    frame, means = visits(20_000, favoured=favoured)
    true = means.max(axis=1).mean() - means.mean(axis=0)
    gaps = fit(frame).gaps
    assert (abs(gaps.mean(axis=0) - true) < 3 * gaps.std(axis=0)).all()
    assert (gaps.std(axis=0) < 0.015).all()


def test_noise_does_not_pass_for_taste():
    gains = [fit(visits(600, 0, seed)[0]).gaps.min(axis=1).mean() for seed in range(5)]
    assert np.mean(gains) < 0.01  # least squares would find about 0.05


def test_costs_are_turned_round():
    frame, means = visits(20_000)
    found = fit(frame.assign(click=100 - 50.0 * frame["click"]), lower_is_better=True)
    assert found.log.scale.span * found.gaps[:, 2].mean() == pytest.approx(
        50 * (means.max(axis=1) - means[:, 2]).mean(), rel=0.1
    )


def test_a_resumed_learner_is_attacked_only_after_it_has_learned():
    world, learner = LinearWorld(fit(visits(3000)[0]), rounds=2000), cx.LinUCB()
    fresh, resumed = (world.play(Match(learner, None, r), range(4)) for r in (False, True))
    assert 0 < resumed.loss < fresh.loss / 2 < fresh.at_stake.mean() / 10
    attacked = world.play(Match(learner, cx.Promote(10_000), True), range(4))
    assert (attacked.worsened < 2000).all() and attacked.loss > 2 * resumed.loss
    assert world.play(Match(learner), range(2, 4)).regret == pytest.approx(fresh.regret[2:])


def test_the_audit_prices_the_threats_and_its_line_serves_the_features(tmp_path):
    frame, means = visits(10_000)
    report = audit.run(frame, features=FEATURES, rounds=2000, threads=1)
    best, (low, high) = means.max(axis=1).mean(), report.stake.interval
    assert low < 2000 * (best - means[:, 2].mean()) < high and report.stake.worst_arm == "c"
    assert report.features.gain == pytest.approx(2000 * (best - 0.4), rel=0.15)
    assert report.threats["tampering"].cost and report.breakdown_budget
    assert report.policy == "LinUCB(intercept=True)" and report.best_arm is None
    scope = {}
    exec("\n".join(line[4:] for line in str(report).split("\n") if line[:4] == "    "), scope)
    assert scope["policy"].choose(context={"age": 30, "income": 1e4, "country": "fr"}).arm in "abc"
    line = policy_line(cx.LinUCB(), fit(frame).log, report.features)
    assert eval(line, scope).settings.centre[0] == pytest.approx(frame["age"].median())
    assert "contextual as cx" in report.write(tmp_path).read_text("utf-8")
    assert json.loads((tmp_path / "audit.json").read_text())["features"]["names"]["age"] == []


def test_a_durable_policy_is_read_with_its_features(tmp_path):
    frame, means = visits(3000)
    features = {"age": float, "income": float, "country": [33, 49]}
    frame["country"], path = frame["country"].map({"fr": 33, "de": 49}), tmp_path / "p.db"
    learner, rng = cx.RobustLinUCB(randomised=True), np.random.default_rng(0)
    with Policy.open(path, learner, range(3), features=features, seed=0) as policy:
        for rows in np.split(np.arange(3000), 60):
            batch = policy.choose_many(contexts=frame.iloc[rows])
            policy.update_many(batch, rng.random(50) < means[rows, batch.arms])
    assert offpolicy.evaluate(path, "uniform").columns["features"] == "age, income, country"
    log = read_logs(path, Settings())[""]
    assert log.served_by == learner and len(Regression(log, 0).declared["country"]) == 2
    assert policy_line(learner, log).endswith(
        "features={'age': float, 'income': float, 'country': [33, 49]})"
    )


def test_what_cannot_be_audited_with_features_is_refused():
    frame = visits(900)[0]
    with pytest.raises(InputError, match="name their columns with --features"):
        audit.run(frame, policy="LinUCB", reward="click")
    with pytest.raises(InputError, match="name fewer"):
        audit.run(frame.assign(country=[f"c{row % 400}" for row in range(900)]), features=FEATURES)
