"""A connection to PostgreSQL that gives up on a silent server, and returns after a failure."""

import time
from collections.abc import Generator, Sequence
from typing import Any

import psycopg

from unswayed.core.errors import InputError
from unswayed.online.durable.address import Address

PATIENCE = 15.0  # seconds to wait for the answer to a statement
# The URL can override these. Together they notice a dead network within about 5 s.
_OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "fallback_application_name": "unswayed",
    "client_encoding": "utf8",
}


class _Impatient(psycopg.Connection[Any]):
    """A frozen server, or a proxy in front of a dead one, keeps the socket alive for ever."""

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(_until(gen, time.monotonic() + PATIENCE), *arguments, **options)


def _until(steps: Generator[Any, Any, Any], deadline: float) -> Generator[Any, Any, Any]:
    try:
        wanted = next(steps)
        while (ready := (yield wanted)) or time.monotonic() < deadline:
            wanted = steps.send(ready)
    except StopIteration as finished:
        return finished.value
    raise TimeoutError


class Connection:
    """It connects when it is first used. Any failure drops it, which ends its transaction."""

    def __init__(self, address: Address) -> None:
        self._address, self._closed = address, False
        self._db: _Impatient | None = None

    @property
    def is_open(self) -> bool:
        return self._db is not None

    def query(self, statement: str, values: Sequence[Any] | None = None) -> list[Any]:
        """The rows of the last statement. There can be several only without `values`."""
        if self._closed:
            raise InputError(f"this handle on {self._address} has been closed")
        try:
            if self._db is None:
                given = psycopg.conninfo.conninfo_to_dict(self._address.url)
                settings = psycopg.conninfo.make_conninfo("", **_OPTIONS | given)
                self._db = _Impatient.connect(settings, autocommit=True)
            is_single = values is not None
            cursor = self._db.execute(
                statement.encode(), values, binary=is_single, prepare=None if is_single else False
            )
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.rownumber is not None else []
        except BaseException as error:
            self.drop()
            if isinstance(error, TimeoutError):
                raise TimeoutError(f"{self._address}: no answer in {PATIENCE:g} s") from None
            if not isinstance(error, psycopg.Error):
                raise
            reason = str(error).partition("\n")[0]
        # Raised out here, since psycopg's error holds the connection, and so the password.
        raise OSError(f"{self._address}: {reason}")

    def drop(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    def close(self) -> None:
        self._closed = True
        self.drop()
