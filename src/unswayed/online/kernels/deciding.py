"""Drawing decisions and opening them. All but `deciding` work on the one row in their request."""

import math
from typing import NamedTuple

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.sources import NO_SOURCE, SourceTable, admit, latest_arm, would_count
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.online import events, ids
from unswayed.online.kernels import buffers as ask
from unswayed.online.kernels import learning
from unswayed.online.kernels.buffers import START, DecisionRows, Writer
from unswayed.online.kernels.closing import REVIEW, closing_due
from unswayed.online.kernels.learning import RETIRED, LearnerInput, consulting, take_step
from unswayed.online.kernels.ring import WAITING, Counters, Ring, index, slot_of
from unswayed.online.kernels.rules import Rules, Signals
from unswayed.online.kernels.silence import Silence

_KEPT_ARM, _FORECAST, _ADMIT = range(3)  # what `limiting` can be asked


class Limit(NamedTuple):
    """The routine `limiting`, and where it answers."""

    ask: Routine
    answer: Ints  # (1,)


def limiting(
    request: int, table: SourceTable, keys: Ints, arms: Ints, now: Floats, out: Ints, pause_at: Ints
) -> None:
    """Answer a question on the source of a row: the request is 4 · the row + the question."""
    row, question = request // 4, request % 4
    if question == _KEPT_ARM:
        out[0] = latest_arm(table, 0, keys[row], now[0])
    elif question == _FORECAST:
        out[0] = would_count(table, 0, keys[row], now[0])
    else:
        out[0] = admit(table, 0, keys[row], now[0], arms[row])
        if table.size[0] == table.key.shape[1] < table.most:
            pause_at[0] = 0


def _has_room(counters: Counters, max_open: int) -> bool:
    return bool(counters.made[0] + 1 - counters.oldest[0] < max_open)


def naming(
    request: int, out: DecisionRows, writer: Writer, secret: Words, counters: Counters, now: Floats
) -> None:
    """Start a new decision: all that does not depend on its arm."""
    row, served = request % START, counters.decisions[0] + counters.retracted[0]
    sequence = out.sequence[row] = writer.sequence[0] = max(writer.sequence[0], served) + 1
    out.token[row], out.time[row] = ids.sign(secret, writer.own[0], sequence), now[0]
    out.source[row] = out.source[row] if request & ask.SOURCES else NO_SOURCE
    out.standing[row] = events.UNTRUSTED if request & ask.UNTAUGHT else events.LEARNED
    if request & ask.SINGLE:
        writer.length[0] = ids.spell(writer.text, writer.own[0], out.token[row], sequence)


def drawing(
    request: int,
    out: DecisionRows,
    memo: Floats,
    learner: LearnerInput,
    limit: Limit,
    counters: Counters,
    max_open: int,
) -> None:
    """Give a decision its arm. For a recorded one, only keep the draws in step."""
    row, subset, is_new = request % START, request & ask.SUBSET != 0, request & ask.RECORDED == 0
    learner.is_fresh[0] = is_new
    if is_new and request & ask.STICKY:
        call(limit.ask, 4 * row + _KEPT_ARM)
        arm = learner.positions[limit.answer[0]] if limit.answer[0] >= 0 else RETIRED
        if arm != RETIRED and (not subset or learner.availability.offered[arm]):
            out.arm[row], out.probability[row], out.tag[row] = limit.answer[0], 1.0, 0
            out.standing[row] = events.STICKY_REPEAT
    if out.standing[row] == events.STICKY_REPEAT or not (is_new or learner.lockstep):
        return
    in_step = learner.lockstep and not request & ask.DETACHED and _has_room(counters, max_open)
    in_step &= out.standing[row] != events.UNTRUSTED
    is_forecast = request & ask.DETACHED != 0 and out.standing[row] == events.LEARNED
    if (in_step or is_forecast) and out.source[row] != NO_SOURCE:
        call(limit.ask, 4 * row + _FORECAST)
        in_step &= limit.answer[0] != 0
        if is_forecast and not limit.answer[0]:  # until it is recorded, which settles it
            out.standing[row] = events.OVER_LIMIT
    for place in range(learner.memo_size, memo.shape[1]):  # the raw features
        learner.memo[0, place] = memo[row, place]
    if is_new and learner.reports:
        consulting(learning.REPORT + subset, learner)
    consulting((learning.DRAW if in_step else learning.DRAW_ALONE) + subset, learner)
    if is_new:
        arm, probability = learner.tickets.arm[0], learner.tickets.probability[0]
        if learner.reports and math.isnan(probability):
            probability = learner.chances[arm]
        out.arm[row], out.tag[row] = learner.keys[arm], learner.tickets.tag[0]
        out.probability[row] = 1.0 if probability > 1.0 else probability  # by rounding
        for place in range(memo.shape[1]):
            memo[row, place] = learner.memo[0, place]


