"""`unswayed serve`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from unswayed.cli.experiments import Plugins, load_plugins
from unswayed.core.errors import import_extra


def serve(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml")],
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="In place of the file's.")
    ] = None,
    reconfigure: Annotated[
        bool,
        typer.Option(
            "--reconfigure", help="Change stored policies to match, keeping what they have learned."
        ),
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Serve policies over HTTP, until stopped."""
    for module in "fastapi", "uvicorn", "prometheus_client":
        import_extra(module, "serve")
    from unswayed.service import server

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("unswayed").setLevel(logging.INFO)
    load_plugins(plugin)
    server.serve(config, port, reconfigure)
