"""A policy's whole state and what can be done to it, with no thought of threads or files."""

import logging
import math
import reprlib
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.routine import Routine
from unswayed.bandits.learners.base import Learner
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.errors import InputError
from unswayed.core.streams import Role, stream_keys
from unswayed.online import book
from unswayed.online.book import ACCEPTED, CHUNK, Book
from unswayed.online.decisions import Decisions, parse_id, stem_of, unknown_id
from unswayed.online.player import Player
from unswayed.online.settings import Arm, Settings, check_arms

_LOG = logging.getLogger("unswayed")
_ARM_TYPES = str, int, np.integer


def quick(array: NDArray[Any]) -> Any:
    """A view that Python reads and writes several times faster than it does the array."""
    return array.data


class Engine:
    """Every method that raises `InputError` does so before it has changed anything."""

    def __init__(self, learner: Learner, arms: list[Arm], settings: Settings) -> None:
        self.learner, self.settings = learner, settings
        self.lineage = secrets.token_hex(4)
        self.desk = desk = book.blank_desk()
        self._now = quick(desk.now)
        self.chosen = tuple(map(quick, desk.choices))
        self.answered = tuple(map(quick, desk.answers))
        self.timed = settings.window is not None
        self.plain = not self.timed  # whether `issue` and `answer` add nothing to their kernels
        self._rules = book.Rules(
            *settings.reward_range,
            worst=settings.worst,
            window=settings.window or math.inf,
            holds=self.timed,
            max_pending=settings.max_pending,
        )
        blank = book.blank_book(len(arms))
        self.tally, self.made = blank.tally, quick(blank.tally.decisions)
        self._late_to_report = 1
        counters = stream_keys(settings.seed or 0, Role.LEARNER, range(1))
        self.bind(arms, Player(learner, len(arms), settings.span, counters, blank.tally), blank)
        self.diverge()

    def bind(self, arms: list[Arm], player: Player, pages: Book) -> None:
        """Point the kernels at these arrays."""
        among = bool(player.shelf.missed.any())
        issue = self._issuer(player, pages, among)
        check = Routine(book.checking, pages, self._rules, self.desk)
        take = Routine(book.answering, pages, self._rules, self.desk, player.pupil, check)
        self.arms, self.player, self.book = arms, player, pages
        self._positions = {arm: position for position, arm in enumerate(arms)}
        whole = all(type(arm) is int and abs(arm) < 2**63 for arm in arms)
        self._labels = np.array(arms, np.int64 if whole else object)
        self._among, self._check = among, check.run
        self.issue_kernel, self._issuing = issue.direct, issue
        self.answer_kernel, self._answering = take.direct, take
        self.full_at = 0

    def _issuer(self, player: Player, pages: Book, among: bool) -> Routine:
        choose = player.choose_among if among else player.choose
        peek, chances = choose, player.chances[:0]
        if self.settings.costly_probabilities:
            peek, chances = player.peek_among if among else player.peek, player.chances
        shared = pages, self._rules, self.desk, player.pupil
        return Routine(book.issuing, *shared, choose, peek, chances)

    def diverge(self, draws: bool = True) -> None:
        """Stop sharing future ids, and unless seeded future `draws`, with any other copy."""
        self.desk.choices.token[:] = token = secrets.randbits(64)
        self._sign_with(token)
        if draws and self.settings.seed is None:
            self.player.counters[0] = secrets.randbits(64)

    def _sign_with(self, token: int) -> None:
        self.token, self.stem = token, stem_of(self.lineage, token)
        self.latest_id, self.latest_number = self.stem, 0  # no caller holds this very string

    def issue(self, count: int) -> None:
        """Make up to `CHUNK` decisions, and leave them on the desk."""
        if self.made[0] >= self.full_at:
            self._make_room()
        if self.timed:
            self._now[0] = time.time()
        self.issue_kernel(count)

    def _make_room(self) -> None:
        capacity, oldest = len(self.book.status), int(self.tally.oldest[0])
        if self.made[0] + CHUNK - oldest >= capacity and capacity < self.settings.max_pending:
            capacity, among = 2 * capacity, self._among
            self.bind(self.arms, self.player, book.resized(self.book, capacity))
            if among:
                self._use_among()
        self.full_at = oldest + capacity - CHUNK if capacity < self.settings.max_pending else 2**63

    def _use_among(self) -> None:
        issue = self._issuer(self.player, self.book, among=True)
        self._among, self.issue_kernel, self._issuing = True, issue.direct, issue

    def answer(self, count: int) -> None:
        """Close what is overdue, then take the `count` rewards on the desk unless one is bad."""
        if self.timed:
            self._now[0] = time.time()
        self.answer_kernel(count)

    def positions(self, arms: Iterable[Arm]) -> list[int]:
        found, known = [], self._positions
        for arm in arms:
            kind = type(arm)
            if kind not in (str, int) and (kind is bool or not isinstance(arm, _ARM_TYPES)):
                raise InputError(f"an arm is a string or an integer, not {reprlib.repr(arm)}")
            if arm not in known:
                raise InputError(f"unknown arm {arm!r}; the arms are {reprlib.repr(self.arms)}")
            found.append(known[arm])
        return found

    def mask(self, available: list[Arm] | None) -> NDArray[np.bool_]:
        if available is None:
            return np.ones(len(self.arms), bool)
        if not available:
            raise InputError("available is empty; there must be an arm to choose")
        mask = np.zeros(len(self.arms), bool)
        mask.put(self.positions(available), True)
        return mask

    @contextmanager
    def offering(self, mask: NDArray[np.bool_]) -> Iterator[None]:
        """Within this block, at least one decision is made, among the arms in `mask`."""
        if not (self._among or mask.all()):
            self._use_among()
        available = self.player.shelf.available
        try:
            available[:] = mask
            yield
        finally:
            available.fill(True)

    def choose_many(self, count: int) -> Decisions:
        made = self.desk.choices
        sources = made.arm, made.probability, made.token, made.number
        columns: list[NDArray[Any]] = [np.empty(count, source.dtype) for source in sources]
        for start in range(0, count, CHUNK):
            size = min(CHUNK, count - start)
            self.issue(size)
            for column, source in zip(columns, sources, strict=True):
                column[start : start + size] = source[:size]
        arms, probabilities, tokens, numbers = columns
        return Decisions(self._labels[arms], probabilities, self.lineage, tokens, numbers)

    def parse(self, text: Any) -> tuple[int, int]:
        """`parse_id`, with a short cut for the ids of this very engine."""
        if type(text) is str:
            stem, _, digits = text.rpartition("-")
            if stem == self.stem and digits.isdecimal() and len(digits) <= 18:
                return self.token, int(digits)
        return parse_id(text, self.lineage)

    def update_many(self, tokens: Words, numbers: Ints, rewards: Floats) -> NDArray[np.bool_]:
        answers, accepted = self.desk.answers, np.empty(len(numbers), bool)
        # A chunk checks itself, but no chunk may be taken until all of them have passed.
        for step in (self._check, self.answer) if len(numbers) > CHUNK else (self.answer,):
            for start in range(0, len(numbers), CHUNK):
                rows, size = slice(start, start + CHUNK), min(CHUNK, len(numbers) - start)
                answers.token[:size], answers.number[:size] = tokens[rows], numbers[rows]
                answers.reward[:size] = rewards[rows]
                step(size)
                self.review()
                accepted[rows] = answers.verdict[:size] == ACCEPTED
        return accepted

    def review(self) -> None:
        """Raise if the rewards on the desk were refused, and report late ones now and then."""
        if (verdict := self.desk.answers.verdict[0]) < 0:
            number, token, _, reward = (column[-1 - verdict] for column in self.answered)
            if self._rules.low <= reward <= self._rules.high:
                raise unknown_id(f"{stem_of(self.lineage, token)}-{number}")
            raise self.bad_reward(reward)
        if (late := int(self.tally.late[0])) >= self._late_to_report:
            self._late_to_report = 10 ** len(str(late))
            _LOG.warning(
                "%d reward(s) came after their decisions had been counted as the worst reward; "
                "if that is common, raise the policy's window or max_pending",
                late,
            )

    def bad_reward(self, reward: object) -> InputError:
        limits = self.settings.reward_range
        return InputError(f"a reward is a number in the range {limits}, not {reprlib.repr(reward)}")

    def probabilities(self, mask: NDArray[np.bool_]) -> Floats:
        player = self.player
        peek = player.peek_among if self._among or not mask.all() else player.peek
        player.shelf.available[:] = mask
        try:
            peek.run(self.made[0] + 1)
        finally:
            player.shelf.available[:] = True
        return player.chances

    def change_arms(self, added: list[Arm], retired: list[int]) -> None:
        """Drop the arms at the positions `retired`, and put `added` after the others."""
        kept = np.delete(np.arange(len(self.arms)), retired)
        arms = check_arms([self.arms[position] for position in kept] + added)
        old, pages = self.player, self.book
        player = Player(self.learner, len(arms), self.settings.span, old.counters, pages.tally)
        player.inherit(old, kept)
        closed = np.pad(pages.closed[kept], (0, len(added)))
        earned = np.pad(pages.earned[kept], (0, len(added)))
        moved = np.full(len(self.arms) + 1, book.RETIRED)  # the last entry keeps RETIRED as it is
        moved[kept] = np.arange(len(kept))
        self.bind(arms, player, pages._replace(closed=closed, earned=earned))
        if retired:
            pages.choices.arm[:] = moved[pages.choices.arm]
