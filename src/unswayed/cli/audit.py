"""`unswayed audit`."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unswayed.cli.experiments import Plugins, Threads, load_plugins
from unswayed.cli.progress import showing_progress
from unswayed.cli.terminal import print_table
from unswayed.report.text import printable

if TYPE_CHECKING:
    from unswayed.audit import Report, Reports
    from unswayed.report.tables import Table

_MOST_ARMS, _MOST_GROUPS, _MOST_NOTES, _WIDEST = 20, 10, 3, 100


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def audit(
    file: Annotated[str, typer.Argument(help="Events, totals or a table; - is standard input.")],
    arm: Annotated[str | None, _option("COLUMN", "The arm. Usual names need no flag.")] = None,
    reward: Annotated[str | None, _option("COLUMN", "The reward or the cost.")] = None,
    count: Annotated[str | None, _option("COLUMN", "Trials, where each row holds totals.")] = None,
    propensity: Annotated[str | None, _option("COLUMN", "The logged arm's probability.")] = None,
    time: Annotated[str | None, _option("COLUMN", "When each row happened.")] = None,
    position: Annotated[
        str | None, _option("COLUMN", "The slot in which the arm was shown.")
    ] = None,
    source: Annotated[str | None, _option("COLUMN", "The visitor's address or account.")] = None,
    features: Annotated[
        list[str] | None,
        _option("COLUMNS", "Columns that describe each visit, such as age,country."),
    ] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "Treat a column as absent.")] = None,
    where: Annotated[
        list[str] | None, _option("COLUMN=VALUE", "Keep only these rows; != also works.")
    ] = None,
    by: Annotated[str | None, _option("COLUMN", "Audit each of its values apart.")] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Count unusable rows, and carry on.")
    ] = False,
    missing: Annotated[str | None, _option("MARK", "What marks a failed measurement.")] = None,
    blank: Annotated[float | None, _option("NUMBER", "What an empty reward means.")] = None,
    reward_range: Annotated[
        tuple[float, float] | None, _option("LOW HIGH", "The rewards' range.", "--range")
    ] = None,
    lower_is_better: Annotated[
        bool | None,
        typer.Option("--lower-is-better/--higher-is-better", help="By default, told by name."),
    ] = None,
    policy: Annotated[
        str | None, _option("LEARNER", "Such as UCB1 or 'ExpRb(budget=50)'; by default Thompson.")
    ] = None,
    rounds: Annotated[int | None, _option("N", "Visits in a run; by default 100,000.")] = None,
    delay: Annotated[
        str | None, _option("DELAY", "How late rewards come: 10min, or visits.")
    ] = None,
    traffic: Annotated[str | None, _option("RATE", "Real visits, such as 50000/day.")] = None,
    top: Annotated[int, _option("N", "With --by, simulate the groups with most at stake.")] = 50,
    threat: Annotated[float | None, _option("BUDGET", "The tampering to allow for.")] = None,
    fraud_rate: Annotated[
        str | None, _option("RATE", "Sustained tampering: 50/day, or a number for each round.")
    ] = None,
    details: Annotated[bool, typer.Option("--details", help="Print more than a screen.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[Path | None, _option("DIR", "Write audit.html and audit.json here.")] = None,
    seed: Annotated[int, _option("N", "For the simulations.")] = 0,
    threads: Threads = None,
    plugin: Plugins = None,
) -> None:
    """Find what bots would cost your bandit, whether it is being gamed, and what to run."""
    from unswayed.audit import Reports, run, run_groups
    from unswayed.audit.report import as_json

    load_plugins(plugin)
    if out:
        out.mkdir(parents=True, exist_ok=True)  # so that a bad folder fails before the work
    settings: dict[str, Any] = {
        "arm": arm,
        "reward": reward,
        "count": count,
        "propensity": propensity,
        "time": time,
        "position": position,
        "source": source,
        "features": features or (),
        "ignore": ignore or (),
        "where": where or (),
        "skip_bad_rows": skip_bad_rows,
        "missing": missing,
        "blank": blank,
        "reward_range": reward_range,
        "lower_is_better": lower_is_better,
        "policy": policy,
        "rounds": rounds,
        "delay": delay,
        "traffic": traffic,
        "top": top,
        "threat": threat,
        "fraud_rate": fraud_rate,
        "seed": seed,
        "threads": threads,
    }
    with showing_progress("Auditing") as settings["progress"]:
        found = run_groups(file, by, **settings) if by else run(file, **settings)
    page = found.write(out) if out else None  # first, since printing ends at a closed pipe
    if json:
        print(as_json(found.to_dict()))
    elif isinstance(found, Reports):
        _print_groups(found, details)
    else:
        _print_report(found, details)
    if not json:
        more = f"Page: {page}" if page else "Add --details for more, or --out DIR for a page."
        print(printable(more))


def _print_report(report: Report, at_length: bool) -> None:
    from unswayed.audit.present import details, tables

    _say(report.paragraphs(), first=True)
    if at_length:
        _say(details.threats(report) + details.advice(report))
        _tabulate(tables.options(report))
        _say(details.breakdown(report) + report.left_out)
        _say(details.poisoning(report))
        _tabulate(tables.arms(report, _MOST_ARMS))


def _print_groups(reports: Reports, at_length: bool) -> None:
    from unswayed.audit.present import details, summary, tables

    _tabulate(tables.groups(reports, reports.by, None if at_length else _MOST_GROUPS), first=True)
    if not at_length and len(reports) > _MOST_GROUPS:
        print(f"... and {len(reports) - _MOST_GROUPS:,} more")
    _say([f"The first group: {details.reading(next(iter(reports.values())))}"])
    groups: dict[str, list[str]] = {}
    for name, report in reports.items():
        for note in summary.alarms(report) + details.notes(report):
            groups.setdefault(note, []).append(name)
    commonest = sorted(groups.items(), key=lambda note: -len(note[1]))
    for note, names in commonest[: None if at_length else _MOST_NOTES]:
        _say([f"Note ({names[0] if len(names) == 1 else f'{len(names):,} groups'}): {note}"])


def _say(paragraphs: Iterable[str], first: bool = False) -> None:
    """Wrap paragraphs for a terminal, and leave them whole for a file or a pipe."""
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    wrapper = textwrap.TextWrapper(width, break_on_hyphens=False)
    for index, paragraph in enumerate(map(printable, paragraphs)):
        if sys.stdout.isatty() and not paragraph.startswith(" "):
            paragraph = "\n".join(map(wrapper.fill, paragraph.split("\n")))
        print(paragraph if first and not index else f"\n{paragraph}")


def _tabulate(table: Table, first: bool = False) -> None:
    _say([table.caption], first)
    print_table(table.header, table.rows, table.right)
