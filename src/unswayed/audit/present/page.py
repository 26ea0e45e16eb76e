"""The audit as one HTML page."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from unswayed.audit.findings import Findings
from unswayed.audit.present import details, figures, summary, tables
from unswayed.audit.present.code import imports
from unswayed.report.page import data_url, png, write_page

_MOST_ARMS = 200
_MOST_ILLUSTRATED = 10  # groups


def write_audit(path: Path, reports: Mapping[str, Findings], by: str | None) -> None:
    simulated = [(name, found) for name, found in tables.by_stake(reports) if found.threats]
    parts = [
        _part(name, found, illustrated=index < _MOST_ILLUSTRATED)
        for index, (name, found) in enumerate(simulated)
    ]
    reading = details.reading(next(iter(reports.values())))
    overview = tables.groups(reports, by) if by else None
    context = {"by": by, "overview": overview, "reading": reading, "parts": parts}
    write_page(path, "audit.html", title="Bandit audit", **context)


def _part(name: str, found: Findings, illustrated: bool) -> dict[str, Any]:
    def images(drawn: Iterable[figures.Captioned]) -> list[tuple[str, str, float]]:
        with warnings.catch_warnings():
            # The font lacks some scripts. The table beside the figure has the names in full.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            shown = drawn if illustrated else ()
            return [(data_url(png(fig)), caption, fig.get_figwidth()) for fig, caption in shown]

    return {
        "name": name,
        "verdict": summary.verdict(found),
        "advice": summary.advice(found),
        "policy": found.recommendation and found.recommendation.policy,
        "imports": found.recommendation and imports(found.recommendation.policy),
        "alarms": summary.alarms(found),
        "poisoning": details.poisoning(found),
        "prices": summary.prices(found),
        "threats": details.threats(found),
        "comparison": details.advice(found),
        "options": tables.options(found),
        "breakdown": details.breakdown(found) + found.left_out,
        "reading": details.reading(found),
        "arms": tables.arms(found, _MOST_ARMS),
        "notes": details.notes(found),
        "attack_images": images(figures.of_the_attack(found)),
        "advice_images": images(figures.of_the_advice(found)),
        "data_images": images(figures.of_the_data(found)),
    }
