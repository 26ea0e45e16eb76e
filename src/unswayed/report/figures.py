"""The figures of an experiment's report, each drawn from a frame of means and intervals."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from unswayed.core.plotting import COLOURS, draw_band, line_style
from unswayed.report.style import Style
from unswayed.report.tables import estimate, setting

_MARKERS = "osD^vP*X"
_MOST_MARKERS = 30
_LEGEND_WIDTH = 2.2


def curves(
    frame: pd.DataFrame,
    style: Style,
    by: list[str],
    x_label: str,
    y_label: str,
    log_x: bool,
    log_y: bool,
) -> Figure:
    """Mean against time: a line for each learner, a panel for each combination of `by`."""
    return _lines(frame, style, "round", by, x_label, y_label, log_x, log_y)


def sweep(
    frame: pd.DataFrame,
    style: Style,
    x: str,
    by: list[str],
    y_label: str,
    log_x: bool | None,
    log_y: bool,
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
        frame, log_x = (
            frame.assign(**{x: [style.text(setting(v)) for v in frame[x].tolist()]}),
            False,
        )
    return _lines(frame, style, x, by, x.replace("_", " "), y_label, log_x, log_y)


def heatmap(frame: pd.DataFrame, style: Style, by: list[str], label: str) -> Figure:
    """Learners against attackers, with one colour scale over all panels."""
    learners, attackers = frame["learner"].unique(), frame["attacker"].unique()
    size = (2.8 + 0.62 * len(attackers), 1.9 + 0.3 * len(learners))
    figure, panels = _panels(frame, style, by, size, 2 if size[0] < 5.5 else 1)
    finite = frame["mean"][np.isfinite(frame["mean"])]
    scale = Normalize(min(finite.min(), 0), finite.max())
    for ax, part in panels:
        grid = part.pivot_table("mean", "learner", "attacker").reindex(learners, columns=attackers)
        image = ax.imshow(grid, cmap="cividis", norm=scale, aspect="auto")
        for (row, column), mean in np.ndenumerate(grid.to_numpy()):
            ink = "white" if scale(mean) < 0.5 else "black"
            ax.text(
                column, row, estimate(mean), color=ink, size="x-small", ha="center", va="center"
            )
        ax.set_xticks(range(len(attackers)), _short(attackers, style), rotation=35, ha="right")
        ax.set_yticks(range(len(learners)), _short(learners, style))
        ax.grid(False)
    figure.colorbar(
        image, ax=figure.axes, label=label, aspect=30, shrink=min(1, 5 / figure.get_figheight())
    )
    return figure


def paired(frame: pd.DataFrame, style: Style, by: list[str], label: str) -> Figure:
    """Each learner's difference from the baseline, with its interval. `label` is escaped."""
    learners = list(frame["learner"].unique())
    figure, panels = _panels(frame, style, by, (3.6, 1.2 + 0.25 * len(learners)), 3)
    for ax, part in panels:
        part = part[np.isfinite(part["mean"])]
        rows = [learners.index(name) for name in part["learner"]]
        ax.axvline(0, color="0.4", linewidth=1)
        margin = part["high"] - part["mean"]
        ax.errorbar(part["mean"], rows, xerr=margin, fmt="o", ms=4, capsize=3, color=COLOURS[0])
        ax.set_yticks(range(len(learners)), _short(learners, style))
        ax.set_ylim(len(learners) - 0.5, -0.5)
        ax.tick_params(labelleft=(place := ax.get_subplotspec()) is None or place.is_first_col())
        ax.locator_params(axis="x", nbins=4)
    figure.supxlabel(label)
    return figure


