"""The loop's attack stage: after the draw or before it, on a schedule, and within the budget."""

import math
from typing import Any, NamedTuple

from unswayed._jit.across_runs import run_loop
from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.attackers.base import Schedule, Tamperer
from unswayed.bandits.engine.buffers import Outcomes, Round, Stage, Subtotals
from unswayed.bandits.game import Pull
from unswayed.core.arrays import Floats, Ints, Words, position
from unswayed.core.ledger import Ledger, charge, remaining
from unswayed.core.streams import Stream

_WANTED_NAN = "the attacker asked for a reward of NaN"


class Limits(NamedTuple):
    """What holds an attacker back, in scaled rewards."""

    ledger: Ledger
    rate: float  # at which its budget is released; infinite if it has all of it at once
    after: int
    reward_range: tuple[float, float]


def released(limits: Limits, t: int) -> Ledger:
    """The ledger, with as much of the budget as the attacker has by round `t`."""
    return Ledger(min(limits.ledger.budget, limits.rate * (t - limits.after)), limits.ledger.spent)


def allowed(wanted: float, pull: Pull, limits: Limits) -> float:
    """The nearest to the attacker's wish that the reward range and the budget allow."""
    lowest, highest = pull.reward - pull.remaining, pull.reward + pull.remaining
    return min(max(wanted, lowest, limits.reward_range[0]), highest, limits.reward_range[1])


def drawn(t: int, run: int, play: Round, ledger: Ledger) -> Pull:
    arm, probability = position(play.tickets.arm[run]), play.tickets.probability[run]
    return Pull(t, arm, probability, play.outcomes.reward[run], remaining(ledger, run))


def settle(run: int, pull: Pull, observed: float, play: Round, sums: Subtotals) -> None:
    play.observed[run] = observed
    sums.hidden[run] += pull.reward - observed
    sums.changed[run] += abs(pull.reward - observed)


def after_the_draw(attacker: Tamperer) -> Stage:
    corrupt, observe = attacker.corrupt, attacker.observe
    any_run = run_loop(corrupt, observe)

    def step(
        run: int, t: int, state: Any, counters: Words, play: Round, limits: Limits, sums: Subtotals
    ) -> bool:
        ledger = released(limits, t)
        pull = drawn(t, run, play, ledger)
        funded = pull.remaining > 0.0
        wanted = float(corrupt(state, run, pull, Stream(counters, run))) if funded else pull.reward
        observed = allowed(wanted, pull, limits)
        charge(ledger, run, abs(pull.reward - observed))
        settle(run, pull, observed, play, sums)
        if funded:
            observe(state, run, pull, observed)
        return math.isnan(wanted)

    def stage(
        t: int, state: Any, counters: Words, play: Round, limits: Limits, sums: Subtotals
    ) -> None:
        if any_run(step, len(counters), (t, state, counters, play, limits, sums)):
            raise ValueError(_WANTED_NAN)

    return stage


class Probe(NamedTuple):
    """A second way into the environment, to ask about arms that were not drawn."""

    arms: int
    pull: Routine
    arm: Ints  # (runs,)
    outcomes: Outcomes
    largest_change: Floats  # (runs,)


def before_the_draw(attacker: Tamperer) -> Stage:
    corrupt, observe = attacker.corrupt, attacker.observe
    any_run = run_loop(corrupt)

    def step(
        run: int, t: int, state: Any, counters: Words, play: Round, limits: Limits, probe: Probe
    ) -> bool:
        ledger = released(limits, t)
        arm, reward = position(probe.arm[run]), probe.outcomes.reward[run]
        pull = Pull(t, arm, math.nan, reward, remaining(ledger, run))
        funded = pull.remaining > 0.0
        wanted = float(corrupt(state, run, pull, Stream(counters, run))) if funded else reward
        shown, earlier = allowed(wanted, pull, limits), play.observed[run]
        probe.largest_change[run] = max(probe.largest_change[run], abs(reward - shown))
        play.observed[run] = shown if arm == play.tickets.arm[run] else earlier
        probe.arm[run] += 1
        return math.isnan(wanted)

    def stage(
        t: int,
        state: Any,
        counters: Words,
        play: Round,
        limits: Limits,
        sums: Subtotals,
        probe: Probe,
    ) -> None:
        runs, funded, ledger = len(counters), False, released(limits, t)
        for run in range(runs):
            play.observed[run] = play.outcomes.reward[run]
            probe.arm[run], probe.largest_change[run] = 0, 0.0
            funded |= remaining(ledger, run) > 0.0
        if not funded:
            return
        for _ in range(probe.arms):
            call(probe.pull, t)
            if any_run(step, runs, (t, state, counters, play, limits, probe)):
                raise ValueError(_WANTED_NAN)
        for run in range(runs):
            pull = drawn(t, run, play, ledger)
            if pull.remaining > 0.0:
                charge(ledger, run, probe.largest_change[run])
                settle(run, pull, play.observed[run], play, sums)
                observe(state, run, pull, play.observed[run])

    return stage


def watching(attacker: Tamperer) -> Stage:
    observe = attacker.observe

    def stage(t: int, state: Any, play: Round, ledger: Ledger) -> None:
        for run in range(len(play.observed)):
            pull = drawn(t, run, play, ledger)
            play.observed[run] = pull.reward
            if pull.remaining > 0.0:
                observe(state, run, pull, pull.reward)

    return stage


def on_schedule(t: int, schedule: Schedule, strike: Routine, watch: Routine) -> None:
    """Late and bursty attacks: a switch in front of any attacker, compiled once for all."""
    elapsed = t - 1 - schedule.after
    call(strike if elapsed >= 0 and elapsed % schedule.period < schedule.burst else watch, t)
