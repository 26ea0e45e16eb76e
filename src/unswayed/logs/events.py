"""Read a log with a row for each event, or with totals for each arm, into typed rows."""

import re

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs import doubts, features, names, outcomes, pooling, roles, totals
from unswayed.logs.cells import Form
from unswayed.logs.draft import Draft
from unswayed.logs.faults import Fault, reject, set_aside
from unswayed.logs.labels import Labels, Mask
from unswayed.logs.numbers import Kind
from unswayed.logs.options import MAX_GROUPS
from unswayed.logs.raw import quote_cell
from unswayed.logs.rows import Rows

_ESCAPED = re.compile(r"'[-=+@\t\r]")  # so that a spreadsheet does not run the name as a formula


def read_events(draft: Draft, by: str | None) -> Rows:
    """The rows of a log whose given roles are in `draft`; `by` tells its experiments apart."""
    table = draft.table
    if by:
        draft.roles["group"] = draft.find(by, "--by")
    try:
        filtered = _select(draft)
        faults = _examine(draft)
    except InputError:
        if not draft.questions:  # a guessed role may be the cause
            raise
    if len(draft.questions) == 1:
        raise InputError(f"{table.name}: {draft.questions[0]}")
    if draft.questions:
        listed = " ".join(f"({n}) {text}" for n, text in enumerate(draft.questions, 1))
        raise InputError(f"{table.name} leaves {len(draft.questions)} things open: {listed}")

    table.reject_lines(totals.without_totals(draft, table.find_malformed()))
    reject(draft, faults)
    if not draft.keep.any():
        reason = " that meet --where" * bool(filtered)
        raise InputError(" ".join([f"{table.name} has no usable rows{reason}.", *table.notes]))
    return _rows(draft, filtered)


def _select(draft: Draft) -> int:
    """Find the roles, and the rows that are decisions. Returns how many `--where` left out."""
    conditions = [_condition(draft, text) for text in draft.options.where]
    wanted: list[tuple[Form, int]] = [("labels", column) for column, _, _ in conditions]
    wanted += [("numbers", c) for c, flag in draft.extras.items() if flag != "--ignore"]
    forms: dict[str, Form] = {
        "group": "labels",
        "target_arm": "labels",
        "target_probability": "numbers",
    }
    wanted += [(form, draft.roles[role]) for role, form in forms.items() if role in draft.roles]
    roles.preload(draft, wanted)
    draft.keep = np.ones(draft.cells.rows, bool)
    if not draft.cells.rows:
        draft.table.reject_lines(draft.table.find_malformed())
        raise InputError(f"{draft.table.name} has no usable rows.")
    is_wanted = draft.keep.copy()
    for column, value, is_negated in conditions:
        is_wanted &= draft.cells.labels(column).equal_to(value) != is_negated
    draft.keep &= is_wanted
    roles.assign(draft)
    if "arm" not in draft.roles or not draft.roles.keys() & {"reward", "event"}:
        raise InputError("the questions say what is missing")

    draft.keep[:] = True
    draft.leave_out(draft.cells.blank_rows(draft.cells.labels(draft.roles["arm"]).matching("")))
    filtered = draft.leave_out(~is_wanted)
    if not draft.keep.any():
        return filtered
    _leave_out_repeated_headers(draft)
    _read_counts(draft)
    if "reward" in draft.roles:
        _read_rewards(draft)
    if "event" in draft.roles:
        outcomes.fold(draft)
    return filtered


def _condition(draft: Draft, condition: str) -> tuple[int, str, bool]:
    if not (parts := re.fullmatch(r"([^=<>]+?)(!?)==?(.*)", condition, re.DOTALL)):
        raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {condition!r}")
    column = draft.find(parts[1].strip(), "--where")
    draft.filters.add(column)
    return column, parts[3], bool(parts[2])


def _leave_out_repeated_headers(draft: Draft) -> None:
    """Files that were joined end to end."""
    rows = draft.cells.labels(draft.roles["arm"]).equal_to(draft.name("arm"))
    if rows.any() and "reward" in draft.roles:
        rows &= draft.cells.labels(draft.roles["reward"]).equal_to(draft.name("reward"))
        draft.leave_out(rows, "{} repeat(s) of the header were left out.")


def _read_counts(draft: Draft) -> None:
    def whole(role: str) -> Floats:
        return draft.cells.numbers(draft.roles[role], whole=True).values

    if not draft.roles.keys() & {"count", "failures", "event"}:
        doubts.find_count(draft)
    if "count" in draft.roles:
        draft.count = whole("count")
    elif "failures" in draft.roles:
        draft.count = whole("reward") + whole("failures")
    if "propensity" in draft.roles:
        draft.propensity = draft.cells.numbers(draft.roles["propensity"]).values


