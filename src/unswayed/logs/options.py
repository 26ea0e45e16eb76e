"""What a user can say about a log, and the sizes that are accepted."""

from typing import Annotated

import pydantic

from unswayed.core.validation import Finite

MAX_ROWS = 100_000_000
MAX_ARMS = 10_000
MAX_STRATA = 100
MAX_GROUPS = 10_000
LARGEST = 1e100  # squares and sums of smaller rewards stay finite


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not -LARGEST <= ends[0] < ends[1] <= LARGEST:
        raise ValueError(f"should go from low to high, within ±{LARGEST:g}")
    return ends


RewardRange = Annotated[tuple[Finite, Finite], pydantic.AfterValidator(_rising)]


class ReadOptions(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How to read a log. The commands have a flag for each.

    Attributes:
        arm: The column that names the arm. This and the next six are found if left out.
        reward: The column of rewards or costs.
        count: A column of trials. Each row then holds totals, and its reward is their sum.
        propensity: The column with the probability that the logged arm had of being chosen.
        time: The column that orders the rows.
        position: The column with the slot in which the arm was shown.
        source: The column that says who sent each row: an address, a user or a device.
        features: Columns that describe each visit. Text gives an indicator for each value.
        ignore: Columns to treat as absent.
        where: Conditions that a row must meet, each "COLUMN=VALUE" or "COLUMN!=VALUE".
        skip_bad_rows: Count the rows that cannot be used, and carry on without them.
        missing: What marks a failed measurement, such as "NA". By default 0 in a table of
            latencies; "" turns that off.
        blank: The reward that an empty cell stands for.
        reward_range: The least and greatest reward; by default, what the log holds.
        lower_is_better: Whether rewards are costs; by default, told from their name.
    """

    arm: str | None = None
    reward: str | None = None
    count: str | None = None
    propensity: str | None = None
    time: str | None = None
    position: str | None = None
    source: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    skip_bad_rows: bool = False
    missing: str | float | None = None
    blank: Finite | None = None
    reward_range: RewardRange | None = None
    lower_is_better: bool | None = None

    @pydantic.field_validator("features", "ignore", "where", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value
