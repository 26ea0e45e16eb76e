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

_MOST_ARMS, _MOST_NOTES, _WIDEST = 10, 20, 100


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def audit(
    file: Annotated[Path, typer.Argument(help="Events, totals, or a rounds x arms table.")],
    arm: Annotated[str | None, _option("COLUMN", "The arm. Usual names need no flag.")] = None,
    reward: Annotated[str | None, _option("COLUMN", "The reward or the cost.")] = None,
    count: Annotated[str | None, _option("COLUMN", "Trials, where each row holds totals.")] = None,
    propensity: Annotated[str | None, _option("COLUMN", "The logged arm's probability.")] = None,
    time: Annotated[str | None, _option("COLUMN", "When each row happened.")] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "Treat a column as absent.")] = None,
    where: Annotated[
        list[str] | None, _option("COLUMN=VALUE", "Keep only these rows; != also works.")
    ] = None,
    by: Annotated[str | None, _option("COLUMN", "Audit each of its values apart.")] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Count unusable rows, and carry on.")
    ] = False,
    missing: Annotated[str | None, _option("MARK", "What marks a failed measurement.")] = None,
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
    rounds: Annotated[int, _option("N", "Decisions in each simulated run.")] = 100_000,
    threat: Annotated[float | None, _option("BUDGET", "The attack to protect against.")] = None,
    fraud_rate: Annotated[
        str | None, _option("RATE", "Sustained fraud: 50/day, or a number for each round.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[Path | None, _option("DIR", "Write audit.html and audit.json here.")] = None,
    seed: Annotated[int, _option("N", "For the simulations.")] = 0,
    threads: Threads = None,
    plugin: Plugins = None,
) -> None:
    """Find how few fake events hijack a bandit on your data, and what protection costs."""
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
        "ignore": ignore or (),
        "where": where or (),
        "skip_bad_rows": skip_bad_rows,
        "missing": missing,
        "reward_range": reward_range,
        "lower_is_better": lower_is_better,
        "policy": policy,
        "rounds": rounds,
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
        _print_groups(found)
    else:
        _print_report(found)
    if not json:
        print(
            f"\nPage: {printable(str(page))}" if page else "\nAdd --out DIR for a page with plots."
        )


def _print_report(report: Report) -> None:
    from unswayed.audit.present import sentences, tables

    _say(sentences.verdict(report), first=True)
    if report.recommendation:
        advice, *more = sentences.advice(report)
        _say([advice])
        print("\n    from unswayed import Policy, bandits")
        print(f"    policy = {report.recommendation.policy}")
        _say(more)
        _tabulate(tables.options(report, detailed=False))
    _say([sentences.reading(report)])
    _tabulate(tables.arms(report, _MOST_ARMS))
    _say(f"Note: {note}" for note in sentences.notes(report))


def _print_groups(reports: Reports) -> None:
    from unswayed.audit.present import sentences, tables

    _tabulate(tables.groups(reports, reports.by), first=True)
    _say([f"The first group: {sentences.reading(next(iter(reports.values())))}"])
    groups: dict[str, list[str]] = {}
    for name, report in reports.items():
        for note in sentences.notes(report):
            groups.setdefault(note, []).append(name)
    for note, names in list(groups.items())[:_MOST_NOTES]:
        _say([f"Note ({names[0] if len(names) == 1 else f'{len(names):,} groups'}): {note}"])
    _say(["--json has every finding and note, and --where gives one group's summary."])


def _say(paragraphs: Iterable[str], first: bool = False) -> None:
    """Wrap paragraphs for a terminal, and leave them whole for a file or a pipe."""
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    for index, paragraph in enumerate(map(printable, paragraphs)):
        if sys.stdout.isatty():
            paragraph = textwrap.fill(paragraph, width, break_on_hyphens=False)
        print(paragraph if first and not index else f"\n{paragraph}")


def _tabulate(table: Table, first: bool = False) -> None:
    _say([table.caption], first)
    print_table(table.header, table.rows, table.right)
