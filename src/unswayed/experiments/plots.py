"""What a spec says about its figures. Fonts and mathematics are checked before anything runs."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from unswayed.core.errors import InputError, unknown

FORMULA = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$")

Inches = Annotated[float, Field(ge=1, le=40)]


class Appearance(BaseModel, extra="forbid"):
    """How a figure looks. What a plot leaves out comes from the study's `figures`."""

    size: tuple[Inches, Inches] | None = None
    font: str | None = None
    font_size: Annotated[float, Field(ge=4, le=48)] | None = None
    legend: Literal["right", "above", "inside", "none"] | None = None
    titles: bool | None = None

    @field_validator("font")
    @classmethod
    def _installed(cls, font: str | None) -> str | None:
        return None if font is None else check_font(font)


class Plot(Appearance):
    """A figure to draw, in place of the default ones."""

    kind: Literal["sweep", "curves", "heatmap", "paired"] = "sweep"
    x: str | None = None
    y: str | None = None
    x_label: str | None = None
    y_label: str | None = None
    log_x: bool | None = None
    log_y: bool = False
    fit: bool = False


def check_font(font: str) -> str:
    """`font`, if it can be embedded as TrueType. Matplotlib would quietly use another."""
    from matplotlib.font_manager import fontManager

    usable = {face.name for face in fontManager.ttflist if not face.fname.lower().endswith(".otf")}
    if font in usable or font in ("serif", "sans-serif", "monospace"):
        return font
    raise unknown("TrueType font", font, usable)


def check_mathematics(label: str) -> str:
    """`label`, if its dollars enclose mathematics alone: no TeX that reads files or defines."""
    from matplotlib.mathtext import MathTextParser

    try:
        if re.search(r"(?<!\\)\$", FORMULA.sub("", label)):
            raise ValueError(r"a $ has no partner; write \$ for a dollar")
        # Matplotlib prints these as they stand, and TeX would obey them.
        if any(re.search(r"\^\^|\\text\s*{[^}]*\\", part) for part in FORMULA.findall(label)):
            raise ValueError(r"^^, and commands inside \text, are not supported")
        for line in label.splitlines():
            MathTextParser("path").parse(line or " ")
    except (ValueError, RecursionError) as error:
        reason = re.sub(r"^Parse\w+: |\s*\(at char.*", "", str(error).splitlines()[-1])
        raise InputError(f"the label {label!r} is not valid mathematics: {reason}") from None
    return label
