"""What to forget when the rewards change, and what to bring back when they change back.

An era is a stretch over which the arms' means seem constant. A mild change drops one arm's earlier
rewards. A sharp one ends the era for all arms, since the others may have been buried meanwhile.
Forgetting is itself a target, so a change must first amount to about what learning again would
cost, each restart raises that stake for a while, and an era that fits again is resumed.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit.linking import cold
from unswayed.bandits.game import Game
from unswayed.bandits.learners.base import Statistics
from unswayed.bandits.learners.parts.changes import NO_CHANGE, Finding, disagreement, find_change
from unswayed.bandits.learners.parts.sums import PULLS, REWARD, add, assign, clear, total
from unswayed.core.arrays import Floats, Ints, full

_LEVELS = 20  # of two checkpoints each; level l is written at every 2 ** (l + 1)th review
_PAST_ERAS = 4
_LOGGED = 4  # changes for each arm
_NO_ERA = -1

_RELEARNING = 10.0  # about the reward that exploring one arm afresh loses
_FADING = 20.0  # a restart stops raising the stake once this many plain stakes have been earned
_FITS, _REFUTES = 3.0, 5.0  # log-likelihood ratios


class History(NamedTuple):
    """Arrays that end in (arms, 2) are `sums`."""

    interval: int  # choices between reviews, so that their cost a round does not grow with K
    stake: float
    checkpoints: Floats  # (runs, 1 + 2 · levels, arms, 2) the era's sums, the first at its start
    reviews: Ints  # (runs,)
    pending: Ints  # (runs, arms) choices whose rewards are still to come
    stale: Ints  # (runs, arms) those of them that were made before the latest restart
    stragglers: Floats  # (runs, arms, 2) the latest rewards of those
    restarts: Floats  # (runs,) recent ones, fading
    past: Floats  # (runs, past eras, arms, 2)
    trigger: Floats  # (runs, arms, 2) the rewards that ended the last era, until one is resumed
    log: Floats  # (runs, arms, logged, 4) round, mean before, mean after, is sharp; latest first


class Change(NamedTuple):
    """A change in the rewards that `HealingThompson` has acted on.

    Attributes:
        round: How many choices had been made when it was detected.
        arm: The position of the arm that showed it most.
        before: That arm's mean before the change, scaled to [0, 1].
        after: Its mean from the change to its detection.
        is_sharp: Whether all arms' earlier rewards were set aside, or only this arm's.
    """

    round: int
    arm: int
    before: float
    after: float
    is_sharp: bool


def no_history(game: Game, allowance: float) -> History:
    runs, arms = game.runs, game.arms
    return History(
        interval=16 * arms + 32,
        stake=arms * (_RELEARNING + allowance),
        checkpoints=np.zeros((runs, 1 + 2 * _LEVELS, arms, 2)),
        reviews=full(runs, 0, int),
        pending=full((runs, arms), 0, int),
        stale=full((runs, arms), 0, int),
        stragglers=np.zeros((runs, arms, 2)),
        restarts=full(runs, 0.0),
        past=np.zeros((runs, _PAST_ERAS, arms, 2)),
        trigger=np.zeros((runs, arms, 2)),
        log=np.zeros((runs, arms, _LOGGED, 4)),
    )


def statistics(history: History) -> Statistics:
    per_arm = {name: getattr(history, name)[0].swapaxes(0, 1) for name in ("checkpoints", "past")}
    for name in "pending", "stale", "stragglers", "trigger", "log":
        per_arm[name] = getattr(history, name)[0]
    shared = {name: getattr(history, name) for name in ("reviews", "restarts")}
    return Statistics(per_arm, shared)


def logged_changes(history: History, run: int) -> list[Change]:
    log = history.log[run]
    arms, places = np.nonzero(log[:, :, 0])
    rows = zip(arms.tolist(), log[arms, places].tolist(), strict=True)
    return sorted(Change(int(t), arm, old, new, bool(sharp)) for arm, (t, old, new, sharp) in rows)


def receive(history: History, run: int, arm: int, reward: float) -> bool:
    """Count a reward as no longer pending, and say whether it belongs to the present era.

    Late rewards from before a restart are nearly all the old leader's, and could bury it. They are
    told by their number, not by their tickets, which a replay without some decisions would outdate.
    """
    history.pending[run, arm] = max(history.pending[run, arm] - 1, 0)
    if history.stale[run, arm] == 0:
        return True
    history.stale[run, arm] -= 1
    history.stragglers[run, arm, PULLS] += 1.0
    history.stragglers[run, arm, REWARD] += reward
    return False


def _checkpoint_of(review: int) -> int:
    """Where a review's sums go. Those that remain lie ever further apart, the older they are."""
    level = 0
    while review % 2 == 0 and level < _LEVELS - 1:
        review, level = review // 2, level + 1
    return 1 + 2 * level + review // 2 % 2


def _log(history: History, run: int, t: int, sums: Floats, found: Finding) -> None:
    log, now = history.log[run, found.arm], sums[found.arm]
    earlier = history.checkpoints[run, found.checkpoint, found.arm]
    for place in range(_LOGGED - 1, 0, -1):
        for field in range(4):
            log[place, field] = log[place - 1, field]
    log[0, 0], log[0, 3] = t, found.is_sharp
    log[0, 1] = earlier[REWARD] / earlier[PULLS]
    log[0, 2] = (now[REWARD] - earlier[REWARD]) / (now[PULLS] - earlier[PULLS])


