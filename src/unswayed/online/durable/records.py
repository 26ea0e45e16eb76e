"""Events as checksummed bytes. See docs/formats.md."""

import struct
import zlib
from typing import Any

import numpy as np
import pydantic

from unswayed.core.errors import InputError
from unswayed.online.durable.store import Record
from unswayed.online.events import (
    DECISION,
    REWARD,
    ArmsChanged,
    Decided,
    Event,
    Progress,
    Reconfigured,
    Retracted,
    Rewarded,
    WarmStarted,
)

_KINDS = Decided, Rewarded, ArmsChanged, Retracted, Reconfigured, WarmStarted
DECIDED, REWARDED, ARMS_CHANGED, RETRACTED, RECONFIGURED, WARM_STARTED, SNAPSHOT = range(7)
PRUNABLE = DECIDED, REWARDED, RETRACTED

_COLUMNS = struct.Struct("<qqd")  # a record's number, kind and time
_PROGRESS = struct.Struct("<qq?d")
_DECIDED = struct.Struct("<q?II")  # writer, sticky, the offer's bytes, decisions
_CHECKSUM = 4  # bytes
_JSON: dict[type, pydantic.TypeAdapter[Any]] = {
    kind: pydantic.TypeAdapter(kind) for kind in _KINDS[ARMS_CHANGED:]
}


def sealed(number: int, kind: int, time: float, body: bytes) -> Record:
    checksum = zlib.crc32(body, zlib.crc32(_COLUMNS.pack(number, kind, time)))
    return Record(number, kind, time, checksum.to_bytes(_CHECKSUM, "little") + body)


def body_of(record: Record, name: str) -> memoryview:
    """What was `sealed`, if it is intact."""
    number, kind, time, data = record
    try:
        body = memoryview(data)[_CHECKSUM:]
        checksum = zlib.crc32(body, zlib.crc32(_COLUMNS.pack(number, kind, time)))
    except TypeError, struct.error:
        raise damaged(name, number) from None
    if checksum.to_bytes(_CHECKSUM, "little") != data[:_CHECKSUM]:
        raise damaged(name, number)
    return body


def damaged(name: str, number: object) -> InputError:
    return InputError(f"the journal in {name} is damaged at event {number}")


def encode(number: int, event: Event, progress: Progress) -> Record:
    if isinstance(event, Decided):
        header = _DECIDED.pack(event.writer, event.sticky, len(event.offer), len(event.rows))
        memo = event.memo.astype("<f8", copy=False)
        parts = [header, event.offer, event.rows.tobytes(), memo.tobytes()]
    elif isinstance(event, Rewarded):
        parts = [event.rows.tobytes()]
    else:
        parts = [_JSON[type(event)].dump_json(event)]
    body = b"".join([_PROGRESS.pack(*progress), *parts])
    return sealed(number, _KINDS.index(type(event)), event.time, body)


def decode(record: Record, name: str) -> tuple[Event, Progress]:
    body = body_of(record, name)
    try:
        progress = Progress._make(_PROGRESS.unpack_from(body))
        return _event(record, body[_PROGRESS.size :]), progress
    except pydantic.ValidationError as error:  # such as a user's learner that is not imported
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"{damaged(name, record.number)}, or cannot be read: {reason}") from None
    except ValueError, LookupError, struct.error:
        raise damaged(name, record.number) from None


def _event(record: Record, payload: memoryview) -> Event:
    if record.kind == REWARDED:
        return Rewarded(record.time, np.frombuffer(payload, REWARD))
    if record.kind != DECIDED:
        event: Event = _JSON[_KINDS[record.kind]].validate_json(bytes(payload))
        return event
    writer, sticky, length, count = _DECIDED.unpack_from(payload)
    start = _DECIDED.size + length
    rows = np.frombuffer(payload, DECISION, count, start)
    memo = np.frombuffer(payload[start + rows.nbytes :], "<f8").reshape(count, -1)
    return Decided(record.time, writer, sticky, bytes(payload[_DECIDED.size : start]), rows, memo)
