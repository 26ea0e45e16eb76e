"""The page's figures, each with its caption."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from unswayed.audit.findings import Breakdown, Findings, Recommendation
from unswayed.audit.present.phrases import number
from unswayed.audit.present.summary import THREATS
from unswayed.core.plotting import COLOURS, draw_band, line_style, literal
from unswayed.core.statistics import wilson_interval
from unswayed.report.text import printable

Captioned = tuple[Figure, str]

_WIDTH = 6.0
_MOST_ARMS, _MOST_LINES = 20, 6
_BLUE, _RED = COLOURS[:2]
_PLAIN = FuncFormatter(lambda value, _: number(value))


def of_the_attack(found: Findings) -> Iterator[Captioned]:
    if found.breakdown and found.breakdown_budget:
        yield _hijack_curve(found, found.breakdown, found.breakdown_budget)


def of_the_advice(found: Findings) -> Iterator[Captioned]:
    if found.recommendation:
        yield _trade_off(found, found.recommendation)
        yield _loss_over_time(found)


def of_the_data(found: Findings) -> Iterator[Captioned]:
    yield _arms(found)
    if found.data.changes:
        yield _periods(found)


def _axes(height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height), layout="constrained")
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return figure, ax


def _label(text: str) -> str:
    """A user's text, short enough for a figure and with no control characters."""
    text = printable(text, keep="")
    return literal(text if len(text) <= 28 else text[:27] + "…")


def _hijack_curve(found: Findings, attack: Breakdown, breakdown: float) -> Captioned:
    figure, ax = _axes(3)
    budgets, rates, runs = np.array([(p.budget, p.hijack_rate, p.runs) for p in attack.curve]).T
    draw_band(ax, budgets, rates, *wilson_interval(rates, runs), label="", marker="o")
    ax.axhline(0.5, color="grey", linewidth=1)
    ax.axvline(breakdown, color=_RED, linestyle="--", label=f"breakdown: {number(breakdown)}")
    ax.set(xscale="log", ylim=(-0.03, 1.03), ylabel="runs hijacked")
    ax.set_xlabel(f"attacker's budget ({_label(found.data.unit)})")
    # The text quotes the interval's ends, so they should be readable from the axis.
    ends = [end for end in attack.interval if end and budgets[0] <= end <= budgets[-1]]
    ax.set_xticks(np.unique([budgets[0], *ends, breakdown, budgets[-1]]))
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper left")
    return figure, (
        f"How often {attack.attacker} leaves the best arm with under half of the last tenth of "
        f"the {found.data.round_unit}, with 95% intervals."
    )


def _loss_over_time(found: Findings) -> Captioned:
    figure, ax = _axes(3.8)
    for index, curve in enumerate(found.curves):
        label = f"{curve.label}, {'attacked' if curve.attacked else 'left alone'}"
        style = {"color": (_RED, _BLUE)[index // 2], "linestyle": "-" if curve.attacked else ":"}
        mean, low, high = ([0, *edge] for edge in curve.band)
        draw_band(ax, [0, *curve.rounds], mean, low, high, label=label, **style)
    ax.set(xlabel=_label(found.data.round_unit), ylabel=f"loss ({_label(found.data.unit)})")
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.yaxis.set_major_formatter(_PLAIN)
    figure.legend(loc="outside lower center", frameon=False, fontsize="small")
    return figure, (
        "The loss as it builds up, with no attack and under each learner's worst case of "
        f"{THREATS[next(iter(found.threats))].lower()}. Bands are 95% intervals."
    )


def _trade_off(found: Findings, chosen: Recommendation) -> Captioned:
    names = ["No attack", *(THREATS[name] for name in found.threats)]
    figure, ax = _axes(3.2)
    rows = np.arange(len(names))
    for option, shift, colour in (chosen.current, -0.19, _RED), (chosen.protection, 0.19, _BLUE):
        losses = [option.loss_unattacked, *(option.losses[name] for name in found.threats)]
        bars = ax.barh(rows + shift, losses, 0.36, color=colour, label=literal(option.learner))
        ax.bar_label(bars, [number(loss, 2) for loss in losses], padding=3, fontsize="small")
    ax.set_yticks(rows, names)
    ax.set_xlabel(f"loss ({_label(found.data.unit)})")
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.locator_params(axis="x", nbins=5)
    ax.margins(x=0.12)
    ax.invert_yaxis()
    figure.legend(loc="outside lower center", frameon=False, fontsize="small")
    return figure, "Today's learner and the best other one, under the worst attack of each kind."


def _arms(found: Findings) -> Captioned:
    arms = found.ranked_arms[:_MOST_ARMS]
    figure, ax = _axes(1 + 0.25 * len(arms))
    rows, (low, high) = np.arange(len(arms)), np.array([arm.interval for arm in arms]).T
    ax.hlines(rows, low, high, color=_BLUE, linewidth=3, alpha=0.5)
    ax.plot(np.array([arm.adjusted_mean for arm in arms], float), rows, "o", color=_BLUE)
    ax.set_yticks(rows, [_label(arm.name) for arm in arms])
    ax.set(xlabel=_mean_label(found), ylim=(len(arms) - 0.5, -0.5))
    if found.data.binary:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    which = (
        "Each arm's mean" if len(arms) == len(found.arms) else f"The top {len(arms)} arms' means"
    )
    return figure, f"{which} under like conditions, with 95% intervals."


def _periods(found: Findings) -> Captioned:
    figure, ax = _axes(3.4)
    edges, arms = np.cumsum([0, *found.data.period_shares]), found.ranked_arms[:_MOST_LINES]
    steps = [
        ax.stairs(arm.period_means, edges, baseline=None, linewidth=2, **line_style(index))
        for index, arm in enumerate(arms)
    ]
    ax.set(xlabel="share of the log", ylabel=_mean_label(found))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if found.data.binary:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    names = [_label(arm.name) for arm in arms]
    figure.legend(steps, names, loc="outside lower center", ncols=2, frameon=False)
    return figure, f"The leading arms' means, which changed at {'; '.join(found.data.changes)}."


def _mean_label(found: Findings) -> str:
    unit = _label(found.data.unit)
    return f"rate of {unit}" if found.data.binary else f"mean {unit}"
