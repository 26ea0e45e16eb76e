"""Tell which columns hold what, from their names and from their cells."""

import shlex
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from unswayed.core.errors import InputError
from unswayed.logs import names, outcomes
from unswayed.logs.cells import Form
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Labels
from unswayed.logs.numbers import Kind
from unswayed.logs.options import MAX_ARMS, MAX_STRATA
from unswayed.logs.raw import matches, trimmed
from unswayed.logs.times import DATE, TimeReader

FORMS: dict[str, Form] = {
    "arm": "labels",
    "reward": "numbers",
    "count": "numbers",
    "propensity": "numbers",
    "time": "times",
    "position": "labels",
    "source": "labels",
}

_FEWEST_SOURCES = 20  # fewer values are kinds of device, say, and not senders
_ADDRESS = r"\d{1,3}(\.\d{1,3}){3}|[\da-f]{4}(:[\da-f]{0,4}){3,7}"
_TIME_WORDS = ("time", "timestamp", "datetime", "ts", "at", "date")


def take_given(draft: Draft) -> None:
    """The roles that the user gave. `--reward` may name a kind of event in place of a column."""
    options, plain = draft.options, set(map(names.plain_name, draft.table.columns))
    draft.extras |= {draft.find(name, "--ignore"): "--ignore" for name in options.ignore}
    for text in options.features:
        for name in [text] if text in draft.table.columns else text.split(","):
            draft.extras[draft.find(name.strip(), "--features")] = "--features"
    for role in FORMS:
        if (name := getattr(options, role)) and (
            role != "reward" or names.plain_name(name) in plain
        ):
            draft.roles[role] = draft.find(name, f"--{role}")
    if len(set(draft.roles.values())) < len(draft.roles):
        raise InputError("one column was given two roles; name a different one for each")


def is_wide(draft: Draft) -> bool:
    """Whether the columns are the arms. Arms may be called "treatment", "y" or "cost_a"."""
    if draft.roles.keys() - {"time"} or draft.options.reward or draft.options.features:
        return False
    free, rewards = draft.free, _named(draft, "reward")
    if not rewards and "control" in map(names.plain_name, free.values()):
        return not _are_unlike(draft)
    has_reward = len(rewards) == 1 and names.mentions(free[rewards[0]], names.REWARDS)
    has_arm = any(names.rank("arm", name) in (0, 1) for name in free.values())
    return not (has_arm or has_reward or _are_unlike(draft))


def _are_unlike(draft: Draft) -> bool:
    """Arms measure one thing, so they are not names beside numbers, or ids beside a flag."""
    if not draft.table.has_header:
        return False
    columns = [
        c for c, n in draft.free.items() if names.plain_name(n) not in names.INDEXES | names.NOTES
    ]
    if (
        0
        < 2 * sum(names.rank("source", draft.free[c]) is not None for c in columns)
        <= len(columns)
    ):
        return True
    flags, codes = [], []
    for column in columns[:100]:
        numbers = draft.cells.head_numbers(column)
        if len(numbers.kinds) and (numbers.kinds == Kind.OTHER).all():
            if not matches(trimmed(draft.table.head[column]), DATE).all():
                return True
        elif not numbers.kinds.any() and not (numbers.values % 1).any():
            flags += [column] * bool(np.isin(numbers.values, (0, 1)).all())
            codes += [column] * bool(numbers.values.max(initial=0) > 1)
    if not (flags and codes):
        return False
    # The first cells only suggest it.
    draft.cells.load(("numbers", column) for column in flags + codes)
    greatest = {c: np.nanmax(draft.cells.numbers(c).values) for c in flags + codes}
    is_flag_named = any(names.mentions(draft.free[c], ("is", "has", "was")) for c in flags)
    return any(greatest[c] == 1 and 0 in draft.cells.numbers(c).values for c in flags) and (
        is_flag_named or bool(max(greatest.values()) >= 20)
    )


def preload(draft: Draft, also: list[tuple[Form, int]]) -> None:
    """Read the columns that are likely to be needed, and `also`, in one pass."""
    draft.cells.load([*also, *_likely(draft)] or [("labels", 0)])


