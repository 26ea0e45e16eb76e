"""Cells as times: ISO dates and numbers directly, and any other spelling through dateutil."""

import datetime
import re
import zoneinfo
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unswayed.core.arrays import Floats
from unswayed.logs.labels import LabelReader
from unswayed.logs.numbers import parse_numbers
from unswayed.logs.raw import Array, append, decoded, is_number, matches, trimmed

DAY = 86_400
DATE = r"\d+([-/. ]\w+[-/. ]|:)\d\d.*"  # how a date or a time of day begins

_TIME_OF_DAY = (
    r"(?i)^(?P<before>.*?\d{4}:|.*?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?(?P<after>.*)$"
)
_DAY_AND_MONTH = re.compile(r"\D*(\d\d?)([-./])(\d\d?)[-./]")
_EAST_ASIAN_DATE = re.compile(r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]")
_MOST_DAYS = 100_000
_UNIX_SECONDS = (6e8, 4e9)  # 1989 to 2096
_SERIAL_DAYS, _SERIAL_1970 = (32_000, 72_000), 25_569  # the same years, as spreadsheets count
_ZONES = (
    "America/New_York America/Chicago America/Denver America/Los_Angeles Europe/London "
    "Europe/Berlin Europe/Athens Asia/Kolkata Asia/Tokyo Australia/Sydney"
)


class Times(NamedTuple):
    """A column of times.

    Attributes:
        values: (rows,) Unix seconds if `are_dates`, and otherwise the numbers as written; NaN
            where a cell is not a time like the others.
        ambiguous: A date whose day could come before or after its month, if no other settles it.
    """

    values: Floats
    are_dates: bool
    ambiguous: str = ""


class Batch(NamedTuple):
    """Stored or plainly written times; or else the times of day, and the days as text."""

    values: Floats
    are_dates: bool
    days: Array = None