def _drop_earlier_part(checkpoints: Floats, sums: Floats, found: Finding) -> None:
    for column in range(2):
        earlier = checkpoints[found.checkpoint, found.arm, column]
        sums[found.arm, column] -= earlier
        for checkpoint in range(len(checkpoints)):
            later = checkpoints[checkpoint, found.arm, column] - earlier
            checkpoints[checkpoint, found.arm, column] = max(later, 0.0)


@cold
def _best_fitting_era(history: History, run: int, sums: Floats) -> int:
    """Of those that fit, the one that paid most: false hope is found out far sooner than gloom."""
    found, highest = _NO_ERA, -1.0
    for era in range(_PAST_ERAS):
        past = history.past[run, era]
        if total(past, PULLS) > 0.0:
            mean = total(past, REWARD) / total(past, PULLS)
            if mean > highest and disagreement(past, sums) < _FITS:
                found, highest = era, mean
    return found


@cold
def _resume(history: History, run: int, sums: Floats, era: int) -> None:
    """Put a past era in front of the present one. A later review can still part them."""
    add(sums, history.past[run, era], 1.0)
    for checkpoint in range(history.checkpoints.shape[1]):
        add(history.checkpoints[run, checkpoint], history.past[run, era], 1.0)
    clear(history.past[run, era])
    clear(history.trigger[run])


@cold
def _set_aside(history: History, run: int, change: int, spared: int) -> None:
    """Keep the era up to the checkpoint before the change, in place of the shortest past one."""
    checkpoints, past = history.checkpoints[run], history.past[run]
    end, length, limit = change, -1.0, total(checkpoints[change], PULLS)
    for checkpoint in range(len(checkpoints)):
        if length < total(checkpoints[checkpoint], PULLS) < limit:
            end, length = checkpoint, total(checkpoints[checkpoint], PULLS)
    place, shortest = 0, math.inf
    for era in range(_PAST_ERAS):
        if era != spared and total(past[era], PULLS) < shortest:
            place, shortest = era, total(past[era], PULLS)
    if length != 0.0:
        assign(past[place], checkpoints[end])


@cold
def _end_era(history: History, run: int, sums: Floats, change: int) -> None:
    """The rewards since the change go too: after an outage, they would bury the leader."""
    assign(history.trigger[run], sums)
    add(history.trigger[run], history.checkpoints[run, change], -1.0)
    era = _best_fitting_era(history, run, history.trigger[run])
    _set_aside(history, run, change, era)
    clear(sums)
    for checkpoint in range(history.checkpoints.shape[1]):
        clear(history.checkpoints[run, checkpoint])
    clear(history.stragglers[run])
    history.restarts[run] += 1.0
    if era == _NO_ERA:
        for arm in range(len(sums)):
            history.stale[run, arm] = history.pending[run, arm]
    else:
        _resume(history, run, sums, era)


def _try_resuming(history: History, run: int, sums: Floats) -> bool:
    """Resume a past era if the latest rewards fit it, and no longer fit what ended the last."""
    # Stragglers show that a short attack has ended a whole delay before the new era's rewards do.
    stragglers = history.stragglers[run]
    for recent in sums, stragglers:
        era = _best_fitting_era(history, run, recent)
        if era != _NO_ERA and disagreement(recent, history.trigger[run]) > _REFUTES:
            _resume(history, run, sums, era)
            return True
    if era == _NO_ERA:  # the attack was still on, so look at later stragglers afresh
        clear(stragglers)
    return False


def _stake(history: History, run: int, sums: Floats) -> float:
    """What a restart would cost: exploring again, and blind play until rewards come back."""
    blind = history.pending[run].sum() * total(sums, REWARD) / (1.0 + total(sums, PULLS)) / 2.0
    return float(history.stake * (1.0 + history.restarts[run]) + blind)


@cold
def review(history: History, run: int, t: int, sums: Floats) -> bool:
    """Test the present era's `sums` for a change, act on it, and say whether they were altered."""
    checkpoints = history.checkpoints[run]
    altered = total(history.trigger[run], PULLS) > 0.0 and _try_resuming(history, run, sums)
    last = checkpoints[_checkpoint_of(history.reviews[run])]
    if total(sums, PULLS) - total(last, PULLS) < history.interval // 2:
        return altered
    earned = total(sums, REWARD) - total(last, REWARD)
    history.restarts[run] = max(history.restarts[run] - earned / (_FADING * history.stake), 0.0)

    in_use = 1 + 2 * math.frexp(float(history.reviews[run]))[1]
    found = find_change(sums, checkpoints[:in_use], _stake(history, run, sums))
    if found.checkpoint != NO_CHANGE:
        altered = True
        _log(history, run, t, sums, found)
        if found.is_sharp:
            _end_era(history, run, sums, found.checkpoint)
        else:
            # A sharp change can come as several mild ones, which would leave nothing to resume.
            _set_aside(history, run, found.checkpoint, _NO_ERA)
            _drop_earlier_part(checkpoints, sums, found)

    history.reviews[run] += 1
    assign(checkpoints[_checkpoint_of(history.reviews[run])], sums)
    return altered
