"""From a file or a frame to logs, whichever layout it has."""

import dataclasses

from unswayed.core.errors import InputError
from unswayed.logs import columns
from unswayed.logs.events import read_events
from unswayed.logs.files import open_table
from unswayed.logs.log import Log
from unswayed.logs.options import ReadOptions
from unswayed.logs.wide import read_table


def read_sums(
    source: object, options: ReadOptions, by: str | None = None, name: str = "the data frame"
) -> dict[str, Log]:
    """A log for each value of the column `by`, or else one log under the key ""."""
    with open_table(source, name, lenient=options.skip_bad_rows) as sheet:
        sheet.remedy = "--skip-bad-rows leaves them out"
        roles = columns.assign(sheet, options)
        if roles is not None:
            logs = read_events(sheet, roles, options, by)
        elif by or options.where:
            raise InputError(
                f"{sheet.name} has no arm column among {columns.listing(sheet)}, so its rows "
                "cannot be filtered or grouped; name it with --arm"
            )
        else:
            logs = {"": read_table(sheet, options)}
    if sheet.title_rows:
        sheet.notes.append(f"{sheet.title_rows} row(s) above the header were not read.")
    return {
        key: dataclasses.replace(log, skipped=sheet.skipped, warnings=sheet.notes + log.warnings)
        for key, log in logs.items()
    }
