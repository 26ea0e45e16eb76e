"""Tables whose cells have types: data frames, Parquet and workbooks."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from unswayed.core.errors import InputError
from unswayed.logs.header import MAX_TITLE_ROWS, find_header
from unswayed.logs.numbers import parse_numbers
from unswayed.logs.raw import BATCH_ROWS, Array, RawTable, from_arrow, quote_cell

_ONE_TYPE = ("string", "integer", "floating", "boolean", "mixed-integer-float")


def open_frame(name: str, frame: Any) -> RawTable:
    """A pandas, Polars or Arrow table, or a 2-D array."""
    import pandas as pd

    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.DataFrame):
        if any(level is not None for level in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [str(column) for column in frame.columns]
        return from_arrow(name, columns, [_from_pandas(cells) for _, cells in frame.items()])
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"expected a path or a pandas or Polars frame, not {type(frame).__name__}")
    table = pa.table(frame)
    return from_arrow(name, table.column_names, table.columns)


def _from_pandas(cells: Any) -> Array:
    """A column of Python objects is typed by all of its cells, or else read as text."""
    import pandas as pd

    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy()
        values = pa.table({"": _from_pandas(cells.cat.categories.to_series())})[0].combine_chunks()
        return pa.DictionaryArray.from_arrays(codes, values, mask=codes < 0)
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    if cells.dtype != object or pd.api.types.infer_dtype(cells) in _ONE_TYPE:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells, from_pandas=True)
    objects, is_null = cells.to_numpy(object), cells.isna().to_numpy()
    parts = (slice(start, start + BATCH_ROWS) for start in range(0, len(objects), BATCH_ROWS))
    texts = [
        pa.array(list(map(str, objects[part])), pa.string(), mask=is_null[part]) for part in parts
    ]
    return pa.chunked_array(texts, pa.string())


def open_parquet(name: str, files: Sequence[Path], folder: Path | None) -> RawTable:
    """One file, or the parts in a folder. Subfolders such as day=3 give further columns."""
    import pyarrow.dataset as ds

    paths = [str(file) for file in files]
    layout = {"partitioning": "hive", "partition_base_dir": str(folder)} if folder else {}
    found = ds.dataset(paths, format="parquet", **layout)
    schemas = [found.schema, *(part.physical_schema for part in found.get_fragments())]
    found = found.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
    columns = [column for column in found.schema.names if not column.startswith("__index_level_")]

    def batches(wanted: Sequence[int], limit: int | None) -> Iterator[list[Array]]:
        chosen = [columns[index] for index in wanted]
        scanner = found.scanner(
            chosen, batch_size=BATCH_ROWS, batch_readahead=2, fragment_readahead=1
        )
        parts = scanner.to_batches() if limit is None else scanner.head(limit).to_batches()
        return (batch.columns for batch in parts if batch)

    return RawTable(name, columns, batches)


def open_workbook(name: str, path: Path) -> RawTable:
    """The one visible sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        pages = [
            book.get_sheet_by_name(page.name, load_merged_cells=False)
            for page in book.sheets_metadata
            if page.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    tables = [page for page in pages if page.width > 1 and page.height > 1]
    if len(tables) > 1:
        names = ", ".join(quote_cell(page.name) for page in tables)
        raise InputError(f"{name} has tables on several sheets ({names}); save the one to read")
    if not tables:
        raise InputError(f"{name} has no rows of data")
    top = (tables[0].start or (0, 0))[0]
    cells = tables[0].to_python()
    # Cells that are stored as numbers are written out like those that are stored as text.
    texts = pa.array([cell for row in cells for cell in row if isinstance(cell, str)], pa.string())
    mark = parse_numbers(texts).mark() or "."
    rows = [[_as_text(cell, mark) for cell in row] for row in cells]
    header = find_header(name, rows[:MAX_TITLE_ROWS])
    kept = [index for index in range(header.skip, len(rows)) if any(rows[index])]
    arrays = [
        pa.array([rows[i][c] or None for i in kept], pa.string())
        for c in range(len(header.columns))
    ]
    table = from_arrow(name, header.columns, arrays)
    table.place = lambda position: f"row {top + kept[position] + 1:,}"
    table.has_header, table.decimal, table.notes = header.skip > 0, mark, header.notes
    return table


def _as_text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell).replace(".", mark)
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
