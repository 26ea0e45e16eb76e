"""The book of recent decisions, and the kernels that open and close them.

Decision n lives in slot n mod capacity of a ring, so an id is found without a search and memory
stays flat. These kernels reach the learner through `call`: they are compiled once for all.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import Tickets
from unswayed.core.arrays import Floats, Ints, Words, position

CHUNK = 2048  # the most decisions or rewards that one call of a kernel takes
FIRST_CAPACITY = 8 * CHUNK

# What has become of a decision. These values and the verdicts are stored in files.
FORGOTTEN, WAITING, HELD, REWARDED, EXPIRED, REWARDED_LATE = range(6)
# What became of a reward. A batch that is refused has −1 − (the culprit's index) in its first row.
ACCEPTED, FOR_RETIRED_ARM, REPEAT, LATE = range(4)
RETIRED = -1  # in place of a decision's arm


class Counts(NamedTuple):
    """What a policy has seen. `decisions` is the sum of the next four."""

    decisions: int
    updates: int  # rewards applied
    pending: int  # decisions still open, with or without a reward
    expired: int  # closed unanswered, and counted as the worst reward
    retired: int  # rewards dropped because their arm had been retired
    late: int  # rewards that came after their decision had expired
    repeats: int  # further rewards for a decision that had one


class Tally(NamedTuple):
    """`Counts`, and two more, as arrays of one number that kernels can change."""

    decisions: Ints
    updates: Ints
    pending: Ints
    expired: Ints
    retired: Ints
    late: Ints
    repeats: Ints
    oldest: Ints  # the first decision that is still open, or else the next to be made
    last_expired: Ints


class Choices(NamedTuple):
    number: Ints
    token: Words
    arm: Ints
    probability: Floats
    tag: Ints
    time: Floats


class Answers(NamedTuple):
    number: Ints
    token: Words
    verdict: Ints
    reward: Floats


# A row of each, as the journal stores it.
CHOICE = np.dtype({"names": Choices._fields, "formats": ["<i8", "<u8", "<i8", "<f8", "<i8", "<f8"]})
ANSWER = np.dtype({"names": Answers._fields, "formats": ["<i8", "<u8", "<i8", "<f8"]})


class Book(NamedTuple):
    choices: Choices  # the ring; its length is a power of two
    status: NDArray[np.int8]
    held: Floats  # scaled rewards
    tally: Tally
    closed: Ints  # for each arm
    earned: Floats


class Rules(NamedTuple):
    low: float
    high: float
    worst: float
    window: float  # infinite where there is none
    holds: bool  # whether rewards wait for the window to close
    max_pending: int


class Pupil(NamedTuple):
    """The way in to the learner."""

    tickets: Tickets
    observed: Floats
    update: Routine


class Desk(NamedTuple):
    """Where Python and the kernels hand things over."""

    choices: Choices
    answers: Answers
    now: Floats
    replaying: NDArray[np.bool_]  # the desk holds an event from the journal
    choice_words: Ints  # the memory of `choices`, a column to a row, for copying it at once
    answer_words: Ints


def _table(row: np.dtype[np.void], rows: int) -> tuple[Ints, list[NDArray[np.generic]]]:
    """A block of words, and a view of it for each field."""
    words = np.zeros((row.itemsize // 8, rows + 8), np.int64)  # + 8 spreads them over cache sets
    return words, [line[:rows].view(row[field].type) for field, line in enumerate(words)]


def _blank_ring(capacity: int) -> tuple[Choices, NDArray[np.int8], Floats]:
    choices = Choices._make(_table(CHOICE, capacity)[1])
    return choices, np.zeros(capacity, np.int8), np.zeros(capacity)


def blank_book(arms: int) -> Book:
    tally = Tally._make(np.zeros((len(Tally._fields), 1), np.int64))
    tally.oldest[0] = 1
    return Book(*_blank_ring(FIRST_CAPACITY), tally, np.zeros(arms, np.int64), np.zeros(arms))


def blank_desk() -> Desk:
    (choice_words, choices), (answer_words, answers) = _table(CHOICE, CHUNK), _table(ANSWER, CHUNK)
    tables = Choices._make(choices), Answers._make(answers)
    return Desk(*tables, np.zeros(1), np.zeros(1, bool), choice_words, answer_words)


def recent(book: Book, count: int) -> Ints:
    """The numbers of the last `count` decisions, or of all if there are fewer."""
    made = int(book.tally.decisions[0])
    return np.arange(max(made - count, 0) + 1, made + 1)


def resized(book: Book, capacity: int) -> Book:
    """The same book with a larger ring."""
    numbers = recent(book, len(book.status))
    larger = Book(*_blank_ring(capacity), book.tally, book.closed, book.earned)
    old_slots, new_slots = numbers % len(book.status), numbers % capacity
    columns = ((*pages.choices, pages.status, pages.held) for pages in (book, larger))
    for old, new in zip(*columns, strict=True):
        new[new_slots] = old[old_slots]
    return larger


def slot_of(book: Book, number: int) -> int:
    return position(number & (len(book.status) - 1))


def close(book: Book, number: int, pupil: Pupil) -> None:
    """Teach the learner an open decision's reward, or the worst one if none has come."""
    slot, tally = slot_of(book, number), book.tally
    arm, answered = book.choices.arm[slot], book.status[slot] == HELD
    if arm != RETIRED:
        pupil.tickets.arm[0] = arm
        pupil.tickets.probability[0] = book.choices.probability[slot]
        pupil.tickets.tag[0] = book.choices.tag[slot]
        pupil.observed[0] = book.held[slot] if answered else 0.0
        call(pupil.update, tally.decisions[0])
        book.closed[arm] += 1
        book.earned[arm] += pupil.observed[0]
    book.status[slot] = REWARDED if answered else EXPIRED
    tally.pending[0] -= 1
    if not answered:
        tally.expired[0] += 1
        tally.last_expired[0] = number
    elif arm == RETIRED:
        tally.retired[0] += 1
    else:
        tally.updates[0] += 1
    while tally.oldest[0] <= tally.decisions[0]:
        if book.status[slot_of(book, tally.oldest[0])] < REWARDED:
            break
        tally.oldest[0] += 1