def assign(draft: Draft) -> None:
    """Fill the roles that the user did not."""
    _find_failures(draft)
    for role in "source", "count", "propensity", "time", "reward":
        if role not in draft.roles and not (role == "reward" and draft.options.reward):
            _choose(draft, role)
    if "source" not in draft.roles:
        _find_addresses(draft)
    outcomes.find_event_column(draft)
    if "reward" not in draft.roles and "event" not in draft.roles:
        if draft.options.reward:
            draft.find(draft.options.reward, "--reward")
        _ask(draft, "reward", _possible_rewards(draft))
    if "arm" not in draft.roles and not _choose(draft, "arm"):
        _ask(draft, "arm", _possible_arms(draft))
    if "position" not in draft.roles and "arm" in draft.roles:
        _choose(draft, "position")
    if "time" not in draft.roles:
        _find_time(draft)


def _find_addresses(draft: Draft) -> None:
    """A column of many IP addresses says who sent the rows, unless it is named as the arm."""
    for column, name in draft.free.items():
        head = draft.table.head[column][:200]
        is_text = pa.types.is_string(head.type) or pa.types.is_large_string(head.type)
        if (
            is_text
            and names.rank("arm", name) is None
            and 2 * matches(trimmed(head), _ADDRESS).sum() > len(head)
            and _are_senders(draft.cells.labels(column), may_be_kinds=False)
        ):
            draft.roles["source"] = column
            return


def _find_failures(draft: Draft) -> None:
    """Totals may give successes and failures in place of a count."""
    found = [c for c, name in draft.free.items() if names.plain_name(name) in names.FAILURES]
    others = [draft.roles["reward"]] if "reward" in draft.roles else _named(draft, "reward")
    has_successes = any(names.mentions(draft.table.columns[c], names.OUTCOMES) for c in others)
    has_count = "count" in draft.roles or _named(draft, "count")
    if (
        found
        and has_successes
        and not has_count
        and (draft.cells.numbers(found[0], whole=True).values > 1).any()
    ):
        draft.roles["failures"] = found[0]


def _named(draft: Draft, role: str) -> list[int]:
    """The free columns whose names fit a role best."""
    ranks = {c: rank for c, n in draft.free.items() if (rank := names.rank(role, n)) is not None}
    return [column for column, rank in ranks.items() if rank == min(ranks.values())]


def _likely(draft: Draft) -> Iterator[tuple[Form, int]]:
    named = set()
    for role, form in FORMS.items():
        for column in [draft.roles[role]] if role in draft.roles else _named(draft, role):
            named.add(column)
            yield form, column
    for column in draft.free.keys() - named:
        if may_be_time(draft, column):
            yield "times", column
        if draft.may_be_category(column):
            yield "labels", column


def _choose(draft: Draft, role: str) -> bool:
    """Give a role to the best-named column whose cells suit it, and ask if there are several."""
    ranks = {c: rank for c, n in draft.free.items() if (rank := names.rank(role, n)) is not None}
    for rank in sorted(set(ranks.values())):
        found = [c for c in ranks if ranks[c] == rank and _suits(draft, role, c)]
        if len(found) > 1 and role not in ("source", "position"):
            draft.questions.append(
                f"the {role} could be any of the columns {draft.table.listing(found)}; "
                f"choose one with --{role}"
            )
        if found:
            draft.roles[role] = found[0]
            return True
    return False


def _suits(draft: Draft, role: str, column: int) -> bool:
    cells, name = draft.cells, draft.table.columns[column]
    match role:
        case "count" | "propensity":
            numbers = cells.numbers(column, whole=role == "count")
            if names.rank(role, name):  # a less usual name must be borne out
                return bool(2 * np.count_nonzero(numbers.kinds) < len(numbers.kinds))
            return not numbers.is_absent.all()
        case "time":
            if np.isfinite(cells.times(column).values).any():
                return True
            is_empty = cells.labels(column).matching("|nan").all()
            return not is_empty and names.plain_name(name) not in names.COARSE_TIMES
        case "source":
            return _are_senders(cells.labels(column), names.mentions(name, ["device", "source"]))
        case "position":
            labels, arms = cells.labels(column), cells.labels(draft.roles["arm"])
            if (
                not 1 < len(labels.texts) <= MAX_STRATA
                or matches(labels.texts, r"\d+[.,]\d*[1-9]\d*").any()
            ):
                return False
            # If each arm has a slot of its own, the slot is a part of the arm.
            pairs = np.bincount(arms.codes * len(labels.texts) + labels.codes)
            return bool(np.count_nonzero(pairs) > arms.distinct())
    return True


