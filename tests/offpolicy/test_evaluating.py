import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from unswayed import InputError, Policy, bandits, offpolicy
from unswayed.cli import app
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_rows
from unswayed.offpolicy.reward_model import RewardModel


@pytest.fixture(scope="module")
def frame():
    """Red pays with age, and blue pays 1 on iOS. Red is shown four times in five."""
    generator = np.random.default_rng(0)
    age, is_ios = generator.uniform(20, 70, 4_000), generator.random(4_000) < 0.5
    is_red, red = generator.random(4_000) < 0.8, (age - 20) / 50
    return pd.DataFrame(
        {
            "arm": np.where(is_red, "red", "blue"),
            "revenue": np.where(is_red, red, is_ios),
            "propensity": np.where(is_red, 0.8, 0.2),
            "age": age,
            "os": np.where(is_ios, "ios", "android"),
            "new": np.where(is_ios, "blue", "red"),
            "new_chance": (is_red != is_ios) * 1.0,
        }
    )


def test_every_kind_of_target_finds_its_true_value(frame):
    targets = ["uniform", "blue", "red=0.25, blue=0.75", {"red": 0.9, "blue": 0.1}]
    found = offpolicy.evaluate(
        frame, targets, target_arm="new", target_probability="new_chance", features="age,os"
    ).targets
    truths = {
        "uniform": 0.5,
        "always blue": 0.5,
        "blue 75%, red 25%": 0.5,
        "blue 10%, red 90%": 0.5,
        "new": 0.75,
    }
    for name, truth in truths.items():
        assert found[name].doubly_robust.value == pytest.approx(truth, abs=0.02)
    assert found["new_chance"].snips == found["new"].snips
    assert found["new_chance"].doubly_robust is None


def test_features_narrow_the_doubly_robust_interval(frame):
    plain, informed = (
        np.ptp(
            offpolicy.evaluate(frame, "blue", features=f)
            .targets["always blue"]
            .doubly_robust.interval
        )
        for f in ((), ["os"])
    )
    assert informed < 0.7 * plain


def test_no_prediction_sees_its_own_reward_or_a_later_one(frame):
    time = np.random.default_rng(0).permutation(len(frame))
    rows = read_rows(frame.assign(time=time), ReadOptions(features=("age", "os")), targets={})
    changed = dataclasses.replace(rows, reward=rows.reward + (time >= 1_000))
    before, after = RewardModel(rows).logged, RewardModel(changed).logged
    assert (before == after)[time <= 1_000].all()
    assert (before != after)[time > 3_000].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "bleu"}, "did you mean 'blue'"),
        ({"target": "red=0.5,blue=0.4"}, "sum to 1"),
        ({"target": "red=half,blue=0.5"}, "should be a number"),
        ({"target_arm": "os"}, "never shows the arm 'android'"),
        ({"target_probability": "age"}, "row 1: column 'age'.*not a probability"),
        ({"ignore": "propensity"}, "--propensity, or add --randomised"),
        ({"feature": "age"}, "did you mean 'features'"),
    ],
)
def test_bad_requests_name_the_cause(frame, options, message):
    with pytest.raises(InputError, match=message):
        offpolicy.evaluate(frame, **options)


def test_a_randomised_log_needs_no_propensities(frame):
    found = offpolicy.evaluate(frame[["arm", "revenue"]], "blue", randomised=True)
    assert found.targets["always blue"].ips.value == pytest.approx(
        frame.revenue[frame.arm == "blue"].mean()
    )


def test_a_durable_policys_file(tmp_path):
    with Policy.open(path := tmp_path / "ads.sqlite", bandits.Exp3(), ["a", 7], seed=0) as policy:
        for _ in range(200):
            policy.update(decision := policy.choose(), float(decision.arm == 7))
        policy.choose()
    found = offpolicy.evaluate(path, 7)
    assert (found.rows, found.skipped_rows) == (200, 1)
    assert found.targets["always 7"].snips.value == pytest.approx(1)


def test_the_command(frame):
    text = (
        frame[["arm", "revenue", "propensity", "os"]]
        .replace("blue", "b\x1b[2J")
        .to_csv(index=False)
    )
    printed = CliRunner().invoke(app, ["evaluate", "-"], input=text, color=True).output
    assert "Not used: 'os'." in printed
    assert "always red: effective sample size" in printed
    assert "\x1b" not in printed

    few = "arm,click,propensity,new\na,1,0.5,b\nb,0,0.5,a\n"
    arguments = ["evaluate", "-", "--target-arm", "new"]
    assert "cannot support" in CliRunner().invoke(app, arguments, input=few).output
    found = json.loads(CliRunner().invoke(app, [*arguments, "--json"], input=few).output)[
        "targets"
    ]["new"]
    assert (found["supported"], found["snips"]["value"]) == (False, None)
