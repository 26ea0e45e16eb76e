"""The container of saved policies and agents: a zip of one JSON header and NumPy arrays.

The zip's comment is the SHA-256 of every byte before it. See docs/formats.md.
"""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory
from unswayed.storage.atomic import replacing

Arrays = dict[str, NDArray[Any]]

MAX_MEMBERS = 10_000
MAX_BYTES = 64 * 2**30  # unpacked

_DIGEST_LENGTH = 64
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, TokenError, SyntaxError),
    *(LookupError, ValueError, TypeError, ArithmeticError, RuntimeError),
)


class Contents(NamedTuple):
    """What an archive holds. An array's name may have a group: "pending/arm"."""

    header: dict[str, Any]
    arrays: Arrays

    def group(self, group: str) -> Arrays:
        """The arrays in `group`, by the rest of their names."""
        prefix = f"{group}/"
        return {n.removeprefix(prefix): a for n, a in self.arrays.items() if n.startswith(prefix)}

    def checked(
        self,
        name: str,
        kinds: str,
        shape: tuple[int, ...],
        least: float = -math.inf,
        most: float = math.inf,
    ) -> NDArray[Any]:
        """An array that a kernel can trust: of one of NumPy's `kinds`, in range, and not NaN."""
        array = self.arrays[name]
        if array.dtype.kind not in kinds or array.shape != shape:
            raise ValueError(f"{name} has the wrong type or shape")
        if not ((least <= array) & (array <= most)).all():
            raise ValueError(f"{name} is out of range")
        return array


def check_version(name: str, version: object, newest: int) -> int:
    """`version`, if this release can read it. Every stored format is checked here."""
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is damaged: its format has no valid version")
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, and this release reads up to {newest}: "
            "it was written by a newer unswayed, so upgrade"
        )
    return version


@dataclass(frozen=True)
class Archive:
    """One kind of saved file.

    Attributes:
        kind: "policy" or "agent".
        version: The version that is written.
        migrations: For each older version, what turns its contents into the next version's.
    """

    kind: str
    version: int
    migrations: Mapping[int, Callable[[Contents], Contents]] = field(default_factory=dict)

    def pack(
        self, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], compress: bool = True
    ) -> bytes:
        """The file's bytes. `header` is JSON data, without `format` and `version`."""
        fields = {"format": f"unswayed-{self.kind}", "version": self.version, **header}
        packed = io.BytesIO()
        method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        with zipfile.ZipFile(packed, "w", method, compresslevel=1) as archive:
            archive.comment = bytes(_DIGEST_LENGTH)
            with archive.open(f"{self.kind}.json", "w") as member:
                member.write(json.dumps(fields).encode())
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        packed.seek(-_DIGEST_LENGTH, os.SEEK_END)
        packed.write(_digest(packed.getvalue()))
        return packed.getvalue()

    def save(
        self,
        path: str | os.PathLike[str],
        header: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
    ) -> None:
        """Write the file in one step. Only its owner can read a new one."""
        with replacing(path, private=True) as draft:
            draft.write_bytes(self.pack(header, arrays))

    @contextmanager
    def opened(
        self, source: str | os.PathLike[str] | bytes, name: str | None = None
    ) -> Iterator[Contents]:
        """The contents, migrated to this version. Build the saved object inside the block.

        Whatever shows the file to be damaged, there too, becomes an `InputError` about `name`.
        """
        if not isinstance(source, bytes):
            name = name or os.fspath(source)
            check_memory(Path(source).stat().st_size, f"loading {name}", "use a larger machine")
            source = Path(source).read_bytes()
        name = name or "the data"
        try:
            version, contents = self._unpack(source, name)
            for older in range(version, self.version):
                contents = self.migrations[older](contents)
            yield contents
        except InputError:
            raise
        except _DAMAGE as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{name} is not a saved {self.kind}, or is truncated or damaged ({reason})"
            ) from None

    def recognises(self, path: Path) -> bool:
        """Whether `path` looks like a file of this kind."""
        try:
            if not path.is_file():  # opening a pipe would drain it
                return False
            with zipfile.ZipFile(path) as archive:
                return f"{self.kind}.json" in archive.namelist()
        except (OSError, *_DAMAGE):
            return False

    def _unpack(self, packed: bytes, name: str) -> tuple[int, Contents]:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            _check_sizes(archive.infolist(), name)
            members = {member.filename: member for member in archive.infolist()}

            def read(filename: str) -> bytes:
                member = members.pop(filename)
                with archive.open(member) as file:
                    return file.read(member.file_size + 1)  # no more than was declared

            if "header.npy" in members and f"{self.kind}.json" not in members:
                # A version 1 agent is an .npz file, whose header is an array of JSON's bytes.
                header = {**json.loads(_array(read("header.npy")).tobytes())}
                header["version"] = header["format"]
                header["format"] = str(header.pop("kind")).replace(" ", "-")
            else:
                header = {**json.loads(read(f"{self.kind}.json"))}
            if header.pop("format") != f"unswayed-{self.kind}":
                raise ValueError("it holds something else")
            version = check_version(name, header.pop("version"), self.version)
            # Version 1 has only the zip's own checksums.
            if (version > 1 or archive.comment) and packed[-_DIGEST_LENGTH:] != _digest(packed):
                raise ValueError("its checksum does not match")
            arrays = {file.removesuffix(".npy"): _array(read(file)) for file in list(members)}
        return version, Contents(header, arrays)


def _digest(packed: bytes) -> bytes:
    return hashlib.sha256(memoryview(packed)[:-_DIGEST_LENGTH]).hexdigest().encode()


def _check_sizes(members: list[zipfile.ZipInfo], name: str) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS or size > MAX_BYTES:
        raise ValueError(f"the limits are {MAX_MEMBERS:,} arrays and {MAX_BYTES >> 30} GiB")
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ValueError("it is compressed in another way")
    text = sum(m.file_size for m in members if m.filename.endswith((".json", "header.npy")))
    check_memory(2 * size + 16 * text, f"loading {name}", "use a larger machine")


def _array(content: bytes) -> NDArray[Any]:
    """An .npy file. `np.load` would allocate whatever shape the file claims."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    flat = np.frombuffer(content, dtype, offset=file.tell())  # refuses Python objects
    return flat.reshape(shape, order="F" if by_column else "C").copy()