def close_overdue(book: Book, rules: Rules, pupil: Pupil, now: float, room: int) -> None:
    """Close decisions whose window has passed, and those that `room` more would make too old."""
    tally = book.tally
    while tally.pending[0]:
        oldest = tally.oldest[0]
        too_old = tally.decisions[0] + room - oldest >= rules.max_pending
        if not too_old and now < book.choices.time[slot_of(book, oldest)] + rules.window:
            break
        close(book, oldest, pupil)


def issuing(
    count: int,
    book: Book,
    rules: Rules,
    desk: Desk,
    pupil: Pupil,
    choose: Routine,
    peek: Routine,
    chances: Floats,
) -> None:
    """Make `count` decisions, with the tokens on the desk. Given `chances`, `peek` fills them."""
    tally, tickets, out, ring = book.tally, pupil.tickets, desk.choices, book.choices
    for row in range(count):
        close_overdue(book, rules, pupil, desk.now[0], 1)
        t = tally.decisions[0] + 1
        if len(chances) and not desk.replaying[0]:
            call(peek, t)
        call(choose, t)
        if not desk.replaying[0]:
            arm, probability = tickets.arm[0], tickets.probability[0]
            if len(chances) and math.isnan(probability):
                probability = chances[arm]
            out.number[row], out.arm[row], out.probability[row] = t, arm, probability
            out.tag[row], out.time[row] = tickets.tag[0], desk.now[0]
        elif not 0 <= out.arm[row] < len(book.closed):
            raise ValueError("a recorded arm does not exist")
        slot = slot_of(book, t)
        ring.number[slot], ring.token[slot], ring.arm[slot] = t, out.token[row], out.arm[row]
        ring.probability[slot], ring.tag[slot] = out.probability[row], out.tag[row]
        ring.time[slot], book.status[slot] = desk.now[0], WAITING
        tally.decisions[0] = t
        tally.pending[0] += 1


def checking(count: int, book: Book, rules: Rules, desk: Desk) -> None:
    """Refuse the rewards if one is out of range or its id was never issued."""
    answers = desk.answers
    answers.verdict[0] = ACCEPTED
    for row in range(count):
        number, ring = answers.number[row], book.choices
        slot = slot_of(book, number)
        # The token of a long-closed decision is gone, and a reward for it teaches nothing.
        # So a replay trusts the journal: its writer may have forgotten more than this book has.
        known = ring.number[slot] == number and not desk.replaying[0]
        forged = known and ring.token[slot] != answers.token[row]
        issued = 1 <= number <= book.tally.decisions[0] and not forged
        if not (issued and rules.low <= answers.reward[row] <= rules.high):
            answers.verdict[0] = -1 - row
            return


def take_reward(book: Book, rules: Rules, pupil: Pupil, number: int, reward: float) -> int:
    tally, slot = book.tally, slot_of(book, number)
    status = book.status[slot] if tally.decisions[0] - number < len(book.status) else FORGOTTEN
    if status == WAITING:
        book.status[slot] = HELD
        book.held[slot] = abs(reward - rules.worst) / (rules.high - rules.low)
        if not rules.holds:
            close(book, number, pupil)
        return FOR_RETIRED_ARM if book.choices.arm[slot] == RETIRED else ACCEPTED
    if status == EXPIRED:
        book.status[slot] = REWARDED_LATE
    if status == EXPIRED or (status == FORGOTTEN and number <= tally.last_expired[0]):
        tally.late[0] += 1
        return LATE
    tally.repeats[0] += 1
    return REPEAT


def answering(
    count: int, book: Book, rules: Rules, desk: Desk, pupil: Pupil, check: Routine
) -> None:
    """Take all `count` rewards on the desk and write their verdicts, or take none."""
    answers = desk.answers
    call(check, count)
    if answers.verdict[0] < 0:
        return
    close_overdue(book, rules, pupil, desk.now[0], 0)
    for row in range(count):
        number, reward = answers.number[row], answers.reward[row]
        answers.verdict[row] = take_reward(book, rules, pupil, number, reward)
