"""Means and intervals from results.parquet, worked out by DuckDB without loading every row."""

import glob
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from unswayed.core.statistics import interval_margin

Layout = dict[str, Any]
"""A study as the manifest describes it."""


def variables(study: Layout) -> list[str]:
    return [name for group in study["variables"] for name in group]


def summary(table: Path, studies: list[Layout]) -> pd.DataFrame:
    parts = [
        finals(table, study, measure).assign(study=study["name"], measure=measure)
        for study in studies
        for measure in study["measures"]
    ]
    swept = dict.fromkeys(name for study in studies for name in variables(study))
    columns = ["study", *swept, "attacker", "learner", "measure", "samples", "mean", "low", "high"]
    return pd.concat(parts, ignore_index=True)[columns]


def finals(table: Path, study: Layout, measure: str) -> pd.DataFrame:
    """Each cell's mean of `measure` at the last checkpoint, in the spec's order."""
    keys = _names(*variables(study), "attacker", "learner")
    query = f"{_last_rows(study, measure)} SELECT {keys}, {_MOMENTS} FROM last GROUP BY ALL"
    return _intervals(table, query, study=study["name"])


def paired(table: Path, study: Layout, measure: str, baseline: str) -> pd.DataFrame:
    """Each learner's final `measure` less `baseline`'s, run by run: they met the same draws."""
    shared = _names(*variables(study), "attacker")
    query = f"""{_last_rows(study, measure)},
        base AS (SELECT {shared}, run, _value AS _base FROM last WHERE learner = $baseline),
        gaps AS (SELECT {shared}, learner, _row, _value - _base AS _value
                 FROM last JOIN base USING ({shared}, run) WHERE learner != $baseline)
        SELECT {shared}, learner, {_MOMENTS} FROM gaps GROUP BY ALL"""
    return _intervals(table, query, study=study["name"], baseline=baseline)


def curves(table: Path, study: Layout, measure: str, cells: pd.DataFrame) -> pd.DataFrame:
    """The mean of `measure` at every checkpoint, for the rows of `finals` in `cells`."""
    keys = _names(*variables(study), "attacker", "learner")
    query = f"""WITH chosen AS ({_rows(measure)}
            SEMI JOIN cells USING ({keys}) WHERE study = $study)
        SELECT {keys}, "round", {_MOMENTS} FROM chosen GROUP BY ALL"""
    return _intervals(table, query, cells, study=study["name"])


# The spread of values that include infinity, such as an unsolved run's, is undefined.
_MOMENTS = """count(*) AS samples, avg(_value) AS mean, min(_row) AS _row,
    stddev_samp(_value) FILTER (isfinite(_value)) AS _spread"""


def _rows(measure: str) -> str:
    return f"""SELECT *, {_names(measure)} AS _value, file_row_number AS _row
        FROM read_parquet($path, file_row_number = true, hive_partitioning = false)"""


def _last_rows(study: Layout, measure: str) -> str:
    keys = _names(*variables(study), "attacker", "learner")
    return f"""WITH own AS NOT MATERIALIZED ({_rows(measure)} WHERE study = $study),
        ends AS (SELECT {keys}, max("round") AS "round" FROM own GROUP BY ALL),
        last AS (FROM own SEMI JOIN ends USING ({keys}, "round"))"""


def _names(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def _intervals(
    table: Path, query: str, cells: pd.DataFrame | None = None, **parameters: str
) -> pd.DataFrame:
    with (
        tempfile.TemporaryDirectory() as spill,
        # One thread sums in one order, so the same rows always give the same digits.
        duckdb.connect(
            config={"threads": 1, "memory_limit": "400MB", "temp_directory": spill}
        ) as db,
    ):
        db.execute("SET enable_progress_bar = false")
        if cells is not None:
            db.register("cells", cells)
        path = glob.escape(str(table.resolve()))
        frame = db.execute(f"{query} ORDER BY _row", parameters | {"path": path}).df()
    mean = frame["mean"].to_numpy(float)
    margin = interval_margin(frame["_spread"].to_numpy(float), frame["samples"].to_numpy())
    margin[~np.isfinite(mean)] = np.nan
    return frame.drop(columns=["_row", "_spread"]).assign(low=mean - margin, high=mean + margin)
