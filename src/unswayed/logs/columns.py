"""Tell from their names which columns hold what."""

from collections.abc import Iterable

from unswayed.core.errors import InputError
from unswayed.logs.layout import TIME_NAMES, plain_name
from unswayed.logs.options import ReadOptions
from unswayed.logs.raw import RawTable, quote_cell

Roles = dict[str, int]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _with_plurals(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name + ending for name in names for ending in ("", "s", "es"))


def _with_ids(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name + ending for name in names for ending in ("", "_id", "_name", "_key"))


DURATIONS = _with_plurals(_names("latency latencies rtt delay ping lag response_time"))
COSTS = DURATIONS | _with_plurals(_names("cost loss error failure timeout bounce"))
GAINS = _with_plurals(_names("reward revenue profit payoff sales income amount throughput"))
EVENTS = _with_plurals(_names("click conversion purchase signup success win open order install"))
AMOUNTS = (GAINS - _names("reward rewards")) | DURATIONS | _names("cost costs")
AVERAGES = _names("rate ctr cvr mean avg average pct percent per")

_REWARDS = COSTS | GAINS | EVENTS | _names("clicked converted purchased opened outcome")
_ARMS = _with_ids(_names("arm action item variant variation treatment headline creative ad"))
_COUNTS = _with_plurals(_names("impression trial pull visitor")) | _names(
    "count n views visits sessions users sent exposures requests"
)
_PROPENSITIES = _names("propensity propensity_score pscore action_prob action_probability")
_EXPERIMENTS = _with_ids(_names("test experiment ab_test clickability_test"))
# For each role, the names that settle it, and those that do if none of the first is there.
_USUAL = {
    "arm": (_ARMS, _with_ids(_names("group version option choice bucket server route model"))),
    "reward": (_REWARDS, _names("y value score result label")),
    "count": (_COUNTS, _names("")),
    "propensity": (_PROPENSITIES, _names("probability prob")),
    "time": (TIME_NAMES - {"hour", "minute", "day", "week"}, TIME_NAMES),
}
_NOT_REWARDS = _names("id time date at ts timestamp type prob probability") | AVERAGES


def mentions(name: str, words: frozenset[str]) -> bool:
    """Whether a name is one of `words` or holds one, as latency_ms does."""
    plain = plain_name(name)
    return any(f"_{word}_" in f"_{plain}_" for word in words)


def listing(sheet: RawTable, columns: Iterable[int] | None = None) -> str:
    names = [sheet.columns[i] for i in columns] if columns is not None else sheet.columns
    return ", ".join(map(quote_cell, names[:30])) + (", ..." if len(names) > 30 else "")


def find(sheet: RawTable, name: str, flag: str) -> int:
    """The column that the user called `name`, in any letter case."""
    found = [i for i, column in enumerate(sheet.columns) if column == name] or [
        i for i, column in enumerate(sheet.columns) if plain_name(column) == plain_name(name)
    ]
    if len(found) != 1:
        raise InputError(
            f"{flag}: {sheet.name} has {len(found) or 'no'} columns called {quote_cell(name)}; "
            f"its columns are {listing(sheet)}"
        )
    return found[0]


def assign(sheet: RawTable, options: ReadOptions) -> Roles | None:
    """The column for each role that has one; None if the columns seem to be the arms."""
    roles = {
        role: find(sheet, name, f"--{role}") for role in _USUAL if (name := getattr(options, role))
    }
    if len(set(roles.values())) < len(roles):
        raise InputError("one column was given two roles; name a different one for each")
    free = _free_columns(sheet, options, roles)
    candidates = {role: _candidates(role, free) for role in _USUAL if role not in roles}
    if not roles.keys() - {"time"} and _are_arms(free, candidates):
        return None
    for role, found in candidates.items():
        if role == "time" and len(found) > 1:
            found = _finest(found, free)
        if len(found) > 1:
            raise InputError(
                f"{sheet.name}: the {role} could be any of the columns {listing(sheet, found)}; "
                f"choose one with --{role}"
            )
        if found:
            roles[role] = found[0]
        elif role in ("arm", "reward"):
            raise InputError(
                f"{sheet.name} has no {role} column that goes by a usual name; its columns are "
                f"{listing(sheet)}; choose one with --{role}"
            )
    return {role: roles[role] for role in _USUAL if role in roles}


def experiment_column(sheet: RawTable, options: ReadOptions, roles: Roles) -> int | None:
    """A column that seems to tell separate experiments apart."""
    free = _free_columns(sheet, options, roles)
    return next((column for column, name in free.items() if name in _EXPERIMENTS), None)


def _free_columns(sheet: RawTable, options: ReadOptions, roles: Roles) -> dict[int, str]:
    taken = {find(sheet, name, "--ignore") for name in options.ignore} | set(roles.values())
    return {i: plain_name(name) for i, name in enumerate(sheet.columns) if i not in taken}


def _candidates(role: str, free: dict[int, str]) -> list[int]:
    usual, possible = _USUAL[role]
    bare = {i: name.removeprefix("total_").removeprefix("num_") for i, name in free.items()}
    found = [i for i, name in bare.items() if name in usual]
    if role == "reward" and not found:
        found = [i for i, name in free.items() if _describes_a_reward(name)]
    return found or [i for i, name in bare.items() if name in possible]


def _describes_a_reward(name: str) -> bool:
    """True of is_click and response_time_ms, and not of click_id or click_rate."""
    return mentions(name, DURATIONS) or (
        mentions(name, _REWARDS) and not mentions(name, _NOT_REWARDS)
    )


def _are_arms(free: dict[int, str], candidates: dict[str, list[int]]) -> bool:
    """Whether nothing suggests a log. Arms may be called "treatment", "y" or "cost_a"."""
    if "control" in free.values() and not candidates["reward"]:
        return True
    rewards = candidates["reward"]
    has_reward = len(rewards) == 1 and mentions(free[rewards[0]], _REWARDS)
    return not (candidates["arm"] or has_reward)


def _finest(found: list[int], free: dict[int, str]) -> list[int]:
    """Beside a date, "time" is the time of day; beside a timestamp, the others add nothing."""
    for words in _names("timestamp datetime ts created_at"), _names("date"), _names("time"):
        if chosen := [column for column in found if mentions(free[column], words)]:
            return chosen
    return found
