"""The finished units of a results folder. They are a cache: a damaged one is played again."""

import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from unswayed.core.errors import InputError
from unswayed.experiments.units import Rows, Unit
from unswayed.storage.atomic import replacing

_NAME = re.compile(r"(\w+)\.(\d+)-(\d+)\.unit")


class UnitStore:
    """One file for each unit: its rows in NumPy's format, then their CRC-32."""

    def __init__(self, folder: Path, keys: set[str]) -> None:
        """Find the whole units of the simulations `keys`. This writes nothing."""
        self._folder = folder
        self._stored: dict[str, list[range]] = {}
        for name in os.listdir(folder) if folder.is_dir() else ():  # noqa: PTH208
            if (match := _NAME.fullmatch(name)) and match[1] in keys and self._read(name):
                self._stored.setdefault(match[1], []).append(range(int(match[2]), int(match[3])))

    def stored(self, key: str) -> list[range]:
        return self._stored.get(key, [])

    def add(self, unit: Unit, rows: Rows) -> None:
        buffer, key = io.BytesIO(), unit.simulation.key
        np.save(buffer, rows, allow_pickle=False)
        buffer.write(_checksum(buffer.getvalue()))
        with replacing(self._folder / _name(key, unit.runs), durable=False) as draft:
            draft.write_bytes(buffer.getvalue())
        self._stored.setdefault(key, []).append(unit.runs)

    def rows(self, key: str, runs: int) -> Iterator[Rows]:
        """What is stored of a simulation's first `runs` runs, each once and in order."""
        covered = 0
        for unit in sorted(self.stored(key), key=lambda unit: unit.start):
            first, stop = max(covered, unit.start), min(unit.stop, runs)
            if first < stop:
                if (content := self._read(_name(key, unit))) is None:
                    raise InputError(f"{self._folder} was damaged meanwhile; run again to mend it")
                rows = np.load(io.BytesIO(content), allow_pickle=False)
                yield rows[first - unit.start : stop - unit.start]
                covered = stop

    def _read(self, name: str) -> bytes | None:
        content = (self._folder / name).read_bytes()
        return content if len(content) > 4 and content[-4:] == _checksum(content[:-4]) else None


def _name(key: str, runs: range) -> str:
    return f"{key}.{runs.start}-{runs.stop}.unit"


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
