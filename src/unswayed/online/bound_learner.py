"""A learner as a batch of one run, bound to the routines that the simulator runs."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.routine import Routine
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import Game, blank_offer
from unswayed.bandits.history import Rows, teach
from unswayed.bandits.learners.base import Learner, Statistics, arrays_of
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.errors import InputError
from unswayed.online.bound_features import BoundFeatures
from unswayed.online.events import ArmsChanged, Change, Reconfigured, WarmStarted, unpack_offer
from unswayed.online.features import encoded_size
from unswayed.online.kernels import learning
from unswayed.online.kernels.learning import COMMIT, DRAW, REPORT, UPDATE, Availability, Totals
from unswayed.online.kernels.wiring import Parts
from unswayed.online.settings import Settings
from unswayed.storage.archive import Arrays, Contents

_MOST_REHEARSED = 10_000_000  # rounds of a warm start, for a learner that takes them one by one
_KEEP_STATISTICS = {"budget", "randomised"}  # settings that can change without a new start


class BoundLearner:
    """A fresh learner for the arms `keys`, of the `known` that there have been."""

    def __init__(
        self, learner: Learner, settings: Settings, keys: Ints, known: int, own_stream: Words
    ) -> None:
        self.learner, self.settings, arms = learner, settings, len(keys)
        self.can = learner.capabilities
        self._game = game = _game(learner, settings, arms)
        own, raw = learner.memo_size(game), len(settings.features) * (1 + settings.shared)
        memo = np.zeros((1, own + raw))
        self.state, stream = learner.start(game), np.zeros(1, np.uint64)
        self._stages = stages = LearnerRoutines(
            learner, self.state, stream, game, memo=memo[:, :own]
        )
        self.features = BoundFeatures(stages, memo, game, settings) if raw else None
        positions = np.full(known, learning.RETIRED)
        positions[keys] = np.arange(arms)
        closed, silent, offers, missed = np.zeros((4, arms), np.int64)
        uneven, rounds, taught, is_fresh = np.zeros((4, 1), np.int64)
        self.input = learning.LearnerInput(
            tickets=stages.tickets,
            memo=memo,
            memo_size=own,
            is_fresh=is_fresh,
            observed=stages.observed,
            chances=np.zeros(arms),
            stream=stream,
            own_stream=own_stream,
            lockstep=settings.seed is not None or not self.can.replays,
            reports=settings.costly_probabilities or learner.reports_probabilities,
            counts_offers=self.can.counts_offers,
            keys=keys,
            positions=positions,
            totals=Totals(closed, silent, np.zeros(arms)),
            availability=Availability(np.ones(arms, bool), offers, missed, np.zeros(arms)),
            uneven=uneven,
            rounds=rounds,
            taught=taught,
            inherited=np.zeros(1, np.int64),
            upkeeps=stages.upkeeps,
            reported_at=np.array([-1]),
            keeps_chances=learner.reports_probabilities and not self.can.contextual,
            routines=np.zeros(learning.ROUTINES, np.int64),
        )
        self._routines: dict[int, Routine] = {}  # kept alive here
        commit = stages.commit if learner.implements("commit") else stages.keep_up
        self._enter(COMMIT, self.features.committing(is_fresh, commit) if self.features else commit)
        self._enter(UPDATE, stages.update)
        self._at = np.zeros(2, np.int64)
        self._replaying: tuple[Any, Any] = None, None  # a ring, and the routine for it
        self.prepare(subset=False)

    def require(self, capability: str, wish: str) -> None:
        if not getattr(self.can, capability):
            raise InputError(f"{self.learner!r} cannot {wish}")

    def prepare(self, subset: bool) -> None:
        """Compile what a choice needs, among every arm or a subset."""
        self._bind(DRAW, subset)
        if self.input.reports:
            self._bind(REPORT, subset)

    def _bind(self, routine: int, restricted: bool) -> None:
        if routine + restricted in self._routines:
            return
        offer = self.features.offer if self.features else blank_offer(1, len(self.input.keys))
        if restricted:
            self.require("subsets", "choose among only some of its arms")
            offer = offer._replace(availability=self.input.availability.offers, restricted=(0,))
        if routine == REPORT:
            self.require("probabilities", "report its probabilities")
            bound = self._stages.probabilities(offer, self.input.chances)
        else:
            bound = self._stages.draw(offer)
        if restricted:
            self._enter(learning.COUNT_OFFERS, Routine(learning.counting_offers, self.input))
            self._enter(learning.RECORD_OFFER, Routine(learning.recording_offer, self.input))
        self._enter(
            routine + restricted, self.features.around(bound, offer) if self.features else bound
        )

    def _enter(self, place: int, routine: Routine) -> None:
        self._routines[place], self.input.routines[place] = routine, routine.address

    def offer(self, offered: NDArray[np.bool_]) -> None:
        """Load the arms that kernels will see when they are told of a subset."""
        self.prepare(subset=True)
        self.input.availability.offered[:] = offered

    def probabilities(self, subset: bool) -> Floats:
        self._bind(REPORT, subset or bool(self.input.uneven[0]))
        self.consult.run(REPORT + subset)
        return np.minimum(self.input.chances, 1.0)

    @cached_property
    def consult(self) -> Routine:
        return Routine(learning.consulting, self.input)

    def sums(self, default: float) -> Floats:
        """Each arm's scaled rewards, with `default` for the unanswered."""
        totals = self.input.totals
        return totals.earned + default * totals.silent

    def _beside(self) -> Arrays:
        """Views of what is counted beside the learner."""
        counted, available = self.input, self.input.availability
        per_arm = {"missed": available.missed, "missed_share": available.missed_share}
        shared = {"stream": counted.stream, "rounds": counted.rounds, "taught": counted.taught}
        scales = self.features.learned() if self.features else {}
        return _grouped(arms=counted.totals._asdict() | per_arm, progress=shared, features=scales)

    def saved(self) -> Arrays:
        """A copy of all that has been learned, in a form that any release can read."""
        learned = self.learner.statistics(self.state)
        keys = {
            "arms/key": self.input.keys,
            "progress/known": np.array([len(self.input.positions)]),
            "progress/inherited": self.input.inherited,
        }
        arrays = keys | self._beside() | _grouped(per_arm=learned.per_arm, shared=learned.shared)
        return {name: array.copy() for name, array in arrays.items()}

    @classmethod
    def restored(
        cls, learner: Learner, settings: Settings, saved: Arrays, own_stream: Words
    ) -> Self:
        bound = cls(
            learner, settings, saved["arms/key"], saved["progress/known"].item(), own_stream
        )
        bound._load(saved)
        return bound

    def rewind(self, saved: Arrays) -> None:
        """Go back to what was `saved` with the same learner and arms."""
        fresh = arrays_of(self.learner.start(self._game))
        for name, array in arrays_of(self.state).items():
            array[...] = fresh[name]
        self.input.uneven[0], self.input.reported_at[0] = 0, -1
        self._load(saved)

    def _load(self, saved: Arrays) -> None:
        for name, view in self._beside().items():
            view[:] = saved[name].reshape(view.shape)
        self._inherit(inherited(saved))
        groups = Contents({}, saved)
        self._resume(Statistics(groups.group("per_arm"), groups.group("shared")))

    def _inherit(self, made: int) -> None:
        """Prepare to learn from the first `made` decisions, which another learner drew."""
        self.input.inherited[0], tickets = made, self.input.tickets
        if made and self.can.warm_starts and learning.IMPOSE not in self._routines:
            impose = self._stages.impose(tickets.arm, tickets.probability, self.input.observed)
            self._enter(learning.IMPOSE, impose)

    def replay(self, parts: Parts, offers: dict[int, bytes], start: int, stop: int) -> None:
        """Take some of the ring's steps again."""
        ring, at = parts.ring, self._at
        if self._replaying[0] is not ring:
            take = Routine(learning.stepping, self.input, ring.rows, parts.silence.default)
            routines = self.input.lockstep, self.consult, take
            self._replaying = (
                ring,
                Routine(learning.replaying, ring.rows, ring.steps, at, *routines),
            )
        at[:], replaying = (start, 0), self._replaying[1]
        replaying.run(stop)
        while at[0] < stop:
            self.offer(unpack_offer(offers[at[1]], len(self.input.keys)))
            replaying.run(stop)

    def _resume(self, learned: Statistics) -> None:
        self.learner.restore(self.state, learned)
        self.input.is_fresh[0] = 0
        if (
            self.learner.implements("rebuild") and self.input.rounds[0]
        ):  # or it is as `start` left it
            self._stages.rebuild.run(self.input.rounds.item())
        self.note_absences()

    def note_absences(self) -> None:
        """If an arm has missed a choice, tell the learner of the offers from now on."""
        if self.input.counts_offers and self.input.availability.missed.any():
            self.prepare(subset=True)
            self.input.uneven[0] = 1

    def after(self, change: Change, default: float, made: int) -> BoundLearner:
        """The learner that a change leads to. If that is refused, this one is as it was."""
        match change:
            case ArmsChanged(_, added, retired):
                return self._with_arms(len(added), retired)
            case Reconfigured(_, learner, settings):
                return self._as(learner, settings, default, made)
            case WarmStarted(_, keys, some_counts, some_sums):
                totals, places = self.input.totals, self.input.positions[keys]
                counts, sums = np.zeros_like(totals.closed), np.zeros_like(totals.earned)
                counts[places], sums[places] = some_counts, some_sums
                if self.can.contextual:
                    self._relive(change.table(len(self.settings.features)))
                else:
                    self._absorb(counts, sums)
                totals.closed[:] += counts
                totals.earned[:] += sums
                return self

    def _with_arms(self, added: int, retired: list[int]) -> BoundLearner:
        self.require(*("subsets", "add arms") if added else ("retires_arms", "retire arms"))
        old, learned = self.input, self.learner.statistics(self.state)
        if not (learned.per_arm or (self.can.contextual and self.settings.shared)):
            raise InputError(f"{self.learner!r} cannot add or retire arms: no `per_arm` statistics")
        kept, known = np.ones(len(old.keys), bool), len(old.positions)
        kept[old.positions[retired]] = False
        keys = np.concatenate([old.keys[kept], np.arange(known, known + added)])
        new = BoundLearner(self.learner, self.settings, keys, known + added, old.own_stream)
        stay, before = len(keys) - added, self._beside()
        new.input.availability.missed[stay:] = old.rounds[0]
        new.input.availability.missed_share[stay:] = 1.0
        for name, view in new._beside().items():
            view[:stay] = before[name][kept] if name.startswith("arms/") else before[name]
        fresh = self.learner.statistics(new.state).per_arm
        per_arm = {n: _joined(v[kept], fresh[n][stay:]) for n, v in learned.per_arm.items()}
        new._inherit(old.inherited.item())
        new._resume(Statistics(per_arm, learned.shared))
        return new

    def _as(self, learner: Learner, settings: Settings, default: float, made: int) -> BoundLearner:
        """Another budget keeps the statistics. Any other learner starts from the arms' totals."""
        old, ours, theirs = self.input, self.learner.settings(), learner.settings()
        is_alike = type(learner) is type(self.learner) and all(
            np.array_equal(ours[name], theirs[name]) for name in ours.keys() - _KEEP_STATISTICS
        )
        if is_alike and settings.shared == self.settings.shared:
            return self.restored(learner, settings, self.saved(), old.own_stream)
        new = BoundLearner(learner, settings, old.keys, len(old.positions), old.own_stream)
        new.input.stream[:] = old.stream
        if is_alike and not old.rounds[0]:  # it has become shared, or ceased to be, while unused
            return new
        if new.can.contextual or new.input.memo.shape != old.memo.shape:
            raise InputError(
                f"{learner!r} cannot take over from {self.learner!r}; "
                "make a new policy, and warm_start it from this one's log"
            )
        new._absorb(old.totals.closed, self.sums(default))
        new._inherit(made)
        for ours_now, theirs_now in zip(old.totals, new.input.totals, strict=True):
            theirs_now[:] = ours_now
        return new

    def _relive(self, rows: Floats) -> None:
        """Teach past decisions, each an arm's key, a scaled reward and the raw features."""
        assert self.features
        counted = self.input
        if ((arms := counted.positions[rows[:, 0].astype(np.int64)]) < 0).any():
            raise ValueError("a recorded arm does not exist")
        self.features.teach(counted.rounds.item(), arms, rows[:, 1].copy(), rows[:, 2:].copy())
        counted.rounds[0] += len(rows)
        counted.taught[0] += len(rows)

    def _absorb(self, counts: Ints, sums: Floats) -> None:
        """Teach past results. An arm that has none counts as not having been on offer."""
        counted, most = self.input, math.inf if self.can.absorbs else _MOST_REHEARSED
        fewer = np.ceil(counts * min(most / max(int(counts.sum()), 1), 1.0)).astype(np.int64)
        if not self.can.warm_starts:
            Routine(learning.rehearsing, counted, fewer, sums / np.maximum(counts, 1)).run()
        elif len(arms := np.flatnonzero(counts)):
            rows = Rows(arms, sums[arms] * (fewer[arms] / counts[arms]), fewer[arms].astype(float))
            for _ in teach(self._stages, rows, len(counts), counted.rounds.item()):
                pass
            counted.rounds[0] += rows.pulls
            counted.taught[0] += rows.pulls
            counted.availability.missed[counts == 0] += rows.pulls * self.can.subsets
            self.note_absences()


def _game(learner: Learner, settings: Settings, arms: int) -> Game:
    if learner.capabilities.contextual and not settings.features:
        raise InputError(f'{learner.name} needs features=, such as ["age", "visits"] or 10')
    size = encoded_size(settings.features)
    return Game(runs=1, arms=arms, span=settings.span, features=size, shared=settings.shared)


def inherited(saved: Arrays) -> int:
    """How many decisions had been made when the saved learner took over from another."""
    return int(np.asarray(saved.get("progress/inherited", 0)).item())


def _grouped(**groups: Arrays) -> Arrays:
    return {f"{group}/{n}": array for group, some in groups.items() for n, array in some.items()}


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """A learner may pad ragged statistics to the widest arm's."""
    shape = np.maximum(first.shape[1:], second.shape[1:]).astype(int)
    joined = np.zeros((len(first) + len(second), *shape), first.dtype)
    joined[tuple(map(slice, first.shape))] = first
    joined[len(first) :][tuple(map(slice, second.shape))] = second
    return joined
