"""A policy's features, bound to its learner's routines."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.bandits.game import Game, Offer, blank_offer
from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import InputError
from unswayed.online.arms import Arm, ArmNames
from unswayed.online.features import RowReader
from unswayed.online.kernels import showing
from unswayed.online.kernels.scaling import FIRST_BOUND, FIRST_LOOK, SAMPLE, Encoding, Survey
from unswayed.online.settings import Settings
from unswayed.storage.archive import Arrays

_GOLDEN = (math.sqrt(5) - 1) / 2


class BoundFeatures:
    """`memo` is (1, the learner's memo and the raw features), and `stages` uses its first part.

    Attributes:
        actions: (arms, features) raw, for a shared model; else it has no rows.
    """

    def __init__(
        self, stages: LearnerRoutines, memo: Floats, game: Game, settings: Settings
    ) -> None:
        self.reader, self.shared = RowReader(settings.features), settings.shared
        self._stages, size = stages, len(settings.features)
        standardises = getattr(stages.learner, "takes_standardised", False)
        self._code, self._survey = _untrained(settings, standardises)
        self.actions = np.zeros((game.arms * game.shared, size))
        self.offer = blank_offer(1, game.arms, False, game.features, game.shared)
        out = (self.offer.features if game.shared else self.offer.context).ravel()
        places = out, game.arms if game.shared else 1, stages.tickets.arm
        self._shown = showing.Shown(self._code, memo[0], self.actions.ravel(), *places)
        self._watch = showing.Watch(
            self._survey, np.zeros(SAMPLE), standardises, stages.memo.shape[1]
        )
        imposes = stages.learner.implements("imposed_memo")
        self._impose = stages.impose_memo(self.offer) if imposes else 0

    def committing(self, is_fresh: Ints, commit: Routine) -> Routine:
        """The learner's `commit`, with the features taken note of."""
        return Routine(showing.committing, self._shown, self._watch, is_fresh, self._impose, commit)

    def around(self, routine: Routine, offer: Offer) -> Routine:
        """A learner's routine that reads `offer`, with the features put there first."""
        return Routine(showing.consulting, self._shown, offer.availability, routine)

    def learned(self) -> Arrays:
        """Views of what has been found of the features' scales."""
        if not self._watch.is_on:
            return {}
        found = {name: getattr(self._code, name) for name in ("centre", "scale", "bound")}
        return found | self._survey._asdict()

    def read_actions(
        self, actions: Any, arms: ArmNames, positions: Ints, available: list[Arm] | None
    ) -> list[Arm] | None:
        """Load each arm's features, and return the arms to choose among."""
        if not isinstance(actions, Mapping):
            self.actions[:] = self.reader.matrix(actions, len(self.actions), "arm")
            return available
        if not actions:
            raise InputError("actions is empty; there must be an arm to choose")
        places = positions[arms.keys(actions)]
        if available is not None and (
            lacking := set(arms.keys(available)) - set(arms.keys(actions))
        ):
            raise InputError(f"actions has no features for the arm {arms.names[min(lacking)]!r}")
        self.actions[places] = self.reader.matrix(actions.values(), len(actions), "arm")
        return list(actions) if available is None and len(places) < len(arms.live) else available

    def keep_actions(self, former: BoundFeatures) -> None:
        if self.actions.shape == former.actions.shape:
            self.actions[:] = former.actions

    def teach(self, made: int, arms: Ints, rewards: Floats, raw: Floats) -> None:
        """Learn from past decisions, whose features are `raw`, after `made` choices."""
        stages = self._stages
        if not (self._impose and stages.learner.capabilities.warm_starts):
            raise InputError(f"{stages.learner!r} cannot learn from another policy's decisions")
        stages.tickets.probability[0] = 1.0
        mixed = np.argsort(np.arange(len(arms)) * _GOLDEN % 1)  # the rows may be sorted
        rows, routines = (arms, rewards, raw.ravel(), mixed), (stages.commit, stages.update)
        rest = rows, stages.observed, (self._impose, *routines)
        Routine(showing.teaching, self._shown, self._watch, *rest).run(made)


class ContextBuffer:
    """Where the context of a single decision goes: the end of the buffers' first memo."""

    def __init__(self, memo: Floats, settings: Settings) -> None:
        self.is_wanted = bool(settings.features) and not settings.shared
        if not self.is_wanted:
            return
        self.row = memo[0, -len(settings.features) :]
        self._reader, verdict = RowReader(settings.features), np.zeros(1, np.int64)
        self._checking = Routine(showing.checking, self.row, verdict)
        self._check, self._verdict = self._checking.direct, verdict.data
        self._view: Any = self.row.data
        self._plain = None if self._reader.has_categories else np.ndarray

    def load(self, context: Any) -> None:
        if type(context) is self._plain:
            try:
                self._view[:] = context  # which checks its type and shape, and is quickest
            except ValueError, NotImplementedError:
                self._reader.write(context, self.row)
        else:
            self._reader.write(context, self.row)
        self._check(0)
        if self._verdict[0]:
            self._reader.check(self.row[None])


def _untrained(settings: Settings, standardises: bool) -> tuple[Encoding, Survey]:
    size = len(settings.features)
    categories = np.array([len(values) for _, values in settings.features], np.int64)
    centre, scale = (
        np.array(given or [None] * size, float) for given in (settings.centre, settings.scale)
    )
    is_open = np.isnan(scale) & (categories == 0) & standardises
    code = Encoding(
        categories=categories,
        centre=np.nan_to_num(centre),
        scale=np.where(is_open, np.inf, np.nan_to_num(scale, nan=1.0)),
        bound=np.full(size, FIRST_BOUND if standardises else np.inf),
        unit=1 / math.sqrt(size) if standardises else 1.0,
    )
    survey = Survey(
        is_open=is_open.astype(np.int64),
        sample=np.zeros((size, SAMPLE)),
        last=np.zeros(size),
        changes=np.zeros(size, np.int64),
        cut_off=np.zeros(size, np.int64),
        visits=np.array([0, 0, FIRST_LOOK]),
        stream=np.zeros(1, np.uint64),
    )
    return code, survey
