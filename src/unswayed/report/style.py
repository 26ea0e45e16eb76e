"""A figure's size, font and lettering, as the spec asks for them."""

import logging
import textwrap
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib

from unswayed.core.plotting import literal
from unswayed.experiments.plots import check_font
from unswayed.report.text import printable

_MATCHING_MATHEMATICS = {
    "DejaVu Sans": "dejavusans",
    "sans-serif": "dejavusans",
    "DejaVu Serif": "dejavuserif",
    "serif": "dejavuserif",
    "cmr10": "cm",
}

# Embedding Matplotlib's own fonts would print a complaint about their dates.
logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)


class Style(NamedTuple):
    mathematics: Collection[str] = ()  # the labels in which dollars enclose mathematics
    size: tuple[float, float] | None = None  # of the whole figure, in inches
    font: str = "DejaVu Sans"
    font_size: float = 10
    legend: str | None = None
    titles: bool = True

    def text(self, text: str, width: int | None = None) -> str:
        """`text` for Matplotlib, wrapped at `width`. It stays text unless listed as mathematics."""
        if text in self.mathematics:
            return printable(text)
        return literal(printable(textwrap.fill(text, width, max_lines=3) if width else text))

    def applied(self) -> AbstractContextManager[None]:
        """Draw and save within this, since Matplotlib makes some text only when it saves."""
        font = check_font(self.font)
        small = ("axes.titlesize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize")
        settings: dict[Any, Any] = {
            "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
            "pdf.use14corefonts": False,
            "savefig.bbox": "standard",
            "text.usetex": False,
            "text.parse_math": True,
            "font.family": [font, "DejaVu Sans"],
            "font.size": self.font_size,
            "lines.linewidth": 0.15 * self.font_size,
            "figure.labelsize": self.font_size,
            "axes.formatter.use_mathtext": font == "cmr10",  # which has no minus sign
            "mathtext.fontset": _MATCHING_MATHEMATICS.get(font, "stix"),
        }
        settings |= dict.fromkeys(small, 0.9 * self.font_size)
        return matplotlib.rc_context(settings)
