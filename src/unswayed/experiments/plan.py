"""What a spec asks for, what a folder already holds of it, and how long the rest may take."""

import os
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unswayed._jit.across_runs import WIDEST_BATCH
from unswayed.core.batches import thread_count
from unswayed.core.errors import InputError
from unswayed.experiments.cells import Cell, expand
from unswayed.experiments.folder import UNITS
from unswayed.experiments.spec import Spec, load_spec
from unswayed.experiments.store import UnitStore
from unswayed.experiments.units import Unit, cut, gaps
from unswayed.experiments.workers import attempt

Source = str | os.PathLike[str] | Mapping[str, Any]

_PILOTS = 8
_PILOT_SECONDS = 0.25


@dataclass(frozen=True)
class Size:
    """The size of an experiment.

    Attributes:
        rows: In results.parquet.
        seconds: A rough time for the missing runs, from short pilots; compiling is extra.
    """

    cells: int
    runs: int
    missing_runs: int
    rows: int
    seconds: float


class Plan:
    def __init__(self, spec: Spec, cells: list[Cell], out: Path) -> None:
        self.spec, self.cells = spec, cells
        # Cells with the same content, such as a baseline that a sweep leaves alone, share units.
        longest = {c.simulation.key: c for c in sorted(cells, key=lambda cell: cell.runs)}
        self.store = UnitStore(out / UNITS, set(longest))
        self.missing = [
            Unit(cell.simulation, gap)
            for key, cell in longest.items()
            for gap in gaps(cell.runs, self.store.stored(key))
        ]


def measure(spec: Source, out: str | os.PathLike[str], threads: int | None = None) -> Size:
    """Check a spec and size it up, writing nothing."""
    loaded, threads = load_spec(spec), thread_count(threads)
    plan = Plan(loaded, expand(loaded), Path(out))
    return Size(
        cells=len(plan.cells),
        runs=sum(cell.runs for cell in plan.cells),
        missing_runs=sum(len(stretch.runs) for stretch in plan.missing),
        rows=sum(cell.simulation.rows(cell.runs) for cell in plan.cells),
        seconds=_cpu_seconds(plan.missing) / min(threads, len(cut(plan.missing, threads)) or 1),
    )


def _cpu_seconds(missing: list[Unit]) -> float:
    """Time stretches spread evenly through the work, so that the heaviest count the most."""
    total = sum(stretch.steps for stretch in missing)
    weights: Counter[int] = Counter()
    passed, ordered = 0, sorted(missing, key=lambda stretch: stretch.simulation.learner.name)
    for index, stretch in enumerate(ordered):
        before, passed = passed, passed + stretch.steps
        weights[index] = round(_PILOTS * passed / total) - round(_PILOTS * before / total)
    rates = [weight * _seconds_per_step(ordered[index]) for index, weight in (+weights).items()]
    return total * sum(rates) / _PILOTS


def _seconds_per_step(stretch: Unit) -> float:
    simulation, runs = stretch.simulation, stretch.runs[:WIDEST_BATCH]
    simulation = simulation._replace(options=simulation.options | {"checkpoints": 1})
    attempt(Unit(simulation._replace(length=1), runs))  # compiles
    length = 1
    while True:
        length = min(4 * length, simulation.length)
        pilot, began = Unit(simulation._replace(length=length), runs), time.thread_time()
        outcome = attempt(pilot)
        took = time.thread_time() - began
        if isinstance(outcome, str):
            if length == simulation.length:  # a shorter game may fail only for being short
                raise InputError(f"a trial run of {simulation.learner.name} failed: {outcome}")
        elif took > _PILOT_SECONDS or length == simulation.length:
            return took / pilot.steps
