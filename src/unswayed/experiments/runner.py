"""`run`: play the units that a folder lacks, keep each as it ends, and gather the results."""

import os
import platform
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from unswayed._jit.bytecode import digest_of
from unswayed.core.batches import thread_count
from unswayed.core.errors import InputError
from unswayed.experiments import cluster, results
from unswayed.experiments.cells import expand, measures
from unswayed.experiments.fingerprints import versions
from unswayed.experiments.folder import claimed, drop_report
from unswayed.experiments.plan import Plan, Source
from unswayed.experiments.problems import PROBLEMS
from unswayed.experiments.results import MANIFEST, Results
from unswayed.experiments.spec import Study, load_spec
from unswayed.experiments.units import cut, gaps
from unswayed.experiments.workers import on_threads

_BYTES_PER_ROW = 48
_FAILURES_SHOWN = 10


class UnitsFailed(InputError):
    """Some units failed. The others are kept, and `results` holds them."""

    def __init__(self, results: Results) -> None:
        self.results, failures = results, results.manifest["failures"]
        lines = [f"- {failure}" for failure in failures[:_FAILURES_SHOWN]]
        if len(failures) > _FAILURES_SHOWN:
            lines.append(f"The others are listed in {results.folder / MANIFEST}.")
        super().__init__(
            "\n".join([f"{len(failures):,} unit(s) failed; the rest are kept", *lines])
        )


def run(
    spec: Source,
    out: str | os.PathLike[str],
    *,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Callable[[float, float], None] | None = None,
) -> Results:
    """Run an experiment into the folder `out`, computing only what is not there yet.

    Args:
        spec: The path of a TOML file, or the same structure as a dictionary.
        threads: By default, every core.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`.
        progress: Called with the work done so far and the work in all.

    Raises:
        UnitsFailed: After the other units have been played and written.
    """
    loaded, folder, threads = load_spec(spec), Path(out), thread_count(threads)
    cells = expand(loaded)
    with claimed(folder):
        plan = Plan(loaded, cells, folder)
        _check_disk(plan, folder)
        failures = _play_missing(plan, threads, scheduler, progress) if plan.missing else []
        finished = _gather(plan, folder, failures)
    if failures:
        raise UnitsFailed(finished)
    return finished


def _check_disk(plan: Plan, folder: Path) -> None:
    rows = sum(simulation.rows(len(runs)) for simulation, runs in plan.missing)
    if (needed := rows * _BYTES_PER_ROW) > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"the missing runs need {needed / 2**20:,.1f} MiB and {folder} has "
            f"{free / 2**20:,.1f} MiB free; make room, or ask for fewer runs or checkpoints"
        )


def _play_missing(
    plan: Plan, threads: int, scheduler: Any, progress: Callable[[float, float], None] | None
) -> list[str]:
    total, done, counting = sum(stretch.steps for stretch in plan.missing), 0, threading.Lock()

    def count(steps: int) -> None:
        nonlocal done
        with counting:
            done += steps
            if progress is not None:
                progress(done, total)

    cell_of = {cell.simulation.key: cell for cell in plan.cells}
    failures = []
    with ExitStack() as stack:
        if scheduler is None:
            outcomes = on_threads(cut(plan.missing, threads), threads, count)
        else:
            client = stack.enter_context(cluster.connected(scheduler))
            units = cut(plan.missing, cluster.cluster_threads(client))
            outcomes = cluster.on_cluster(units, client, count)
        for unit, outcome in stack.enter_context(closing(outcomes)):
            if isinstance(outcome, str):
                cell, runs = cell_of[unit.simulation.key], unit.runs
                failures.append(f"{cell}, runs {runs[0]} to {runs[-1]}: {outcome}")
            else:
                plan.store.add(unit, outcome)
    return sorted(failures)


def _gather(plan: Plan, folder: Path, failures: list[str]) -> Results:
    spec, cells, store = plan.spec, plan.cells, plan.store
    contents = [
        (str(c), c.simulation.key, c.runs, gaps(c.runs, store.stored(c.simulation.key)))
        for c in cells
    ]
    manifest = {
        "format": results.FORMAT,
        "title": spec.title,
        "description": spec.description,
        "versions": versions() | {"python": platform.python_version()},
        "content": digest_of(contents),
        "studies": [_describe(study) for study in spec.studies],
        "failures": failures,
        "spec": spec.text,
    }
    written = None
    with suppress(InputError):
        written = results.load(folder).manifest
    if written != manifest:
        units = (
            (index, rows)
            for index, cell in enumerate(cells)
            for rows in store.rows(cell.simulation.key, cell.runs)
        )
        drop_report(folder)
        results.write_table(folder, manifest, cells, units)
    results.write_manifest(folder, manifest)
    return Results(folder, manifest)


def _describe(study: Study) -> dict[str, Any]:
    """What a report needs to know, so that it never has to parse the spec."""
    return study.model_dump(
        mode="json",
        include={"name", "title", "description", "problem", "measure", "plots", "figures"},
    ) | {
        "mathematics": study.mathematics,
        "time_unit": PROBLEMS[study.problem].time_unit,
        "variables": study.variable_groups,
        "measures": list(measures(study)),
        "scalars": list(PROBLEMS[study.problem].module.Result.scalars),
    }
