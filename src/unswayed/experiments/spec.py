"""An experiment's spec: plain data that names components. Nothing in it is ever run."""

import itertools
import json
import math
import os
import pprint
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from unswayed.core.errors import InputError, unknown
from unswayed.core.validation import explain
from unswayed.experiments.plots import Appearance, Plot, check_mathematics
from unswayed.experiments.problems import PROBLEMS

MAX_CELLS = 1_000_000
RESERVED = {"study", "learner", "attacker", "run", "round", "regret", "observed_regret", "spent"}
RESERVED |= {"corruption", "measure", "mean", "low", "high", "samples", "file_row_number"}

_VARIABLE = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class Study(BaseModel):
    """Every learner against every attacker, at every point of a sweep."""

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,60}$")] = "main"
    title: str = ""
    description: str = ""
    problem: str = "bandit"
    # Those typed Any may be "$variable", so they are checked once a sweep's point is filled in.
    rounds: Any = None
    episodes: Any = None
    runs: Any = 1
    seed: Any = 0
    checkpoints: Any = 100
    as_served: bool = False
    delay: Any = None
    batch: Any = None
    source_limit: Any = None
    source_period: Any = None
    measure: str = "regret"
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    environment: dict[str, Any]
    learners: Annotated[list[dict[str, Any]], Field(min_length=1)]
    attackers: list[dict[str, Any]] = []
    plots: list[Plot] | None = None
    figures: Appearance = Appearance()
    math: bool = False

    @field_validator("environment", "learners", "attackers", mode="before")
    @classmethod
    def _name_alone(cls, value: object, field: ValidationInfo) -> object:
        """A component that needs no settings may be given by its name."""
        if field.field_name == "environment":
            return {"name": value} if isinstance(value, str) else value
        if isinstance(value, dict):
            raise ValueError(f"should each stand under [[{field.field_name}]], in double brackets")
        if isinstance(value, list):
            return [{"name": entry} if isinstance(entry, str) else entry for entry in value]
        return value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.problem not in PROBLEMS:
            raise unknown("problem", self.problem, PROBLEMS)
        wanted = PROBLEMS[self.problem].length_key
        if {key for key in ("rounds", "episodes") if getattr(self, key) is not None} != {wanted}:
            hint = '; for MDPs, set problem = "episodic" or "block"' * (self.episodes is not None)
            raise ValueError(f"give the length of {self.problem} runs as {wanted}{hint}")
        if self.conditions and wanted != "rounds":
            raise ValueError(f"{next(iter(self.conditions))} is for bandits only")
        self._check_sweep()
        for plot in self.plots or ():
            if plot.kind == "sweep" and plot.x not in self.variables:
                raise unknown("sweep variable for a plot's x", plot.x or "", self.variables)
        for label in self.mathematics:
            check_mathematics(label)
        return self

    def _check_sweep(self) -> None:
        names = [name.lower() for name in self.variables]
        for name in self.variables:
            if not _VARIABLE.fullmatch(name) or name.lower() in RESERVED:
                raise ValueError(f"{name!r} cannot name a sweep variable")
            if names.count(name.lower()) > 1:
                raise ValueError(f"the sweep variable {name!r} is defined twice")
        settings = self.model_dump(exclude={"sweep", "plots", "figures", "title", "description"})
        used = set(_references(settings))
        for name in sorted(used - set(self.variables)):
            raise unknown("sweep variable", name, self.variables)
        for key, axis in zip(self.sweep, self.axes, strict=True):
            if any(point.keys() != axis[0].keys() for point in axis):
                raise ValueError(f"every entry of sweep.{key} should set the same variables")
            if any(
                len({_identity(p, numeric) for p in axis}) < len(axis) for numeric in (True, False)
            ):
                raise ValueError(f"sweep.{key} lists a value twice")
            if used.isdisjoint(axis[0]):
                raise ValueError(f'sweep.{key} changes nothing: no setting is "${key}"')

    @property
    def mathematics(self) -> list[str]:
        """The labels in which dollars enclose mathematics."""
        labels = [entry.get("label") for entry in (*self.learners, *self.attackers)]
        labels += [label for plot in self.plots or () for label in (plot.x_label, plot.y_label)]
        return [label for label in labels if self.math and isinstance(label, str) and "$" in label]

    @property
    def conditions(self) -> dict[str, Any]:
        """The options of a bandit's `simulate` that are set."""
        names = {"as_served", "delay", "batch", "source_limit", "source_period"}
        return self.model_dump(include=names, exclude_defaults=True)

    @property
    def axes(self) -> list[list[dict[str, Any]]]:
        """For each sweep entry, its points. A list of tables moves several variables together."""
        return [
            [value if isinstance(value, dict) else {name: value} for value in values]
            for name, values in self.sweep.items()
        ]

    @property
    def variables(self) -> list[str]:
        return [name for group in self.variable_groups for name in group]

    @property
    def variable_groups(self) -> list[list[str]]:
        """The variables of each sweep entry."""
        return [list(v[0]) if isinstance(v[0], dict) else [key] for key, v in self.sweep.items()]

    @property
    def cell_count(self) -> int:
        pairs = len(self.learners) * max(len(self.attackers), 1)
        return pairs * math.prod(map(len, self.sweep.values()))

    def points(self) -> Iterator[dict[str, Any]]:
        for parts in itertools.product(*self.axes):
            yield {name: value for part in parts for name, value in part.items()}


