"""A user's text file, unpacked, in UTF-8 and with one kind of line end, within the limits on size.

Only DuckDB's strict reader reports ragged rows, and it refuses mixed line ends.
"""

import importlib
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from unswayed.core.errors import InputError
from unswayed.logs.raw import quote_cell

MAX_LINES = 100_000_000
MAX_TEXT_BYTES = 8 * 2**30

_CHUNK, _ENOUGH_BYTES = 2**20, 200_000
_PACKERS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zX": "lzma", b"\x28\xb5\x2f\xfd": "zstd"}
# What spreadsheets and Windows write. Among all encodings, a few accents are too little to go by.
_ENCODINGS = "utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp932 cp949 gb18030"
_ALL_BUT_QUOTES = bytes(set(range(256)) - set(b'"\n'))


class Text(NamedTuple):
    """The file itself if it is clean already, and otherwise a copy."""

    path: Path
    encoding: str
    has_quotes: bool
    has_open_quotes: bool  # some line holds an odd number of them


def copy_text(name: str, parts: Sequence[Path], copy: Path) -> Text:
    """The text of a file's `parts`, in `copy` if need be. Only the first keeps their header."""
    check_size(name, sum(part.stat().st_size for part in parts))
    # DuckDB would take some names for patterns, or for a kind of packing.
    is_safe = len(parts) == 1 and re.fullmatch(
        r"[^*?[]*\.(csv|tsv|txt|jsonl?)", str(parts[0].resolve())
    )
    if is_safe and (text := _survey(name, parts[0].resolve(), "")):
        return text
    try:
        return _copy(name, parts, copy, "utf-8-sig")
    except UnicodeError:
        import chardet

        evidence = _beyond_ascii(name, parts)
        found = chardet.detect(evidence, include_encodings=_ENCODINGS.split())["encoding"]
    try:
        return _copy(name, parts, copy, found or "utf-8")
    except UnicodeError:
        raise InputError(f"{name} is not text in one encoding; save it as CSV UTF-8") from None


def check_size(name: str, size: int, lines: int = 0) -> None:
    """Refuse text that is too long."""
    if size > MAX_TEXT_BYTES or lines > MAX_LINES:
        raise InputError(
            f"{name} is past the limit of {MAX_TEXT_BYTES >> 30} GiB or {MAX_LINES:,} lines"
        )


def _unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(4)
    packer = next((name for magic, name in _PACKERS.items() if start.startswith(magic)), None)
    stream: IO[bytes] = (importlib.import_module(f"compression.{packer}") if packer else io).open(
        path, "rb"
    )
    return stream


def _chunks(parts: Sequence[Path], encoding: str) -> Iterator[str]:
    """Runs of whole lines."""
    header = None
    for part in parts:
        with io.TextIOWrapper(_unpacked(part), encoding) as text:
            first = text.readline(_CHUNK)
            if "\0" in first[:4]:
                raise UnicodeError("UTF-16 without a byte order mark")
            chunk = "" if first == header and not first.startswith("{") else first
            header = header or first
            while more := text.read(_CHUNK):
                yield chunk + more + text.readline(_CHUNK)
                chunk = ""
            yield chunk + "\n" * (len(parts) > 1)


def _copy(name: str, parts: Sequence[Path], copy: Path, encoding: str) -> Text:
    with copy.open("wb") as target:
        for chunk in _chunks(parts, encoding):
            target.write(chunk.encode())
            check_size(name, target.tell())
    text = _survey(name, copy, encoding)
    assert text
    return text


def _survey(name: str, path: Path, encoding: str) -> Text | None:
    """A file's text; without an `encoding`, None unless it is ASCII with plain line ends."""
    lines, has_quotes, has_open_quotes = 0, False, False
    with path.open("rb") as file:
        while data := file.read(_CHUNK) + file.readline(_CHUNK):
            if not encoding and not (
                b"\r" not in data and data.isascii() and b"\0" not in data[:4]
            ):
                return None
            lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            check_size(name, 0, lines)
            if not has_open_quotes and b'"' in data and not data.startswith(b"{"):
                has_quotes = True
                has_open_quotes = b'"' in data.translate(None, _ALL_BUT_QUOTES).replace(b'""', b"")
    return Text(path, encoding or "utf-8", has_quotes, has_open_quotes)


def _beyond_ascii(name: str, parts: Sequence[Path]) -> bytes:
    """The first line, and the distinct pieces of text with other letters, wherever they are."""
    pieces: dict[str, None] = {}
    size = 0
    with _unpacked(parts[0]) as file:
        if b"\0" in (start := file.read(_ENOUGH_BYTES))[:64] or start[:2] in (
            b"\xff\xfe",
            b"\xfe\xff",
        ):
            return start
    for chunk in _chunks(parts, "latin-1"):
        for line in () if chunk.isascii() or size > _ENOUGH_BYTES else chunk.split("\n"):
            if not line.isascii() and (piece := re.sub(r"\d{2,}", "0", line)) not in pieces:
                pieces[piece], size = None, size + len(piece)
    lines = [piece.encode("latin-1") for piece in pieces]
    is_utf8 = [line == line.decode(errors="ignore").encode() for line in lines]
    if 10 * sum(is_utf8) > len(lines):  # one name would be read as two
        line = lines[is_utf8.index(False)].decode(errors="replace") if not all(is_utf8) else ""
        raise InputError(
            f"{name} mixes UTF-8 with another encoding, in a line like {quote_cell(line)}; "
            "save it as CSV UTF-8"
        )
    return b"\n".join([start.splitlines()[0], *lines])
