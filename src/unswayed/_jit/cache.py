"""Compiled code on disk: a file for each key, checked before anything in it is used.

Nothing depends on paths or file times, so a cache can be copied, and read where it is read-only.
An entry is machine code, so it is used only if whoever could write it could run code here anyway.
"""

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

import numba
import platformdirs

from unswayed.core.installed import is_installed

MAX_BYTES = 256 * 2**20  # in one folder; the entries unused for longest go first

_SUFFIX = ".routine"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def load(key: str) -> bytes | None:
    """What was saved under `key`, unless it is absent, damaged or another user's."""
    for place in _places():
        for folder in place.glob("unswayed-*"):
            with contextlib.suppress(OSError):
                if (content := _read(folder, key)) is not None:
                    return content
    return None


def save(key: str, content: bytes) -> None:
    """Store `content` in the first place that takes it, if any does."""
    user = os.geteuid() if os.name == "posix" else "user"
    for place in _places():
        with contextlib.suppress(OSError):
            _write(place / f"unswayed-{user}", key, content)
            return


def _places() -> list[Path]:
    if named := os.environ.get("NUMBA_CACHE_DIR") or numba.config.CACHE_DIR:
        return [Path(named)]
    places = [Path(__file__).with_name("__pycache__")]
    with contextlib.suppress(RuntimeError):  # this user has no home
        if (personal := platformdirs.user_cache_path("unswayed")).is_absolute():
            places.append(personal)
    # An installation carries its cache into an image, for any user; checkouts share their user's.
    return places if is_installed(globals()) else places[::-1]


def _read(folder: Path, key: str) -> bytes | None:
    if not _is_trusted(folder.lstat()):
        return None
    path = folder / f"{key}{_SUFFIX}"
    with path.open("rb") as file:
        if not _is_trusted(os.fstat(file.fileno())):
            return None
        checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    if checksum != _checksum(key, content):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return content


def _write(folder: Path, key: str, content: bytes) -> None:
    folder.mkdir(0o755, parents=True, exist_ok=True)
    if not _is_trusted(folder.lstat()):
        raise PermissionError(f"other users can write {folder}")
    # A draft that a crash leaves has the suffix too, and so is evicted in its turn.
    with tempfile.NamedTemporaryFile(dir=folder, suffix=_SUFFIX, delete_on_close=False) as draft:
        draft.write(_checksum(key, content) + content)
        draft.close()
        Path(draft.name).chmod(0o644)
        Path(draft.name).replace(folder / f"{key}{_SUFFIX}")
    _evict(folder)


def _evict(folder: Path) -> None:
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # another process is evicting too
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)


def _checksum(key: str, content: bytes) -> bytes:
    """It covers the key, so that an entry is worthless under another's name."""
    return hashlib.sha256(key.encode() + content).digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Whether only this user, root, and those who can edit this very module can write a file."""
    if os.name != "posix":
        return True
    code = Path(__file__).stat()
    shared = stat.S_IWOTH | (stat.S_IWGRP if status.st_gid == code.st_gid else 0)
    writers = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) & ~(code.st_mode & shared)
    return status.st_uid in (os.geteuid(), 0, code.st_uid) and not writers
