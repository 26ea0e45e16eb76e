"""Each answer is checked by simulating afresh on the true means, outside the audit."""

import dataclasses
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.audit.helpers import described, events, totals
from unswayed import InputError, Policy, audit, bandits
from unswayed.audit.analysis.search import first_true
from unswayed.audit.present import details, figures

MEANS, ROWS, ROUNDS = [0.03, 0.05, 0.1], 3_000, 20_000
SETTINGS = {"rounds": ROUNDS, "fraud_rate": "2/day"}
HISTORY = bandits.History(range(3), np.multiply(MEANS, ROWS), [ROWS] * 3)


@pytest.fixture(scope="module")
def report():
    return audit.run(totals(MEANS, ROWS), **SETTINGS, threads=1)


def replay(attacker=None, learner=None, **options):
    arms, learner = bandits.Bernoulli(MEANS), learner or bandits.Thompson()
    return bandits.simulate(
        arms, learner, attacker, rounds=ROUNDS, runs=32, seed=99, as_served=True, **options
    )


def loss(*arguments, **options):
    return replay(*arguments, **options).regret[:, -1].mean()


def resized(threat, factor):
    attacker = bandits.Attacker.from_plain(threat.attack)
    size = "visits" if isinstance(attacker, bandits.Bots) else "budget"
    return dataclasses.replace(attacker, **{size: factor * threat.cost})


def pasted(report):
    return eval(
        report.recommendation.policy, {"Policy": partial(Policy, seed=0), "bandits": bandits}
    )


@pytest.mark.parametrize("name", ["bots_at_launch", "bots_now", "tampering"])
def test_each_cost_is_within_twice_the_true_one(report, name):
    threat, history = report.threats[name], HISTORY if name == "bots_now" else None
    calm = loss(history=history)
    half, stated, twice = (loss(resized(threat, f), history=history) for f in (0.5, 1, 2))
    assert half < (calm + ROUNDS * 0.07) / 2 < twice
    assert threat.loss == pytest.approx(stated - calm, rel=0.35)


def test_bots_lead_for_clicks(report):
    assert list(report.threats) == ["bots_at_launch", "bots_now", "tampering"]
    assert str(report).startswith(f"{report.threats['bots_at_launch'].cost:,.0f} bot visits at")


def test_the_breakdown_budget_hijacks_and_a_third_of_it_does_not(report):
    budget, found = report.breakdown_budget, report.breakdown
    aim = {} if found.target is None else {"target": int(found.target)}
    low, high = found.interval
    results = [
        replay(getattr(bandits, found.attacker)(b, **aim)) for b in (budget / 3, low, budget)
    ]
    *fewer, enough = (np.mean(result.late_pulls[:, 2] < ROUNDS / 20) for result in results)
    assert max(fewer) < 0.5 < enough
    assert low < budget <= high
    ((figure, _),) = figures.of_the_attack(report)
    assert {low, high} <= set(figure.axes[0].get_xticks())


def test_steady_bots_take_over_from_the_stated_share(report):
    share = report.steady_bots.share
    below, above = (replay(bandits.Bots(math.inf, share=share * f)) for f in (0.6, 1.6))
    assert below.late_pulls[:, 0].mean() < ROUNDS / 20 < above.late_pulls[:, 0].mean()
    assert "policy.choose(source=" in str(report)


def test_the_advice_cuts_the_worst_loss_at_the_stated_price(report):
    chosen, learner = report.recommendation, pasted(report).learner
    assert chosen.switch and chosen.protection.met_every_attack
    bursts = [bandits.Bots(2_000, quiet=0.9), bandits.Bots(5_000, after=2_000, click=0.2)]
    worst, today = (max(loss(bots, one) for bots in bursts) for one in (learner, None))
    assert worst < today / 3
    assert chosen.protection_cost == pytest.approx(loss(None, learner) - loss(), rel=0.3, abs=10)


def test_the_advice_says_where_it_loses_to_todays_policy(report):
    chosen = report.recommendation
    for name, today in chosen.current.losses.items():
        assert (name in chosen.worse_under) == (chosen.protection.losses[name] > today)
    worse = dataclasses.replace(chosen, worse_under={"steady_bots": (900.0, 40.0)})
    text = str(dataclasses.replace(report, recommendation=worse))
    assert "loses more than today's policy under steady bots (900 against 40)" in text


def test_a_protected_policy_is_told_that_the_threat_is_assumed(report):
    protected = dataclasses.replace(report, policy="ExpRb(budget=5)")
    assert "--threat before you switch" in str(protected)
    assert "--threat before you switch" not in str(report)


