"""The status page. Its charts are SVG lines, since Matplotlib would hold up the decisions."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from unswayed.core.plotting import COLOURS
from unswayed.online import ArmStatus, Rate, Status
from unswayed.online.arms import Arm
from unswayed.report.page import render_page
from unswayed.service.messages import key_text
from unswayed.service.served import Served
from unswayed.service.trend import Sample, busiest

_MOST_LISTED = 100


def status_page(policies: dict[str, Served]) -> str:
    parts = [_part(name, served) for name, served in policies.items()]
    return render_page("status.html", title="Policies in service", parts=parts)


def _part(name: str, served: Served) -> dict[str, Any]:
    status = served.policy.status()
    samples = [*served.trend.samples, Sample.of(status)]
    colours = dict(zip(busiest(status, len(COLOURS)), COLOURS, strict=False))
    return {
        "name": name,
        "learner": repr(served.policy.learner),
        "status": status,
        "legend": [(str(arm), colour) for arm, colour in colours.items()],
        "charts": [
            _chart("Share", samples, colours, lambda arm: arm.share, "{:.0%}", (0.0, 1.0)),
            _chart("Mean reward", samples, colours, lambda arm: arm.recent.mean, "{:.3g}"),
        ],
        "arms": _arm_rows(status),
        "unlisted": max(len(status.arms) - _MOST_LISTED, 0),
        "sources": [
            (key_text(key), f"{decisions:,}", _moment(since))
            for key, decisions, since in status.heaviest_sources
        ],
        "changes": [
            (str(change.arm), f"{change.decision:,}", _moment(change.time))
            for change in status.changes[::-1][:_MOST_LISTED]
        ],
    }


def _arm_rows(status: Status) -> list[tuple[str, ...]]:
    return [
        (str(arm), f"{share:.1%}", _rate(recent), _rate(lifetime), f"{lifetime.closed:,}")
        for arm, (lifetime, recent, share) in busiest(status, _MOST_LISTED).items()
    ]


def _rate(rate: Rate) -> str:
    low, high = rate.interval
    return "none yet" if rate.mean is None else f"{rate.mean:.3g} ({low:.3g} to {high:.3g})"


def _moment(time: datetime | None) -> str:
    return "forgotten" if time is None else f"{time:%Y-%m-%d %H:%M:%S} UTC"


def _chart(
    title: str,
    samples: list[Sample],
    colours: dict[Arm, str],
    measure: Callable[[ArmStatus], float | None],
    label: str,
    limits: tuple[float, float] | None = None,
) -> dict[str, Any] | None:
    """Lines in a box of 100 by 100, or None if there is nothing to draw."""
    series = {
        colour: [
            (sample.time, value)
            for sample in samples
            if arm in sample.arms
            and any(found.recent.closed for found in sample.arms.values())
            and (value := measure(sample.arms[arm])) is not None
        ]
        for arm, colour in colours.items()
    }
    if not (points := [point for line in series.values() for point in line]):
        return None
    times, values = zip(*points, strict=True)
    start, stop = min(times), max(times)
    low, high = limits or (min(*values, 0.0), max(values))
    high = high if high > low else low + 1.0

    def place(time: float, value: float) -> str:
        across = (time - start) / (stop - start) if stop > start else 1.0
        return f"{100 * across:.2f},{100 * (high - value) / (high - low):.2f}"

    return {
        "title": title,
        # The first point is doubled, so that a line of one point shows as a dot.
        "lines": {c: " ".join(place(*p) for p in line[:1] + line) for c, line in series.items()},
        "ticks": [label.format(tick) for tick in (high, (low + high) / 2, low)],
        "ends": [f"{datetime.fromtimestamp(end, UTC):%d %b %H:%M:%S}" for end in (start, stop)],
    }
