"""What every learner must do, with the faults that users have met in other libraries."""

import math
from pathlib import Path

import numpy as np
import pytest

from tests.bandits.learners.driving import EVERY, FEW, MANY, ByHand, uneven_rewards
from unswayed import bandits
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import blank_offer
from unswayed.bandits.learners.base import arrays_of
from unswayed.core.streams import Role, stream_keys

every_learner = pytest.mark.parametrize("learner", EVERY, ids=repr)


def test_these_tests_cover_every_built_in_learner():
    exported = {getattr(bandits, name) for name in bandits.learners.__all__}
    assert exported - {type(learner) for learner in EVERY} == {bandits.Learner, bandits.Guarantee}


@every_learner
def test_the_manual_shows_what_it_declares_that_it_withstands(learner):
    page = Path(__file__).parents[3] / "docs" / "algorithms" / "learners.md"
    assert "guarantee" in vars(type(learner))
    row = f"| `{learner.name}` | {' | '.join(learner.guarantee)} |"
    assert row in page.read_text(encoding="utf-8")


@every_learner
def test_seeds_differ_and_repeat(learner):
    played = [ByHand(learner, FEW, seed=s).play(np.ones((200, FEW))) for s in (0, *range(8))]
    assert played[0] == played[1]
    assert len(set(map(tuple, played))) == 8


@every_learner
def test_ties_are_broken_fairly_and_differently_in_each_run(learner):
    runs = 3001  # not whole vectors, which would compile every learner again
    game, played = bandits.Game(runs, 3), []
    counters = stream_keys(0, Role.LEARNER, range(runs))
    routines = LearnerRoutines(learner, learner.start(game), counters, game)
    choose, update, tickets = (
        routines.choose(blank_offer(runs, 3)),
        routines.update,
        routines.tickets,
    )
    routines.observed[:] = 1.0
    for t in range(1, 201):
        choose.run(t)
        if t == 1 and "Thompson" not in learner.name:
            assert tickets.probability == pytest.approx(1 / 3)
        played.append(tickets.arm.copy())
        update.run(t)
    for t in 1, 4, 200:
        assert abs(np.bincount(played[t - 1]) - 1000).max() < 110
    assert len(set(map(tuple, np.transpose(played)[:8]))) == 8
    assert ByHand(learner, 3).probabilities() == pytest.approx([1 / 3] * 3)


@every_learner
def test_reading_probabilities_changes_nothing(learner):
    read, unread, rewards = ByHand(learner, FEW), ByHand(learner, FEW), uneven_rewards(200, FEW)
    assert read.play(rewards) == unread.play(rewards)
    assert len({tuple(read.probabilities()) for _ in range(100)}) == 1
    assert read.play(rewards) == unread.play(rewards)


@every_learner
def test_statistics_alone_bring_back_the_probabilities(learner):
    ours, restored = ByHand(learner, FEW), ByHand(learner, FEW)
    ours.play(uneven_rewards(2500, FEW))
    pending = [ours.choose() for _ in range(3)]
    restored.restore(ours.statistics(), ours.t)
    for ticket in pending:
        np.testing.assert_allclose(restored.probabilities(), ours.probabilities(), atol=1e-12)
        ours.update(ticket, 0.0)
        restored.update(ticket, 0.0)


@pytest.mark.parametrize("learner", [bandits.RobustUCB(3), bandits.TrimmedTsallis(3)], ids=repr)
def test_statistics_bring_back_the_shortcuts_for_many_arms(learner):
    ours, restored = ByHand(learner, MANY), ByHand(learner, MANY)
    ours.play(uneven_rewards(2500, MANY).round())
    restored.restore(ours.statistics(), ours.t)
    for _ in range(20):
        p = restored.probabilities()
        np.testing.assert_allclose(p, ours.probabilities(), atol=1e-12)
        ticket = restored.choose()
        assert ticket.probability == pytest.approx(p[ticket.arm])
        ours.restore(restored.statistics(), restored.t)


