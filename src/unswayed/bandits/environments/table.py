"""Rewards replayed from a table of measurements."""

import os
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import MAX_ARMS, Game
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream
from unswayed.core.validation import Finite


class Table(Environment):
    """Replays a rounds × arms table, from the top again if the game is longer.

    Args:
        values: An array or data frame, or the path of a file. A frame's or a file's column of
            times or row numbers is left out.
        reward_range: The least and the greatest value that a cell can hold.
        lower_is_better: For costs, such as delays.
        missing: The marker of a failed measurement, such as 0, "NA" or NaN. Once one is declared,
            such cells and empty or masked ones count as the worst value of the range.
        clip: Move values outside the range to its nearer end, as a timeout does.
        path: A CSV, TSV, Parquet, JSON Lines or xlsx file, in place of `values`.

    Attributes:
        names: The columns' names.
        rewards: The table scaled to [0, 1], higher being better.
    """

    values: Any = field(default=None, repr=False)
    reward_range: tuple[Finite, Finite] = (0.0, 1.0)
    lower_is_better: bool = False
    missing: float | str | None = None
    clip: bool = False
    path: Path | None = None
    names: tuple[str, ...] = field(init=False, repr=False, default=())
    rewards: Any = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        low, high = self.reward_range
        if not 0 < high - low < np.inf:
            raise ValueError(f"reward_range should go from low to high, not {self.reward_range}")
        names, cells = self._read()
        if cells.ndim != 2 or not len(cells) or not 2 <= cells.shape[1] <= MAX_ARMS:
            raise ValueError(
                f"the table should be rounds × arms, with 2 to {MAX_ARMS:,} arms; "
                f"its shape is {cells.shape}"
            )
        names = names or [str(arm) for arm in range(cells.shape[1])]
        failed = np.isnan(cells)
        if self.missing is None:
            _refuse(failed, cells, names, "; to count such cells as failures, declare `missing`")
        if not self.clip:
            remedy = f", outside reward_range {self.reward_range}; widen that, or set clip"
            outside = (cells < min(_spellings(low))) | (cells > max(_spellings(high)))
            _refuse(outside, cells, names, remedy)
        np.clip(cells, low, high, out=cells)
        rewards = (high - cells if self.lower_is_better else cells - low) / (high - low)
        rewards[failed] = 0.0
        object.__setattr__(self, "names", tuple(names))
        object.__setattr__(self, "rewards", np.ascontiguousarray(rewards))

    def _read(self) -> tuple[list[str], Floats]:
        """Column names, if there are any, and a copy of the cells with missing ones as NaN."""
        if (self.values is None) == (self.path is None):
            raise ValueError("give either values or path")
        if self.path or isinstance(self.values, str | os.PathLike):
            names, cells = _read_table(self.path or self.values, self.missing)
        elif hasattr(self.values, "columns"):
            names, cells = _read_table(self.values, self.missing)
        else:
            names, cells = [], _read_array(self.values, self.missing)
        with suppress(TypeError, ValueError):  # the marker may be no number
            cells[np.isin(cells, _spellings(float(self.missing)))] = np.nan  # type: ignore[arg-type]
        return names, cells

    @property
    def arms(self) -> int:
        return len(self.names)

    @property
    def span(self) -> float:
        return self.reward_range[1] - self.reward_range[0]

    def start(self, game: Game) -> Any:
        return self.rewards

    @staticmethod
    @lanewise
    def pull(rewards: Floats, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        reward = rewards[np.uint64(t - 1) % np.uint64(len(rewards)), arm]
        return reward, reward

    def totals(self, game: Game, rounds: Ints) -> Floats:
        laps, rest = np.divmod(rounds, len(self.rewards))
        edges = np.unique([0, *rest])
        upto = np.add.reduceat(self.rewards, edges).cumsum(axis=0)
        before = np.vstack([np.zeros(self.arms), upto])
        totals: Floats = np.outer(laps, upto[-1]) + before[np.searchsorted(edges, rest)]
        return totals


def _spellings(number: float) -> tuple[float, float]:
    """The number, and what it becomes in a table that was kept in single precision."""
    return number, float(np.float32(number)) if abs(number) < 1e38 else number


def _read_table(frame: Any, missing: float | str | None) -> tuple[list[str], Floats]:
    """A file or a frame, in which a column of times is no arm."""
    from unswayed.logs.matrix import read_matrix  # which is slow to import

    if hasattr(frame, "reset_index"):
        frame = frame.reset_index(drop=True)
    return read_matrix(frame, missing)


def _read_array(values: Any, missing: float | str | None) -> Floats:
    try:
        cells = np.asarray(values)
    except ValueError:
        raise ValueError("the table is ragged: its rows differ in length") from None
    if cells.dtype.kind in "cmM":  # NumPy would convert these, to nanoseconds for one
        raise ValueError(f"the table holds {cells.dtype}; convert it to plain numbers")
    if cells.dtype.kind in "OU":
        cells = np.where(np.isin(cells.astype(str), ["", str(missing)]), "nan", cells)
    try:
        numbers = cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the table holds something other than numbers: {error}") from None
    if np.ma.isMaskedArray(values):
        numbers[np.ma.getmaskarray(values)] = np.nan
    return numbers


def _refuse(bad: Any, cells: Floats, names: list[str], remedy: str) -> None:
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise ValueError(
            f"{bad.sum():,} of the cells cannot be used: row {row + 1} of column "
            f"{names[column]!r} is {cells[row, column]:g}{remedy}"
        )
