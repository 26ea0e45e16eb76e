"""An attacker held to its budget, which counts falsified records.

A record is (state, action, reward, next state), and costs 1 however much of it is false. A spoofed
state is in two records, so m spoofs in a row cost m + 1, and each needs two units to spare.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, Words, full
from unswayed.core.ledger import Ledger, charge, open_ledger, remaining
from unswayed.core.streams import Stream
from unswayed.episodic.attackers.base import Attacker, unchanged
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.game import END, Game, Report, Step
from unswayed.episodic.player import do_nothing
from unswayed.episodic.reuse import overwrite


class Exchange(NamedTuple):
    """Where a step goes to the attacker's routine, and its report comes back."""

    places: Ints  # (6,): state, shown state, action, next state, shown next state, episode
    reward: Floats  # (1,)


class Adversary(NamedTuple):
    """One run of an attacker, or of none. Compiled loops hand it to `falsify`."""

    routine: Routine
    exchange: Exchange
    ledger: Ledger
    counters: Words  # (1,)


class _Attack(Routine):
    """An attacker's routine, which remembers the state that it is bound to."""

    state: Any
    start: Callable[[], Any]


def open_adversary(
    attacker: Attacker | None, game: Game, known: Callable[[], Environment], key: np.uint64
) -> Adversary:
    """The adversary before the first episode; `key` starts its random stream."""
    exchange, counters = Exchange(full(6, 0, int), full(1, 0.0)), full(1, key, np.uint64)
    if attacker is None:
        return Adversary(do_nothing(), exchange, open_ledger(0.0, 1), counters)
    ledger, state = open_ledger(attacker.budget, 1), attacker.start_against(game, known)
    attack = _attacking(attacker.corrupt, attacker.observe)
    schedule = attacker.after, attacker.burst, attacker.burst + attacker.pause
    routine = _Attack(attack, state, schedule, game, counters, exchange, ledger)
    routine.state, routine.start = state, lambda: attacker.start_against(game, known)
    return Adversary(routine, exchange, ledger, counters)


def restart_adversary(adversary: Adversary, key: np.uint64) -> None:
    """Begin another run in the same arrays, so that routines stay bound."""
    adversary.ledger.spent[0], adversary.counters[0] = 0.0, key
    if isinstance(adversary.routine, _Attack):
        overwrite(adversary.routine.state, adversary.routine.start())


def memory(adversary: Adversary) -> tuple[Any, ...]:
    """All that changes as an attacker plays; `overwrite` puts it into another adversary."""
    state = adversary.routine.state if isinstance(adversary.routine, _Attack) else ()
    return adversary.ledger.spent, adversary.counters, state


def falsify(adversary: Adversary, step: Step) -> Report:
    """What becomes of `step`, once the attacker has had its say and the ledger its own."""
    if remaining(adversary.ledger, 0) < 1.0:
        return unchanged(step)
    submit(adversary.exchange, step)
    call(adversary.routine, step.h)
    return collect(adversary.exchange)


def submit(exchange: Exchange, step: Step) -> None:
    places = exchange.places
    places[0], places[1], places[2] = step.state, step.shown_state, step.action
    places[3] = places[4] = step.next_state
    places[5], exchange.reward[0] = step.episode, step.reward


def collect(exchange: Exchange) -> Report:
    return Report(float(exchange.reward[0]), int(exchange.places[3]), int(exchange.places[4]))


def allowed(wanted: Report, step: Step, game: Game) -> Report:
    """The nearest to the attacker's wish that the game and the budget allow."""
    if math.isnan(wanted.reward):
        raise ValueError("the attacker asked for a reward of NaN")
    next_state, shown = int(wanted.next_state), int(wanted.shown_state)
    if min(next_state, shown) < END or max(next_state, shown) >= game.states:
        raise ValueError("the attacker asked for a state that does not exist")
    # Whether the episode goes on cannot be hidden.
    if step.remaining < 2.0 or next_state == END or shown == END:
        shown = next_state
    reward = float(wanted.reward)
    if reward != step.reward:
        reward = min(max(reward, game.lowest), game.highest)
    return Report(reward, next_state, shown)


@functools.cache
def _attacking(corrupt: Callable[..., Report], observe: Callable[..., None]) -> Callable[..., None]:
    def attack(
        h: int,
        attacker: Any,
        schedule: tuple[int, int, int],
        game: Game,
        counters: Words,
        exchange: Exchange,
        ledger: Ledger,
    ) -> None:
        places, spare = exchange.places, remaining(ledger, 0)
        if spare < 1.0:
            return
        episode, (after, burst, period) = places[5], schedule
        step = Step(
            h, places[0], places[1], places[2], exchange.reward[0], places[3], episode, spare
        )
        report = unchanged(step)
        if episode > after and (burst == period or (episode - after - 1) % period < burst):
            report = allowed(corrupt(attacker, step, Stream(counters, 0)), step, game)
        if (
            step.shown_state != step.state
            or report.reward != step.reward
            or report.next_state != step.next_state
            or report.shown_state != step.next_state
        ):
            charge(ledger, 0, 1.0)
        exchange.reward[0], places[3], places[4] = report
        observe(attacker, step, report)

    return attack