@every_learner
def test_a_hundred_thousand_one_sided_rounds_leave_it_finite_and_on_the_paying_arm(learner):
    ours = ByHand(learner, 2, 100_000)
    shapes = [array.shape for array in arrays_of(ours.state).values()]
    ours.play([[1.0, 0.0]] * 100_000)
    assert all(np.isfinite(values).all() for part in ours.statistics() for values in part.values())
    assert [array.shape for array in arrays_of(ours.state).values()] == shapes
    p = ours.probabilities()
    assert p.sum() == pytest.approx(1)
    assert p[0] > 0.9


@every_learner
def test_it_learns_from_rewards_that_come_late_and_out_of_order(learner):
    ours, rng = ByHand(learner, FEW, 20_000), np.random.default_rng(3)
    for _ in range(400):
        tickets = [ours.choose() for _ in range(50)]
        for index in rng.permutation(50):
            ours.update(tickets[index], float(tickets[index].arm == 3))
    assert ours.probabilities()[3] > 0.7


@pytest.mark.parametrize("learner", EVERY[:3], ids=repr)
def test_an_index_learner_does_not_repeat_one_arm_while_it_waits(learner):
    for arms in FEW, MANY:
        ours = ByHand(learner, arms)
        assert sorted(ours.choose().arm for _ in range(arms)) == list(range(arms))


@pytest.mark.parametrize("learner", [bandits.Exp3IX(horizon=10), bandits.Exp3P(horizon=10)])
def test_an_arm_whose_weight_has_underflowed_comes_back(learner):
    ours = ByHand(learner, 2)
    for arm in 0, 1:
        for _ in range(1500 + 1500 * arm):
            ours.update(bandits.Ticket(arm, 0.3), 1.0)
            ours.update(bandits.Ticket(1 - arm, 0.3), 0.0)
        assert ours.probabilities()[arm] > 0.6


@pytest.mark.parametrize("kind", [bandits.RobustUCB, bandits.TrimmedTsallis, bandits.Elimination])
def test_a_budget_is_in_the_users_units(kind):
    rewards = uneven_rewards(3000, FEW)
    played = ByHand(kind(80), FEW, span=8.0).play(rewards)
    assert played == ByHand(kind(10), FEW).play(rewards) != ByHand(kind(80), FEW).play(rewards)


@pytest.mark.parametrize("kind", [bandits.RobustUCB, bandits.TrimmedTsallis, bandits.Elimination])
@pytest.mark.parametrize("arms", [FEW, MANY])
def test_an_absurd_budget_plays_evenly(kind, arms):
    played = ByHand(kind(1e300), arms).play(uneven_rewards(200 * arms, arms))
    assert abs(np.bincount(played) - 200).max() < 60


@pytest.mark.parametrize(
    ("kind", "setting", "values"),
    [
        (bandits.UCB1, "exploration", [0, -1, math.nan, math.inf]),
        (bandits.EpsilonGreedy, "exploration", [0, math.nan]),
        (bandits.RobustUCB, "budget", [-1, math.nan, math.inf]),
        (bandits.TrimmedTsallis, "budget", [-1, math.nan, math.inf, True]),
        (bandits.Elimination, "budget", [-1, math.nan]),
        (bandits.TsallisINF, "estimator", ["rv"]),
        (bandits.Exp3P, "delta", [0, 1e-320, 1, math.nan]),
        (bandits.Exp3IX, "horizon", [0, 2.5]),
        (bandits.LayeredElimination, "delta", [0, 1]),
        (bandits.BARBAR, "scale", [0, 0.5, math.inf]),
    ],
)
def test_a_setting_that_could_not_learn_is_refused_by_name(kind, setting, values):
    for value in values:
        with pytest.raises(ValueError, match=f"{kind.__name__}: {setting} should"):
            kind(**{setting: value})


def test_the_reduced_variance_estimator_is_the_same_alone_and_in_a_vector_lane():
    """The conformance tests compare these for each learner's default settings."""
    game = bandits.Bernoulli([0.3, 0.7, 0.5]), bandits.TsallisINF("reduced-variance")
    together = bandits.simulate(*game, rounds=3000, runs=8, trace=True, threads=1).trace
    alone = bandits.simulate(*game, rounds=3000, first_run=5, trace=True).trace
    np.testing.assert_array_equal(alone.probability[0], together.probability[5])
