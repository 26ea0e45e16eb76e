"""Read a log with a row for each event, or with totals for each arm, in one pass of DuckDB."""

import dataclasses
import re
import shlex
from typing import NamedTuple

from unswayed.core.errors import InputError
from unswayed.logs import columns
from unswayed.logs.columns import Roles
from unswayed.logs.log import Log
from unswayed.logs.options import LARGEST, MAX_GROUPS, MAX_ROWS, ReadOptions
from unswayed.logs.raw import RawTable, quote_cell, sql_text
from unswayed.logs.summing import summarise
from unswayed.logs.times import Clock, read_clock

# A row's state, if no check has failed.
_USABLE, _BLANK, _FILTERED, _MISSING, _PENDING = 0, -1, -2, -3, -4
_POLICY_LOG = ["decision", "time", "arm", "probability", "reward", "status"]


class _Check(NamedTuple):
    column: int
    failure: str  # SQL
    complaint: str


def read_events(
    sheet: RawTable, roles: Roles, options: ReadOptions, by: str | None
) -> dict[str, Log]:
    """A log for each value of the column `by`, or else one log under the key ""."""
    roles = {
        role: column
        for role, column in roles.items()
        if role in ("arm", "reward") or getattr(options, role) or _has_values(sheet, column)
    }
    group = (
        columns.find(sheet, by, "--by") if by else columns.experiment_column(sheet, options, roles)
    )
    clock = read_clock(sheet, roles["time"]) if "time" in roles else None
    checks = _checks(sheet, roles, options)
    _load(sheet, roles, options, group, clock, checks)
    filtered = _account_for_rows(sheet, roles, options, checks)

    names = _group_names(sheet, group, by) if group is not None else []
    usable, logs = f"loaded WHERE state = {_USABLE}", {}
    for name in names if by else [""]:
        rows = f"{usable} AND experiment = {sql_text(name)}" if by else usable
        title = f"{sheet.name}, {by} = {name}" if by else sheet.name
        log = summarise(sheet, rows, title, roles, options, clock)
        logs[name] = dataclasses.replace(log, filtered=filtered)
    return logs


def _group_names(sheet: RawTable, group: int, by: str | None) -> list[str]:
    """The experiments in the table. Pooling several of them unasked would mix up their arms."""
    found = sheet.db.sql(
        f"""SELECT experiment FROM loaded WHERE state = {_USABLE}
        GROUP BY experiment ORDER BY min(rowid) LIMIT {MAX_GROUPS + 1}"""
    )
    names = [name for (name,) in found.fetchall()]
    if len(names) > 1 and not by:
        column = sheet.columns[group]
        raise InputError(
            f"{sheet.name} holds several experiments, told apart by the column "
            f"{quote_cell(column)}. Audit each with --by {shlex.quote(column)}, one with --where "
            f"{shlex.quote(f'{column}={names[0]}')}, or pool them with "
            f"--ignore {shlex.quote(column)}"
        )
    if len(names) > MAX_GROUPS:
        raise InputError(f"--by: there are more than {MAX_GROUPS:,} groups, which is the limit")
    return names


def _has_values(sheet: RawTable, column: int) -> bool:
    filled = f"FROM {sheet.source} WHERE lower({sheet.text(column)}) <> 'nan' LIMIT 1"
    return bool(sheet.db.sql(f"SELECT 1 {filled}").fetchall())


def _checks(sheet: RawTable, roles: Roles, options: ReadOptions) -> list[_Check]:
    """What makes a row unusable, in terms of the values that `_load` names."""
    reward, name = roles["reward"], sheet.columns[roles["reward"]]
    checks = [
        _Check(roles["arm"], "arm IS NULL", "empty"),
        _Check(reward, f"NOT coalesce(abs(x) < {LARGEST}, false)", "not a usable number"),
    ]
    if "count" in roles:
        if columns.mentions(name, columns.AVERAGES):
            raise InputError(f"beside a count, the reward should be a sum; {name!r} is an average")
        if not options.reward_range and columns.mentions(name, columns.AMOUNTS):
            raise InputError(
                f"totals of {name!r} do not show how large one reward can be; "
                "give that with --range LOW HIGH"
            )
        low, high = options.reward_range or (0, 1)
        whole = "n >= 0 AND n < 1e15 AND n = floor(n)"
        checks += [
            _Check(
                roles["count"],
                f"NOT coalesce({whole}, false)",
                "not a whole number of trials, such as 2548",
            ),
            _Check(
                reward,
                f"x NOT BETWEEN n * {low}::DOUBLE AND n * {high}::DOUBLE",
                f"not a sum of that many rewards from {low:g} to {high:g} (see --range)",
            ),
        ]
    if "propensity" in roles:
        failure = "NOT coalesce(p BETWEEN 1e-12 AND 1, false)"
        checks.append(_Check(roles["propensity"], failure, "not a probability above 0"))
    if "time" in roles:
        failure = "NOT coalesce(isfinite(t), false)"
        checks.append(_Check(roles["time"], failure, "not a time like the others"))
    return checks


