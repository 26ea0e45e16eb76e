"""Wire an environment, an attacker and a learner into the loop, for one batch of runs.

A game gets only the stages that it needs, so a plain one pays nothing for the others.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.bandits.attackers.base import ALWAYS, Tamperer
from unswayed.bandits.attackers.bots import Botnet
from unswayed.bandits.engine import attack_stages, bot_stages, buffers, delay, loop
from unswayed.bandits.engine.conditions import Conditions
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import Game, Offer
from unswayed.bandits.history import Rows, teach
from unswayed.bandits.learners.base import Learner
from unswayed.bandits.uncompiled import AgentRoutines, PythonLearner
from unswayed.core.arrays import Ints, Words, full
from unswayed.core.batches import advance_in_slices
from unswayed.core.ledger import open_ledger


class Keys(NamedTuple):
    """Where each role's random stream starts: (runs,) each, in the order of `Role`."""

    environment: Words
    attacker: Words
    learner: Words


class Setting(NamedTuple):
    """A batch's environment and attacker, started.

    Attributes:
        pull: The environment's kernel, which reads `state`.
        plan: The attacker's state.
        offer: What the learner chooses from.
        before_round: Routines that fill in the offer for a real visitor.
        before_bot: And for a bot, given the array that counts the bots.
        after_round: Routines that keep further scores, given the environment's answers.
    """

    pull: Callable[..., tuple[float, float]]
    state: Any
    plan: Any
    offer: Offer
    before_round: tuple[Routine, ...] = ()
    before_bot: Callable[[Ints], tuple[Routine, ...]] = lambda sent: ()
    after_round: Callable[[buffers.Outcomes], tuple[Routine, ...]] = lambda outcomes: ()


class Match(NamedTuple):
    """What all batches of a simulation share."""

    learner: Learner
    attacker: Tamperer | Botnet | None
    conditions: Conditions
    history: Rows | None
    checkpoints: Ints