def admitting(
    request: int,
    given: DecisionRows,
    writer: Ints,
    writers: ids.Writers,
    positions: Ints,
    limit: Limit,
    counters: Counters,
    max_open: int,
    pause_at: Ints,
) -> None:
    """Settle whether a decision counts. A rule that saw its reward would bias the means."""
    row = request % START
    if not 0 <= given.arm[row] < len(positions):
        raise ValueError("a recorded arm does not exist")
    standing, within = given.standing[row], True
    is_wanted = standing != events.UNTRUSTED and standing != events.STICKY_REPEAT
    if given.source[row] != NO_SOURCE and (is_wanted or request & ask.STICKY):
        call(limit.ask, 4 * row + _ADMIT)
        within = limit.answer[0] != 0
    if is_wanted:
        standing = events.LEARNED if _has_room(counters, max_open) else events.NO_ROOM
        # Only a copy that lags behind can have drawn an arm that is now retired.
        standing = events.UNTRUSTED if positions[given.arm[row]] == RETIRED else standing
        standing = given.standing[row] = standing if within else events.OVER_LIMIT
    counters.decisions[0] += 1
    counters.unlearned[0] += standing != events.LEARNED
    counters.no_room[0] += standing == events.NO_ROOM
    place = ids.writer_slot(writers, writer[0])
    writers.size[0] += writers.writer[place] == 0
    writers.writer[place] = writer[0]
    writers.latest[place] = max(writers.latest[place], given.sequence[row])
    is_news = standing == events.NO_ROOM and counters.no_room[0] % 100_000 == 1
    if is_news or 2 * writers.size[0] >= len(writers.writer):
        pause_at[0] = 0


def opening(
    request: int,
    given: DecisionRows,
    memo: Floats,
    writer: Ints,
    offer: Ints,
    ring: Ring,
    learner: LearnerInput,
    default: Floats,
) -> None:
    """Enter a decision in the ring, and commit the learner to it."""
    row, rows, counters = request % START, ring.rows, ring.counters
    number = counters.made[0] = counters.made[0] + 1
    counters.pending[0] += 1
    slot = slot_of(rows.time, number)
    rows.writer[slot], rows.sequence[slot] = writer[0], given.sequence[row]
    rows.arm[slot], rows.probability[slot] = given.arm[row], given.probability[row]
    rows.tag[slot], rows.time[slot] = given.tag[row], given.time[row]
    rows.source[slot], rows.offer[slot] = given.source[row], offer[0] * (request & ask.SUBSET != 0)
    rows.reward[slot], rows.status[slot] = math.nan, WAITING
    for place in range(memo.shape[1]):
        rows.memo[slot, place] = memo[row, place]
    index(ring.latest, ring.earlier, number, writer[0] + given.sequence[row])
    take_step(2 * number, learner, ring, default)


def deciding(
    request: int,
    out: DecisionRows,
    memo: Floats,
    writer: Writer,
    now: Floats,
    offer: Ints,
    outcome: Ints,
    ring: Ring,
    rules: Rules,
    quiet: Silence,
    writers: ids.Writers,
    secret: Words,
    signals: Signals,
    learner: LearnerInput,
    limit: Limit,
    close: Routine,
    presume: Routine,
) -> None:
    """Draw decisions and open them; or only draw, if `DETACHED`; or only open, if `RECORDED`."""
    flags, applies = request - request % (START * START), request & ask.DETACHED == 0
    flags += ask.SINGLE * (request % START == 1)
    counters, room, pause_at = ring.counters, rules.max_open, signals.pause_at
    made, current, positions = counters.made, writer.current, learner.positions
    if not request & ask.RECORDED:
        writer.current[0] = writer.own[0]
    for row in range(request // START % START, request % START):
        if applies:
            if made[0] >= pause_at[0]:
                outcome[0] = -row
                return
            if rules.infers_patience and made[0] >= quiet.review_at[0]:
                call(presume, REVIEW)
            patience = quiet.patience[0] if quiet.presuming[0] else rules.max_age
            closing_due(
                min(rules.max_age - 1, patience), ring, now, signals.clock, rules.window, close
            )
        if not request & ask.RECORDED:
            naming(flags + row, out, writer, secret, counters, now)
        drawing(flags + row, out, memo, learner, limit, counters, room)
        if applies:
            admitting(
                flags + row, out, current, writers, positions, limit, counters, room, pause_at
            )
            if out.standing[row] == events.LEARNED:
                opening(flags + row, out, memo, current, offer, ring, learner, quiet.default)
    outcome[0] = max(writer.length[0], 1)
