"""Read a time column, in whichever one spelling it has."""

import re
from typing import NamedTuple

import numpy as np

from unswayed.core.errors import InputError
from unswayed.logs.raw import RawTable, quote_cell

_SAMPLE = 200
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# Two-digit years come first, since %Y would take 24 for the year 24.
_CALENDARS = (
    "%d/%m/%y|%d/%m/%Y|%d-%m-%Y|%d.%m.%y|%d.%m.%Y|%d %b %Y|%d %B %Y|%d-%b-%y|%d-%b-%Y",
    "%m/%d/%y|%m/%d/%Y|%m-%d-%Y|%b %d, %Y|%B %d, %Y",
)
_UNIX_SECONDS = (6e8, 4e9)  # 1989 to 2096
_SERIAL_DAYS, _SERIAL_1970 = (32_000, 72_000), 25_569  # the same years, as spreadsheets count


class Clock(NamedTuple):
    """A time column as a number that grows."""

    sql: str
    name: str
    per_second: float | None  # None where it is not a date

    def label(self, time: float) -> str:
        if self.per_second is None:
            return f"{self.name} {time:,.10g}"
        moment = np.datetime64(int(min(max(time / self.per_second, -1e15), 1e15)), "s")
        return str(moment)[:-3].replace("T", " ").removesuffix(" 00:00")


def read_clock(sheet: RawTable, column: int) -> Clock:
    name, text = sheet.columns[column], sheet.text(column)
    if sheet.types[column].startswith(("TIMESTAMP", "DATE")):
        return Clock(f"epoch(c{column})", name, 1.0)
    head = f"(SELECT * FROM {sheet.source} LIMIT {_SAMPLE})"
    first, number = sheet.db.sql(
        f"SELECT any_value({text}), median({sheet.number(column)}) FROM {head}"
    ).fetchall()[0]
    is_dated = "date" in name.lower() or "stamp" in name.lower()
    if is_dated and _SERIAL_DAYS[0] < (number or 0) < _SERIAL_DAYS[1]:
        return Clock(f"round(({sheet.number(column)} - {_SERIAL_1970}) * 86400)", name, 1.0)
    if first is None or number is not None:
        units = (1.0, 1e3, 1e6, 1e9)
        unix = (u for u in units if _UNIX_SECONDS[0] < (number or 0) / u < _UNIX_SECONDS[1])
        return Clock(sheet.number(column), name, next(unix, None))
    if re.match(r"\d{4}\D", first):
        # Reading a zone that is not there is slow.
        kind = "TIMESTAMPTZ" if re.search(r":\d\d.*[-+A-Z]", first) else "TIMESTAMP"
        return Clock(f"epoch(try_cast({text} AS {kind}))", name, 1.0)

    day_first, month_first = (
        f"epoch(try_strptime({text}, {[day + clock for clock in _CLOCKS for day in days]}))"
        for days in (calendar.split("|") for calendar in _CALENDARS)
    )
    as_days, as_months, differing = sheet.db.sql(
        f"""SELECT count(a), count(b), count(*) FILTER (a <> b) FROM (SELECT {day_first} AS a,
            {month_first} AS b FROM (SELECT DISTINCT c{column} FROM {sheet.source}))"""
    ).fetchall()[0]
    remedy = f"write dates as 2024-01-31, or leave the column out with --ignore {quote_cell(name)}"
    if not as_days and not as_months:
        raise InputError(f"{sheet.name}: {quote_cell(first)} is not a date or a number; {remedy}")
    if as_days == as_months and differing:
        raise InputError(
            f"{sheet.name}: in dates such as {quote_cell(first)}, the day could come before or "
            f"after the month; {remedy}"
        )
    return Clock(day_first if as_days >= as_months else month_first, name, 1.0)
