"""Write a file so that a crash or a full disk leaves either the old one or the new one."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PRIVATE = 0o600


@contextmanager
def replacing(
    path: str | os.PathLike[str], *, durable: bool = True, private: bool = False
) -> Iterator[Path]:
    """Yield a temporary path to write; on success it becomes `path`.

    A file that is replaced keeps its mode, and its owner where this process may set that.

    Args:
        durable: Wait for the disk. Without it a power cut can leave a damaged file.
        private: Let only its owner read a new file.
    """
    given, path = os.fspath(path), Path(path).resolve()  # a link stays a link
    # A folder keeps the draft private even from a writer that deletes and recreates it.
    folder = path.with_name(f".{secrets.token_hex(6)}.draft{path.suffix}")
    draft = folder / f"draft{path.suffix}"
    try:
        folder.mkdir(0o700)
        draft.touch()
        yield draft
        with draft.open("r+b") as file:
            if path.exists():
                copy_permissions(path.stat(), draft)
            elif private:
                draft.chmod(PRIVATE)
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (str(folder), str(draft)):
            raise OSError(error.errno, error.strerror, given) from None
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if durable and os.name == "posix":
        parent = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)


def copy_permissions(old: os.stat_result, draft: Path) -> None:
    if os.name == "posix":
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(old.st_mode))
