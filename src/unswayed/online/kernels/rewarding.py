"""Checking rewards and taking them."""

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints
from unswayed.online import events, ids
from unswayed.online.kernels import buffers as ask
from unswayed.online.kernels import silence
from unswayed.online.kernels.buffers import START, RewardRows, Writer
from unswayed.online.kernels.closing import RELEASE, closing_due, count_reward
from unswayed.online.kernels.learning import RETIRED, Totals
from unswayed.online.kernels.ring import (
    EXPIRED,
    HELD,
    RETRACTED,
    REWARDED_LATE,
    WAITING,
    Ring,
    find,
    slot_of,
)
from unswayed.online.kernels.rules import FAR_OUTSIDE, Rules, Signals

_SKEW = 300.0  # seconds by which a reward's time may precede its decision


def checking(
    request: int,
    given: RewardRows,
    ring: Ring,
    signer: ids.Signer,
    writers: ids.Writers,
    rules: Rules,
    now: Floats,
    outcome: Ints,
) -> None:
    """Find each reward's decision, or else refuse them all.

    One that is not in the ring gets its verdict here: `IGNORED`, `LATE` if it is forgotten, or
    `EARLY` if it has not been recorded.
    """
    is_trusted = request & (ask.LATEST | ask.RECORDED) != 0
    for row in range(request % START):
        writer, sequence, reason = given.writer[row], given.sequence[row], 0
        number = given.number[row] = find(ring, writer, sequence)
        if not request & (ask.TIMED | ask.RECORDED):
            given.time[row] = now[0]
        elif number and request & ask.TIMED:
            made_at = min(ring.rows.time[slot_of(ring.latest, number)], now[0])
            reason = ask.BAD_TIME * (given.time[row] < made_at - _SKEW)
        if not abs((given.reward[row] - rules.worst) / rules.reach) < FAR_OUTSIDE:
            reason = ask.BAD_REWARD
        if not number:
            place = ids.writer_slot(writers, writer)
            is_forgotten = sequence <= writers.forgotten[place]
            was_early = request & ask.RECORDED != 0 and given.verdict[row] == events.EARLY
            given.verdict[row] = events.LATE if is_forgotten else events.IGNORED
            if sequence > writers.latest[place]:  # this copy has not heard of it
                given.verdict[row] = events.EARLY
                if not (was_early or request & ask.DETACHED) or writer == signer.old_writer:
                    reason = ask.BAD_ID
        if not (is_trusted or ids.is_genuine(signer, writer, sequence, given.token[row])):
            reason = ask.BAD_ID
        if reason:
            outcome[0] = -(4 * row + reason)
            return


def taking(
    row: int,
    given: RewardRows,
    ring: Ring,
    rules: Rules,
    quiet: silence.Silence,
    signals: Signals,
    positions: Ints,
    totals: Totals,
    close: Routine,
) -> None:
    """Take one reward, and write its verdict."""
    number, rows, counters = given.number[row], ring.rows, ring.counters
    if not number:
        if given.verdict[row] == events.LATE and not counters.expired[0]:
            given.verdict[row] = events.REPEAT
        counters.late[0] += given.verdict[row] == events.LATE
        counters.repeats[0] += given.verdict[row] == events.REPEAT
        return
    slot, age = slot_of(rows.time, number), counters.made[0] - number
    status, arm = rows.status[slot], positions[rows.arm[slot]]
    if status != WAITING and status != EXPIRED:
        given.verdict[row] = events.IGNORED if status == RETRACTED else events.REPEAT
        counters.repeats[0] += status != RETRACTED
        return
    in_time = age < rules.max_age and given.time[row] < rows.time[slot] + rules.window
    if not (in_time and number >= signals.amendable[0]):
        given.verdict[row] = events.LATE
        rows.status[slot] = REWARDED_LATE if status == EXPIRED else status
        counters.late[0] += 1
        return
    scaled, default = (given.reward[row] - rules.worst) / rules.reach, quiet.default[0]
    reward = rows.reward[slot] = min(scaled, 1.0) if scaled > 0.0 else 0.0
    counters.clipped[0] += reward != scaled
    verdict = events.ACCEPTED if reward == scaled else events.CLIPPED
    given.verdict[row] = events.FOR_RETIRED_ARM if arm == RETIRED else verdict
    silence.note_report(quiet, reward, age, rules.infers_default)
    if quiet.default[0] != default and counters.expired[0]:
        signals.stale[0] = signals.pause_at[0] = 0
    if status == EXPIRED:  # the learner has had the default, and a replay will put that right
        signals.stale[0], signals.pause_at[0] = min(signals.stale[0], number), 0
        counters.expired[0] -= 1
        count_reward(ring, slot, positions)
        if arm != RETIRED:
            totals.silent[arm] -= 1
            totals.earned[arm] += reward
        return
    rows.status[slot] = HELD
    counters.held[0] += 1
    if not (rules.holds or (quiet.presuming[0] and age < quiet.patience[0])):
        call(close, number)


def rewarding(
    request: int,
    given: RewardRows,
    writer: Writer,
    now: Floats,
    outcome: Ints,
    ring: Ring,
    rules: Rules,
    quiet: silence.Silence,
    writers: ids.Writers,
    signer: ids.Signer,
    signals: Signals,
    positions: Ints,
    totals: Totals,
    close: Routine,
    presume: Routine,
) -> None:
    """Close what is due, then take all the rewards and write their verdicts; or refuse them all."""
    if request & ask.LATEST:
        given.writer[0], given.sequence[0] = writer.own[0], writer.sequence[0]
    outcome[0] = 0
    checking(request, given, ring, signer, writers, rules, now, outcome)
    if outcome[0] or request & ask.CHECK_ONLY:
        return
    closing_due(rules.max_age, ring, now, signals.clock, rules.window, close)
    for row in range(request % START):
        taking(row, given, ring, rules, quiet, signals, positions, totals, close)
        if quiet.presuming[0] and silence.unanswered(ring.counters) < silence.EVIDENCE:
            call(presume, RELEASE)
    outcome[0] = given.verdict[0]
