"""The simulated world against the log, and grouped visits against single ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.audit.helpers import events, totals, world_of
from unswayed import bandits
from unswayed.audit.analysis.attacks import tampering
from unswayed.audit.analysis.grouping import _GroupedArms
from unswayed.audit.analysis.world import Match

RATES, ROWS, ROUNDS = [0.02, 0.03, 0.06], 10**7, 30_000


def test_losses_count_from_each_periods_best_arm():
    world = world_of(events([[0.7, 0.3], [0.2, 0.8]], 40_000), 2_000)
    uniform = world.play(Match(bandits.Elimination(1e9)), range(8))
    assert uniform.loss == pytest.approx(1_000 * (0.4 + 0.6) / 2, rel=0.05)
    assert uniform.at_stake.mean() == pytest.approx(1_000 * 0.6, rel=0.05)


def test_a_learner_that_only_alternates_has_not_settled():
    world = world_of(totals([0.1, 0.6], 1_000), 2_000)
    outcome = world.play(Match(bandits.Elimination(1e9)), range(8))
    assert (outcome.hijacked.any(), outcome.unsettled) == (False, 1)


def test_simulated_rewards_have_the_logs_mean_spread_and_changes():
    generator, time = np.random.default_rng(0), np.arange(20_000)
    revenue = generator.normal(np.where(time < 5_000, 30, 60), 5)
    frame = pd.DataFrame({"time": time, "arm": time % 2, "revenue": revenue})
    world = world_of(frame, 8_000).environment
    trace = bandits.simulate(world, bandits.Thompson(), rounds=8_000, trace=True).trace
    early, late = np.split(trace.reward[0] * world.span, [2_000])
    assert (early.mean(), late.mean()) == pytest.approx((30, 60), abs=0.6)
    assert (early.std(), late.std()) == pytest.approx((5, 5), abs=0.8)


def test_a_groups_clicks_are_binomial():
    groups = _GroupedArms(world_of(totals([0.1, 0.1], 10**9), 20_000).model, 20_000, 12)
    trace = bandits.simulate(groups, bandits.Thompson(), rounds=20_000, trace=True).trace
    seen = np.bincount(np.rint(12 * trace.reward[0]).astype(int), minlength=13) / 20_000
    assert seen == pytest.approx(stats.binom.pmf(range(13), 12, 0.1), abs=0.008)


@pytest.mark.parametrize(
    ("learner", "attacker", "delay"),
    [
        (bandits.Thompson(), None, 0),
        (bandits.Thompson(), None, 3_000),
        (bandits.Thompson(), bandits.ZeroBest(25), 0),
        (bandits.Thompson(), bandits.Bots(2_000, quiet=0.9), 0),
        (bandits.RobustThompson(20), bandits.ZeroBest(20), 0),
        (bandits.HealingThompson(), bandits.Bots(2_000, click=0.12), 0),
    ],
)
def test_visits_in_groups_lose_what_single_visits_do(learner, attacker, delay):
    world = world_of(totals(RATES, ROWS), ROUNDS, delay)
    assert world.effort(learner) == ROUNDS / 15
    grouped = world.play(Match(learner, attacker), range(128))
    arms = bandits.Bernoulli(RATES)
    single = bandits.simulate(arms, learner, attacker, rounds=ROUNDS, runs=48, delay=delay)
    assert grouped.loss == pytest.approx(single.regret[:, -1].mean(), rel=0.25)


def test_a_resumed_learner_knows_what_the_log_does():
    world = world_of(totals(RATES, 5_000), ROUNDS)
    fresh, resumed = (world.play(Match(bandits.Thompson(), None, r), range(16)) for r in (0, 1))
    assert resumed.loss < 1 < 10 < fresh.loss


def test_every_tamperer_and_target_is_tried_or_the_output_says_what_was_not():
    few = tampering(world_of(totals([0.1, 0.2, 0.5], 1_000), 1_000))
    aims = {(attack.kind.__name__, attack.target) for attack in few.attacks}
    assert aims >= {("ZeroBest", None), ("Ambush", None), ("ClickFraud", 0), ("ClickFraud", 1)}
    assert not few.left_out and not {name for name, _ in aims} & {"Bots", "FloodLink"}
    many = tampering(world_of(totals([0.1] * 299 + [0.5], 1_000), 1_000))
    assert len(many.attacks) < 100
    assert "of the 299 other arms" in " ".join(many.left_out)
