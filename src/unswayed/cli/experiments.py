"""`unswayed reproduce`, `run` and `report`."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unswayed.cli.progress import showing_progress
from unswayed.cli.terminal import print_table
from unswayed.core.errors import unknown
from unswayed.report.text import printable

if TYPE_CHECKING:
    from unswayed.experiments import Results

PAPERS = {
    path.stem: path for path in sorted(Path(__file__).parents[1].glob("experiments/papers/*.toml"))
}
_TERMINAL_ROWS = 40

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder for the results; by default results/NAME."),
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="By default, every core.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="A Python file that defines your own components."),
]


def reproduce(
    paper: Annotated[str, typer.Argument(help=f"One of: {', '.join(PAPERS)}.")],
    out: Out = None,
    threads: Threads = None,
    spec: Annotated[bool, typer.Option("--spec", help="Print the spec, to edit and run.")] = False,
) -> None:
    """Run a paper's experiments, print their tables and draw their figures."""
    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    if spec:
        typer.echo(PAPERS[paper].read_bytes(), nl=False)  # TOML is UTF-8, whatever the terminal
    else:
        run(PAPERS[paper], out, threads)


def run(
    experiment: Annotated[Path, typer.Argument(metavar="EXPERIMENT.toml")],
    out: Out = None,
    threads: Threads = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    plugin: Plugins = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Give the size and an estimated time, and stop.")
    ] = False,
    draw: Annotated[bool, typer.Option(help="Whether to draw the report at the end.")] = True,
) -> None:
    """Run an experiment, or what an earlier run left undone."""
    from unswayed import experiments

    load_plugins(plugin)
    out = out or Path("results", experiment.stem)
    if dry_run:
        size = experiments.measure(experiment, out, threads)
        print(f"{size.cells:,} cells, {size.runs:,} runs, {size.rows:,} rows of results.")
        time = timedelta(seconds=round(size.seconds))
        print(f"{size.missing_runs:,} runs to play: about {time} on this machine, plus compiling.")
        return
    try:
        with showing_progress("Simulating") as show:
            results = experiments.run(
                experiment, out, threads=threads, scheduler=scheduler, progress=show
            )
    except experiments.UnitsFailed as failure:
        _present(failure.results, draw)
        raise
    _present(results, draw)


def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Draw a results folder's report again, without simulating."""
    from unswayed import experiments

    _present(experiments.load(folder), draw=True)


def load_plugins(paths: list[Path] | None) -> None:
    from unswayed.experiments.plugins import load_plugin

    for path in paths or ():
        load_plugin(path)


def _present(results: Results, draw: bool) -> None:
    if draw:
        from unswayed.experiments.folder import FIGURES, MARKDOWN, PAGE
        from unswayed.report.experiment import write_report

        for title, tables in write_report(results):
            if title:
                print(f"\n== {printable(title)} ==")
            for table in tables:
                print(f"\n{printable(table.caption)}")
                print_table(table.header, table.rows[:_TERMINAL_ROWS], table.right)
                if len(table.rows) > _TERMINAL_ROWS:
                    print(f"... and {len(table.rows) - _TERMINAL_ROWS:,} more rows in {MARKDOWN}")
        print(f"\nReport:  {results.folder / PAGE}\nFigures: {results.folder / FIGURES}")
    print(f"Results: {results.path}")
