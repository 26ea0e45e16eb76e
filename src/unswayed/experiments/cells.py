"""Expand a spec into cells: one environment, learner and attacker each, built and checked."""

import os
import pickle
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from unswayed._jit.bytecode import digest_of
from unswayed.bandits.engine.conditions import Conditions
from unswayed.core.components import Component
from unswayed.core.errors import InputError, unknown
from unswayed.core.result import place_checkpoints
from unswayed.core.validation import check_count, check_seed
from unswayed.experiments.fingerprints import component_fingerprint, engine_fingerprint
from unswayed.experiments.problems import PROBLEMS
from unswayed.experiments.spec import Spec, Study, fill, with_stray_hint

NO_ATTACKER = "none"
MAX_ROWS = 2_000_000_000


class Simulation(NamedTuple):
    """A call to `simulate`, less the runs to play. `key` stands for all of its content."""

    key: str
    problem: str
    environment: Component
    learner: Component
    attacker: Component | None
    length: int
    options: dict[str, Any]

    def rows(self, runs: int) -> int:
        return runs * len(self.options["checkpoints"])


class Cell(NamedTuple):
    study: str
    point: dict[str, Any]
    learner: str
    attacker: str
    runs: int
    simulation: Simulation

    def __str__(self) -> str:
        point = "".join(f", {name} = {value}" for name, value in self.point.items())
        return f"study {self.study}: {self.learner}, attacker {self.attacker}{point}"


class _Workshop:
    """Builds each distinct component once, so that cells share it and its file is read once."""

    def __init__(self, spec: Spec) -> None:
        self._folder = spec.folder
        self._built: dict[bytes, tuple[Any, str]] = {}
        self._classes: dict[type, str] = {}

    def build(self, problem: str, role: str, settings: dict[str, Any]) -> tuple[Any, str]:
        """The component and its fingerprint."""
        recipe = pickle.dumps((problem, role, settings))
        if recipe not in self._built:
            self._built[recipe] = self._build(problem, role, settings)
        return self._built[recipe]

    def _build(self, problem: str, role: str, settings: dict[str, Any]) -> tuple[Any, str]:
        plain = {key: value for key, value in settings.items() if key != "label"}
        name, base = str(plain.get("name")), PROBLEMS[problem].base(role)
        if role == "attacker" and "name" in plain and name.lower() == NO_ATTACKER:
            if len(plain) > 1:
                raise InputError(f'the attacker "{name}" takes no settings')
            return None, NO_ATTACKER
        if isinstance(plain.get("path"), str):
            plain["path"] = str(self._folder / os.path.expanduser(plain["path"]))  # noqa: PTH111
        try:
            component = base.from_plain(plain)
        except InputError as error:
            if kind := base.registered().get(name):
                raise with_stray_hint(error, [plain], kind.__dataclass_fields__) from None
            for other in PROBLEMS:
                if name in PROBLEMS[other].base(role).registered():
                    raise InputError(
                        f'the {role} {name} is for problem = "{other}", not "{problem}"'
                    ) from None
            raise
        return component, component_fingerprint(component, self._classes)


def expand(spec: Spec) -> list[Cell]:
    # All studies share one table, so one's variable cannot have the name of another's measure.
    columns = {name for study in spec.studies for name in measures(study)}
    workshop, cells = _Workshop(spec), list[Cell]()
    for study in spec.studies:
        for name in study.variables:
            if name.lower() in columns:
                raise InputError(f"{name!r} cannot name a sweep variable")
        try:
            cells += _expand_study(study, workshop)
        except InputError as error:
            if len(spec.studies) == 1:
                raise
            raise InputError(f"study {study.name!r}: {error}") from None
    if (rows := sum(cell.simulation.rows(cell.runs) for cell in cells)) > MAX_ROWS:
        raise InputError(
            f"the results would have {rows:,} rows and the limit is {MAX_ROWS:,}; "
            "ask for fewer runs or checkpoints"
        )
    return cells


def measures(study: Study) -> tuple[str, ...]:
    """The columns of numbers that the study's problem yields."""
    result = PROBLEMS[study.problem].module.Result
    return (*result.curves, *result.scalars)


def _expand_study(study: Study, workshop: _Workshop) -> Iterator[Cell]:
    for measure in [study.measure, *(plot.y for plot in study.plots or () if plot.y)]:
        if measure not in measures(study):
            raise unknown("measure", measure, measures(study))
    problem, engine = study.problem, engine_fingerprint(study.problem)
    length_key = PROBLEMS[problem].length_key
    learners = _labelled("learner", study.learners)
    attackers = _labelled("attacker", study.attackers or [{"name": NO_ATTACKER}])
    schedules: dict[str, dict[str, Any]] = {}
    for point in study.points():
        length = check_count(length_key, fill(getattr(study, length_key), point))
        runs = check_count("runs", fill(study.runs, point))
        seed, wanted = check_seed(fill(study.seed, point)), fill(study.checkpoints, point)
        conditions = fill(study.conditions, point)
        if (schedule := repr((length, seed, wanted, conditions))) not in schedules:
            schedules[schedule] = {"seed": seed, "checkpoints": place_checkpoints(length, wanted)}
            schedules[schedule] |= Conditions.checked(**conditions).model_dump(exclude_unset=True)
        world, world_key = workshop.build(problem, "environment", fill(study.environment, point))
        rivals = [workshop.build(problem, "learner", fill(s, point)) for s in learners.values()]
        for attacker_label, settings in attackers.items():
            attacker, attacker_key = workshop.build(problem, "attacker", fill(settings, point))
            for label, (learner, learner_key) in zip(learners, rivals, strict=True):
                key = digest_of(engine, world_key, learner_key, attacker_key, schedule)
                options = schedules[schedule]
                simulation = Simulation(key, problem, world, learner, attacker, length, options)
                yield Cell(study.name, point, label, attacker_label, runs, simulation)


def _labelled(role: str, entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Entries by label: the one given, the name, or the name with settings if it is shared."""
    names = Counter(str(entry.get("name")) for entry in entries if "label" not in entry)
    labelled: dict[str, dict[str, Any]] = {}
    for entry in entries:
        label = str(entry.get("label", entry.get("name")))
        if "label" not in entry and names[label] > 1 and len(entry) > 1:
            label += "(" + ", ".join(f"{k}={v}" for k, v in entry.items() if k != "name") + ")"
        if label in labelled:
            raise InputError(f"the {role} {label!r} is listed twice; give each a label of its own")
        labelled[label] = entry
    return labelled
