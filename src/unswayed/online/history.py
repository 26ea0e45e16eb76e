"""Rebuilding the learner when the past changes, by a retraction or a reward that was delayed.

The ring keeps the steps that the learner took, and this keeps checkpoints among them. Taking the
steps again from a checkpoint gives the learner that there would have been, whatever its kind.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from unswayed.bandits.learners.base import Learner
from unswayed.online.bound_learner import BoundLearner
from unswayed.online.events import Change
from unswayed.online.kernels.ring import Ring, between
from unswayed.online.kernels.wiring import Parts
from unswayed.online.settings import Settings
from unswayed.storage.archive import Arrays

_CHECKPOINTS = 4  # within `max_retractable` decisions
_LEAST_SPACING = 4096  # decisions


class Checkpoint(NamedTuple):
    learner: Learner
    settings: Settings
    arrays: Arrays

    @classmethod
    def of(cls, bound: BoundLearner) -> Checkpoint:
        return cls(bound.learner, bound.settings, bound.saved())


class Mark(NamedTuple):
    """A place among the steps: a change that was made there, a checkpoint after it, or both."""

    steps: int
    made: int
    oldest: int
    change: Change | None
    checkpoint: Checkpoint | None


@dataclass
class History:
    """The first of `marks` always has a checkpoint. `offers` are the subsets that rows refer to."""

    marks: list[Mark] = field(default_factory=list)
    offers: dict[int, bytes] = field(default_factory=dict)

    def mark(self, ring: Ring, change: Change | None, checkpoint: Checkpoint | None) -> None:
        counters = ring.counters
        steps, made, oldest = counters.steps.item(), counters.made.item(), counters.oldest.item()
        if checkpoint and self.marks and self.marks[0][:2] == (steps, made):
            self.marks, change = [], None  # nothing is replayed from before the first mark
        elif checkpoint and self.marks and self.marks[-1].steps == steps:
            self.marks[-1] = self.marks[-1]._replace(checkpoint=None)
        self.marks.append(Mark(steps, made, oldest, change, checkpoint))

    def offer_key(self, offer: bytes, made: int) -> int:
        """A new key is the next decision's number, so an offer that no row took is overwritten."""
        key = next(reversed(self.offers), 0)
        if self.offers.get(key) != offer:
            key = made + 1
            self.offers[key] = offer
        return key

    def checkpoint_due(self, bound: BoundLearner) -> int:
        """The number of the decision after which to take the next."""
        last = next(mark for mark in reversed(self.marks) if mark.checkpoint)
        spacing = bound.settings.max_retractable // _CHECKPOINTS
        return last.made + max(spacing, _LEAST_SPACING, len(bound.input.keys))

    def _start(self, number: int) -> int:
        """The place of the last checkpoint before a decision, or of the first."""
        marks = enumerate(self.marks)
        return max((at for at, mark in marks if mark.checkpoint and mark.made < number), default=0)

    def trim(self, ring: Ring, keep: int) -> None:
        """Drop what is not needed to retract the last `keep` decisions."""
        made = ring.counters.made.item()
        del self.marks[: self._start(made - keep + 1)]
        if self.offers:
            used = between(ring.rows.offer, self.marks[0].made + 1, made + 1)
            least = used[used > 0].min(initial=next(reversed(self.offers)))
            self.offers = {key: offer for key, offer in self.offers.items() if key >= least}

    def steps_to_replay(self, ring: Ring, number: int) -> int:
        return int(ring.counters.steps[0]) - self.marks[self._start(number)].steps

    def replayed(self, parts: Parts, number: int, present: BoundLearner) -> BoundLearner:
        """A learner that has met the decisions from `number` on as the ring now has them."""
        start, default = self._start(number), float(parts.silence.default[0])
        origin, later = self.marks[start], self.marks[start + 1 :]
        assert origin.checkpoint
        if any(mark.change for mark in later):
            bound = BoundLearner.restored(*origin.checkpoint, present.input.own_stream)
        else:  # in place, because binding the kernels anew takes milliseconds
            (bound := present).rewind(origin.checkpoint.arrays)
        steps = origin.steps
        for place, mark in enumerate(later, start + 1):
            bound.replay(parts, self.offers, steps, steps := mark.steps)
            if mark.change:
                bound = bound.after(mark.change, default, mark.made)
            if mark.checkpoint:
                self.marks[place] = mark._replace(checkpoint=Checkpoint.of(bound))
        bound.replay(parts, self.offers, steps, parts.ring.counters.steps.item())
        return bound
