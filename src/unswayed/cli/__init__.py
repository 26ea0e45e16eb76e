"""The `unswayed` command. Commands import what they need when they run, so `--help` is quick."""

import io
import sys
from typing import Annotated

import typer

from unswayed._version import __version__
from unswayed.cli import audit, catalogue, evaluate, experiments, serve
from unswayed.core.errors import InputError
from unswayed.report.text import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(audit.audit)
app.command()(evaluate.evaluate)
app.command()(experiments.reproduce)
app.command()(experiments.run)
app.command()(experiments.report)
app.command()(serve.serve)
app.command("list")(catalogue.list_components)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"unswayed {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Online learning when someone corrupts the feedback."""


def main() -> None:
    """Run the command; what the user can put right is reported without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does; cp1252 has no Greek
    try:
        app(prog_name="unswayed")
    except (InputError, OSError) as error:
        sys.exit(f"error: {printable(str(error))}")
    except MemoryError as error:
        sys.exit(f"error: out of memory. {printable(str(error))}".rstrip())
