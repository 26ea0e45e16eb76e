"""What the report says about one study: which tables and figures, and their captions."""

import functools
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from unswayed.experiments import summaries
from unswayed.experiments.results import Results
from unswayed.experiments.summaries import Layout
from unswayed.report import figures
from unswayed.report.page import png
from unswayed.report.style import Style
from unswayed.report.tables import Best, Table, estimates_table, setting

_MOST_PANELS = 9
_MOST_HEATMAPS = 4
_MOST_LABELS = 30  # learners or attackers in one figure

# Other measures, such as an attacker's spending, are not for a learner to win.
_BEST: dict[str, Best] = {
    "regret": "min",
    "observed_regret": "min",
    "gap_regret": "min",
    "episodes_to_solve": "min",
    "decoding_error": "min",
    "policy_value": "max",
}

Plot = dict[str, Any]


class Drawing(NamedTuple):
    name: str  # of its files
    caption: str
    figure: Figure
    png: bytes
    pdf: bytes


class Section:
    def __init__(self, results: Results, study: Layout) -> None:
        self.name: str = study["name"]
        self.title: str = study["title"] or (self.name if self.name != "main" else "")
        self.description: str = study["description"]
        self.mathematics: set[str] = set(study.get("mathematics", ()))
        self._table, self._study = results.path, study
        self._variables = summaries.variables(study)
        self._finals = functools.cache(lambda y: summaries.finals(results.path, study, y))
        self._cells = self._finals(study["measure"])
        self._plots: list[Plot] = [
            {"x": None, "log_x": None, "log_y": False, "fit": False}
            | _given(study.get("figures", {}))
            | _given(plot)
            | {"y": plot.get("y") or self._usual_measure(plot["kind"])}
            for plot in (self._default_plots() if study["plots"] is None else study["plots"])
            if len(self._cells)
        ]

    def tables(self) -> list[Table]:
        """Final values of each measure that is plotted, then fitted exponents."""
        shown = dict.fromkeys([self._study["measure"], *(plot["y"] for plot in self._plots)])
        tables = [
            estimates_table(
                f"Final {_words(y)}: {self._method}", self._finals(y), self._variables, _BEST.get(y)
            )._replace(name=f"{self.name}-{y}")
            for y in shown
        ]
        fits = dict.fromkeys((p["x"], p["y"]) for p in self._plots if p["fit"] and p["x"])
        return tables + [self._exponents(x, y) for x, y in fits]

    def differences(self) -> Table | None:
        """Each learner against the first, run by run."""
        measure = self._study["measure"]
        if (frame := self._paired(measure)).empty:
            return None
        caption = f"Final {_words(measure)} less {self._baseline}'s in the same run: {self._method}"
        return estimates_table(caption, frame, self._variables)

    def figures(self) -> Iterator[Drawing]:
        """Each plot that has something to show."""
        for plot in self._plots:
            finite = np.isfinite(self._finals(plot["y"])["mean"])
            style = Style(self.mathematics, **{k: plot[k] for k in Style._fields if k in plot})
            labels = [plot.get(key) and style.text(plot[key]) for key in ("x_label", "y_label")]
            draw, pdf = getattr(self, f"_draw_{plot['kind']}"), io.BytesIO()
            with style.applied():
                if not (finite.any() and (drawn := draw(plot, style))):
                    continue
                caption, figure = drawn
                figures.label_axes(figure, *labels)
                image = png(figure, 300 if style.size and max(style.size) < 10 else 150)
                figure.set_layout_engine("none")  # laid out by now
                figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            if not finite.all():
                caption += f" {(~finite).sum():,} cell(s) have no finite mean; see the table."
            name = "-".join([self.name, plot["y"], plot["x"] or plot["kind"]])
            yield Drawing(name, caption, figure, image, pdf.getvalue())

    def _usual_measure(self, kind: str) -> str:
        """The study's own, unless that is one number a run, which has no curve."""
        measure: str = self._study["measure"]
        is_flat = kind == "curves" and measure in self._study.get("scalars", ())
        return "regret" if is_flat else measure

    @property
    def _method(self) -> str:
        runs = self._cells["samples"]
        if runs.empty or runs.max() == 1:
            return "a single run" if len(runs) else "no run finished"
        count = f"{runs.min():,}" + (f" to {runs.max():,}" if runs.max() > runs.min() else "")
        return f"mean of {count} runs with its 95% interval"

    @property
    def _baseline(self) -> str:
        return str(self._cells["learner"].iloc[0]) if len(self._cells) else ""

    def _paired(self, measure: str) -> pd.DataFrame:
        return summaries.paired(self._table, self._study, measure, self._baseline)

    def _default_plots(self) -> list[Plot]:
        sweeps = [
            group[0] for group in self._study["variables"] if self._cells[group[0]].nunique() > 1
        ]
        grid = min(self._cells["learner"].nunique(), self._cells["attacker"].nunique()) > 1
        return [
            *([{"kind": "heatmap"}] if grid else []),
            *({"kind": "sweep", "x": name} for name in sweeps),
            {"kind": "curves"},
            {"kind": "paired"},
        ]

    def _others(self, x: str) -> list[str]:
        """The variables that stay fixed while `x` moves."""
        return [name for group in self._study["variables"] if x not in group for name in group]

    def _draw_sweep(self, plot: Plot, style: Style) -> tuple[str, Figure]:
        x, y, by = plot["x"], _words(plot["y"]), [*self._others(plot["x"]), "attacker"]
        frame, note = _thin(self._finals(plot["y"]), by, _MOST_PANELS)
        figure = figures.sweep(frame, style, x, by, f"final {y}", plot["log_x"], plot["log_y"])
        return f"Final {y} against {_words(x)}: {self._method}.{note}", figure

    def _draw_curves(self, plot: Plot, style: Style) -> tuple[str, Figure]:
        y, by, unit = _words(plot["y"]), [*self._variables, "attacker"], self._study["time_unit"]
        cells, note = _thin(self._cells, by, _MOST_PANELS)
        frame = summaries.curves(self._table, self._study, plot["y"], cells)
        figure = figures.curves(frame, style, by, unit, y, bool(plot["log_x"]), plot["log_y"])
        return f"{y.capitalize()} by {unit}: {self._method}.{note}", figure

    def _draw_heatmap(self, plot: Plot, style: Style) -> tuple[str, Figure] | None:
        y = _words(plot["y"])
        frame, note = _thin(self._finals(plot["y"]), self._variables, _MOST_HEATMAPS)
        if not np.isfinite(frame["mean"]).any():
            return None
        figure = figures.heatmap(frame, style, self._variables, f"final {y}")
        return f"Mean final {y} of each learner (rows) under each attacker (columns).{note}", figure

    def _draw_paired(self, plot: Plot, style: Style) -> tuple[str, Figure] | None:
        y, by = _words(plot["y"]), [*self._variables, "attacker"]
        frame, note = _thin(self._paired(plot["y"]), by, _MOST_PANELS)
        if frame.empty:
            return None
        label = f"{y} less {self._baseline}'s"
        caption = f"Final {label} in the same run: {self._method}.{note}"
        return caption, figures.paired(frame, style, by, f"{y} less {style.text(self._baseline)}'s")

    def _exponents(self, x: str, y: str) -> Table:
        keys = [*self._others(x), "attacker", "learner"]
        rows = []
        for _, line in self._finals(y).groupby(keys, sort=False):
            values = pd.to_numeric(line[x], errors="coerce")
            usable = (values > 0) & (line["mean"] > 0) & np.isfinite(values + line["mean"])
            slope = "too few points"
            if values[usable].nunique() > 1:
                slope = (
                    f"{np.polyfit(np.log(values[usable]), np.log(line['mean'][usable]), 1)[0]:z.2f}"
                )
            rows.append([*(setting(line[key].tolist()[0]) for key in keys), slope])
        caption = f"Exponent of {_words(y)} in {_words(x)}: least squares on log scales"
        return Table(
            caption, [*keys, "exponent"], rows, [len(keys)], f"{self.name}-{y}-exponent-{x}"
        )


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _words(name: str) -> str:
    return name.replace("_", " ")


def _thin(frame: pd.DataFrame, by: list[str], most: int) -> tuple[pd.DataFrame, str]:
    """At most `most` panels, spread over the sweep, and a sentence on what is left out."""
    note = ""
    for role in "learner", "attacker":
        if len(labels := frame[role].unique()) > _MOST_LABELS:
            frame = frame[frame[role].isin(labels[:_MOST_LABELS])]
            note += f" The first {_MOST_LABELS} of {len(labels):,} {role}s are shown."
    if by and (count := frame.groupby(by).ngroups) > most:
        kept = np.linspace(0, count - 1, most).round()
        frame = frame[frame.groupby(by, sort=False).ngroup().isin(kept)]
        note += f" {most} of {count:,} panels are shown."
    return frame, note