def _lines(
    frame: pd.DataFrame,
    style: Style,
    x: str,
    by: list[str],
    x_label: str,
    y_label: str,
    log_x: bool,
    log_y: bool,
) -> Figure:
    alone = frame.groupby(by).ngroups == 1
    figure, panels = _panels(frame, style, by, (5.0, 3.7) if alone else (3.3, 2.7), 3)
    learners = list(frame["learner"].unique())
    lines: dict[str, dict[str, Any]] = {
        learner: line_style(i)
        | {"marker": _MARKERS[i % len(_MARKERS)], "ms": style.font_size / 2.5}
        for i, learner in enumerate(learners)
    }
    for ax, part in panels:
        if by == ["attacker"] and not log_y and ax is not figure.axes[0]:
            ax.sharey(figure.axes[0])  # the same game, so heights should compare
        for learner, line in part.groupby("learner", sort=False):
            band, marks = (line["mean"], line["low"], line["high"]), lines[str(learner)]
            # On a dense line, a few markers, staggered so that lines that coincide still show.
            gap = 1 if len(line) <= _MOST_MARKERS else len(line) // 4
            first = gap * learners.index(learner) // len(learners)
            draw_band(ax, line[x], *band, label=str(learner), markevery=(first, gap), **marks)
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
    _legend(figure, style, lines)
    return figure


def label_axes(figure: Figure, x_label: str | None, y_label: str | None) -> None:
    """Replace the usual labels, where one is given."""
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    if x_label is not None and figure.get_supxlabel():
        figure.supxlabel(x_label)
        x_label = None
    for ax in panels:
        ax.set_xlabel(ax.get_xlabel() if x_label is None else x_label)
        ax.set_ylabel(ax.get_ylabel() if y_label is None else y_label)


def _legend(figure: Figure, style: Style, lines: dict[str, dict[str, Any]]) -> None:
    entries = [Line2D([], [], **marks) for marks in lines.values()], _short(lines, style)
    match style.legend or ("above" if style.size else "right"):
        case "right":
            figure.set_figwidth(figure.get_figwidth() + (0 if style.size else _LEGEND_WIDTH))
            figure.legend(*entries, loc="outside right upper", frameon=False)
        case "inside":
            figure.axes[0].legend(*entries, frameon=False)
        case "above":
            for columns in range(min(len(lines), 6), 0, -1):  # as many as fit
                legend = figure.legend(
                    *entries, loc="outside upper center", ncols=columns, frameon=False
                )
                if columns == 1 or legend.get_window_extent().width < figure.bbox.width:
                    break
                legend.remove()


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
    frame: pd.DataFrame, style: Style, by: list[str], size: tuple[float, float], columns: int
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    groups = list(frame.groupby(by, sort=False)) if by else [((), frame)]
    columns = min(2 if len(groups) == 4 else columns, columns, len(groups))
    rows = math.ceil(len(groups) / columns)
    width, height = style.size or (size[0] * columns, size[1] * rows)
    figure = Figure((width, height), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(len(groups))]
    for ax, (_, part) in zip(axes, groups, strict=True):
        if style.titles:
            letters = int(110 * width / columns / style.font_size)
            ax.set_title(_title({name: part[name].tolist()[0] for name in by}, style, letters))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
    return figure, zip(axes, (part for _, part in groups), strict=True)


def _title(panel: dict[str, Any], style: Style, width: int) -> str:
    attacker = panel.get("attacker", "")
    words = [f"{name} {setting(value)}" for name, value in panel.items()]
    if attacker in style.mathematics:  # which must not be wrapped; the attacker comes last
        point = style.text(", ".join(words[:-1]), width)
        return f"{point}\nattacker {style.text(attacker)}".lstrip()
    return style.text(", ".join("no attacker" if w == "attacker none" else w for w in words), width)


def _short(labels: Any, style: Style) -> list[str]:
    """Wrapped, and a long "Name(settings)" at its bracket."""
    texts = []
    for text in map(str, labels):
        is_call = len(text) > 26 and " (" not in text and text not in style.mathematics
        texts.append(style.text(text.replace("(", " (", is_call), 26))
    return texts
