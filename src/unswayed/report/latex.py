"""Tables for a paper. They need booktabs, and shrink to the line's width if graphicx is loaded."""

import itertools
import re
import unicodedata
from collections.abc import Collection

from unswayed.experiments.plots import FORMULA, check_mathematics
from unswayed.report.tables import Table
from unswayed.report.text import printable

_PAGE_ROWS = 36
# pdfLaTeX stops at these, and labels are full of them.
_SYMBOLS = {"±": "pm", "×": "times", "√": "surd", "≤": "leq", "≥": "geq", "∞": "infty"} | {
    letter: (str.title if letter.isupper() else str.lower)(
        unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    )
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
_IN_MATHEMATICS = str.maketrans({symbol: f"\\{name} " for symbol, name in _SYMBOLS.items()})
_IN_TEXT = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()}
    | {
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
)
_FITTED = r"""\providecommand{\resizebox}[3]{#3}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"""


def latex(table: Table, mathematics: Collection[str] = ()) -> str:
    """A `table` environment for each page of rows. Dollars count only in `mathematics`."""

    def text(cell: str) -> str:
        return _with_mathematics(cell) if cell in mathematics else _escaped(cell)

    def entry(row: int, column: int) -> str:
        cell = text(table.rows[row][column])
        if column in table.right:
            cell = re.sub("^-", "$-$", cell).replace("inf", r"$\infty$")
        return rf"\textbf{{\boldmath {cell}}}" if (row, column) in table.best else cell

    columns = range(len(table.header))
    sides = "".join("r" if column in table.right else "l" for column in columns)
    caption = _escaped(table.caption) + ". The best mean of each game is in bold" * bool(table.best)
    name = re.sub(r"[^A-Za-z0-9.-]", "-", table.name)
    lines = []
    pages = list(itertools.batched(range(len(table.rows)), _PAGE_ROWS, strict=False)) or [()]
    for page, rows in enumerate(pages, 1):
        lines += [
            "\\begin{table}\n\\centering",
            rf"\caption{{{caption}{' (continued)' * (page > 1)}.}}",
            rf"\label{{tab:{name}{f':{page}' * (page > 1)}}}",
            _FITTED,
            f"\\begin{{tabular}}{{{sides}}}\n\\toprule",
            " & ".join(map(text, table.header)) + " \\\\\n\\midrule",
            *(" & ".join(entry(row, column) for column in columns) + r" \\" for row in rows),
            "\\bottomrule\n\\end{tabular}}\n\\end{table}\n",
        ]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return printable(text).translate(_IN_TEXT)


def _with_mathematics(label: str) -> str:
    # Checked again, because a results folder may come from someone else.
    parts = FORMULA.split(check_mathematics(printable(label)))
    parts[::2] = (_escaped(words.replace(r"\$", "$")) for words in parts[::2])
    for index in range(1, len(parts), 2):
        formula = re.sub(r"(?<!\\)[%&#]", r"\\\g<0>", parts[index])
        parts[index] = f"${formula.translate(_IN_MATHEMATICS)}$"
    return "".join(parts)
