"""Arms are compared only in the same positions and at the same times."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.audit.helpers import described
from unswayed.audit.analysis.conditions import adjust

SLOTS = np.array([[9_000.0, 1_000], [1_000, 9_000]])
CLICKS = np.array([[900.0, 120], [20, 270]])


def daily(rates, visits=2_000, seed=0):
    """Totals for each day and arm, from rates of shape (days, arms) that are NaN for no show."""
    day, arm = np.nonzero(~np.isnan(rates := np.array(rates)))
    clicks = np.random.default_rng(seed).binomial(visits, rates[day, arm])
    date = pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"date": date, "arm": arm, "impressions": visits, "clicks": clicks})


def test_the_ratio_of_two_arms_and_its_error_agree_with_mantel_and_haenszel():
    (first, second), worth = adjust(SLOTS, CLICKS)
    share, both = SLOTS / SLOTS.sum(axis=1, keepdims=True), CLICKS.sum(axis=1)
    ahead, behind = CLICKS[:, 1] @ share[:, 0], CLICKS[:, 0] @ share[:, 1]
    assert second / first == pytest.approx(ahead / behind, rel=0.01)
    variance = both @ share.prod(axis=1) / (ahead * behind)  # Greenland and Robins 1985
    assert variance <= (1 / (worth * [first, second])).sum() <= 1.5 * variance


@pytest.mark.parametrize("scale", [0.02, 0.9])
def test_arms_that_met_the_same_conditions_keep_their_plain_means(scale):
    generator = np.random.default_rng(0)
    tosses = np.outer(generator.integers(100, 900, 12), [1.0, 2, 5])
    successes = tosses * (scale + generator.uniform(0, 0.08, tosses.shape))
    mean, worth = adjust(tosses, successes)
    assert mean == pytest.approx(successes.sum(axis=0) / tosses.sum(axis=0))
    assert worth == pytest.approx(tosses.sum(axis=0))


def test_equal_arms_in_unequal_conditions_are_seldom_told_apart():
    generator, z = np.random.default_rng(1), []
    for _ in range(400):
        tosses = np.round(np.exp(generator.uniform(3, 9, (6, 2))))
        clicks = generator.binomial(tosses.astype(int), generator.uniform(0.005, 0.1, (6, 1)))
        mean, worth = adjust(tosses, clicks.astype(float))
        z.append(np.diff(mean)[0] / np.sqrt((mean * (1 - mean) / worth).sum()))
    assert 0.01 < np.mean(np.abs(z) > stats.norm.ppf(0.975)) < 0.07


def test_the_arm_that_wins_every_position_is_the_best():
    columns = {"impressions": SLOTS.ravel(), "clicks": CLICKS.ravel()}
    frame = pd.DataFrame({"position": [1, 1, 2, 2], "arm": [*"ABAB"], **columns})
    report = described(frame)
    assert report.best_arm == "B"
    assert "their plain means mislead" in str(report)
    assert described(frame, ignore="position").best_arm == "A"


@pytest.mark.parametrize("days_alone", [1, 7, 30])
def test_a_control_that_ran_alone_in_better_times_does_not_win(days_alone):
    frame = daily([[0.1, np.nan]] * days_alone + [[0.02, 0.02]] * 7)
    frame.loc[days_alone:, "clicks"] = 40
    report = described(frame)
    assert [arm.chance_best for arm in report.arms] == pytest.approx([0.5, 0.5], abs=0.05)
    assert [arm.adjusted_mean for arm in report.arms] == pytest.approx([0.02, 0.02], rel=0.01)
    assert report.at_stake < 200


def test_an_arm_that_joins_late_is_judged_against_those_beside_it():
    report = described(daily([[0.1, 0.08, np.nan]] * 7 + [[0.02, 0.016, 0.03]] * 7, 5_000))
    assert report.best_arm == "2"
    assert report.arms[2].period_means == pytest.approx([0.15, 0.03], rel=0.2)


def test_arms_that_ran_one_after_the_other_cannot_be_ranked():
    assert described(daily([[0.1, np.nan]] * 7 + [[np.nan, 0.05]] * 7)).best_arm is None


def test_arms_that_took_turns_day_by_day_can():
    assert described(daily([[0.1, np.nan], [np.nan, 0.05]] * 7)).best_arm == "0"
