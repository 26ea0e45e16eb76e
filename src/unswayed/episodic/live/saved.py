"""A saved agent: a NumPy .npz archive of a JSON header and plain arrays. Nothing is unpickled."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, model_validator

from unswayed.core.errors import InputError
from unswayed.core.validation import Count, Finite, Index, check_memory
from unswayed.episodic.counts import listing
from unswayed.episodic.game import END, layers
from unswayed.episodic.planning import Planner
from unswayed.episodic.spaces import Numbering

FORMAT = 2

_COLUMNS = ("step", "state", "action", "reward", "next_state", "count")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


class Header(BaseModel, extra="forbid"):
    kind: Literal["unswayed agent"] = "unswayed agent"
    format: int = FORMAT
    learner: str
    settings: dict[str, Any]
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
    due: bool
    wait: Index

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


def write(header: Header, planner: Planner) -> bytes:
    # The plan is kept too: it was made from earlier counts, and holds until the next is due.
    arrays: dict[str, Any] = dict(zip(_COLUMNS, listing(planner.counts), strict=True))
    arrays |= {"policy": planner.plan.policy, "q": planner.q}
    buffer = io.BytesIO()
    text = np.frombuffer(json.dumps(header.model_dump()).encode(), np.uint8)
    np.savez_compressed(buffer, header=text, **arrays)
    return buffer.getvalue()


@contextmanager
def opened(content: bytes) -> Iterator[tuple[Header, Mapping[str, NDArray[Any]]]]:
    """The header and the arrays. Whatever shows the file to be damaged becomes an `InputError`."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as arrays:
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
            check_memory(2 * size, "the saved agent", "load it on a larger machine")
            fields = json.loads(arrays["header"].tobytes())
            if fields["kind"] == "unswayed agent" and fields["format"] > FORMAT:
                raise InputError(
                    f"it has format {fields['format']}, and this release reads up to {FORMAT}; "
                    "upgrade unswayed"
                )
            yield Header.model_validate(fields), arrays
    except InputError:
        raise
    except _DAMAGE:
        raise InputError("it is not a saved agent, or it is damaged") from None


def fill(planner: Planner, header: Header, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Put the saved counts and plan into a new planner. Kernels trust them, so check each."""
    game, size = planner.game, (len(arrays["count"]),)

    def read(name: str, kind: str, shape: tuple[int, ...], least: float, most: float) -> Any:
        array = arrays[name]
        if array.dtype.kind not in kind or array.shape != shape:
            raise ValueError(name)
        if not ((least <= array) & (array <= most)).all():
            raise ValueError(name)
        return array

    planner.restore(
        read("step", "i", size, 0, layers(game) - 1),
        read("state", "i", size, 0, game.states - 1),
        read("action", "i", size, 0, game.actions - 1),
        read("reward", "f", size, game.lowest, game.highest),
        read("next_state", "i", size, END, game.states - 1),
        read("count", "if", size, math.ulp(0), 2**53),
    )
    planner.plan.policy[...] = read("policy", "i", planner.q.shape[:2], 0, game.actions - 1)
    planner.q[...] = read("q", "f", planner.q.shape, -np.inf, np.inf)
    planner.counts.due[0], planner.plan.wait[0] = header.due, header.wait