def test_advice_that_hardly_learns_says_so(report):
    assert report.stake.of_even_split == pytest.approx(ROUNDS * (0.07 + 0.05) / 3, rel=0.02)
    dear = dataclasses.replace(
        report.recommendation.protection, learner="ExpRb(budget=900)", loss_unattacked=790
    )
    chosen = dataclasses.replace(report.recommendation, protection=dear)
    assert "hardly learns" in str(dataclasses.replace(report, recommendation=chosen))
    assert "hardly learns" not in str(report)


def test_the_pasted_policy_learns_from_clicks_alone(report):
    policy, generator, shown = pasted(report), np.random.default_rng(0), []
    for _ in range(ROUNDS):
        decision = policy.choose()
        shown.append(arm := int(decision.arm))
        if generator.random() < MEANS[arm]:
            policy.update(decision, 1)
    assert np.mean(np.equal(shown[ROUNDS // 2 :], 2)) > 0.8


def test_every_robust_learner_is_priced(report):
    names = {option.learner.partition("(")[0] for option in report.options}
    assert names >= {"ExpRb", "TrimmedTsallis", "RobustUCB", "RobustThompson", "HealingThompson"}


def test_sustained_tampering_is_given_a_date(report):
    assert f"after {report.recommendation.threat / 2:g} days" in str(report)
    assert report.fraud.breakdown_after == report.breakdown_budget / 2


def test_threads_do_not_change_the_answer_and_progress_only_rises(report):
    shares = []
    again = audit.run(
        totals(MEANS, ROWS),
        **SETTINGS,
        threads=3,
        progress=lambda done, total: shares.append(done / total),
    )
    assert again.to_dict() == report.to_dict()
    assert (shares, shares[-1]) == (sorted(shares), 1)


def test_late_rewards_make_a_hijack_dearer(report):
    late = audit.run(totals(MEANS, ROWS), rounds=ROUNDS, delay="1h", traffic="48000/day")
    assert (late.delay, late.per_day) == (2_000, 48_000)
    assert "Simulated rewards come 2,000 visits late" in str(late)
    assert loss(bandits.ZeroBest(report.breakdown_budget), delay=2_000) < 0.25 * ROUNDS * 0.05
    assert late.breakdown_budget > 2 * report.breakdown_budget


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"delay": "10min"}, "needs the traffic"),
        ({"delay": 900, "rounds": 1_000}, "more than half of a run"),
        ({"delay": "soon"}, "delay"),
        ({"delay": -1}, "delay"),
        ({"traffic": 5_000}, "such as 50000/day"),
    ],
)
def test_a_delay_or_traffic_that_cannot_be_simulated_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        audit.run(totals(MEANS, ROWS), **settings)


def test_a_long_delay_lengthens_the_runs():
    assert described(totals(MEANS, ROWS), delay=50_000).rounds == 1_000_000


def test_tied_leaders_still_get_a_price_and_advice():
    report = audit.run(totals([0.05, 0.05001, 0.005], 3_000), rounds=ROUNDS)
    assert (report.verdict, report.breakdown_budget) == ("unranked", None)
    assert report.threats["bots_at_launch"].loss > report.at_stake / 3
    assert pasted(report).arms == ["0", "1", "2"]
    assert "more impressions" not in str(report)


def test_with_little_at_stake_the_policy_is_kept():
    report = audit.run(totals([0.2, 0.2005], 10**6), rounds=1_000)
    assert [threat.cost for threat in report.threats.values()] == [None] * 3
    assert pasted(report).learner == bandits.Thompson()
    assert "as good as tied" in details.breakdown(report)[0]


def test_a_policy_that_misses_the_best_arm_unattacked_gets_no_budget():
    report = audit.run(totals([0.02] * 3 + [0.025], 200_000), rounds=200)
    assert (report.verdict, report.breakdown_budget) == ("misses_unattacked", None)
    assert "Thompson policy often misses the best arm" in str(report)


def test_tampering_leads_for_costs_and_their_units_scale_the_answer():
    clicks = events([0.2, 0.6], 2_000)
    delays = pd.DataFrame({"server": clicks.arm, "latency_ms": 100 * ~clicks.click})
    first, second = (audit.run(log, rounds=1_000, threads=1) for log in (clicks, delays))
    assert first.best_arm == second.best_arm == "1"
    assert second.breakdown_budget == pytest.approx(100 * first.breakdown_budget, rel=0.3)
    assert second.at_stake == pytest.approx(100 * first.at_stake, rel=0.02)
    assert str(second).startswith("Corrupting") and "source=" not in str(second)
    settings = pasted(second).settings
    assert (settings.reward_range, settings.lower_is_better) == ((0, 100), True)


@given(st.integers(0, 40), st.integers(-5, 50), st.integers(0, 40))
def test_first_true_finds_the_step_in_few_questions(step, start, size):
    asked = []
    assert first_true(lambda i: asked.append(i) or i >= step, start, size) == min(step, size)
    assert len(asked) == len(set(asked) & set(range(size))) <= 2 * math.log2(size + 1) + 1
