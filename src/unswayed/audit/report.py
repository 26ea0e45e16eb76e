"""What an audit returns, and its three forms: text, JSON and a page."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unswayed.audit import findings
from unswayed.audit.present import details, summary
from unswayed.audit.present.code import imports
from unswayed.report.text import printable
from unswayed.storage.atomic import replacing


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Report(findings.Findings):
    """An audit's findings. Printing it gives the verdict and the advice in plain words.

    Its attributes are the fields of `unswayed audit --json`, such as `at_stake`, `threats`,
    `recommendation`, `sources`, `arms`, `breakdown_budget` and `warnings`.
    """

    def to_dict(self) -> dict[str, Any]:
        """The object that `unswayed audit --json` prints."""
        fields = dataclasses.asdict(self)
        del fields["curves"]
        paragraphs = summary.verdict(self) + summary.alarms(self) + summary.advice(self)
        return {"format": findings.FORMAT, "summary": paragraphs} | fields

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write audit.json and audit.html into `folder`, and return the page's path."""
        return _write(Path(folder), self.to_dict(), {"": self}, by=None)

    def paragraphs(self) -> list[str]:
        """The summary, which fits one screen. Indented lines are not to be wrapped."""
        prices = [f"  {name + ':':21}{line}" for name, line in summary.prices(self).items()]
        paragraphs = ["\n".join(summary.verdict(self)), *summary.alarms(self), "\n".join(prices)]
        advice = summary.advice(self)
        if self.recommendation:
            line = self.recommendation.policy
            code = f"    {imports(line)}\n    policy = {line}"
            paragraphs += [advice[0], code, *advice[1:], details.fraud(self) or ""]
        paragraphs += [details.reading(self), *(f"Note: {note}" for note in details.notes(self))]
        return [printable(paragraph) for paragraph in paragraphs if paragraph]

    def __str__(self) -> str:
        return "\n\n".join(self.paragraphs())

    def __repr__(self) -> str:
        return f"<Report on {self.source!r}: {self.verdict}, {self.at_stake:.3g} at stake>"


class Reports(dict[str, Report]):
    """A `Report` for each value of the column `by`."""

    def __init__(self, by: str, reports: dict[str, Report]) -> None:
        super().__init__(reports)
        self.by = by

    def __repr__(self) -> str:
        return f"<Reports on {len(self):,} values of {self.by!r}>"

    def to_dict(self) -> dict[str, Any]:
        """The object that `unswayed audit --by COLUMN --json` prints."""
        groups = {name: report.to_dict() for name, report in self.items()}
        return {"format": findings.FORMAT, "by": self.by, "groups": groups}

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write audit.json and audit.html into `folder`, and return the page's path."""
        return _write(Path(folder), self.to_dict(), self, self.by)


def as_json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, indent=2, allow_nan=False)


def _write(
    folder: Path, fields: dict[str, Any], reports: Mapping[str, Report], by: str | None
) -> Path:
    from unswayed.audit.present.page import write_audit

    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / "audit.json") as draft:
        draft.write_text(as_json(fields) + "\n", encoding="utf-8")
    write_audit(folder / "audit.html", reports, by)
    return folder / "audit.html"
