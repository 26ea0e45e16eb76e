"""Wire an environment, an attacker and a learner into the loop, for one batch of runs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.bandits.attackers.base import ALWAYS, Attacker
from unswayed.bandits.engine import attack_stages, buffers, loop
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Game, blank_offer
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.uncompiled import PythonLearner, driving
from unswayed.core.arrays import Floats, Ints, Words, full
from unswayed.core.ledger import open_ledger


class Keys(NamedTuple):
    """Where each role's random stream starts, for each run; in the order of `Role`."""

    environment: Words
    attacker: Words
    learner: Words


class Batch:
    """Runs that advance together. `advance(t)` plays up to round `t` and fills in `record`."""

    def __init__(
        self,
        game: Game,
        environment: Environment,
        learner: Learner,
        attacker: Attacker | None,
        *,
        keys: Keys,
        means: Floats,
        checkpoints: Ints,
        as_served: bool,
        trace: buffers.Trace | None,
    ) -> None:
        runs = game.runs
        keys = Keys(*(full(runs, key, np.uint64) for key in keys))
        told = game._replace(horizon=None) if as_served else game
        if isinstance(learner, PythonLearner):
            tickets, observed = buffers.blank_tickets(runs), full(runs, 0.0)
        else:
            bound = LearnerRoutines(learner, learner.start(told), keys.learner, told)
            tickets, observed = bound.tickets, bound.observed
        outcomes = buffers.Outcomes(full(runs, 0.0) if attacker else observed, full(runs, 0.0))
        play = buffers.Round(tickets, outcomes, observed)
        ledger = open_ledger(attacker.budget / game.span if attacker else 0.0, runs)
        sums = buffers.Subtotals(*(full(runs, 0.0) for _ in buffers.Subtotals._fields))

        world = environment.start(game), keys.environment, full(runs, 0, np.uint64)
        pulling = loop.pulling(environment)
        stages = [Routine(pulling, *world, tickets.arm, outcomes)]

        if attacker is not None:
            plan = attacker.start_against(environment, game, means)
            attack = plan, keys.attacker, play, ledger, sums
            if attacker.oblivious:
                arm, answers = full(runs, 0, int), buffers.blank_outcomes(runs)
                ask = Routine(pulling, *world, arm, answers)
                probe = attack_stages.Probe(game.arms, ask, arm, answers, full(runs, 0.0))
                strike = Routine(attack_stages.before_the_draw(attacker), *attack, probe)
            else:
                strike = Routine(attack_stages.after_the_draw(attacker), *attack)
            if attacker.schedule != ALWAYS:
                watch = Routine(attack_stages.watching(attacker), plan, play, ledger)
                strike = Routine(attack_stages.on_schedule, attacker.schedule, strike, watch)
            stages.append(strike)
        if trace is not None:
            stages.append(Routine(loop.tracing, play, trace))

        if not isinstance(learner, PythonLearner):
            stages = [bound.choose(blank_offer(runs, game.arms)), *stages, bound.update]

        curves = (np.empty((runs, len(checkpoints))) for _ in range(4))
        pulls = full((runs, game.arms), 0, int)
        self.record = buffers.Record(checkpoints, full(2, 0, int), pulls, *curves)
        self._stages = stages  # the loop holds only their addresses
        addresses = np.array([stage.address for stage in stages])
        playing = Routine(loop.play_until, addresses, play, ledger, sums, self.record)
        self.advance: Callable[[int], None] = playing.run
        if isinstance(learner, PythonLearner):
            clock = self.record.clock
            self.advance = driving(learner, told, keys.learner, play, clock, self.advance)
