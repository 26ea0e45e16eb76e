"""CSV and its relatives.

CleverCSV proposes the separator, and DuckDB's strict reader then checks it on every line. DuckDB's
own sniffer is not used, since it takes a ragged first row for a title and drops it.
"""

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from unswayed.logs.decoding import Text
from unswayed.logs.header import find_header, naming_roles
from unswayed.logs.raw import Malformed, RawTable
from unswayed.logs.scanning import batches_of, lines_of, sql_text

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = "\t;|,"
_RARE_SEPARATORS = "\x01\x1f^~ :"  # Hive writes the first; times of day hold the last
_FOOTER_BYTES = 10_000
_LINES_SHOWN, _LETTERS_SHOWN = 50, 100_000  # to CleverCSV, which is slow


def open_delimited(db: DuckDBPyConnection, name: str, text: Text, head: list[str]) -> RawTable:
    """The table in a text whose first lines are `head`."""
    separator = _find_separator(head)
    quote = '"'
    header = find_header(name, list(_split(head, separator, quote)))
    if _are_quotes_text(db, text, separator, len(header.columns)):
        quote = ""
        header = find_header(name, list(_split(head, separator, quote)))
    width = len(header.columns)

    def records() -> Iterator[tuple[int, list[str]]]:
        with text.path.open(encoding="utf-8") as file:
            reader, line = _split(file, separator, quote), 1
            for row in reader:
                yield line, row
                line = reader.line_num + 1

    def place(position: int) -> str:
        lines = (
            line
            for line, row in itertools.islice(records(), header.skip, None)
            if len(row) >= width and not any(row[width:])
        )
        line = next(itertools.islice(lines, position, None), None)
        return f"line {line:,}" if line else f"row {position + 1:,}"

    def find_malformed() -> list[Malformed]:
        rejects = db.sql("SELECT DISTINCT line, csv_line FROM reject_errors ORDER BY line")
        footer = _footer(text.path, separator)
        return [
            Malformed(line, row.strip(), f"{width} cells")
            for line, row in rejects.fetchall()
            if row.strip(f"\n\t {separator}") and row.strip() not in footer
        ]

    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    source = f"""read_csv({sql_text(text.path)}, columns = {{{columns}}}, skip = {header.skip},
        delim = '{separator}', quote = '{quote}', escape = '{quote}', header = false,
        auto_detect = false, store_rejects = true)"""
    return RawTable(
        name,
        header.columns,
        batches_of(db, source),
        place,
        find_malformed,
        has_header=header.skip > 0,
        decimal="." if separator == "," else "unknown" if separator == ";" else "likely .",
        notes=header.notes,
    )


def _footer(path: Path, separator: str) -> set[str]:
    """Closing remarks: lines with # before them, or with several words below an empty line."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _FOOTER_BYTES, 0))
        lines = [line.strip() for line in file.read().decode(errors="replace").rstrip().split("\n")]
    closing = list(
        itertools.takewhile(lambda line: line[:1] == "#" or separator not in line, lines[::-1])
    )
    return {
        line
        for index, line in enumerate(closing)
        if line[:1] == "#" or (" " in line and "" in closing[index:])
    }


def _split(lines: Iterable[str], separator: str, quote: str) -> Reader:
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True)


def _find_separator(head: list[str]) -> str:
    """Judged from the line that names the roles, if one does, and the lines below it."""
    start = naming_roles([re.split(f"[{_SEPARATORS}]", line.replace('"', "")) for line in head])
    lines = [line for line in head[start:] if line.strip() and not line.startswith(("#", "sep="))]
    half = _LINES_SHOWN // 2  # titles may fill the first half, but hardly the second
    shown = lines[:half] + lines[half:][-half:]
    sample = "".join(line[: _LETTERS_SHOWN // _LINES_SHOWN].rstrip("\n") + "\n" for line in shown)
    present = [s for s in _SEPARATORS if s in (sample if start is None else head[start])]
    if not present:
        present = [s for s in _RARE_SEPARATORS if all(s in line for line in shown)][:1]
    if len(present) < 2:
        return present[0] if present else " "
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    return (dialect and dialect.delimiter) or present[0]


def _are_quotes_text(db: DuckDBPyConnection, text: Text, separator: str, width: int) -> bool:
    """Whether the file was written without quoting, as in `size 27"`.

    That is so if some lines break the rules of quoting, and every line with a quote is complete
    when it is cut at each separator.
    """
    if not (text.has_open_quotes or (text.has_quotes and separator == "\t")):
        return False
    cell = f'( ?"([^"]|"")*" ?|([^"{separator}][^{separator}]*)?)'
    lawful = sql_text(f"{cell}([{separator}]{cell})*")
    lines, stray, complete = db.sql(
        f"""SELECT count(*), count(*) FILTER (NOT regexp_full_match(line, {lawful})),
            count(*) FILTER (len(string_split(line, '{separator}')) = {width})
        FROM {lines_of(text.path)} WHERE contains(line, '"') AND contains(line, '{separator}')"""
    ).fetchall()[0]
    # A quoted file that was cut off has one stray line among many lawful ones.
    return bool(stray and complete == lines and (stray > 1 or lines <= 2 or separator == "\t"))
