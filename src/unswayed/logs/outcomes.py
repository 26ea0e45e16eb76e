"""Logs in which a click is a row of its own, or has a time of its own."""

import shlex
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints
from unswayed.logs import names
from unswayed.logs.draft import Draft
from unswayed.logs.labels import Labels, Mask, combined
from unswayed.logs.numbers import Kind
from unswayed.logs.raw import quote_cell

_MOST_KINDS = 50
_SHOWN = names.EXPOSURES | {"imp", "pageview", "viewed", "shown", "served", "decision", "sent"}
_KIND_WORDS = ("event", "type", "kind", "action")


class Events(NamedTuple):
    """What a column of kinds of event says."""

    shown: str  # the kind that is a decision
    outcomes: list[str]  # the kinds that could be the reward
    is_worded: bool  # whether the kinds' names alone say so


def find_event_column(draft: Draft) -> None:
    """Fill the role "event", and "id" if a column ties each outcome to its decision."""
    candidates = draft.categories()
    reward = draft.roles.get("reward")
    if reward is not None and (draft.cells.numbers(reward).kinds == Kind.OTHER).all():
        candidates, reward = {reward: draft.cells.labels(reward)}, None
    for column, labels in candidates.items():
        name = draft.table.columns[column]
        if not 1 < len(labels.texts) <= _MOST_KINDS or labels.stored:
            continue
        events, is_kind = _events(draft, labels, reward), names.mentions(name, _KIND_WORDS)
        if not events.outcomes or not (events.is_worded or is_kind or reward is not None):
            continue
        shown = _rows_of(labels, [events.shown])
        key, are_apart = _find_id(draft, shown, _rows_of(labels, events.outcomes))
        are_rows = key is not None or (events.is_worded and is_kind and not are_apart)
        if not (are_rows or (events.is_worded and reward is None)):
            continue
        if key is None and reward is not None and not _follow_their_arms(draft, shown):
            flags = shlex.quote(name), shlex.quote(draft.table.columns[reward])
            draft.questions.append(
                f"no id ties the rows of {quote_cell(events.outcomes[0])} to those of "
                f"{quote_cell(events.shown)}; add --ignore {flags[0]} if every row is a decision, "
                f"or --ignore {flags[1]} if only the latter are"
            )
        if reward is None:
            draft.roles.pop("reward", None)
            if len(events.outcomes) > 1:
                kinds = ", ".join(map(quote_cell, events.outcomes))
                draft.questions.append(
                    f"the reward could be any of the events {kinds}; "
                    f"choose one, as with --reward {shlex.quote(events.outcomes[0])}"
                )
        draft.roles |= {"event": column} | ({} if key is None else {"id": key})
        draft.events = (shown if are_rows else None, events.outcomes)
        return


def _follow_their_arms(draft: Draft, shown: Mask) -> bool:
    """Whether the other rows each come just after a decision for their arm, or all at the end."""
    ranks = {c: r for c, name in draft.free.items() if (r := names.rank("arm", name)) is not None}
    column = draft.roles.get("arm", min(ranks, key=ranks.__getitem__, default=None))
    if column is None or np.count_nonzero(np.diff(shown)) == 1:
        return True
    arm = draft.cells.labels(column).codes
    return bool(((arm[1:] == arm[:-1]) & shown[:-1])[~shown[1:]].mean() > 0.99)


def _rows_of(labels: Labels, texts: list[str]) -> Mask:
    return labels.where(np.isin(labels.texts.to_pylist(), texts))


def _events(draft: Draft, labels: Labels, reward: int | None) -> Events:
    texts, sizes = labels.texts.to_pylist(), draft.kept_labels(labels).sizes()
    kinds = {kind: size for kind, size in zip(texts, sizes, strict=True) if size and kind}
    named = [kind for kind in kinds if names.mentions(kind, names.OUTCOMES)]
    worded = [kind for kind in kinds if names.mentions(kind, _SHOWN) and kind not in named]
    worded = [kind for kind in worded if "impression" in kind.lower()] or worded
    shown = max(worded or kinds, key=kinds.__getitem__, default="")
    others = [kind for kind in kinds if kind != shown]
    if reward is not None:
        values = draft.cells.numbers(reward).values
        paid = {
            texts[code] for code in labels.take((values > 0) | (values < 0)).sizes().nonzero()[0]
        }
        outcomes = [kind for kind in others if kind in paid and shown not in paid]
        return Events(shown, outcomes, bool(worded and set(outcomes) & set(named)))
    if wanted := draft.options.reward:
        return Events(shown, [k for k in others if k.casefold() == wanted.casefold()], bool(worded))
    named = [kind for kind in named if kind != shown]
    return Events(shown, named or others, bool(worded and named))


