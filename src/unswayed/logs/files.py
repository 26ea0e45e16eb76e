"""Open whatever a user has as a `RawTable`: a file, a folder of parts, standard input, a frame."""

import csv
import lzma
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from unswayed.core.errors import InputError
from unswayed.logs import decoding, frames, scanning
from unswayed.logs.delimited import open_delimited
from unswayed.logs.header import MAX_TITLE_ROWS
from unswayed.logs.json_text import open_json
from unswayed.logs.labels import natural
from unswayed.logs.raw import RawTable, quote_cell
from unswayed.logs.vowpal import is_vowpal, open_vowpal

_HEAD_LETTERS = 2_000_000
_DAMAGE = (OSError, EOFError, csv.Error, pa.ArrowException, UnicodeError)
_BAD_PACKING = (zlib.error, lzma.LZMAError, ZstdError, zipfile.BadZipFile)


@contextmanager
def open_table(
    source: object, name: str = "the data frame", *, lenient: bool = False
) -> Iterator[RawTable]:
    """A path, "-" for standard input, or a frame that messages call `name`."""
    with ExitStack() as stack:
        try:
            if isinstance(source, str | os.PathLike):
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="unswayed-")))
                name, path = os.fspath(source), Path(source).expanduser()
                if name == "-" or (path.exists() and not path.is_file() and not path.is_dir()):
                    path = _spool(name, path, scratch / "input")
                    name = "standard input" if name == "-" else name
                table = _open_path(stack, name, path, scratch)
            else:
                table = frames.open_frame(name, source)
            table.lenient = lenient
            yield table
        except (*_DAMAGE, *_BAD_PACKING, duckdb.Error) as error:
            reason = str(getattr(error, "strerror", None) or error).partition("\n")[0]
            reason = re.sub(r'^[\w ]+ Error: | in file "[^"]*"', "", reason)
            raise InputError(f"{name} cannot be read: {reason}") from None


def _spool(name: str, path: Path, copy: Path) -> Path:
    """A pipe can be read only once."""
    if name == "-" and sys.stdin.isatty():
        raise InputError("'-' reads a log from standard input, and nothing is piped to it")
    with ExitStack() as stack, copy.open("wb") as target:
        pipe = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
        while target.write(pipe.read(2**20)):
            decoding.check_size(name, target.tell())
    return copy


def _open_path(stack: ExitStack, name: str, path: Path, scratch: Path) -> RawTable:
    if not path.is_dir() and _starts_with(path, b"PK\3\4") and not _is_workbook(path):
        path = _unzip(name, path, scratch / "unzipped")
    files = _parts(name, path) if path.is_dir() else [path]
    if files[0].suffix.lower() in (".parquet", ".pq") or _starts_with(files[0], b"PAR1"):
        return frames.open_parquet(name, files, path if path.is_dir() else None)
    if _is_workbook(files[0]):
        return frames.open_workbook(name, files[0])

    text = decoding.copy_text(name, files, scratch / "text")
    with text.path.open(encoding="utf-8") as file:
        head = file.readlines(_HEAD_LETTERS)[:MAX_TITLE_ROWS]
    if not (start := "".join(head).lstrip()):
        raise InputError(f"{name} is empty")
    is_array = bool(re.match(r"\[\s*(\{|\]\s*$)", start))
    if is_vowpal(head):
        table = open_vowpal(name, text.path)
    elif (
        is_array or re.match(r'\{\s*"', start) or re.search(r"\.(nd)?jsonl?\b[^/]*$", name.lower())
    ):
        table = open_json(stack.enter_context(scanning.connect(scratch)), name, text.path, is_array)
    else:
        table = open_delimited(stack.enter_context(scanning.connect(scratch)), name, text, head)
    if not text.encoding.lower().startswith("utf"):
        table.notes.append(f"The text is not UTF-8, and was read as {text.encoding}.")
    return table


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _is_workbook(path: Path) -> bool:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return True
    if not _starts_with(path, b"PK\3\4"):
        return False
    with zipfile.ZipFile(path) as archive:
        return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))


def _unzip(name: str, path: Path, folder: Path) -> Path:
    with zipfile.ZipFile(path) as archive:
        decoding.check_size(name, sum(member.file_size for member in archive.infolist()))
        try:
            archive.extractall(folder)  # which keeps every path inside the folder
        except RuntimeError as error:  # a password, or an unknown method
            raise InputError(f"{name} cannot be read: {error}") from None
    return folder


def _parts(name: str, folder: Path) -> list[Path]:
    """A folder's one table, or the parts of one as Spark, Athena and Dask write them."""
    if (folder / "_delta_log").exists():
        raise InputError(f"{name} is a Delta table, which keeps outdated files; export it first")
    files = sorted(
        (
            file
            for file in folder.rglob("*")
            if file.is_file()
            and file.stat().st_size
            and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
            and not re.match(r"readme|licen[cs]e", file.name, re.IGNORECASE)
        ),
        key=lambda file: natural(str(file)),
    )
    if not files:
        raise InputError(f"{name} holds no files")
    are_parts = all(file.name.startswith("part") and not _is_workbook(file) for file in files)
    if len(files) > 1 and not are_parts and not all(_starts_with(f, b"PAR1") for f in files):
        some = ", ".join(quote_cell(file.name) for file in files[:5])
        raise InputError(f"{name} holds {len(files):,} files ({some}); give the one to read")
    return files
