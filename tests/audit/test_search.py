"""Each answer is checked by simulating afresh on the true means, outside the audit."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.audit.helpers import events, read, totals
from unswayed import Policy, audit, bandits
from unswayed.audit.analysis.arms import ArmsWorld
from unswayed.audit.analysis.attacks import assemble
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.search import first_true

MEANS, ROUNDS = [0.1, 0.15, 0.3], 5_000


@pytest.fixture(scope="module")
def report():
    return audit.run(totals(MEANS, 3_000), rounds=ROUNDS, fraud_rate="2/day", threads=1)


def replay(learner, attacker=None):
    world = bandits.Bernoulli(MEANS)
    return bandits.simulate(
        world, learner, attacker, rounds=ROUNDS, runs=200, seed=99, as_served=True, threads=1
    )


def hijacked(result):
    return np.mean(result.late_pulls[:, 2] < ROUNDS / 20)


def attack(found, budget):
    aim = {} if found.target is None else {"target": int(found.target)}
    return getattr(bandits, found.attacker)(budget=budget, **aim)


def pasted(report):
    return eval(report.recommendation.policy, {"Policy": Policy, "bandits": bandits})


def test_the_budget_hijacks_and_a_third_of_it_does_not(report):
    budget, found = report.breakdown_budget, report.breakdown
    low, high = found.interval
    rates = [hijacked(replay(bandits.Thompson(), attack(found, b))) for b in (budget / 3, low)]
    attacked = replay(bandits.Thompson(), attack(found, budget))
    assert max(rates) < 0.5 < hijacked(attacked)
    assert low < budget <= high
    lost = attacked.regret[:, -1].mean() - replay(bandits.Thompson()).regret[:, -1].mean()
    assert found.loss == pytest.approx(lost, rel=0.25)
    assert f"{budget:g} clicks" in str(report).splitlines()[0]
    assert "not a certificate" in str(report)


def test_the_pasted_policy_is_the_one_that_was_simulated_and_it_holds(report):
    chosen, policy = report.recommendation, pasted(report)
    assert (chosen.switch, policy.arms) == (True, ["0", "1", "2"])
    assert hijacked(replay(policy.learner, attack(report.breakdown, chosen.threat))) < 0.25
    calm = replay(policy.learner).regret[:, -1].mean()
    worst = replay(policy.learner, attack(chosen.protection, chosen.threat)).regret[:, -1].mean()
    assert chosen.protection.loss_unattacked == pytest.approx(calm, rel=0.15)
    assert chosen.protection.loss_attacked == pytest.approx(worst, rel=0.15)


def test_every_robust_learner_is_priced_at_three_budgets(report):
    priced = {(option.learner.partition("(")[0], option.budget) for option in report.options}
    assert len(budgets := {budget for _, budget in priced}) == 3
    robust = "ExpRb", "TrimmedTsallis", "RobustUCB", "Elimination"
    assert priced >= {(name, budget) for name in robust for budget in budgets}


def test_sustained_fraud_is_given_a_date(report):
    assert f"after {report.recommendation.threat / 2:g} days" in str(report)
    assert report.fraud.breakdown_after == report.breakdown_budget / 2


def test_threads_do_not_change_the_answer_and_progress_only_rises(report):
    shares = []
    again = audit.run(
        totals(MEANS, 3_000),
        rounds=ROUNDS,
        fraud_rate="2/day",
        threads=2,
        progress=lambda done, total: shares.append(done / total),
    )
    assert again.to_dict() == report.to_dict()
    assert (shares, shares[-1]) == (sorted(shares), 1)


def test_protection_that_costs_more_than_the_attack_is_not_recommended():
    report = audit.run(totals([0.1, 0.3], 3_000), rounds=2_000, threat=0.5, threads=1)
    assert pasted(report).learner == bandits.Thompson()
    assert "Protection costs more than the attack would" in str(report)


def test_the_advice_covers_less_where_no_learner_settles_with_the_usual_threat():
    frame = totals([0.025] * 5 + [0.05], 50_000)
    report = audit.run(frame, rounds=15_000, threads=1)
    assert report.recommendation.switch and report.recommendation.protection.holds
    assert report.recommendation.threat == report.breakdown_budget
    assert "covers the breakdown budget and no more" in str(report)


def test_a_policy_that_misses_the_best_arm_unattacked_gets_no_budget():
    frame = totals([0.02] * 3 + [0.025], 1_000_000)
    report = audit.run(frame, rounds=1_000, policy="ucb1", threads=1)
    assert (report.verdict, report.breakdown_budget) == ("misses_unattacked", None)
    assert "UCB1 policy often misses the best arm" in report.warnings[0]


def test_losses_count_from_each_periods_best_arm():
    playing = world_of(events([[0.7, 0.3], [0.2, 0.8]], 40_000), 2_000)
    uniform = playing.play((bandits.Exp3(eta=1), None), range(8))
    assert uniform.loss == pytest.approx(1_000 * (0.4 + 0.6) / 2, rel=0.05)


def test_a_learner_that_only_alternates_has_not_settled():
    outcome = world_of(totals([0.1, 0.6], 1_000), 2_000).play(
        (bandits.Elimination(1e9), None), range(8)
    )
    assert (outcome.rate, outcome.unsettled) == (0, 1)


def test_costs_in_other_units_scale_the_answer():
    clicks = events([0.2, 0.6], 4_000)
    delays = pd.DataFrame({"server": clicks.arm, "latency_ms": 100 * ~clicks.click})
    first, second = (audit.run(log, rounds=2_000, threads=1) for log in (clicks, delays))
    assert first.best_arm == second.best_arm == "1"
    assert second.breakdown_budget == pytest.approx(100 * first.breakdown_budget, rel=0.3)
    settings = pasted(second).settings
    assert (settings.reward_range, settings.lower_is_better) == ((0, 100), True)


def world_of(frame, rounds):
    return ArmsWorld(Posterior(read(frame), 0), rounds, 0)


def test_simulated_rewards_have_the_logs_mean_spread_and_changes():
    generator, time = np.random.default_rng(0), np.arange(20_000)
    revenue = generator.normal(np.where(time < 5_000, 30, 60), 5)
    frame = pd.DataFrame({"time": time, "arm": time % 2, "revenue": revenue})
    world = world_of(frame, 8_000).environment
    trace = bandits.simulate(world, bandits.Exp3(), rounds=8_000, trace=True).trace
    early, late = np.split(trace.reward[0] * world.span, [2_000])
    assert (early.mean(), late.mean()) == pytest.approx((30, 60), abs=0.6)
    assert (early.std(), late.std()) == pytest.approx((5, 5), abs=0.8)


def test_every_attacker_and_target_is_tried_or_the_output_says_what_was_not():
    few = assemble(world_of(totals([0.1, 0.2, 0.5], 1_000), 1_000))
    aims = {(attack.kind.__name__, attack.target) for attack in few.full}
    assert aims >= {("ZeroBest", None), ("Ambush", None), ("ClickFraud", 0), ("ClickFraud", 1)}
    assert not few.left_out
    many = assemble(world_of(totals([0.1] * 299 + [0.5], 1_000), 1_000))
    assert len(many.full) < 100
    assert "of the 299 other arms" in " ".join(many.left_out)


@given(st.integers(0, 40), st.integers(-5, 50), st.integers(0, 40))
def test_first_true_finds_the_step_in_few_questions(step, start, size):
    asked = []
    assert first_true(lambda i: asked.append(i) or i >= step, start, size) == min(step, size)
    assert len(asked) == len(set(asked) & set(range(size))) <= 2 * math.log2(size + 1) + 1
