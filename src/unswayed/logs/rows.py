"""A log as typed rows with known roles."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from unswayed.core.arrays import Floats, Ints
from unswayed.logs.labels import Codes, Labels, Mask, combined
from unswayed.logs.times import DAY


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The usable rows of a log, in its own order, and how they were read.

    Attributes:
        name: What messages call the log.
        columns: The column that was used for each role.
        unused: The other columns.
        arms: The arms that occur, in natural order.
        arm: (rows,) positions in `arms`.
        reward: (rows,) in the user's units. With `count`, each is a sum of that many.
        count: (rows,) if each row holds totals.
        propensity: (rows,) the chance that the logged arm had of being chosen.
        time: (rows,) Unix seconds if `has_dates`, and otherwise the numbers as written.
        position: The slot in which each arm was shown.
        source: Who sent each row.
        group: The experiment that each row belongs to.
        features: (rows, len(feature_names)); a column of text gives an indicator for each value.
        target_arm: What another policy would have chosen.
        target_probability: (rows,) the chance that another policy gives to the logged arm.
        reward_name: What the reward is called.
        delay: The typical seconds from a decision to its reward, if the log shows them.
        skipped: Rows that were left out, for reasons that `notes` give.
        filtered: Rows that `where` left out.
    """

    name: str
    columns: dict[str, str]
    unused: list[str]
    arms: list[str]
    arm: Codes
    reward: Floats
    reward_name: str
    count: Floats | None = None
    propensity: Floats | None = None
    time: Floats | None = None
    has_dates: bool = False
    position: Labels | None = None
    source: Labels | None = None
    group: Labels | None = None
    features: Floats | None = None
    feature_names: list[str] = field(default_factory=list)
    target_arm: Labels | None = None
    target_probability: Floats | None = None
    delay: float | None = None
    skipped: int = 0
    filtered: int = 0
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.arm)

    @property
    def trials(self) -> Floats:
        """(rows,) how many decisions each row stands for."""
        return np.ones(len(self)) if self.count is None else self.count

    def take(self, rows: Mask | Ints | slice) -> Rows:
        """Some of the rows, with all the arms."""
        changes = {
            name: value.take(rows) if isinstance(value, Labels) else value[rows]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray | Labels)
        }
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def limited(self) -> Rows:
        """As totals, in which all that a source did in a day counts for one decision."""
        if self.source is None:
            return self
        day = self.time // DAY if self.time is not None and self.has_dates else np.zeros(len(self))
        visit = combined([self.source.codes, (day - day.min()).astype(int)])
        share = 1 / np.maximum(np.bincount(visit, self.trials), 1)[visit]
        share[self.source.matching("")] = 1
        return dataclasses.replace(self, count=self.trials * share, reward=self.reward * share)

    def split(self) -> dict[str, Rows]:
        """The rows of each group, in the order in which they first appear, with its own arms."""
        if self.group is None:
            return {"": self}
        order = np.argsort(self.group.codes, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(self.group.codes[order])) + 1)
        groups = {}
        for part in sorted(parts, key=lambda part: part[0]):
            rows, name = self.take(part), self.group.texts[self.group.codes[part[0]]].as_py()
            present, arm = np.unique_inverse(rows.arm)
            groups[name] = dataclasses.replace(
                rows,
                name=f"{self.name}, {self.columns['group']} = {name}",
                arms=[self.arms[code] for code in present],
                arm=arm.astype(np.int32),
            )
        return groups
