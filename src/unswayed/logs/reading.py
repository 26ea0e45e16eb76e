"""From a file or a frame to typed rows, or to sums, whichever layout it has."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from unswayed.logs import roles
from unswayed.logs.draft import Draft
from unswayed.logs.events import read_events
from unswayed.logs.files import open_table
from unswayed.logs.log import Log
from unswayed.logs.options import ReadOptions
from unswayed.logs.rows import Rows
from unswayed.logs.summing import summarise
from unswayed.logs.wide import read_wide

_FRAME = "the data frame"


def read_rows(
    source: object,
    options: ReadOptions | None = None,
    *,
    by: str | None = None,
    targets: Mapping[str, str] | None = None,
    name: str = _FRAME,
) -> Rows:
    """A log of events or totals.

    Args:
        source: A path, "-" for standard input, or a pandas, Polars or Arrow table.
        options: What the log does not make plain.
        by: The column that tells experiments apart.
        targets: For evaluating another policy, the columns of its "target_arm" or its
            "target_probability". Segments that differ are then expected, and not asked about.
        name: What messages call a frame.
    """
    with _draft(source, options or ReadOptions(), name) as draft:
        for role, column in (targets or {}).items():
            draft.roles[role] = draft.find(column, f"--{role.replace('_', '-')}")
        draft.is_pooled = targets is not None
        return read_events(draft, by)


def read_sums(
    source: object, options: ReadOptions, by: str | None = None, name: str = _FRAME
) -> dict[str, Log]:
    """A log for each value of the column `by`, or else one log under the key ""."""
    with _draft(source, options, name) as draft:
        if not (by or options.where) and roles.is_wide(draft):
            return {"": read_wide(draft)}
        rows = read_events(draft, by)
    del draft  # and with it the columns that were only looked at
    return {key: summarise(group, options) for key, group in rows.split().items()}


@contextmanager
def _draft(source: object, options: ReadOptions, name: str) -> Iterator[Draft]:
    with open_table(source, name, lenient=options.skip_bad_rows) as table:
        table.remedy = "--skip-bad-rows leaves them out"
        draft = Draft(table, options)
        roles.take_given(draft)
        yield draft
