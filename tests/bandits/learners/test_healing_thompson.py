import math

import numpy as np
import pytest
from scipy import stats

from tests.bandits.learners.driving import FEW, ByHand
from tests.bandits.learners.test_thompson import chances_by_quadrature
from unswayed import bandits
from unswayed.bandits import Bots
from unswayed.bandits.game import blank_offer
from unswayed.bandits.learners.parts import changes

MEANS = np.array([0.025, 0.04, 0.05, 0.03, 0.09])
HIJACK = 100_000 * (0.09 - 0.025)


def regret(learner, attacker=None, means=MEANS, **options):
    game = bandits.Bernoulli(means), learner, attacker
    return (
        bandits.simulate(*game, rounds=100_000, runs=8, threads=1, **options).regret[:, -1].mean()
    )


def clicks(rounds, means=MEANS, seed=0):
    return 1.0 * (np.random.default_rng([seed, rounds]).random((rounds, FEW)) < means)


def trained(rounds=20_000):
    ours = ByHand(bandits.HealingThompson(), FEW)
    ours.play(clicks(rounds))
    return ours


def pulls(ours):
    return ours.statistics().per_arm["sums"][:, 0].copy()


def detected(ours):
    return ours.learner.changes(ours.state)


def test_with_no_attack_it_loses_less_than_twice_what_thompson_does():
    assert regret(bandits.HealingThompson()) < 2 * regret(bandits.Thompson())


@pytest.mark.parametrize("delay", [0, 1_000])
@pytest.mark.parametrize(
    "bots",
    [
        Bots(20_000, quiet=0.99),
        Bots(20_000, click=0.025),
        Bots(20_000, after=20_000),
        Bots(50_000, after=20_000, click=0.15),
    ],
    ids=["bury", "mimic", "flood", "soft"],
)
def test_it_recovers_from_bots_that_hijack_thompson(bots, delay):
    assert regret(bandits.HealingThompson(), bots, delay=delay) < HIJACK / 12
    assert regret(bandits.Thompson(), bots, delay=delay) > HIJACK / 6


@pytest.mark.parametrize("delay", [0, 1_000])
@pytest.mark.parametrize(
    "bots",
    [
        Bots(math.inf, stray=1.0, burst=20, pause=2_000),
        Bots(math.inf, after=8_000, click=0.0, burst=400, pause=8_000),
        Bots(math.inf, after=8_000, click=0.0, burst=1_500, pause=25_000),
    ],
    ids=["pulses", "short outages", "long outages"],
)
def test_making_it_forget_gains_little(bots, delay):
    assert regret(bandits.HealingThompson(), bots, delay=delay) < HIJACK / 12


def test_it_recovers_at_high_rates():
    bots, means = Bots(30_000, after=10_000), [0.6, 0.7, 0.65, 0.7, 0.9]
    assert regret(bandits.HealingThompson(), bots, means) < 1_000
    assert regret(bandits.Thompson(), bots, means) > 5_000


def test_an_outage_that_is_over_by_the_time_it_is_seen_costs_less_than_a_blind_delay():
    means, mean_gap = [0.6, 0.7, 0.65, 0.7, 0.9], 0.19
    for length, most in (300, 100), (700, 700):
        outages = Bots(10 * length, after=5_000, click=0.0, burst=length, pause=8_000)
        clean, lost = (
            regret(bandits.HealingThompson(), x, means, delay=1_000) for x in (None, outages)
        )
        assert lost - clean < 10 * most * mean_gap


def test_steady_bots_defeat_it_unless_their_sources_are_limited():
    learner, bots = bandits.HealingThompson(), Bots(math.inf, share=0.1, sources=300)
    assert regret(learner, bots) > 0.8 * HIJACK
    assert regret(learner, bots, source_limit=1) < HIJACK / 12


def test_a_tamperer_holds_it_down_unless_it_has_a_budget():
    assert regret(bandits.HealingThompson(), bandits.ZeroBest(60)) > HIJACK / 3
    assert regret(bandits.HealingThompson(60), bandits.ZeroBest(60)) < HIJACK / 6