@dataclass(frozen=True)
class Spec:
    title: str
    description: str
    studies: list[Study]
    text: str  # as the user wrote it
    folder: Path  # where its relative paths start


def load_spec(source: str | os.PathLike[str] | Mapping[str, Any]) -> Spec:
    """Read a TOML file, or take the same structure as a dictionary."""
    if isinstance(source, Mapping):
        return _build(dict(source), pprint.pformat(source, sort_dicts=False), Path(), "Experiment")
    path = Path(source)
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    return _build(settings, text, path.parent, path.stem)


def fill(template: Any, point: Mapping[str, Any]) -> Any:
    """`template` with each "$variable" replaced by its value at `point`."""
    if isinstance(template, str):
        return point[template[1:]] if template.startswith("$") else template
    if isinstance(template, dict):
        return {key: v if key == "label" else fill(v, point) for key, v in template.items()}
    if type(template) in (list, tuple):
        return type(template)(fill(value, point) for value in template)
    return template


def as_text(value: Any) -> str:
    """A sweep variable's value in a column of text: text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def _identity(point: Mapping[str, Any], numeric: bool) -> tuple[object, ...]:
    """Equal for points that a column could not tell apart: 1 and 1.0, or in text, 1 and "1"."""
    values = (point[name] for name in sorted(point))
    return tuple(v if numeric and isinstance(v, int | float) else as_text(v) for v in values)


def _references(template: Any) -> Iterator[str]:
    if isinstance(template, str) and template.startswith("$"):
        yield template[1:]
    elif isinstance(template, dict):
        yield from _references([value for key, value in template.items() if key != "label"])
    elif type(template) in (list, tuple):
        for value in template:
            yield from _references(value)


def with_stray_hint(
    error: InputError, tables: Iterable[object], rightful: Iterable[str]
) -> InputError:
    """In TOML a key below a [heading] belongs to that heading, which surprises newcomers."""
    below = {key for table in tables if isinstance(table, dict) for key in table}
    for key in sorted(below & set(Study.model_fields) - {"name", *rightful}):
        if key in str(error):
            return InputError(f"{error}; the spec's own {key} goes above the first [heading]")
    return error


def _subtables(settings: dict[str, Any]) -> Iterator[object]:
    for value in settings.values():
        yield from value if isinstance(value, list) else [value]


def _build(settings: dict[str, Any], text: str, folder: Path, default_title: str) -> Spec:
    title, description = settings.pop("title", default_title), settings.pop("description", "")
    parts = settings.pop("studies", None) or [{}]
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise InputError("write each study under [[studies]], with double brackets")
    studies = []
    for part in parts:
        subject = f"study {part['name']!r}" if "name" in part else "spec"
        try:
            studies.append(Study.model_validate(settings | part))
        except ValidationError as error:
            keys = [*Study.model_fields, "studies", *(f"plots[0].{k}" for k in Plot.model_fields)]
            keys += [f"figures.{key}" for key in Appearance.model_fields]
            given = settings | part
            raise with_stray_hint(explain(error, subject, keys), _subtables(given), given) from None
    if len({study.name.lower() for study in studies}) < len(studies):
        raise InputError("give each study a name of its own")
    spellings: dict[str, str] = {}
    for name in (name for study in studies for name in study.variables):
        if (first := spellings.setdefault(name.lower(), name)) != name:
            raise InputError(f"the sweep variables {first!r} and {name!r} differ only in case")
    if (cells := sum(study.cell_count for study in studies)) > MAX_CELLS:
        raise InputError(f"the sweep has {cells:,} cells; the limit is {MAX_CELLS:,}")
    return Spec(str(title), str(description), studies, text, folder)
