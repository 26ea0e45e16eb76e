"""results.parquet and its manifest: write them as a stream, and read them back."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from unswayed.core.errors import InputError
from unswayed.experiments.spec import as_text
from unswayed.storage.archive import check_version
from unswayed.storage.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd

    from unswayed.experiments.cells import Cell
    from unswayed.experiments.units import Rows

FORMAT = 1
TABLE, MANIFEST = "results.parquet", "manifest.json"

_KEY = b"unswayed"
_ROWS_AT_ONCE = 250_000
_ABSENT = object()  # another study's variable; None is a value like any other


@dataclass(frozen=True)
class Results:
    """A results folder.

    Attributes:
        manifest: Versions, the spec, each study's layout, and the units that failed.
    """

    folder: Path
    manifest: dict[str, Any]

    @property
    def path(self) -> Path:
        return self.folder / TABLE

    def frame(self) -> pd.DataFrame:
        """Every row: one for each cell, run and checkpoint."""
        frame: pd.DataFrame = pq.read_table(self.path).to_pandas()
        return frame

    def summary(self) -> pd.DataFrame:
        """Each cell's final value of each measure: the mean over runs, with its 95% interval."""
        from unswayed.experiments.summaries import summary

        return summary(self.path, self.manifest["studies"])


def load(folder: str | os.PathLike[str]) -> Results:
    """Open a folder that `run` wrote."""
    path = Path(folder) / TABLE
    if not path.is_file():
        raise InputError(f"there is no {TABLE} in {folder}")
    try:
        # The table's own copy of the manifest cannot be out of step with its rows.
        manifest = json.loads((pq.read_schema(path).metadata or {})[_KEY])
    except KeyError:
        raise InputError(f"{path} was not written by unswayed") from None
    except ValueError:
        raise InputError(f"{path} is damaged; run the experiment again to rebuild it") from None
    check_version(str(path), manifest["format"], FORMAT)
    return Results(Path(folder), manifest)


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def write_table(
    folder: Path, manifest: dict[str, Any], cells: list[Cell], units: Iterable[tuple[int, Rows]]
) -> None:
    """Write `units`, each with its index in `cells`, holding only a few in memory."""
    studies = manifest["studies"]
    variables = dict.fromkeys(name for s in studies for group in s["variables"] for name in group)
    labels = {
        name: _column([getattr(cell, name) for cell in cells])
        for name in ("study", "learner", "attacker")
    } | {name: _column([cell.point.get(name, _ABSENT) for cell in cells]) for name in variables}
    numbers = {"run": pa.int64(), "round": pa.int64()}
    numbers |= {name: pa.float64() for study in studies for name in study["measures"]}
    fields = {name: column.type for name, column in labels.items()} | numbers
    schema = pa.schema(fields, metadata={_KEY: json.dumps(manifest)})
    with (
        replacing(folder / TABLE) as draft,
        pq.ParquetWriter(draft, schema, use_dictionary=[*labels, "run", "round"]) as writer,
    ):
        for chunk in _chunks(units):
            cell = np.repeat([index for index, _ in chunk], [rows.size for _, rows in chunk])
            flat = np.concatenate([rows.ravel() for _, rows in chunk])
            columns = [column.take(cell) for column in labels.values()]
            columns += [
                flat[name] if name in (flat.dtype.names or ()) else pa.nulls(len(flat), kind)
                for name, kind in numbers.items()
            ]
            writer.write_table(pa.table(columns, schema=schema))


def _column(values: list[Any]) -> Any:
    """Numbers, truth values or text as they are; anything else, or a mixture, as JSON."""
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    kinds = {type(value) for value in values if value is not _ABSENT}
    if kinds == {int, float}:
        return pa.array([None if value is _ABSENT else float(value) for value in values])
    if len(kinds) == 1 and kinds <= {int, float, bool, str}:
        with suppress(OverflowError):  # a seed can be longer than 64 bits
            return pa.array([None if value is _ABSENT else value for value in values])
    return pa.array([None if v is _ABSENT else as_text(v) for v in values], pa.string())


def _chunks(units: Iterable[tuple[int, Rows]]) -> Iterator[list[tuple[int, Rows]]]:
    chunk: list[tuple[int, Rows]] = []
    size = 0
    for index, rows in units:
        if chunk and (size >= _ROWS_AT_ONCE or rows.dtype != chunk[0][1].dtype):
            yield chunk
            chunk, size = [], 0
        chunk.append((index, rows))
        size += rows.size
    if chunk:
        yield chunk
