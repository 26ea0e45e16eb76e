"""Tables of means and intervals, as text for a terminal, a page and Markdown."""

import itertools
import math
import re
from typing import Literal, NamedTuple

import pandas as pd

from unswayed.report.text import printable

_SIDE_BY_SIDE = 6

Best = Literal["min", "max"]


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    right: list[int]  # the columns that hold numbers
    name: str = ""  # for a cross-reference
    best: frozenset[tuple[int, int]] = frozenset()  # (row, column) of each entry to stress


def setting(value: object) -> str:
    """A sweep variable's value."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if math.isfinite(value) and value == int(value) else f"{value:,.6g}"


def estimate(mean: float, margin: float = math.nan) -> str:
    """A mean to about three digits or to the unit, with its margin to the same place."""
    if not math.isfinite(mean):
        return str(mean)
    size = max(abs(mean), margin if math.isfinite(margin) else 0.0)
    exact = mean == round(mean) and not margin > 0
    places = 0 if exact else min(max(0, 2 - math.floor(math.log10(size))), 6)
    return f"{mean:z,.{places}f}" + (f" ± {margin:,.{places}f}" if math.isfinite(margin) else "")


def estimates_table(
    caption: str, frame: pd.DataFrame, variables: list[str], best: Best | None = None
) -> Table:
    """A row for each sweep point and attacker; the learners side by side if they are few.

    With `best`, the learners in each game are ranked.
    """
    keys, learners = [*variables, "attacker"], list(frame["learner"].unique())
    texts = list(map(estimate, frame["mean"], frame["high"] - frame["mean"], strict=True))
    labels = zip(*(map(setting, frame[key].tolist()) for key in keys), strict=True)
    games = frame.groupby(keys, sort=False, dropna=False).ngroup()
    numeric = [i for i, name in enumerate(variables) if pd.api.types.is_numeric_dtype(frame[name])]
    if len(learners) > _SIDE_BY_SIDE:
        header, first = [*keys, "learner", "mean"], len(keys) + 1
        rows = [[*a, b, c] for a, b, c in zip(labels, frame["learner"], texts, strict=True)]
        places = [(row, first) for row in range(len(rows))]
    else:
        header, first = [*keys, *learners], len(keys)
        labelled = dict(zip(games, labels, strict=True))
        rows = [[*label, *[""] * len(learners)] for label in labelled.values()]
        columns = (first + learners.index(learner) for learner in frame["learner"])
        places = list(zip(games, columns, strict=True))
        for (row, column), text in zip(places, texts, strict=True):
            rows[row][column] = text
    table = Table(caption, header, rows, [*numeric, *range(first, len(header))])
    if best is None or len(learners) < 2:
        return table
    # As printed, so that entries which look equal are treated alike.
    means = pd.Series([float(text.split()[0].replace(",", "")) for text in texts], frame.index)
    wins = (means == means.groupby(games).transform(best)) & (means.abs() < math.inf)
    return table._replace(best=frozenset(itertools.compress(places, wins)))


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$]", r"\\\g<0>", printable(text).replace("\n", " "))

    rule = ["---:" if index in table.right else "---" for index in range(len(table.header))]
    lines = [map(escaped, table.header), rule, *(map(escaped, row) for row in table.rows)]
    return f"{escaped(table.caption)}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def csv(frame: pd.DataFrame) -> str:
    """CSV in which no text can act as a spreadsheet's formula."""
    texts = [name for name in frame.columns if not pd.api.types.is_numeric_dtype(frame[name])]
    guarded = {name: frame[name].replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in texts}
    return frame.assign(**guarded).to_csv(index=False, lineterminator="\n")