def _read_rewards(draft: Draft) -> None:
    """Rewards, less those still awaited; and what an empty one means."""
    options, name = draft.options, draft.name("reward")
    is_whole = draft.count is not None and not options.reward_range and not totals.is_rate(draft)
    numbers = draft.cells.numbers(draft.roles["reward"], whole=is_whole)
    numbers.check_currency(f"{draft.table.name}: the column {quote_cell(name)}")
    draft.reward, is_absent = numbers.values, numbers.is_absent
    _leave_out_open_decisions(draft, is_absent | (numbers.kinds == Kind.MARKED))
    if "event" in draft.roles or not numbers.kinds.any():
        return
    if draft.count is not None:  # a report has no rate for an arm that was never shown
        draft.reward = np.where(is_unshown := is_absent & (draft.count == 0), 0, draft.reward)
        is_absent = is_absent & ~is_unshown
    filled = draft.kept(draft.reward)
    filled = filled[~np.isnan(filled)]
    only_successes = draft.count is None and len(filled) > 0 and bool((abs(filled) == 1).all())
    note = f"Skipped {{}} row(s) whose reward is {options.missing!r}."
    if draft.leave_out(numbers.kinds == Kind.MARKED, note) and only_successes:
        draft.questions.append(
            f"without the rows that --missing names, every {quote_cell(name)} is {filled[0]:g}; "
            "leave that option out if those rows are failures"
        )
    if not (absent := int(np.count_nonzero(is_absent & draft.keep))):
        return
    if options.blank is not None or only_successes:
        draft.reward = np.where(is_absent, options.blank or 0.0, draft.reward)
        draft.table.notes.append(f"{absent:,} empty reward(s) were read as {options.blank or 0:g}.")
    elif (
        filled.all() and 4 * absent > len(filled) > 0 and not names.mentions(name, names.DURATIONS)
    ):
        draft.questions.append(
            f"{quote_cell(name)} is empty in {absent:,} row(s) and is never 0; add --blank 0 if "
            "those earned nothing, or --missing '' if they were not measured"
        )


def _leave_out_open_decisions(draft: Draft, is_absent: Mask) -> None:
    """A live policy's log nearly always has decisions that still await their reward."""
    for column, labels in draft.categories().items():
        if names.mentions(draft.table.columns[column], ("status", "state")):
            is_pending = labels.matching("pending") & is_absent
            note = "{} decision(s) still await a reward, and were left out."
            left_out = draft.leave_out(is_pending, note)
            note = "{} decision(s) that the policy did not learn from were left out."
            left_out += draft.leave_out(labels.matching("unlearned") & is_absent, note)
            note = "{} retracted decision(s) were left out."
            left_out += draft.leave_out(labels.matching("retracted"), note)
            if left_out or labels.matching("rewarded|expired").all():
                draft.roles["status"], draft.is_pooled = column, True


def _examine(draft: Draft) -> list[Fault]:
    """Set aside totals and unusable rows, and raise doubts about the unused columns."""
    if not draft.keep.any():
        return []
    if draft.count is not None and "reward" in draft.roles:
        totals.to_sums(draft, draft.count)
    faults = set_aside(draft, totals.drop_totals(draft))
    if not draft.keep.any():
        return faults
    if "propensity" not in draft.roles:
        doubts.find_propensity(draft)
    pooling.ask_about_experiments(draft)
    outcomes.find_delay(
        draft, [column for column in draft.free if roles.may_be_time(draft, column)]
    )
    return faults


def _rows(draft: Draft, filtered: int) -> Rows:
    table, cells, found = draft.table, draft.cells, draft.roles

    def labels(role: str) -> Labels | None:
        return draft.kept_labels(cells.labels(found[role])) if role in found else None

    def numbers(column: int | None) -> Floats | None:
        return None if column is None else draft.kept(cells.numbers(column).values)

    arm, arms = draft.kept_labels(cells.labels(found["arm"])).sorted_names()
    if (group := labels("group")) and group.distinct() > MAX_GROUPS:
        raise InputError(f"--by: there are more than {MAX_GROUPS:,} groups, which is the limit")
    times = cells.times(found["time"]) if "time" in found else None
    feature_names, matrix = features.feature_matrix(cells, draft.features, draft.keep)
    order = [*roles.FORMS, *found]
    used = {role: table.columns[found[role]] for role in order if role in found}
    for role, columns in ("features", draft.features), ("where", sorted(draft.filters)):
        used |= {role: ", ".join(table.columns[column] for column in columns)} if columns else {}
    taken = {
        *found.values(),
        *draft.filters,
        *(c for c, f in draft.extras.items() if f != "--ignore"),
    }
    return Rows(
        name=table.name,
        columns=used,
        unused=[name for column, name in enumerate(table.columns) if name and column not in taken],
        arms=_unescaped(arms, "status" in found),
        arm=arm,
        reward=draft.kept(draft.reward),
        reward_name=draft.name("reward") if "reward" in found else draft.events[1][0],
        count=None if draft.count is None else draft.kept(draft.count),
        propensity=None if draft.propensity is None else draft.kept(draft.propensity),
        time=draft.kept(times.values) if times else None,
        has_dates=bool(times and times.are_dates),
        position=labels("position"),
        source=labels("source"),
        group=group,
        features=matrix if feature_names else None,
        feature_names=feature_names,
        target_arm=labels("target_arm"),
        target_probability=numbers(found.get("target_probability")),
        delay=draft.delay,
        skipped=table.skipped,
        filtered=filtered,
        notes=table.notes,
    )


def _unescaped(arms: list[str], is_policy_log: bool) -> list[str]:
    """Names without the apostrophe that a CSV export puts before = + - and @."""
    plain = [
        arm[1:] if _ESCAPED.match(arm) and (is_policy_log or "'" not in arm[1:]) else arm
        for arm in arms
    ]
    was_escaped = not any(_ESCAPED.match(f"'{arm}") and not arm[1:].isdigit() for arm in arms)
    return plain if was_escaped and len(set(plain)) == len(plain) else arms
