"""The SQLite file of a durable policy: a journal of events, and a snapshot part-way through it."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pydantic

from unswayed.core.errors import InputError
from unswayed.online.saved import Recipe, check_version
from unswayed.online.settings import Arm, Settings

VERSION = 1
APPLICATION_ID = int.from_bytes(b"UNSW")
PATIENCE = 60.0  # seconds to wait for other processes

CHOICES, REWARDS, ARMS = range(3)

_SCHEMA = (
    "CREATE TABLE origin (json TEXT NOT NULL)",
    "CREATE TABLE snapshot (event INTEGER NOT NULL, policy BLOB NOT NULL)",
    """CREATE TABLE journal (
        event INTEGER PRIMARY KEY, kind INTEGER NOT NULL, time REAL NOT NULL,
        decisions INTEGER NOT NULL, oldest INTEGER NOT NULL, available BLOB, data BLOB NOT NULL
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


class Origin(pydantic.BaseModel):
    """What the policy was created with."""

    learner: Recipe
    settings: Settings
    arms: list[Arm]


class ArmChange(pydantic.BaseModel):
    """The data of an `ARMS` event."""

    added: list[Arm]
    retired: list[int]


class Event(NamedTuple):
    """A row of the journal, after its number. `decisions` and `oldest` are the counts after it."""

    kind: int
    time: float
    decisions: int
    oldest: int
    available: bytes | None
    data: bytes


def plain_error(error: sqlite3.Error, path: Path) -> Exception:
    """SQLite's complaint as an `InputError` for a bad file, or an `OSError` for a bad moment."""
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")) or name == "SQLITE_ERROR":
        return InputError(f"{path} is not a policy's database, or is truncated or damaged: {error}")
    return OSError(f"{path}: {error}")


@contextlib.contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise plain_error(error, path) from error


def connect(path: Path, access: str) -> sqlite3.Connection:
    """A connection with SQLite's URI parameters `access`, such as `mode=ro`."""
    address = f"{path.as_uri()}?{access}"
    return sqlite3.connect(
        address, timeout=PATIENCE, uri=True, isolation_level=None, check_same_thread=False
    )


def connect_to_read(path: Path) -> sqlite3.Connection:
    # A reader needs the side files of the write-ahead log, and cannot make them everywhere.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return connect(path, "immutable=1" if frozen else "mode=ro")


def is_database(path: str | os.PathLike[str]) -> bool:
    """Whether a file is an SQLite database, sound or not.

    Ask this before opening a file that may be a policy's. Closing such a file outside SQLite drops
    all of the process's locks on it, after which its acknowledged updates can be lost.
    """
    path = Path(path).resolve()
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        with contextlib.closing(connect(path, "immutable=1")) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname.startswith("SQLITE_CORRUPT")
    return True


def read_origin(db: sqlite3.Connection, path: Path) -> Origin | None:
    """None for an empty database. Another program's database is an error."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not application and not tables:
        return None
    if application != APPLICATION_ID:
        raise InputError(f"{path} is an SQLite database, but not a policy's")
    check_version(str(path), version, VERSION)
    try:
        [(text,)] = db.execute("SELECT json FROM origin")
        return Origin.model_validate_json(text)
    except ValueError:
        raise InputError(f"the settings in {path} are damaged") from None


def create(db: sqlite3.Connection, path: Path, origin: Origin, snapshot: bytes) -> Origin:
    """Set up an empty database. If another process gets there first, return its origin."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:  # for this one step SQLite does not wait
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    db.execute("BEGIN IMMEDIATE")
    with db:
        if existing := read_origin(db, path):
            return existing
        for statement in _SCHEMA:
            db.execute(statement)
        db.execute("INSERT INTO origin VALUES (?)", [origin.model_dump_json()])
        db.execute("INSERT INTO snapshot VALUES (0, ?)", [snapshot])
    return origin