def _are_senders(labels: Labels, may_be_kinds: bool) -> bool:
    """ "device" may hold ids, or a few hundred models; "source" may hold channels."""
    if labels.distinct() < _FEWEST_SOURCES:
        return False
    if matches(labels.texts, r"|-?[\da-f]{12,}|-?\d\.\d+e\+1\d|[\da-f]+([.:][\da-f]*){3,}").all():
        return True  # hashes or addresses
    counts = labels.sizes()[~matches(labels.texts, "")]
    return not may_be_kinds or bool(len(counts) > 100 and counts.max() < 0.25 * counts.sum())


def _ask(draft: Draft, role: str, possible: list[int]) -> None:
    """Ask for a role, and carry on with a guess so as to find all else that is missing."""
    table = draft.table
    hint = (
        f"it could be {table.listing(possible)}"
        if possible
        else f"its columns are {table.listing()}"
    )
    remedy = f"choose one with --{role}"
    if len(possible) == 1:
        remedy = f"add --{role} {shlex.quote(table.columns[possible[0]])} if it is"
    draft.questions.append(f"no {role} column goes by a usual name, and {hint}; {remedy}")
    if possible:
        draft.roles[role] = possible[0]


def _is_id(name: str) -> bool:
    return names.rank("source", name) is not None or names.mentions(name, ("id", "uuid", "key"))


def _possible_rewards(draft: Draft) -> list[int]:
    """The flags; or else the columns of numbers, the smallest first."""
    heads = {
        c: draft.cells.head_numbers(c)
        for c, n in draft.free.items()
        if not _is_id(n) and names.plain_name(n) not in names.INDEXES
    }
    columns = [
        c for c, head in heads.items() if 2 * (head.kinds == Kind.OTHER).sum() < len(head.kinds)
    ]
    draft.cells.load(("numbers", column) for column in columns)
    values = {c: v[np.isfinite(v)] for c in columns for v in [draft.cells.numbers(c).values]}
    sizes = {c: np.abs(v).mean() for c, v in values.items() if len(v)}
    flags = [c for c in sizes if np.isin(values[c], (0, 1)).all()]
    return sorted(flags or sizes, key=sizes.__getitem__)


def _possible_arms(draft: Draft) -> list[int]:
    """Columns of few values that do not say who came or when, those of text first."""
    are_numbers = {}
    for column, labels in draft.categories().items():
        name, texts = draft.table.columns[column], labels.texts
        is_other = names.is_experiment(name) or names.plain_name(name) in names.INDEXES
        is_other |= (
            names.rank("source", name) is not None or matches(texts, rf"{DATE}|[{{\[].*|").all()
        )
        if 1 < len(texts) <= MAX_ARMS and not is_other:
            are_numbers[column] = matches(texts, r"[-\d.,]*").all()
    return sorted(are_numbers, key=are_numbers.__getitem__)


def may_be_time(draft: Draft, column: int) -> bool:
    """Whether a column's name speaks of time, and its first cells are dates or empty."""
    name, head = draft.table.columns[column], draft.table.head[column][:200]
    if not names.mentions(name, (*_TIME_WORDS, "period", "month", "start", "when")):
        return False
    reader = TimeReader(name)
    reader.add(head)
    times = reader.finish()
    return matches(trimmed(head), "").all() or bool(
        times.are_dates and np.isfinite(times.values).any()
    )


def _find_time(draft: Draft) -> None:
    """Dates under another name, such as click_time, if every row has one."""
    for column in [column for column in draft.free if may_be_time(draft, column)]:
        values, are_dates, ambiguous = draft.cells.times(column)
        if not are_dates or ambiguous or np.isnan(values).any():
            continue
        steps = np.diff(values)
        is_ordered = (steps >= 0).all() or (steps <= 0).all()
        if is_ordered or names.mentions(draft.free[column], _TIME_WORDS[:4]):
            draft.roles["time"] = column
            return
