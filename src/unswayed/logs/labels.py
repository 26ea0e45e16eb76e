"""Cells as labels: a code for each row, and a text for each code."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unswayed.core.arrays import Ints
from unswayed.logs.raw import Array, append, as_text, decoded, is_number, matches, trimmed

type Codes = NDArray[np.int32]
type Mask = NDArray[np.bool_]


class Labels(NamedTuple):
    """A column of names or ids. An empty cell has the text "".

    Attributes:
        codes: (rows,) positions in `texts`.
        texts: The distinct texts, without the spaces around them.
        stored: The type that the cells were stored as, if they were numbers.
    """

    codes: Codes
    texts: Array
    stored: Array = None

    def matching(self, pattern: str) -> Mask:
        """The rows whose text matches `pattern` in full, in any letter case."""
        return self.where(matches(self.texts, pattern))

    def where(self, chosen: Mask) -> Mask:
        """The rows whose text is among those `chosen`."""
        return chosen[self.codes] if chosen.any() else np.zeros(len(self.codes), bool)

    def equal_to(self, value: str) -> Mask:
        """The rows that hold `value`, as written or as a stored number."""
        spellings = [value := value.strip()]
        for number in (value, value.removesuffix(".0")) if self.stored else ():
            try:
                spellings += as_text(pa.array([number]).cast(self.stored)).to_pylist()
            except pa.ArrowInvalid:
                continue
        return self.where(pc.is_in(self.texts, pa.array(spellings)).to_numpy(False))

    def take(self, rows: Mask | NDArray[np.integer] | slice) -> Labels:
        """Some of the rows. The texts stay as they are."""
        return self._replace(codes=self.codes[rows])

    def sorted_names(self) -> tuple[Codes, list[str]]:
        """Codes for the texts that occur, in natural order.

        Spellings that look the same are one name, which is the commonest of them.
        """
        counts = self.sizes()
        present, counts = counts.nonzero()[0], counts[counts > 0]
        names: dict[str, str] = {}
        texts = self.texts.take(present).to_pylist()
        for index in np.argsort(-counts, kind="stable"):
            names.setdefault(_look(texts[index]), texts[index])
        order = {look: code for code, look in enumerate(sorted(names, key=natural))}
        recode = np.zeros(len(self.texts), np.int32)
        recode[present] = [order[_look(text)] for text in texts]
        return recode[self.codes], [names[look] for look in order]

    def sizes(self) -> Ints:
        """How many rows hold each text."""
        sizes = np.zeros(len(self.texts), np.int64)
        step = max(len(sizes), 2**16)  # bincount widens what it is given
        for start in range(0, len(self.codes), step):
            sizes += np.bincount(self.codes[start : start + step], minlength=len(sizes))
        return sizes

    def distinct(self) -> int:
        """How many texts occur."""
        return int(np.count_nonzero(self.sizes()))


class LabelReader:
    """Collects a column's batches."""

    def __init__(self) -> None:
        self._codes = np.zeros(0, np.int32)
        self._parts: list[tuple[slice, Array]] = []

    def add(self, cells: Array) -> None:
        """Give a batch codes of its own."""
        last = self._parts[-1] if self._parts else None
        if last and 2 * len(last[1]) > last[0].stop - last[0].start:  # ids, which `finish` codes
            codes, values = np.arange(len(cells)), _hashable(cells)
        else:
            coded = encode(cells)
            codes, values = coded.indices.to_numpy(), coded.dictionary
        self._parts.append((append(self._codes, codes), values))

    def finish(self) -> Labels:
        """The column, with one set of codes."""
        if not self._parts:
            return Labels(self._codes, pa.array([], pa.string()))
        every = pa.concat_arrays([values for _, values in self._parts])
        distinct = every.dictionary_encode(null_encoding="encode")
        texts, recode = distinct.dictionary, distinct.indices.to_numpy()
        clean = trimmed(texts)
        if not (is_number(texts) and not texts.null_count) and clean != texts:
            merged = clean.dictionary_encode()
            clean, recode = merged.dictionary, merged.indices.to_numpy()[recode]
        for span, values in self._parts:
            self._codes[span], recode = recode.take(self._codes[span]), recode[len(values) :]
        return Labels(self._codes, clean, every.type if is_number(every) else None)


def encode(cells: Array) -> Array:
    """One batch as a dictionary array without nulls in its indices."""
    is_coded = pa.types.is_dictionary(cells.type) and not cells.null_count
    if is_coded and len(cells.dictionary) <= len(cells):
        return pa.DictionaryArray.from_arrays(cells.indices, _hashable(cells.dictionary))
    return _hashable(cells).dictionary_encode(null_encoding="encode")


def combined(keys: Sequence[NDArray[np.integer]]) -> Ints:
    """Codes from 0 up for the combinations of several columns' codes."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        pairs = pa.array(codes * (int(key.max(initial=0)) + 1) + key)
        codes = pairs.dictionary_encode().indices.to_numpy().astype(np.int64)
    return codes


def _hashable(cells: Array) -> Array:
    cells = decoded(cells)
    is_plain = is_number(cells) and not pa.types.is_float16(cells.type)
    return cells if is_plain else as_text(cells)


def _look(name: str) -> str:
    """An accent can be stored in two ways, and a space in several."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name)).strip("\0\u200b\ufeff")


def natural(name: str) -> tuple[list[tuple[int, str]], str]:
    """A key that sorts "item 2" before "item 10"."""
    parts = re.split(r"(\d+)", name.casefold())
    return [(len(part) * (i % 2), part) for i, part in enumerate(parts)], name
