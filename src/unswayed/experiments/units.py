"""Units: some consecutive runs of one simulation, played in one go and kept in one file."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.across_runs import WIDEST_BATCH
from unswayed.core.batches import Progress
from unswayed.experiments.cells import Simulation
from unswayed.experiments.problems import PROBLEMS

Rows = NDArray[Any]
"""A record array of shape (runs, checkpoints): run, round, and a field for each measure."""

_MOST_ROWS = 200_000


class Unit(NamedTuple):
    simulation: Simulation
    runs: range

    @property
    def steps(self) -> int:
        return self.simulation.length * len(self.runs)


def play(unit: Unit, progress: Progress | None = None) -> Rows:
    simulation, problem = unit.simulation, PROBLEMS[unit.simulation.problem]
    result = problem.module.simulate(
        simulation.environment,
        simulation.learner,
        simulation.attacker,
        runs=len(unit.runs),
        first_run=unit.runs.start,
        threads=1,
        progress=progress,
        **{problem.length_key: simulation.length},
        **simulation.options,
    )
    columns = {"run": np.array(unit.runs)[:, None], "round": result.checkpoints}
    columns |= {name: result.curve(name) for name in result.curves}
    columns |= {name: getattr(result, name)[:, None].astype(float) for name in result.scalars}
    rows = np.empty(result.regret.shape, [(name, value.dtype) for name, value in columns.items()])
    for name, value in columns.items():
        rows[name] = value
    return rows


def gaps(runs: int, stored: Iterable[range]) -> list[range]:
    """The stretches of `range(runs)` that no stored unit covers."""
    missing, covered = [], 0
    for unit in [*sorted(stored, key=lambda unit: unit.start), range(runs, runs)]:
        if covered < min(unit.start, runs):
            missing.append(range(covered, min(unit.start, runs)))
        covered = max(covered, unit.stop)
    return missing


def cut(missing: list[Unit], workers: int) -> list[Unit]:
    """Cut stretches of runs so that every worker has some and a crash loses little.

    The longest come first, so that the workers finish together.
    """
    share = sum(stretch.steps for stretch in missing) / workers
    units = []
    for simulation, runs in missing:
        problem = PROBLEMS[simulation.problem]
        batch = WIDEST_BATCH if problem.group > 1 else 1
        most = min(
            max(problem.unit_steps / simulation.length, batch),
            max(share / simulation.length, problem.group),
            max(_MOST_ROWS / simulation.rows(1), 1),
        )
        group = problem.group if most >= problem.group else 1
        groups = math.ceil(len(runs) / group)
        count = min(groups, math.ceil(len(runs) / most))
        edges = [group * (groups * index // count) for index in range(count + 1)]
        units += [Unit(simulation, runs[start:stop]) for start, stop in pairwise(edges)]
    return sorted(units, key=lambda unit: -unit.steps)
