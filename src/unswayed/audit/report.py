"""What an audit returns, and its three forms: text, JSON and a page."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unswayed.audit import findings
from unswayed.audit.present import sentences
from unswayed.storage.atomic import replacing


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Report(findings.Findings):
    """An audit's findings. Printing it gives the verdict and the advice in plain words.

    Its attributes are the fields of `unswayed audit --json`, such as `verdict`, `arms`,
    `effective_sample_size`, `breakdown_budget`, `recommendation` and `warnings`.
    """

    def to_dict(self) -> dict[str, Any]:
        """The object that `unswayed audit --json` prints."""
        fields = dataclasses.asdict(self)
        del fields["curves"]
        summary = sentences.verdict(self) + sentences.advice(self)
        return {"format": findings.FORMAT, "summary": summary} | fields

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write audit.json and audit.html into `folder`, and return the page's path."""
        return _write(Path(folder), self.to_dict(), {"": self}, by=None)

    def __str__(self) -> str:
        line = [self.recommendation.policy] if self.recommendation else []
        notes = [f"Note: {note}" for note in sentences.notes(self)]
        return "\n\n".join([*sentences.verdict(self), *sentences.advice(self), *line, *notes])

    def __repr__(self) -> str:
        return f"<Report on {self.source!r}: {self.verdict}, breakdown {self.breakdown_budget}>"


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