def parse_times(cells: Array) -> Batch:
    """One batch. A column has few distinct days, so only they need the slow, general parser."""
    cells = decoded(cells)
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type) or pa.types.is_duration(cells.type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
        ticks = cells.cast(pa.int64()).to_numpy(zero_copy_only=False)
        return Batch(ticks / per_second, pa.types.is_timestamp(cells.type))
    if is_number(cells):
        return Batch(parse_numbers(cells).values, False)
    for kind in pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.float64():
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells[:64].cast(kind)  # a long batch is slow to fail
            return parse_times(cells.cast(kind))

    distinct = trimmed(cells).dictionary_encode()
    text, codes = distinct.dictionary, distinct.indices
    parts = pc.extract_regex(text, _TIME_OF_DAY)
    hour, minute, second = (_number(parts.field(name)) for name in ("hour", "minute", "second"))
    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(matches(parts.field("half"), "a|p"), hour % 12, hour)
    hour += 12 * matches(parts.field("half"), "p")
    before = pc.utf8_rtrim(parts.field("before"), ": ")
    before = pc.replace_substring_regex(before, r"(\d)T$", r"\1")
    days = pc.binary_join_element_wise(before, parts.field("after"), " 00:00 ")
    seconds = np.where(is_valid, 3600 * hour + 60 * minute + second, np.nan)
    days = pc.if_else(parts.is_valid(), days, text).take(codes)
    return Batch(seconds[codes.to_numpy()], True, days)


class TimeReader:
    """Collects the batches of the column called `name`."""

    def __init__(self, name: str) -> None:
        self._name, self._values, self._days = name, np.zeros(0), LabelReader()
        self._parts: list[tuple[slice, bool | None]] = []  # None where the days are text

    def add(self, cells: Array) -> None:
        """Parse a batch."""
        values, are_dates, days = parse_times(cells)
        self._parts.append((append(self._values, values), are_dates if days is None else None))
        if days is not None:
            self._days.add(days)

    def finish(self) -> Times:
        """The column. Most cells decide whether it holds dates or plain numbers."""
        values, (codes, days, _) = self._values, self._days.finish()
        numbers = parse_numbers(days).settled(lambda: ".").values
        midnights, ambiguous = _midnights(days, numbers)
        is_date = np.zeros(len(values), bool)
        for span, are_dates in self._parts:
            if are_dates is None:
                part, codes = np.split(codes, [span.stop - span.start])
                is_date[span] = np.isnan(numbers[part])
                values[span] = np.where(
                    is_date[span], values[span] + midnights[part], numbers[part]
                )
            else:
                is_date[span] = are_dates
        is_time = np.isfinite(values)
        are_dates = bool(2 * np.count_nonzero(is_date & is_time) >= np.count_nonzero(is_time))
        values[is_date != are_dates] = np.nan
        return Times(values, True, ambiguous) if are_dates else _from_numbers(self._name, values)


def label(time: float, column: str, is_date: bool) -> str:
    """A time as its owner would say it."""
    if not is_date:
        return f"{column} {time:,.10g}"
    moment = np.datetime64(int(min(max(time, -1e15), 1e15)), "s")
    return str(moment)[:-3].replace("T", " ").removesuffix(" 00:00")


def _number(text: Array) -> Floats:
    text = pc.if_else(pc.equal(text, ""), "0", pc.replace_substring(text, ",", "."))
    values: Floats = text.fill_null("0").cast(pa.float64()).to_numpy()
    return values


def _midnights(texts: Array, numbers: Floats) -> tuple[Floats, str]:
    """The Unix time at which each day begins, and a day that could be read in two ways."""
    times = np.full(len(texts), np.nan)
    wanted = np.flatnonzero(np.isnan(numbers) & ~matches(texts, ""))
    if not 0 < len(wanted) <= _MOST_DAYS:
        return times, ""
    days = dict(zip(wanted, texts.take(wanted).to_pylist(), strict=True))
    days = {index: _EAST_ASIAN_DATE.sub(r"\1-\2-\3", day) for index, day in days.items()}
    from dateutil import parser

    numeric = {i: found for i in wanted if (found := _DAY_AND_MONTH.match(days[i]))}
    day_first = sum(int(found[1]) > 12 or found[2] == "." for found in numeric.values())
    month_first = sum(int(found[3]) > 12 for found in numeric.values())
    for index in wanted:
        found, is_day_first = numeric.get(index), day_first > month_first
        if found and int(found[3 if is_day_first else 1]) > 12:
            continue  # dateutil would swap the two for this date alone
        with suppress(ValueError, OverflowError):
            day = parser.parse(
                re.sub(r"(GMT|UTC)(?=[-+])|[(\[].*?[a-z].*?[)\]]$|^\[|\]$", "", days[index]),
                default=datetime.datetime.min,
                dayfirst=bool(found) and is_day_first,
                tzinfos=lambda zone, offset: offset or _offsets().get(zone or "", 0),
            )
            if day.year > 1:
                times[index] = day.replace(tzinfo=day.tzinfo or datetime.UTC).timestamp()
    doubtful = (days[i] for i, found in numeric.items() if int(found[1]) != int(found[3]))
    return times, next(doubtful, "").partition(" 00:00")[0] * (day_first == month_first)


@cache
def _offsets() -> dict[str, int]:
    """Seconds east of UTC for the common abbreviations, such as EST and CEST."""
    offsets = {}
    for zone in _ZONES.split():
        for month in 1, 7:
            day = datetime.datetime(2025, month, 1, tzinfo=zoneinfo.ZoneInfo(zone))
            offsets[day.strftime("%Z")] = int(
                (day.utcoffset() or datetime.timedelta()).total_seconds()
            )
    return offsets


def _from_numbers(name: str, values: Floats) -> Times:
    """Numbers are dates if most of them are Unix times, a spreadsheet's days, or 20250131."""

    def mostly(low: float, high: float) -> bool:
        return bool(2 * np.count_nonzero((low < values) & (values < high)) > len(values))

    is_dated = bool(re.search("date|stamp|^day$", name, re.IGNORECASE))
    if is_dated and mostly(*_SERIAL_DAYS):
        return Times(np.round((values - _SERIAL_1970) * DAY), True)
    if is_dated and mostly(1990_00_00, 2100_00_00):
        days = pc.strptime(trimmed(pa.array(values)), "%Y%m%d.0", "s", error_is_null=True)
        return Times(parse_times(days).values, True)
    for per_second in 1, 1e3, 1e6, 1e9:
        if mostly(_UNIX_SECONDS[0] * per_second, _UNIX_SECONDS[1] * per_second):
            return Times(values / per_second, True)
    return Times(values, False)
