"""The figures of an experiment's report, each drawn from a frame of means and intervals."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from unswayed.core.plotting import COLOURS, draw_band, line_style, literal
from unswayed.report.tables import estimate, setting
from unswayed.report.text import printable

_MARKERS = "osD^vP*X"
_MOST_MARKERS = 30
_LEGEND_WIDTH = 2.2


def curves(
    frame: pd.DataFrame, by: list[str], x_label: str, y_label: str, log_x: bool, log_y: bool
) -> Figure:
    """Mean against time: a line for each learner, a panel for each combination of `by`."""
    return _lines(frame, "round", by, x_label, y_label, log_x, log_y)


def sweep(
    frame: pd.DataFrame, x: str, by: list[str], y_label: str, log_x: bool | None, log_y: bool
) -> Figure:
    """Final mean against the sweep variable `x`, on a log scale if it spans a wide range."""
    if (
        pd.api.types.is_numeric_dtype(frame[x])
        and frame[x].dtype != bool
        and np.isfinite(frame[x]).all()
    ):
        positive = frame[x][frame[x] > 0]
        log_x = (
            bool(len(positive) and positive.max() >= 20 * positive.min())
            if log_x is None
            else log_x
        )
        frame = frame.sort_values(x, kind="stable")
    else:
        frame, log_x = frame.assign(**{x: [_text(setting(v)) for v in frame[x].tolist()]}), False
    return _lines(frame, x, by, x.replace("_", " "), y_label, log_x, log_y)


def heatmap(frame: pd.DataFrame, by: list[str], label: str) -> Figure:
    """Learners against attackers, with one colour scale over all panels."""
    learners, attackers = frame["learner"].unique(), frame["attacker"].unique()
    size = (2.8 + 0.62 * len(attackers), 1.9 + 0.3 * len(learners))
    figure, panels = _panels(frame, by, size, 2 if size[0] < 5.5 else 1)
    finite = frame["mean"][np.isfinite(frame["mean"])]
    scale = Normalize(min(finite.min(), 0), finite.max())
    for ax, part in panels:
        grid = part.pivot_table("mean", "learner", "attacker").reindex(learners, columns=attackers)
        image = ax.imshow(grid, cmap="cividis", norm=scale, aspect="auto")
        for (row, column), mean in np.ndenumerate(grid.to_numpy()):
            ink = "white" if scale(mean) < 0.5 else "black"
            ax.text(column, row, estimate(mean), color=ink, size=7, ha="center", va="center")
        ax.set_xticks(range(len(attackers)), _short(attackers), rotation=35, ha="right")
        ax.set_yticks(range(len(learners)), _short(learners))
        ax.grid(False)
    figure.colorbar(
        image, ax=figure.axes, label=label, aspect=30, shrink=min(1, 5 / figure.get_figheight())
    )
    return figure


def paired(frame: pd.DataFrame, by: list[str], label: str) -> Figure:
    """Each learner's difference from the baseline, with its interval."""
    learners = list(frame["learner"].unique())
    figure, panels = _panels(frame, by, (3.6, 1.2 + 0.25 * len(learners)), 3)
    for ax, part in panels:
        part = part[np.isfinite(part["mean"])]
        rows = [learners.index(name) for name in part["learner"]]
        ax.axvline(0, color="0.4", linewidth=1)
        margin = part["high"] - part["mean"]
        ax.errorbar(part["mean"], rows, xerr=margin, fmt="o", ms=4, capsize=3, color=COLOURS[0])
        ax.set_yticks(range(len(learners)), _short(learners))
        ax.set_ylim(len(learners) - 0.5, -0.5)
        ax.tick_params(labelleft=(place := ax.get_subplotspec()) is None or place.is_first_col())
        ax.locator_params(axis="x", nbins=4)
    figure.supxlabel(_text(label), size=10)
    return figure