def test_an_outage_is_reported_and_then_cut_out_of_what_it_knows():
    ours = trained()
    assert detected(ours) == []
    ours.play(np.zeros((3_000, FEW)))
    [change] = detected(ours)
    assert (change.arm, change.is_sharp) == (4, True)
    assert 20_000 < change.round < 21_500
    assert (change.before, change.after) == pytest.approx((0.09, 0.0), abs=0.025)
    assert pulls(ours).sum() == 23_000 - change.round

    ours.play(clicks(3_000))
    count, reward = ours.statistics().per_arm["sums"][4]
    assert count > 18_000
    assert reward / count == pytest.approx(0.09, abs=0.006)


def test_a_fall_by_mild_steps_does_not_replace_the_era_to_resume():
    ours, means = ByHand(bandits.HealingThompson(), FEW), np.array([0.2, 0.3, 0.2, 0.3, 0.6])
    for scale, rounds in (1, 5_000), (0.8, 3_000), (0.6, 3_000), (0, 1_000):
        ours.play(np.tile(scale * means, (rounds, 1)))
    assert [change.is_sharp for change in detected(ours)][:2] == [False, False]
    ours.play(np.tile(means, (1_000, 1)))
    count, reward = ours.statistics().per_arm["sums"][4]
    assert count > 3_000
    assert reward / count == pytest.approx(0.6, abs=0.01)


def test_a_mild_change_in_amounts_drops_one_arms_past_only():
    ours, means = ByHand(bandits.HealingThompson(), FEW), np.array([0.2, 0.3, 0.2, 0.3, 0.6])
    ours.play(np.tile(means, (5_000, 1)))
    before = pulls(ours)
    ours.play(np.tile(np.minimum(means, 0.5), (2_000, 1)))
    assert [(change.arm, change.is_sharp) for change in detected(ours)] == [(4, False)]
    assert (pulls(ours)[:4] >= before[:4]).all()
    assert pulls(ours)[4] < 2_500


def test_the_order_within_a_batch_of_rewards_is_no_change():
    ours = ByHand(bandits.HealingThompson(), FEW)
    for seed in range(4):
        batch = [(ours.choose(), row) for row in clicks(5_000, seed=seed)]
        for ticket, row in sorted(batch, key=lambda pair: pair[1][pair[0].arm]):
            ours.update(ticket, row[ticket.arm])
    ours.choose()
    assert detected(ours) == []
    assert pulls(ours).sum() == 20_000


def test_restored_in_the_midst_of_a_change_it_goes_on_alike():
    ours, twin = trained(), ByHand(bandits.HealingThompson(), FEW)
    ours.play(np.zeros((2_000, FEW)))
    twin.restore(ours.statistics(), ours.t)
    for row in clicks(3_000):
        ticket = ours.choose()
        twin.t += 1
        twin.hand(twin.routines.commit, ticket)
        for one in ours, twin:
            one.update(ticket, row[ticket.arm])
    assert detected(twin) == detected(ours)
    assert len(detected(ours)) == 2
    np.testing.assert_array_equal(twin.probabilities(), ours.probabilities())


@pytest.mark.parametrize("absent", [None, 4])
def test_probabilities_include_the_probes_and_match_the_draws(absent):
    ours, offer, chances = trained(3_000), blank_offer(1, FEW, absent is not None), np.zeros(FEW)
    offered = np.arange(FEW) != absent
    offer.availability[:] = offered[: len(offer.availability)]
    ours.routines.probabilities(offer, chances).run(ours.t + 1)
    count, reward = ours.statistics().per_arm["sums"][offered].T
    probe = ours.state.probing[0] / FEW
    plain = chances_by_quadrature(1 + reward, 1 + count - reward)
    assert probe > 0.002
    np.testing.assert_allclose(
        chances[offered], probe + (1 - probe * len(plain)) * plain, atol=1e-7
    )

    draw, drawn = ours.routines.draw(offer), np.zeros(FEW)
    for _ in range(40_000):
        draw.run(ours.t + 1)
        drawn[ours.routines.tickets.arm[0]] += 1
    assert (abs(drawn - 40_000 * chances) <= 4.5 * np.sqrt(40_000 * chances)).all()


def test_the_evidence_for_one_arm_is_half_the_g_statistic():
    for table in np.random.default_rng(0).integers(1, [40, 400], (50, 2, 2)):
        earlier, later = ([[row.sum(), row[0]]] for row in table)
        g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        odds_ratio = table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0])
        found = changes.disagreement(np.array(earlier, float), np.array(later, float))
        assert found == pytest.approx(0 if 0.8 < odds_ratio < 1.25 else g / 2)
