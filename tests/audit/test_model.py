import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.audit.helpers import described, events, read, totals
from unswayed.audit.analysis.posterior import Posterior


def test_intervals_agree_with_wilson_and_student():
    clicks = described(totals([0.05, 0.05], 4_000)).arms[0]
    wilson = stats.binomtest(200, 4_000).proportion_ci(method="wilson")
    assert clicks.interval == pytest.approx(wilson, abs=3e-4)

    amounts = np.random.default_rng(0).gamma(4, 10, 1_000)
    frame = pd.DataFrame({"arm": ["a", "b"] * 1_000, "revenue": np.repeat(amounts, 2)})
    student = stats.ttest_1samp(amounts, 0).confidence_interval()
    assert described(frame).arms[0].interval == pytest.approx(student, abs=0.15)


def test_each_run_draws_its_own_world_from_the_posterior():
    model = Posterior(read(totals([0.1, 0.3], 400)), seed=0)
    worlds = model.means(range(2_000))[:, 0]
    assert worlds.std(axis=0) == pytest.approx(np.sqrt([0.09 / 400, 0.21 / 400]), rel=0.06)
    np.testing.assert_array_equal(
        Posterior(model.log, seed=0).means(range(5, 9))[:, 0], worlds[5:9]
    )


def test_propensities_undo_a_logger_that_favoured_an_arm_when_clicks_were_easy():
    generator, rows = np.random.default_rng(0), 40_000
    easy = generator.random(rows) < 0.5
    chance_of_a = np.where(easy, 0.9, 0.1)
    is_a = generator.random(rows) < chance_of_a
    click = generator.random(rows) < 0.1 + 0.4 * easy + 0.05 * ~is_a
    propensity = np.where(is_a, chance_of_a, 1 - chance_of_a)
    frame = pd.DataFrame({"arm": np.where(is_a, "a", "b"), "click": click, "pscore": propensity})
    weighted, plain = Posterior(read(frame), 0), Posterior(read(frame, ignore="pscore"), 0)
    assert weighted.expected[0] == pytest.approx([0.3, 0.35], abs=0.015)
    assert (weighted.ranking.order[0], plain.ranking.order[0]) == (1, 0)
    kish = (1 / propensity).sum() ** 2 / (1 / propensity**2).sum()
    assert weighted.log.effective_sample_size == pytest.approx(kish)


def test_a_change_is_found_where_it_is_and_the_new_leader_counts():
    shuffled = events([[0.3, 0.1]] * 3 + [[0.1, 0.3]], 20_000).sample(frac=1, random_state=0)
    model = Posterior(read(shuffled), 0)
    assert model.shares == pytest.approx([0.75, 0.25], abs=0.001)
    assert model.expected == pytest.approx(np.array([[0.3, 0.1], [0.1, 0.3]]), abs=0.025)
    assert (model.overall.order[0], model.ranking.order[0]) == (0, 1)


def test_steady_logs_show_no_change():
    logs = (read(events([0.02, 0.03, 0.3], 5_000, seed)) for seed in range(15))
    assert not any(Posterior(log, 0).changes for log in logs)


def test_a_rarely_shown_arm_is_not_taken_for_the_best():
    model = Posterior(read(totals([0.02, 0.05, 0], [10_000, 10_000, 3])), 0)
    assert model.ranking.order[0] == 1


def test_the_amount_of_data_asked_for_would_settle_the_ranking():
    report = described(totals([0.04, 0.05], 1_000))
    assert (report.verdict, report.best_arm) == ("unranked", None)
    assert report.warnings[0].startswith("This data cannot say which arm is best")
    textbook = (1.645 + 0.842) ** 2 * (0.04 * 0.96 + 0.05 * 0.95) / 0.01**2
    assert report.data_needed.each == pytest.approx(textbook, rel=0.3)
    assert described(totals([0.04, 0.05], round(report.data_needed.each))).best_arm == "1"


@pytest.mark.parametrize("means", [[0, 0], [1, 1]])
def test_identical_arms_are_unranked(means):
    assert described(totals(means, 50)).verdict == "unranked"


def test_the_stake_is_the_gap_to_the_worst_arm_and_thin_data_widen_its_interval():
    thick, thin = (described(totals([0.05, 0.05001, 0.005], rows)) for rows in (10**6, 400))
    assert thick.at_stake == pytest.approx(100_000 * 0.045, rel=0.01)
    assert thin.stake.interval[0] < thick.stake.interval[0] < thick.at_stake
    assert thick.at_stake < thick.stake.interval[1] < 4_600 < 6_000 < thin.stake.interval[1]


def test_close_arms_have_little_at_stake():
    report = described(totals([0.05, 0.0501], 10**6))
    assert str(report).startswith("Little is at stake: at most 7")
    assert not described(totals([0.05, 0.0501], 1_000)).stake.is_trivial


def test_one_arm_that_converts_among_many_that_hardly_do_keeps_its_own_rate():
    frame = totals([0.003] * 159 + [12 / 17], [1_000] * 159 + [17])
    arm, wilson = described(frame).arms[-1], stats.binomtest(12, 17).proportion_ci(method="wilson")
    assert arm.interval == pytest.approx(wilson, abs=1e-3)
    assert arm.period_means == pytest.approx([13 / 19], abs=0.01)
