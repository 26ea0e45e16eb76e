"""From a served policy's log back to a line that can replace it."""

import math

import pytest

from tests.audit.helpers import read, tally
from unswayed import InputError, Policy, bandits
from unswayed.audit.present.code import policy_line

LEARNER = bandits.ExpRb(budget=5)


def serve(path, arms, decisions=60, **options):
    policy = Policy.open(path, LEARNER, arms=arms, seed=0, **options)
    for _ in range(decisions):
        policy.update(policy.choose(), 1)
    return policy


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_an_export_with_pending_decisions_reads_like_the_policy(tmp_path, name):
    with serve(tmp_path / "ads.sqlite", ["a", "b"]) as policy:
        policy.choose_many(2)
        policy.export(tmp_path / name)
    found = read(tmp_path / name)
    assert tally(found) == tally(read(tmp_path / "ads.sqlite"))
    assert (found.rows, found.skipped) == (60, 2)
    assert "2 decision(s) still await a reward, and were left out." in found.warnings


def test_policies_with_nothing_to_audit_say_why(tmp_path):
    with serve(tmp_path / "ads.sqlite", ["a", "b"], window=3600) as policy:
        policy.save(tmp_path / "ads.policy")
    with pytest.raises(InputError, match=r"60 decision\(s\) still await a reward"):
        read(tmp_path / "ads.sqlite")
    with pytest.raises(InputError, match="holds no log of decisions"):
        read(tmp_path / "ads.policy")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": 1e-6},
        {"max_pending": 9},
        {"window": math.inf, "max_pending": 1},
        {"sticky": True, "source_limit": 3, "default_reward": 0.5},
    ],
)
def test_the_advised_line_keeps_the_settings_and_the_current_arms(tmp_path, options):
    with serve(tmp_path / "ads.sqlite", [7, "a", "old"], **options) as policy:
        policy.retire_arm("old")
        expected = policy.settings.model_copy(update={"seed": None})
    found = read(tmp_path / "ads.sqlite")
    pasted = eval(policy_line(LEARNER, found), {"Policy": Policy, "bandits": bandits})
    assert (list(pasted.arms), pasted.settings) == ([7, "a"], expected)
    assert found.delay == (1e-6 if options.get("window") == 1e-6 else None)
    assert any("for retired arms were left out" in note for note in found.warnings)
