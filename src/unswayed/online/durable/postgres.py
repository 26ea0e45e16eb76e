"""The store in a PostgreSQL database, which many hosts and many policies can share."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unswayed.core.errors import InputError, unknown
from unswayed.online.durable.address import Address
from unswayed.online.durable.connection import Connection
from unswayed.online.durable.store import PAGE_BYTES, PAGE_EVENTS, VERSION, Head, Record
from unswayed.storage.archive import check_version

_SET_UP_LOCK = int.from_bytes(b"UNSW")
_IDLE_TURN = 10  # seconds after which a host that has stalled in its turn is cut off
_SNAPSHOT_PART = 2**24  # bytes; a value can be 1 GB at most
_CLOCKS_AGREE = 0.25  # seconds

_OWNER = "policy integer NOT NULL REFERENCES unswayed_policies ON DELETE CASCADE"
_RECORD = (
    "number bigint NOT NULL, kind smallint NOT NULL, time float8 NOT NULL, data bytea NOT NULL"
)
_SCHEMA = f"""
CREATE TABLE unswayed_policies (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text UNIQUE NOT NULL,
    version integer NOT NULL, last bigint NOT NULL DEFAULT 0, pruned bigint NOT NULL DEFAULT 0);
CREATE TABLE unswayed_events ({_OWNER}, {_RECORD}, PRIMARY KEY (policy, number));
CREATE INDEX unswayed_rare_events ON unswayed_events (policy, kind) WHERE kind > 1;
CREATE TABLE unswayed_snapshots ({_OWNER}, part integer, {_RECORD}, PRIMARY KEY (policy, part));
CREATE TABLE unswayed_early_rewards (
    {_OWNER}, writer bigint, sequence bigint, reward float8 NOT NULL, time float8 NOT NULL,
    arrived timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (policy, writer, sequence));
ALTER TABLE unswayed_events ALTER data SET STORAGE EXTERNAL;
ALTER TABLE unswayed_snapshots ALTER data SET STORAGE EXTERNAL"""
_APPEND = """
WITH added AS (
    INSERT INTO unswayed_events
    SELECT %s, * FROM unnest(%b::bigint[], %b::smallint[], %b::float8[], %b::bytea[]))
UPDATE unswayed_policies SET last = %s, pruned = %s WHERE id = %s"""
_PAGE = f"""
SELECT number, kind, time, {{data}} FROM (
    SELECT *, sum(length(data)) OVER (ORDER BY number) - length(data) AS before FROM (
        SELECT * FROM unswayed_events WHERE policy = %s AND number > %s AND number <= %s
        ORDER BY number LIMIT {PAGE_EVENTS}) AS page) AS sized
WHERE before < {PAGE_BYTES} ORDER BY number"""
_HOLD = """
INSERT INTO unswayed_early_rewards AS held
SELECT %s, * FROM unnest(%b::bigint[], %b::bigint[], %b::float8[], %b::float8[])
ON CONFLICT (policy, writer, sequence) DO UPDATE SET reward = 'NaN'
    WHERE excluded.reward = 'NaN' AND held.reward <> 'NaN'
