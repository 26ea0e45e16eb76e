"""The store in an SQLite file, which the processes of one machine can share."""

import contextlib
import os
import sqlite3
import struct
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import psutil

from unswayed.core.errors import InputError
from unswayed.online.durable.store import PAGE_BYTES, PAGE_EVENTS, VERSION, Head, Record
from unswayed.storage.archive import check_version
from unswayed.storage.atomic import PRIVATE, copy_permissions

APPLICATION_ID = int.from_bytes(b"UNSW")
PATIENCE = 60.0  # seconds to wait for other processes

_CHECKPOINT_EVENTS, _CHECKPOINT_BYTES = 400, 2**21
_WITNESS = struct.Struct("<qd")  # the last event, and the boot to which that applies, or 0 for all
_COLUMNS = (
    "number INTEGER PRIMARY KEY, kind INTEGER NOT NULL, time REAL NOT NULL, data BLOB NOT NULL"
)
_SCHEMA = (
    f"CREATE TABLE events ({_COLUMNS})",
    "CREATE INDEX rare_events ON events (kind) WHERE kind > 1",
    f"CREATE TABLE snapshots ({_COLUMNS})",
    "CREATE TABLE head (last INTEGER NOT NULL, pruned INTEGER NOT NULL)",
    "INSERT INTO head VALUES (0, 0)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


class SQLiteStore:
    """While it is in use the file has two more beside SQLite's own.

    Writers queue at `-turn`: each holds it only while it waits for the write lock, so the one that
    has just written cannot push in again. `-head` has the last event's number, because SQLite takes
    damage in its write-ahead log for the end of it, and would drop the rest without a word.
    """

    def __init__(self, path: Path, *, synchronous: bool = True, read_only: bool = False) -> None:
        self.path, self.name, self.synchronous = path, str(path), synchronous
        self._read_only, self._closed = read_only, False
        self._db: sqlite3.Connection | None = None
        self._queue: sqlite3.Connection | None = None
        self._witness: BinaryIO | None = None
        self._boot = 0.0 if synchronous else psutil.boot_time()  # a power cut may then lose events
        self._appended = self._unflushed = 0

    def version(self) -> int:
        """0 for a missing or empty database. Another program's is an error."""
        if not self.path.exists():
            return 0
        [(application, version, tables)] = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if not application and not tables:
            return 0
        if application != APPLICATION_ID:
            raise InputError(f"{self.path} is an SQLite database, but not a policy's")
        return check_version(self.name, version, VERSION)

    def set_up(self) -> None:
        """Make a private, empty store, unless there is one."""
        with contextlib.suppress(FileExistsError):
            self.path.touch(PRIVATE, exist_ok=False)
            self.beside("head").unlink(missing_ok=True)
        self.query("PRAGMA journal_mode = WAL")
        self.turn(lambda: None if self.version() else self.create_tables())

    def create_tables(self) -> None:
        for statement in _SCHEMA:
            self.query(statement)

    def check_complete(self) -> None:
        """Refuse a database that lacks events which were acknowledged."""
        witness = self.beside("head")
        with contextlib.suppress(FileNotFoundError, PermissionError, struct.error):
            last, boot = _WITNESS.unpack(witness.read_bytes())
            has = self.head().last if self.version() == VERSION else 0
            if (
                last > has
                and self.path.exists()
                and (not boot or abs(boot - psutil.boot_time()) < 5)
            ):
                raise InputError(
                    f"{self.path} or its -wal file is truncated or damaged: it has {has:,} of "
                    f"{last:,} events; to go on without the rest, delete {witness.name}"
                )

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        return self._run(self._db or self._connect(), statement, values)

    def _run(
        self,
        db: sqlite3.Connection,
        statement: str,
        values: Sequence[Any] = (),
        nap: float = 1e-4,
        collect: Callable[[Iterable[Any]], list[Any]] = list,
    ) -> list[Any]:
        """SQLite's own waiting backs off, so that the longer a process waits the less it gets."""
        began = 0.0
        while True:
            try:
                return collect(db.execute(statement, values))
            except (sqlite3.Error, UnicodeDecodeError) as error:
                began = began or time.monotonic()
                waited = time.monotonic() - began
                if not _name_of(error).startswith("SQLITE_BUSY") or waited > PATIENCE:
                    raise self._plain(error) from error
            time.sleep(nap if waited < 1.0 else 0.005)

    def _plain(self, error: Exception) -> Exception:
        """An `InputError` for a bad file, or an `OSError` for a bad moment."""
        if self._closed:
            return InputError(f"this handle on {self.path} has been closed")
        if _name_of(error).startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")):
            return InputError(
                f"{self.path} is not a policy's database, or is truncated or damaged: {error}"
            )
        return OSError(f"{self.path}: {error}")

    def _open(self, path: Path, access: str, *pragmas: str) -> sqlite3.Connection:
        try:
            db = connect(path, access)
        except sqlite3.Error as error:
            raise self._plain(error) from error
        try:
            for pragma in pragmas:
                self._run(db, f"PRAGMA {pragma}")
        except BaseException:
            db.close()
            raise
        return db

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise self._plain(ValueError())
        if self._read_only:
            self._db = self._open(self.path, "immutable=1" if self._is_frozen() else "mode=ro")
        else:
            self._db = self._open(
                self.path,
                "mode=rw",
                f"synchronous = {'FULL' if self.synchronous else 'NORMAL'}",
                "fullfsync = ON",  # without it, macOS does not wait for the disk
                "wal_autocheckpoint = 0",
                f"journal_size_limit = {4 * _CHECKPOINT_BYTES}",
            )
        return self._db

    def _is_frozen(self) -> bool:
        """Whether to read without side files: another user's would lock the owner out."""
        is_guest = os.name == "posix" and os.geteuid() not in (0, self.path.stat().st_uid)
        cannot_write = is_guest or not os.access(self.path.parent, os.W_OK)
        return cannot_write and not self.beside("wal").exists()

    def beside(self, suffix: str) -> Path:
        return Path(f"{self.path}-{suffix}")

    def _side_file(self, suffix: str) -> Path:
        with contextlib.suppress(FileExistsError):
            self.beside(suffix).touch(PRIVATE, exist_ok=False)
            copy_permissions(self.path.stat(), self.beside(suffix))
        return self.beside(suffix)

    def turn[Result](self, action: Callable[[], Result]) -> Result:
        self._appended = 0
        result = self._locked(action)
        with contextlib.suppress(OSError):  # the action has been committed, whatever happens here
            if self._appended:
                self._witness = self._witness or self._side_file("head").open("r+b", buffering=0)
                self._witness.seek(0)
                self._witness.write(_WITNESS.pack(self._appended, self._boot))
            if self._unflushed >= _CHECKPOINT_BYTES:
                self._unflushed = 0
                self._locked(self._checkpoint)
        return result

    def _locked[Result](self, action: Callable[[], Result]) -> Result:
        db = self._db or self._connect()
        if self._queue is None:
            self._queue = self._open(self._side_file("turn"), "mode=rwc", "journal_mode = MEMORY")
        # An interrupt can land on entry to any Python function, so only C code lets go of a lock.
        try:
            with db:
                try:
                    self._run(self._queue, "BEGIN EXCLUSIVE", nap=1e-3)
                    self._run(db, "BEGIN IMMEDIATE")
                finally:
                    self._queue.rollback()
                return action()
        except sqlite3.Error as error:
            raise self._plain(error) from error

    def _checkpoint(self) -> None:
        """Within a turn, since before SQLite 3.51.3 a checkpoint that races a write can lose it."""
        with contextlib.closing(
            self._open(self.path, "mode=rw", "checkpoint_fullfsync = ON")
        ) as db:
            self._run(db, "PRAGMA wal_checkpoint(PASSIVE)")

    def head(self) -> Head:
        rows = self.query("SELECT last, pruned FROM head")
        if len(rows) != 1 or not type(rows[0][0]) is type(rows[0][1]) is int:
            raise InputError(f"the journal in {self.path} is damaged at its head")
        return Head._make(rows[0])

    def put_head(self, head: Head) -> None:
        self.query("UPDATE head SET last = ?, pruned = ?", head)

    def append(self, record: Record) -> None:
        self.query("INSERT INTO events VALUES (?, ?, ?, ?)", record)
        self.query("UPDATE head SET last = ?", record[:1])
        self._appended = record.number
        self._unflushed += len(record.data)
        if record.number % _CHECKPOINT_EVENTS == 0:
            self._unflushed = _CHECKPOINT_BYTES

    def page(self, statement: str, values: Sequence[Any]) -> list[Any]:
        """The first rows of a query whose last column is a blob. A long read would grow the WAL."""
        return self._run(self._db or self._connect(), statement, values, collect=_first_page)

    def since(self, number: int) -> list[Record]:
        later = "SELECT * FROM events WHERE number > ? ORDER BY number"
        return list(map(Record._make, self.page(later, [number])))

    def find(self, kinds: Collection[int]) -> list[Record]:
        rare = f"SELECT * FROM events WHERE kind > 1 AND kind IN ({_marks(kinds)})"
        return sorted(map(Record._make, self.query(rare, list(kinds))))

    def snapshot(self, after: int = 0) -> Record | None:
        rows = self.query("SELECT * FROM snapshots WHERE number > ?", [after])
        return Record._make(rows[0]) if rows else None

    def put_snapshot(self, record: Record) -> None:
        if not self.query("SELECT 1 FROM snapshots WHERE number > ?", record[:1]):
            self.query("DELETE FROM snapshots")
            self.query("INSERT INTO snapshots VALUES (?, ?, ?, ?)", record)
            self._unflushed += len(record.data)

    def prune(self, before: float, kinds: Collection[int]) -> bool:
        start = stop = self.head().pruned
        oldest = "SELECT number, time, length(data) FROM events WHERE number > ? AND number <= "
        oldest += "(SELECT number FROM snapshots) ORDER BY number LIMIT ?"
        size = 0
        for number, when, length in self.query(oldest, [start, PAGE_EVENTS]):
            if when >= before or size >= PAGE_BYTES:
                break
            stop, size = number, size + length
        dropping = (
            f"DELETE FROM events WHERE number > ? AND number <= ? AND kind IN ({_marks(kinds)})"
        )
        self.query(dropping, [start, stop, *kinds])
        self.query("UPDATE head SET pruned = ?", [stop])
        self._unflushed += size
        return stop > start

    def disconnect(self) -> None:
        handles: tuple[Any, ...] = self._witness, self._queue, self._db
        self._witness = self._queue = self._db = None
        for handle in filter(None, handles):
            handle.close()
        # SQLite has removed its own files if no process is left.
        if handles[1] and not self.beside("wal").exists():
            for suffix in "head", "turn":
                with contextlib.suppress(OSError):
                    self.beside(suffix).unlink()

    def close(self) -> None:
        self._closed = True
        self.disconnect()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # the interpreter may be shutting down
            self.disconnect()


def _name_of(error: Exception) -> str:
    """Text that does not decode is damage, and has no code."""
    return getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")


def _marks(values: Collection[int]) -> str:
    return ", ".join("?" * len(values))


def _first_page(rows: Iterable[Any]) -> list[Any]:
    def within_size() -> Iterator[Any]:
        size = 0
        for _, row in zip(range(PAGE_EVENTS), rows, strict=False):
            yield row
            if (size := size + len(row[-1] if isinstance(row[-1], bytes) else "")) >= PAGE_BYTES:
                return

    assert isinstance(rows, sqlite3.Cursor)
    with contextlib.closing(rows):
        return list(within_size())


def connect(path: Path, access: str) -> sqlite3.Connection:
    """A connection with SQLite's URI parameters `access`, such as `mode=ro`."""
    address = f"{path.as_uri()}?{access}"
    return sqlite3.connect(
        address, timeout=0, uri=True, isolation_level=None, check_same_thread=False
    )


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