class Batch:
    """Runs that advance together, and fill in `record`."""

    def __init__(
        self, game: Game, match: Match, setting: Setting, keys: Keys, trace: buffers.Trace | None
    ) -> None:
        self._game, self._match, self._setting, self._keys = game, match, setting, keys
        runs, attacker = game.runs, match.attacker
        bots = attacker if isinstance(attacker, Botnet) else None
        tamperer = None if isinstance(attacker, Botnet) else attacker

        self._learner = learner = self._start_learner()
        rewards = full(runs, 0.0) if tamperer else learner.observed
        outcomes = buffers.Outcomes(rewards, full(runs, 0.0))
        self._play = play = buffers.Round(learner.tickets, outcomes, learner.observed)
        self._ledger = open_ledger(tamperer.budget / game.span if tamperer else 0.0, runs)
        self._sums = buffers.Subtotals(*(full(runs, 0.0) for _ in buffers.Subtotals._fields))

        choose, learn = self._choosing_and_learning(bots)
        stages = [*setting.before_round, *choose, self._pulling(play.tickets.arm, outcomes)]
        if tamperer:
            stages.append(self._tampering(tamperer))
        if trace is not None:
            stages.append(Routine(loop.tracing, play, trace))
        stages += [learn, *setting.after_round(outcomes)]

        sent = full(1, 0, int)
        self._stages = list(stages)  # the loop holds only their addresses
        arrive = self._arriving(bots, sent, choose, learn) if bots else 0
        curves = (np.empty((runs, len(match.checkpoints))) for _ in range(4))
        clock = buffers.Clock(*full((len(buffers.Clock._fields), 1), 0, int))
        pulls = full((runs, game.arms), 0, int)
        self.record = buffers.Record(match.checkpoints, clock, pulls, *curves)
        accounts = play, self._ledger, self._sums, self.record
        playing = Routine(loop.play_until, _addresses(stages), arrive, sent, *accounts)
        self._advance: Callable[[int], None] = playing.run
        if isinstance(learner, AgentRoutines):
            self._advance = functools.partial(learner.run, playing)

    def warm_up(self) -> Iterator[int]:
        """Teach the learner the history, yielding now and then that no rounds were played."""
        if self._match.history is not None:
            assert isinstance(self._learner, LearnerRoutines)
            yield from (0 for _ in teach(self._learner, self._match.history, self._game.arms))

    def play_until(self, last: int) -> Iterator[int]:
        """Play up to round `last` in slices, yielding the number of rounds in each."""
        clock, game = self.record.clock, self._game
        clock.stop[0], played = last, int(clock.rounds[0])
        first_slice = max(1, 100_000 // (game.runs * game.arms * (1 + game.features) ** 2))
        for _ in advance_in_slices(self._advance, int(clock.visits[0]), 2**62, first_slice):
            yield int(clock.rounds[0]) - played
            if (played := int(clock.rounds[0])) == last:
                return

    def _start_learner(self) -> LearnerRoutines | AgentRoutines:
        learner, _, conditions, history, _ = self._match
        game, counters = self._game, self._keys.learner
        if conditions.as_served:
            game = game._replace(horizon=None)
        elif history is not None and game.horizon:
            game = game._replace(horizon=game.horizon + history.pulls)
        if isinstance(learner, PythonLearner):
            return AgentRoutines(learner, counters, game)
        return LearnerRoutines(learner, learner.start(game), counters, game)

    def _choosing_and_learning(self, bots: Botnet | None) -> tuple[list[Routine], Routine]:
        """What comes before a visit's reward, and what comes after."""
        learner, conditions, history = self._learner, self._match.conditions, self._match.history
        choose, update = learner.choose(self._setting.offer), learner.update
        is_late = conditions.delay > 0 or conditions.batch > 1
        if bots or is_late or history is not None:
            choices = full(1, 0 if history is None else history.pulls, int)
            choose = Routine(loop.counting_choices, choices, 1, choose)
            update = Routine(loop.counting_choices, choices, 0, update)
        if not is_late:
            return [choose], update
        latest = delay.Decisions(learner.tickets, learner.memo, learner.observed)
        most = (self._game.horizon or math.inf) + (bots.visits if bots else 0)
        queue = delay.empty_queue(latest, conditions.delay, conditions.batch, most)
        deliver = Routine(delay.deliver, queue, latest, update)
        return [deliver, choose], Routine(delay.enqueue, queue, latest)

    def _pulling(self, arms: Ints, outcomes: buffers.Outcomes) -> Routine:
        setting, game = self._setting, self._game
        streams = self._keys.environment, full(game.runs, 0, np.uint64)
        stage = loop.pulling(setting.pull)
        return Routine(stage, setting.state, *streams, arms, outcomes, game.reward_range)

    def _tampering(self, attacker: Tamperer) -> Routine:
        game, plan, play = self._game, self._setting.plan, self._play
        rate = math.inf if attacker.rate is None else attacker.rate / game.span
        limits = attack_stages.Limits(self._ledger, rate, attacker.after, game.reward_range)
        attack = plan, self._keys.attacker, play, limits, self._sums
        if attacker.oblivious:
            arm, answers = full(game.runs, 0, int), buffers.blank_outcomes(game.runs)
            ask = self._pulling(arm, answers)
            probe = attack_stages.Probe(game.arms, ask, arm, answers, full(game.runs, 0.0))
            strike = Routine(attack_stages.before_the_draw(attacker), *attack, probe)
        else:
            strike = Routine(attack_stages.after_the_draw(attacker), *attack)
        if attacker.schedule == ALWAYS:
            return strike
        watch = Routine(attack_stages.watching(attacker), plan, play, self._ledger)
        return Routine(attack_stages.on_schedule, attacker.schedule, strike, watch)

    def _arriving(self, bots: Botnet, sent: Ints, choose: list[Routine], learn: Routine) -> Routine:
        shown = sent, self._play.tickets.arm, self._play.observed
        click = Routine(bot_stages.clicking(bots), self._setting.plan, self._keys.attacker, *shown)
        stages = [*self._setting.before_bot(sent), *choose, click, learn]
        self._stages += stages
        limit = bot_stages.limit_on(bots, self._match.conditions)
        visit = Routine(bot_stages.visiting, sent, limit, _addresses(stages))
        when = bots.timetable(), float(bots.visits)
        return Routine(bot_stages.arriving(bots), *when, sent, self._ledger.spent, visit)


def _addresses(stages: list[Routine]) -> Ints:
    return np.array([stage.address for stage in stages])