RETURNING writer, sequence"""
_DROP_ORPHANS = """
DELETE FROM unswayed_early_rewards WHERE policy = %s AND arrived < now() - interval '7 days'"""

EarlyReward = tuple[int, int, float, float]  # writer, sequence, reward, time


class PostgresStore:
    """A turn is a transaction under the policy's advisory lock, which queues its waiters fairly.

    So events are committed in the order of their numbers, and no reader can pass over one.

    Attributes:
        skew: Seconds by which the database's clock is ahead of this machine's.
        is_in_doubt: The last turn failed at its commit, which may have been made.
    """

    def __init__(
        self, address: Address, *, synchronous: bool = True, may_create: bool = False
    ) -> None:
        self.skew, self.is_in_doubt, self._db = 0.0, False, Connection(address)
        self._head: Head | None = None  # within a turn, as it will be committed
        self._unsent: list[Record] = []
        try:
            self._id, name = self._look_up(address, may_create)
        except BaseException:
            self.close()
            raise
        self.address = dataclasses.replace(address, name=name)
        self.name = str(self.address)
        self._read_head = (
            "SELECT last, pruned, extract(epoch FROM clock_timestamp())::float8 "
            f"FROM unswayed_policies WHERE id = {self._id}"
        )
        # A stricter setting than `on`, such as `remote_apply`, is left as it is.
        commit = "'on', true) WHERE current_setting('synchronous_commit') = 'off'"
        self._begin = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_TURN}s'; "
            f"SELECT set_config('synchronous_commit', {commit if synchronous else "'off', true)"}; "
            f"SELECT pg_advisory_xact_lock('unswayed_policies'::regclass::oid::int, {self._id}); "
            + self._read_head
        )

    def _look_up(self, address: Address, may_create: bool) -> tuple[int, str]:
        """Without a name, the database's only policy."""
        query, name = self._db.query, address.name
        has_tables = "SELECT FROM pg_class WHERE oid = to_regclass('unswayed_policies')"
        if may_create:
            if name is None:
                raise InputError(f"give the policy a name, since many can share {address}")
            query("BEGIN ISOLATION LEVEL READ COMMITTED")
            query(f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK}, 0)")
            if not query(has_tables):
                query(_SCHEMA)
            adding = "INSERT INTO unswayed_policies (name, version) SELECT %s, %s WHERE NOT EXISTS "
            query(adding + "(SELECT FROM unswayed_policies WHERE name = %s)", [name, VERSION, name])
            query("COMMIT")
        rows = query(has_tables) and query("SELECT name, id, version FROM unswayed_policies")
        known = {row[0]: row[1:] for row in rows}
        if not known:
            raise InputError(f"there is no policy in {address}; give a learner and arms")
        if name is None and len(known) > 1:
            names = ", ".join(sorted(known))
            raise InputError(f"{address} holds {names}; add ?policy=NAME to say which")
        if (name := name or next(iter(known))) not in known:
            raise InputError(f"{address.database}: {unknown('policy', name, known)}")
        number, version = known[name]
        check_version(str(address), version, VERSION)
        return number, name

    @property
    def is_connected(self) -> bool:
        return self._db.is_open

    def query(self, statement: str, *values: Any) -> list[Any]:
        """Run a statement whose first parameter is the policy."""
        self._check_turn()
        if self._unsent:
            self._send()
        return self._db.query(statement, [self._id, *values])

    def _check_turn(self) -> None:
        if self._head is not None and not self._db.is_open:  # a new connection would lack the lock
            raise OSError(f"{self.name}: the connection was lost")

    def turn[Result](self, action: Callable[[], Result]) -> Result:
        try:
            self.is_in_doubt = False
            self._head = began = self._parsed_head(self._db.query(self._begin))
            result = action()
            if self._head != began:
                self._send()
            self._check_turn()
            self.is_in_doubt = True
            self._db.query("COMMIT")
            self.is_in_doubt = False
        except InputError:
            if self._db.is_open:
                with contextlib.suppress(OSError):
                    self._db.query("ROLLBACK")
            raise
        except BaseException:
            self._db.drop()
            raise
        finally:
            self._head, self._unsent = None, []
        return result

    def head(self) -> Head:
        if self._head is not None:
            return self._head
        asked = time.time_ns() / 1e9
        head = self._parsed_head(rows := self._db.query(self._read_head, []))
        answered, theirs = time.time_ns() / 1e9, rows[0][2]
        if not asked - _CLOCKS_AGREE < theirs - self.skew < answered + _CLOCKS_AGREE:
            self.skew = theirs - (asked + answered) / 2
        return head

    def _parsed_head(self, rows: list[Any]) -> Head:
        if not rows:
            raise InputError(f"{self.name} has been deleted")
        return Head._make(rows[0][:2])

    def put_head(self, head: Head) -> None:
        self._head = head

    def append(self, record: Record) -> None:
        """Records are sent together, to keep the turn short."""
        self._head = self.head()._replace(last=record.number)
        self._unsent.append(record)
        if len(self._unsent) >= PAGE_EVENTS or len(record.data) >= PAGE_BYTES:
            self._send()

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, []
        columns = ([record[place] for record in unsent] for place in range(len(Record._fields)))
        self.query(_APPEND, *columns, *self.head(), self._id)

    def since(self, number: int) -> list[Record]:
        return list(map(Record._make, self.query(_PAGE.format(data="data"), number, 2**62)))

    def find(self, kinds: Collection[int]) -> list[Record]:
        rare = "SELECT number, kind, time, data FROM unswayed_events WHERE policy = %s "
        rare += "AND kind > 1 AND kind = ANY(%s::smallint[]) ORDER BY number"
        return list(map(Record._make, self.query(rare, list(kinds))))

    def snapshot(self, after: int = 0) -> Record | None:
        later = "SELECT number, kind, time, data FROM unswayed_snapshots "
        parts = self.query(later + "WHERE policy = %s AND number > %s ORDER BY part", after)
        return Record._make([*parts[0][:3], b"".join(p[3] for p in parts)]) if parts else None

    def put_snapshot(self, record: Record) -> None:
        ours = "FROM unswayed_snapshots WHERE policy = %s"
        if not self.query(f"SELECT {ours} AND number > %s", record.number):
            self.query(f"DELETE {ours}")
            for part, start in enumerate(range(0, len(record.data) or 1, _SNAPSHOT_PART)):
                values = part, *record[:3], record.data[start : start + _SNAPSHOT_PART]
                self.query(
                    "INSERT INTO unswayed_snapshots VALUES (%s, %s, %s, %s, %s, %b)", *values
                )

    def prune(self, before: float, kinds: Collection[int]) -> bool:
        [(kept,)] = self.query("SELECT max(number) FROM unswayed_snapshots WHERE policy = %s")
        start = stop = self.head().pruned
        for number, _, when, _ in self.query(_PAGE.format(data="0"), start, kept or 0):
            if when >= before:
                break
            stop = number
        dropping = "DELETE FROM unswayed_events WHERE policy = %s AND number > %s AND number <= %s "
        self.query(dropping + "AND kind = ANY(%s::smallint[])", start, stop, list(kinds))
        self.put_head(self.head()._replace(pruned=stop))
        if stop == start:
            self.query(_DROP_ORPHANS)
        return stop > start

    def hold(self, rewards: list[EarlyReward]) -> NDArray[np.bool_]:
        """Within a turn: keep the first reward of each unwritten decision, and say which those are.

        NaN stands for a retraction, and replaces a reward.
        """
        first = {reward[:2]: place for place, reward in reversed(list(enumerate(rewards)))}
        columns = zip(*(rewards[place] for place in first.values()), strict=True)
        is_kept = np.zeros(len(rewards), bool)
        is_kept[[first[key] for key in self.query(_HOLD, *map(list, columns))]] = True
        return is_kept

    def release(self, writer: int, sequence: int) -> list[EarlyReward]:
        """Within a turn: take out a writer's early rewards up to a sequence."""
        taking = "DELETE FROM unswayed_early_rewards WHERE policy = %s AND writer = %s "
        taking += "AND sequence <= %s RETURNING writer, sequence, reward, time"
        return sorted(self.query(taking, writer, sequence))

    def disconnect(self) -> None:
        self._db.drop()

    def close(self) -> None:
        self._db.close()
