"""The optional kernels: replaying a choice, taking a decision back, and learning from sums."""

import numpy as np
import pytest

from tests.bandits.learners.driving import FEW, MANY, ByHand, uneven_rewards
from unswayed import bandits


@pytest.mark.parametrize(
    "learner",
    [bandits.UCB1(), bandits.TsallisINF("reduced-variance"), bandits.LayeredElimination()],
    ids=repr,
)
def test_commit_repeats_a_choice_that_was_drawn_elsewhere(learner):
    drawer, follower = ByHand(learner, FEW), ByHand(learner, FEW, seed=1)
    for row in uneven_rewards(300, FEW):
        ticket = drawer.choose()
        follower.t += 1
        follower.hand(follower.routines.commit, ticket)
        for one in drawer, follower:
            one.update(ticket, row[ticket.arm])
        np.testing.assert_array_equal(follower.probabilities(), drawer.probabilities())


@pytest.mark.parametrize(
    ("learner", "arms"), [(bandits.RobustUCB(3), MANY), (bandits.Thompson(), FEW)], ids=repr
)
def test_forgetting_leaves_what_the_other_decisions_sum_to(learner, arms):
    assert learner.capabilities.forgets and learner.capabilities.absorbs
    ours, twin, made = ByHand(learner, arms), ByHand(learner, arms), []
    for row in uneven_rewards(400, arms):
        ticket, draws = ours.choose(), ours.routines.counters.copy()
        made.append((ticket, round(row[ticket.arm]), draws))
        ours.update(ticket, made[-1][1])
    counts, totals = np.zeros((2, 1, arms))
    for number, (ticket, reward, draws) in enumerate(made):
        if ticket.arm == 1 or number % 3 == 0:
            ours.routines.counters[:] = draws
            ours.hand(ours.routines.forget, ticket, reward)
            ours.hand(ours.routines.withdraw, ticket)
        else:
            counts[0, ticket.arm] += 1
            totals[0, ticket.arm] += reward
    twin.t = ours.t = int(counts.sum())
    twin.routines.absorb(counts, totals).run(twin.t)
    ours.routines.rebuild.run(ours.t)
    for name, values in twin.statistics().per_arm.items():
        np.testing.assert_array_equal(ours.statistics().per_arm[name], values)
    for _ in range(50):
        chances = twin.probabilities()
        np.testing.assert_allclose(ours.probabilities(), chances)
        ticket = ours.choose()
        assert chances[ticket.arm] > 0
        twin.t += 1
        twin.hand(twin.routines.commit, ticket)


def test_a_subclass_with_its_own_rule_inherits_no_claim_about_it():
    class _Discounting(bandits.UCB1):
        @staticmethod
        def update(state, run, ticket, reward, stream):
            pass

    class _Short(bandits.UCB1):
        @staticmethod
        def choose(state, run, t, stream):
            return bandits.Ticket(0, 1.0)

    can = _Discounting().capabilities
    assert can.subsets and can.replays and not can.forgets and not can.absorbs
    assert not _Short().capabilities.subsets and not _Short().capabilities.replays
    assert not bandits.Exp3(restart=True).capabilities.subsets
