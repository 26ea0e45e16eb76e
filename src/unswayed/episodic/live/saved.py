"""A saved agent's header, and the way from each older version. See docs/formats.md."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, model_validator

from unswayed.core.validation import Count, Finite, Index
from unswayed.episodic.spaces import Numbering
from unswayed.storage.archive import Archive, Contents


class Header(BaseModel, extra="forbid"):
    learner: dict[str, Any]
    states: Numbering
    actions: Numbering
    horizon: Count
    reward_range: tuple[Finite, Finite]
    return_bound: Finite
    clip: bool
    stationary: bool
    episodes: Index
    step: Index  # within the episode in progress
    expected: Index | None
    pending: tuple[Index, Index] | None

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        for space in self.states, self.actions:
            parts = {len(space.starts), len(space.sizes), len(space.dtypes or space.sizes)}
            if len(parts) > 1 or min(space.sizes, default=0) < 1:
                raise ValueError("a space is empty")
        state, action = self.pending or (0, 0)
        in_states = max(state, self.expected or 0) < self.states.size
        if not (in_states and action < self.actions.size and self.step < self.horizon):
            raise ValueError("the episode in progress is out of range")
        return self


def _from_version_1(contents: Contents) -> Contents:
    header = dict(contents.header)
    header["learner"] = {"name": header["learner"], **header.pop("settings")}
    schedule = np.array([header.pop("due"), header.pop("wait"), 1], np.int64)
    return Contents(header, contents.arrays | {"schedule": schedule})


SAVED_AGENT = Archive("agent", version=2, migrations={1: _from_version_1})
