"""A user's text file, unpacked and with one kind of line end, within the limits on size.

Only DuckDB's strict reader reports ragged rows, and it refuses mixed line ends.
"""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from unswayed.core.errors import InputError

MAX_LINES = 100_000_000
MAX_TEXT_BYTES = 8 * 2**30


def copy_text(name: str, path: Path, copy: Path) -> int:
    """Write the file's text to `copy`, and return how many lines it has at most."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    lines, size = 0, path.stat().st_size
    with (
        opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as text,
        copy.open("wb") as target,
    ):
        while size <= MAX_TEXT_BYTES and lines <= MAX_LINES and (chunk := text.read(2**18)):
            try:
                target.write(data := chunk.encode())
            except UnicodeEncodeError as error:
                line = lines + chunk.count("\n", 0, error.start) + 1
                raise InputError(
                    f"{name}, line {line:,} is not UTF-8 text; save the file as CSV UTF-8"
                ) from None
            lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            size = max(size, target.tell())
    if size > MAX_TEXT_BYTES or lines > MAX_LINES:
        raise InputError(
            f"{name} is past the limit of {MAX_TEXT_BYTES >> 30} GiB or {MAX_LINES:,} lines"
        )
    return lines + 1
