"""Numbers as the owner of a log would say them."""

from unswayed.audit.findings import Data
from unswayed.report.text import printable


def number(value: float, digits: int = 3) -> str:
    """`value` to so many significant digits, with separators and without a needless exponent."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:z,.0f}" if 1000 <= abs(rounded) < 1e15 else f"{rounded:zg}"


def quoted(name: str) -> str:
    return f"'{printable(name, keep='')}'"


def percent(share: float) -> str:
    """A share to the nearest 1%, which never rounds to certainty."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def share(value: float) -> str:
    """A share to two digits, however small."""
    return f"{number(100 * value, 2)}%"


def unit(data: Data) -> str:
    return data.unit if data.binary else f"units of {data.unit}"


def amount(data: Data, value: float, digits: int = 2) -> str:
    """For example "20 clicks", or "3.2 units of revenue"."""
    if not data.binary:
        return f"{number(value, digits)} {unit(data)}"
    size = number(round(value, 0 if abs(value) >= 1 else 1), digits)
    singular = data.unit.removesuffix("es" if data.unit.endswith("sses") else "s")
    return f"{size} {singular if size == '1' else data.unit}"


def budget(data: Data, value: float) -> str:
    """An amount that was chosen and not estimated, so it keeps its digits."""
    return amount(data, value, 6)


def mean(data: Data, value: float | None) -> str:
    """An arm's mean: a rate in percent, or an amount."""
    if value is None:
        return "no data"
    return f"{number(100 * value)}%" if data.binary else number(value)