def _find_id(draft: Draft, shown: Mask, outcome: Mask) -> tuple[int | None, bool]:
    """A column that is distinct among decisions, and that outcomes repeat.

    Returns:
        That column, if any; and whether some id shows that each row is a visit of its own.
    """
    ids = [
        c
        for c, name in draft.free.items()
        if names.mentions(name, ("id", "uuid", "key", *names.EXPOSURES))
    ]
    ids += [draft.roles["source"]] if "source" in draft.roles else []
    draft.cells.load(("labels", column) for column in ids)
    are_apart = False
    for column in ids:
        labels = draft.cells.labels(column)
        seen = np.bincount(labels.codes[shown], minlength=len(labels.texts))
        if np.count_nonzero(seen) > 0.95 * shown.sum():
            if (seen[labels.codes[outcome]] > 0).mean() > 0.5:
                return column, False
            name = draft.table.columns[column]
            are_apart |= names.mentions(name, _SHOWN | {"request"}) or column == draft.roles.get(
                "source"
            )
    return None, are_apart


def fold(draft: Draft) -> None:
    """Credit each outcome to the row of its decision, and leave out all rows but those."""
    shown, kinds = draft.events
    labels = draft.cells.labels(draft.roles["event"])
    is_outcome = _rows_of(labels, kinds) & draft.keep
    if "reward" in draft.roles:
        amounts = np.nan_to_num(draft.reward)
    else:
        amounts = np.where(is_outcome, 1.0 if draft.count is None else draft.count, 0.0)
    if shown is None:  # each row is a decision, and the column says how it ended
        draft.reward = amounts
        return
    decisions = np.flatnonzero(shown & draft.keep)
    outcomes = np.flatnonzero(is_outcome & (amounts != 0))
    times = draft.cells.times(draft.roles["time"]) if "time" in draft.roles else None
    order = (
        np.arange(len(shown)) if times is None else np.unique(times.values, return_inverse=True)[1]
    )
    has_id, has_counts = "id" in draft.roles, draft.count is not None
    shared = ["id"] if has_id else ["arm", "source", "position"]
    keys: list[Any] = [
        draft.cells.labels(draft.roles[role]).codes
        for role in ["group", *shared]
        if role in draft.roles
    ]
    if has_counts:
        keys += [other.codes for other in draft.categories().values()] + [order] * bool(times)
    targets = _match(
        combined(keys), order, decisions, outcomes, is_one_each=not (has_id or has_counts)
    )
    found = targets >= 0
    draft.reward = np.bincount(targets[found], amounts[outcomes[found]], len(shown)).astype(float)
    if not has_counts and (amounts[outcomes] == 1).all():
        np.minimum(draft.reward, 1, out=draft.reward)  # a double click is one click
    if has_id and times and times.are_dates and found.any():
        draft.delay = _typical(times.values[outcomes[found]] - times.values[targets[found]])
    draft.table.notes.append(
        f"{found.sum():,} row(s) of {' or '.join(map(quote_cell, kinds))} were credited to the "
        f"{len(decisions):,} decision(s) that have rows of their own."
    )
    is_lost = np.zeros(len(shown), bool)
    is_lost[outcomes[~found]] = True
    draft.leave_out(is_lost, "{} such row(s) match no decision, and were left out.")
    draft.leave_out(is_outcome)
    draft.leave_out(~shown, "{} row(s) of other kinds of event were left out.")


def _match(key: Ints, order: Ints, decisions: Ints, outcomes: Ints, is_one_each: bool) -> Ints:
    """For each outcome, the row of the latest decision before it with the same key; or -1."""
    place = key * (order.max() + 1) + order
    decisions = decisions[np.argsort(place[decisions], kind="stable")]
    by_place = np.argsort(place[outcomes], kind="stable")
    outcomes = outcomes[by_place]
    first, stop = (
        np.searchsorted(key[decisions], key[outcomes], side) for side in ("left", "right")
    )
    latest = np.searchsorted(place[decisions], place[outcomes], "right") - 1
    earlier = np.zeros_like(latest)
    if is_one_each:  # outcomes that would share a decision move to the ones before it
        begin, end = (
            np.searchsorted(key[outcomes], key[outcomes], side) for side in ("left", "right")
        )
        room = end - np.arange(len(outcomes))
        latest = np.minimum.accumulate((np.maximum(latest, first) + room)[::-1])[::-1] - room
        earlier = np.arange(len(outcomes)) - begin
    latest = np.maximum(latest, first + earlier)
    targets = np.full(len(outcomes), -1)
    targets[by_place[latest < stop]] = decisions[latest[latest < stop]]
    return targets


def find_delay(draft: Draft, columns: list[int]) -> None:
    """Among `columns` of dates, one that says when each reward came."""
    if "time" not in draft.roles or not (start := draft.cells.times(draft.roles["time"])).are_dates:
        return
    for column in columns:
        end, is_paid = draft.cells.times(column), draft.keep & (draft.reward != 0)
        waits = (end.values - start.values)[is_paid]
        is_named = names.mentions(draft.table.columns[column], names.REWARDS | {"attributed"})
        is_for_rewards = is_named or np.isnan(end.values[draft.keep & ~is_paid]).all()
        if end.are_dates and is_for_rewards and len(waits) and (waits >= 0).mean() > 0.9:
            draft.roles["reward_time"], draft.delay = column, _typical(waits)
            return


def _typical(waits: Floats) -> float | None:
    waits = waits[waits >= 0]
    return float(np.median(waits)) if len(waits) else None
