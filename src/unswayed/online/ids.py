"""Decisions' ids: `writer-token-sequence`.

The writer is a random number for one process's copy of the policy, and the sequence counts
decisions from 1. The token signs both with the policy's secret, by SipHash-2-4 (Aumasson and
Bernstein 2012). So nobody can make one id from another, and any copy can check an id.
"""

import reprlib
import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.core.arrays import Ints, Words, position
from unswayed.core.errors import InputError

LONGEST_ID = 12 + 1 + 16 + 1 + 19

_IV = tuple(np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64))
_HEX = np.array(list(b"0123456789abcdef"), np.uint8)
_LAST_BLOCK = np.uint64(16 << 56)  # the message's length


class Signer(NamedTuple):
    """The secret, and the ids from a version 1 file, whose tokens were random."""

    secret: Words  # (2,)
    old_writer: int
    old_first: int  # the sequence of `old_tokens[0]`
    old_tokens: Words  # (old decisions,) 0 where the decision had closed, and so lost its token


class Writers(NamedTuple):
    """A hash table of the writers that have made decisions, at most half full."""

    writer: Ints  # (a power of 2,) 0 where empty
    latest: Ints  # its last sequence
    forgotten: Ints  # its last sequence to have left the ring
    size: Ints  # (1,)


def new_writer() -> int:
    return secrets.randbits(47) | 1 << 47


def _rotated(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


def sign(secret: Words, writer: int, sequence: int) -> np.uint64:
    a, b, c, d = secret[0] ^ _IV[0], secret[1] ^ _IV[1], secret[0] ^ _IV[2], secret[1] ^ _IV[3]
    blocks = np.uint64(writer), np.uint64(sequence), _LAST_BLOCK, np.uint64(0)
    for place in range(4):
        is_final = place == 3
        d ^= blocks[place]
        c ^= np.uint64(0xFF * is_final)
        for _ in range(4 if is_final else 2):
            a, c = a + b, c + d
            b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
            a, c = _rotated(a, 32) + d, c + b
            b, d = _rotated(b, 17) ^ c, _rotated(d, 21) ^ a
            c = _rotated(c, 32)
        a ^= blocks[place]
    return np.uint64(a ^ b ^ c ^ d)


def is_genuine(signer: Signer, writer: int, sequence: int, token: np.uint64) -> bool:
    if writer != signer.old_writer:
        return bool(token == sign(signer.secret, writer, sequence))
    place = sequence - signer.old_first
    if 0 <= place < len(signer.old_tokens) and signer.old_tokens[place]:
        return bool(token == signer.old_tokens[place])
    return sequence > 0


def _spell_hex(text: NDArray[np.uint8], start: int, digits: int, word: np.uint64) -> None:
    for place in range(digits):
        text[start + place] = _HEX[(word >> np.uint64(4 * (digits - 1 - place))) & np.uint64(15)]


def spell(text: NDArray[np.uint8], writer: int, token: np.uint64, sequence: int) -> int:
    """Write the id of a new writer's decision in ASCII, and return its length."""
    _spell_hex(text, 0, 12, np.uint64(writer))
    _spell_hex(text, 13, 16, token)
    text[12] = text[29] = 45
    ten, rest = np.uint64(10), np.uint64(sequence)  # unsigned, for a quicker division
    length, power = 30, np.uint64(1)
    while power <= rest:
        length, power = length + 1, power * ten
    for place in range(length - 1, 29, -1):
        text[position(place)], rest = np.uint64(48) + rest % ten, rest // ten
    return length


def parse(text: object) -> tuple[int, int, int]:
    """The writer, the sequence and the token."""
    if isinstance(text, str) and len(text) <= LONGEST_ID:
        try:
            first, middle, last = text.split("-")
            writer, sequence = int(first, 16), int(last)
            if writer < 2**48 and sequence < 2**63 and len(middle) == 16:
                return writer, sequence, int(middle, 16)
        except ValueError:
            pass
    raise unknown_id(text)


def unknown_id(text: object) -> InputError:
    shown = repr(text[:80]) if isinstance(text, str) else reprlib.repr(text)
    return InputError(f"unknown decision id {shown}: this policy did not issue it")


def writer_slot(writers: Writers, writer: int) -> int:
    """Where the table has this writer, or else would put it."""
    mask = len(writers.writer) - 1
    slot = writer & mask
    while writers.writer[slot] and writers.writer[slot] != writer:
        slot = (slot + 1) & mask
    return slot


def writer_table(rows: Ints) -> Writers:
    """A table a quarter full at most, from (writers, 3) rows of its columns."""
    columns = np.zeros((3, 4 << max(len(rows), 1).bit_length()), np.int64)
    table = Writers(columns[0], columns[1], columns[2], np.array([len(rows)]))
    for row in rows:
        columns[:, writer_slot(table, row[0])] = row
    return table


def writer_rows(writers: Writers) -> Ints:
    rows: Ints = np.column_stack(writers[:3])[writers.writer != 0]
    return rows[np.argsort(rows[:, 0])]