def _load(
    sheet: RawTable,
    roles: Roles,
    options: ReadOptions,
    group: int | None,
    clock: Clock | None,
    checks: list[_Check],
) -> None:
    values = {"arm": sheet.text(roles["arm"]), "x": sheet.number(roles["reward"])}
    if "count" in roles:
        values["x"] = sheet.number(roles["reward"], whole=not options.reward_range)
        values["n"] = sheet.number(roles["count"], whole=True)
    if "propensity" in roles:
        values["p"] = sheet.number(roles["propensity"])
    if clock:
        values["t"] = clock.sql
    if group is not None:
        values["experiment"] = f"coalesce({sheet.text(group)}, '')"
    states = {f"CASE WHEN arm IS NULL THEN {sheet.is_blank()} END": _BLANK}
    for condition in options.where:
        states[f"NOT ({_condition(sheet, condition)})"] = _FILTERED
    if sheet.columns == _POLICY_LOG:  # a live policy nearly always has open decisions
        states[_equals(sheet, _POLICY_LOG.index("status"), "pending")] = _PENDING
    if options.missing is not None:
        states[_equals(sheet, roles["reward"], str(options.missing))] = _MISSING
    states |= {check.failure: number for number, check in enumerate(checks, 1)}
    state = " ".join(f"WHEN {test} THEN {number}" for test, number in states.items())
    named = ", ".join(f"{sql} AS {name}" for name, sql in values.items())
    sheet.load(f"{named}, (CASE {state} ELSE {_USABLE} END)::TINYINT AS state", limit=MAX_ROWS)


def _equals(sheet: RawTable, column: int, value: str) -> str:
    """SQL for whether a cell is `value`, as written or as a stored number."""
    literal = sql_text(value.strip())
    same = f"coalesce({sheet.text(column)}, '') = {literal}"
    if sheet.types[column] == "BOOLEAN":
        return f"coalesce(c{column} = try_cast({literal} AS BOOLEAN), {same})"
    if sheet.is_numeric(column):
        # The first cast keeps long ids exact, and the second stops 1.5 from matching 2.
        casts = (f"try_cast({literal} AS {kind})" for kind in (sheet.types[column], "DOUBLE"))
        return f"coalesce({' AND '.join(f'c{column} = {cast}' for cast in casts)}, {same})"
    return same


def _condition(sheet: RawTable, condition: str) -> str:
    if not (parts := re.fullmatch(r"([^=<>]+?)(!?)==?(.*)", condition, re.DOTALL)):
        raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {condition!r}")
    test = _equals(sheet, columns.find(sheet, parts[1].strip(), "--where"), parts[3])
    return f"NOT ({test})" if parts[2] else test


def _account_for_rows(
    sheet: RawTable, roles: Roles, options: ReadOptions, checks: list[_Check]
) -> int:
    """Reject the unusable rows, and return how many others `--where` left out."""
    db = sheet.db
    # A spreadsheet's closing "Total" row would otherwise become an arm.
    checks = [*checks, _Check(roles["arm"], "", "a sum of other rows; remove that row")]
    summaries = f"""SELECT arm FROM loaded GROUP BY arm
        HAVING regexp_full_match(arm, '(?i)(grand |sub)?(totals?|sum):?')
        AND {"true" if "count" in roles else "count(*) = 1"}"""
    for (arm,) in db.sql(summaries).fetchall():
        db.execute(
            f"UPDATE loaded SET state = {len(checks)} WHERE state = {_USABLE} AND arm = ?", [arm]
        )
    tally = db.sql(
        "SELECT state, count(*), min(rowid) AS first FROM loaded GROUP BY 1 ORDER BY first"
    )
    states = {state: (count, first) for state, count, first in tally.fetchall()}
    for state, (count, first) in states.items():
        if state > 0:
            column, _, complaint = checks[state - 1]
            sheet.reject(count, sheet.fault(first, column, complaint))
        elif state == _MISSING:
            sheet.skipped += count
            sheet.notes.append(f"Skipped {count:,} row(s) whose reward is {options.missing!r}.")
        elif state == _PENDING:
            sheet.skipped += count
            sheet.notes.append(f"{count:,} decision(s) still await a reward, and were left out.")
    if _USABLE not in states:
        reason = " that meet --where" if _FILTERED in states else ""
        raise InputError(" ".join([f"{sheet.name} has no usable rows{reason}.", *sheet.notes]))
    return int(states.get(_FILTERED, (0,))[0])
