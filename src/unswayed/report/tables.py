"""Tables of means and intervals, as text for a terminal, a page, Markdown and LaTeX."""

import math
import re
import unicodedata
from typing import NamedTuple

import pandas as pd

from unswayed.report.text import printable

_SIDE_BY_SIDE = 6
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "\n": " ",
}
# pdfLaTeX stops at these, and labels are full of them.
_SYMBOLS = {"±": "pm", "×": "times", "√": "surd", "≤": "leq", "≥": "geq", "∞": "infty"} | {
    letter: (str.title if letter.isupper() else str.lower)(
        unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    )
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
_LATEX |= {symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()}


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    right: list[int]  # the columns that hold numbers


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


def estimates_table(caption: str, frame: pd.DataFrame, variables: list[str]) -> Table:
    """A row for each sweep point and attacker; the learners side by side if they are few."""
    keys, learners = [*variables, "attacker"], list(frame["learner"].unique())
    texts = list(map(estimate, frame["mean"], frame["high"] - frame["mean"], strict=True))
    labels = zip(*(map(setting, frame[key].tolist()) for key in keys), strict=True)
    points = zip(*(frame[key].tolist() for key in keys), strict=True)
    numeric = [i for i, name in enumerate(variables) if pd.api.types.is_numeric_dtype(frame[name])]
    if len(learners) > _SIDE_BY_SIDE:
        rows = [[*a, b, c] for a, b, c in zip(labels, frame["learner"], texts, strict=True)]
        return Table(caption, [*keys, "learner", "mean"], rows, [*numeric, len(keys) + 1])
    lines: dict[tuple[object, ...], list[str]] = {}
    for point, label, learner, text in zip(points, labels, frame["learner"], texts, strict=True):
        line = lines.setdefault(point, [*label, *[""] * len(learners)])
        line[len(keys) + learners.index(learner)] = text
    header = [*keys, *learners]
    return Table(caption, header, list(lines.values()), [*numeric, *range(len(keys), len(header))])


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$]", r"\\\g<0>", printable(text).replace("\n", " "))

    rule = ["---:" if index in table.right else "---" for index in range(len(table.header))]
    lines = [map(escaped, table.header), rule, *(map(escaped, row) for row in table.rows)]
    return f"{escaped(table.caption)}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(table: Table) -> str:
    """A `table` environment; it needs the booktabs package."""
    escapes = str.maketrans(_LATEX)

    def escaped(text: str) -> str:
        return printable(text).translate(escapes)

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    sides = "".join("r" if index in table.right else "l" for index in range(len(table.header)))
    return (
        f"\\begin{{table}}\n\\centering\n\\caption{{{escaped(table.caption)}}}\n"
        f"\\begin{{tabular}}{{{sides}}}\n\\toprule\n{line(table.header)}\\midrule\n"
        f"{''.join(map(line, table.rows))}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
    )


def csv(frame: pd.DataFrame) -> str:
    """CSV in which no text can act as a spreadsheet's formula."""
    texts = [name for name in frame.columns if not pd.api.types.is_numeric_dtype(frame[name])]
    guarded = {name: frame[name].replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in texts}
    return frame.assign(**guarded).to_csv(index=False, lineterminator="\n")