def _lines(
    frame: pd.DataFrame,
    x: str,
    by: list[str],
    x_label: str,
    y_label: str,
    log_x: bool,
    log_y: bool,
) -> Figure:
    alone = frame.groupby(by).ngroups == 1
    figure, panels = _panels(frame, by, (5.0, 3.7) if alone else (3.3, 2.7), 3)
    figure.set_figwidth(figure.get_figwidth() + _LEGEND_WIDTH)
    learners = list(frame["learner"].unique())
    styles: dict[str, dict[str, Any]] = {
        learner: line_style(i) | {"marker": _MARKERS[i % len(_MARKERS)], "ms": 4}
        for i, learner in enumerate(learners)
    }
    for ax, part in panels:
        if by == ["attacker"] and not log_y and ax is not figure.axes[0]:
            ax.sharey(figure.axes[0])  # the same game, so heights should compare
        for learner, line in part.groupby("learner", sort=False):
            band, style = (line["mean"], line["low"], line["high"]), styles[str(learner)]
            # On a dense line, a few markers, staggered so that lines that coincide still show.
            gap = 1 if len(line) <= _MOST_MARKERS else len(line) // 4
            first = gap * learners.index(learner) // len(learners)
            draw_band(ax, line[x], *band, label=str(learner), markevery=(first, gap), **style)
        for axis, values, logarithmic in (
            (ax.xaxis, part[x], log_x),
            (ax.yaxis, part["mean"], log_y),
        ):
            if pd.api.types.is_numeric_dtype(values):
                _scale(ax, axis, values[np.isfinite(values)], logarithmic)
        ax.set(xlabel=x_label, ylabel=y_label)
    if not log_y and frame["mean"].min() >= 0:
        for ax in figure.axes:
            ax.set_ylim(bottom=0)
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, _short(styles), loc="outside right upper", frameon=False, fontsize=9)
    return figure


def _scale(ax: Axes, axis: Any, values: pd.Series[float], logarithmic: bool) -> None:
    positive, set_scale = values[values > 0], ax.set_xscale if axis is ax.xaxis else ax.set_yscale
    if logarithmic and len(positive):
        if len(positive) == len(values):
            set_scale("log")
        else:  # linear near zero, which a log scale would drop
            set_scale(
                "symlog", linthresh=10 ** math.floor(math.log10(positive.min())), linscale=0.4
            )
        if len(positive) == len(values) and positive.max() < 100 * positive.min():
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))  # or it may show a single label
            axis.set_major_formatter("{x:g}" if positive.max() < 10_000 else EngFormatter(sep=""))
        if positive.max() >= 5 * positive.min():
            axis.set_minor_formatter(NullFormatter())
        return
    if pd.api.types.is_integer_dtype(values):
        axis.get_major_locator().set_params(integer=True)
    if values.abs().max() >= 10_000:
        axis.set_major_formatter(EngFormatter(sep=""))


def _panels(
    frame: pd.DataFrame, by: list[str], size: tuple[float, float], columns: int
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    groups = list(frame.groupby(by, sort=False)) if by else [((), frame)]
    columns = min(2 if len(groups) == 4 else columns, columns, len(groups))
    rows = math.ceil(len(groups) / columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(len(groups))]
    for ax, (_, part) in zip(axes, groups, strict=True):
        words = (f"{name} {setting(part[name].tolist()[0])}" for name in by)
        title = ", ".join("no attacker" if word == "attacker none" else word for word in words)
        ax.set_title(_text(textwrap.fill(title, int(11 * size[0]), max_lines=3)), size=9)
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
    return figure, zip(axes, (part for _, part in groups), strict=True)


def _short(labels: Any) -> list[str]:
    """Wrapped, and a long "Name(settings)" at its bracket."""
    texts = (
        text.replace("(", " (", len(text) > 26 and " (" not in text) for text in map(str, labels)
    )
    return [_text(textwrap.fill(text, 26, max_lines=3)) for text in texts]


def _text(text: str) -> str:
    return literal(printable(text))
