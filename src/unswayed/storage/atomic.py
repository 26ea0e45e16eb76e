"""Write a file so that a crash or a full disk leaves either the old one or the new one."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write; on success it becomes `path`.

    Without `durable` nothing waits for the disk, and a power cut can leave a damaged file.
    """
    given, path = os.fspath(path), Path(path).resolve()  # a link stays a link
    draft = path.with_name(f".{secrets.token_hex(6)}.draft{path.suffix}")
    try:
        # A private file stays private, even while it is being written.
        draft.touch(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR if path.exists() else 0o666)
        yield draft
        if durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, given) from None
        raise
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            draft.unlink()
    if durable and os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
