"""Showing features to a learner: routines that go around its own.

A decision's memo holds the learner's memo and then the raw features. With a shared model those
are one other arm's and then the chosen arm's: scales found from chosen arms alone would hide the
very features that were never tried.
"""

from typing import NamedTuple

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints
from unswayed.online.kernels.scaling import LARGEST, Encoding, Survey, encode, observe


class Shown(NamedTuple):
    code: Encoding
    memo: Floats  # (the whole memo,)
    actions: Floats  # (arms × features,) raw; empty unless the model is shared
    out: Floats  # the offer's context or features, flat
    step: int  # between one arm's entries in `out`
    arm: Ints  # (1,) the ticket's


class Watch(NamedTuple):
    survey: Survey
    scratch: Floats  # (SAMPLE,)
    is_on: bool
    first: int  # where the raw features begin in the memo


def checking(t: int, raw: Floats, verdict: Ints) -> None:
    """Answer whether any value is NaN or too large."""
    faults = 0
    for place in range(len(raw)):
        faults += not abs(raw[place]) <= LARGEST
    verdict[0] = faults


def consulting(t: int, shown: Shown, availability: Ints, inner: Routine) -> None:
    """Draw or report, for the context in the memo or else for the actions."""
    size, arms = len(shown.code.categories), shown.step
    last = len(shown.memo) - size
    if not len(shown.actions):
        encode(shown.code, shown.memo, last, shown.out, 0, 1)
        call(inner, t)
        return
    for arm in range(arms):
        encode(shown.code, shown.actions, arm * size, shown.out, arm, arms)
    call(inner, t)
    other = t % arms
    while len(availability) and not availability[other]:
        other = (other + 1) % arms
    for j in range(size):
        shown.memo[last - size + j] = shown.actions[other * size + j]
        shown.memo[last + j] = shown.actions[shown.arm[0] * size + j]


def _impose(t: int, shown: Shown, impose: Routine) -> None:
    last, place = len(shown.memo) - len(shown.code.categories), shown.arm[0] * (shown.step > 1)
    encode(shown.code, shown.memo, last, shown.out, place, shown.step)
    call(impose, t)


def committing(
    t: int, shown: Shown, watch: Watch, is_fresh: Ints, impose: Routine, commit: Routine
) -> None:
    """Unless this very learner has just drawn the decision, work out its memo again.

    So a replay leaves no trace of retracted decisions in the others' scales or weights.
    """
    if impose and not is_fresh[0]:
        _impose(t, shown, impose)
    call(commit, t)
    if watch.is_on:
        for first in range(watch.first, len(shown.memo), len(shown.code.categories)):
            observe(shown.code, watch.survey, shown.memo, first, watch.scratch)


def teaching(
    t: int,
    shown: Shown,
    watch: Watch,
    rows: tuple[Ints, Floats, Floats, Ints],
    observed: Floats,
    routines: tuple[Routine, Routine, Routine],
) -> None:
    """Learn from past decisions, numbered from `t` + 1, having first seen all their features."""
    (arms, rewards, raw, mixed), (impose, commit, update) = rows, routines
    size = len(shown.code.categories)
    for row in range(len(arms) if watch.is_on else 0):
        observe(shown.code, watch.survey, raw, mixed[row] * size, watch.scratch)
    for row in range(len(arms)):
        shown.arm[0], observed[0] = arms[row], rewards[row]
        for j in range(size):
            shown.memo[len(shown.memo) - size + j] = raw[row * size + j]
        _impose(t + row, shown, impose)
        call(commit, t + row + 1)
        call(update, t + row + 1)
