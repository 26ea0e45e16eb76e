"""Who may write in a results folder, and which of its files are ours."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from unswayed.core.errors import InputError
from unswayed.experiments import results
from unswayed.storage.archive import check_version

UNITS, FIGURES = "units", "figures"
FIGURE_INDEX = f"{FIGURES}/.index"  # lists the figures that we drew
PAGE, CSV, MARKDOWN, LATEX = "report.html", "summary.csv", "summary.md", "summary.tex"

_REPORT = (PAGE, CSV, MARKDOWN, LATEX)
_MARKER = ".unswayed"  # says that the folder is ours, even before any result is in it


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The system lets go if this process dies."""
    units, manifest = folder / UNITS, folder / results.MANIFEST
    if not (units / _MARKER).exists():
        _refuse_strangers(folder)
    with suppress(OSError, json.JSONDecodeError, KeyError, TypeError):
        version = json.loads(manifest.read_text(encoding="utf-8"))["format"]
        check_version(str(manifest), version, results.FORMAT)
    units.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(units / "run.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another run is using {folder}; wait for it or choose another") from None
    with lock:
        (units / _MARKER).touch()
        for draft in [*folder.glob(".*.draft.parquet"), *units.glob(".*.draft.unit")]:
            shutil.rmtree(draft, ignore_errors=True)
            draft.unlink(missing_ok=True)  # release 0.1.0's drafts are files
        yield


def drawn_figures(folder: Path) -> list[Path]:
    """The figures of the last report, and nobody else's files."""
    if not (index := folder / FIGURE_INDEX).exists():
        return []
    names = set(index.read_text(encoding="utf-8").splitlines())
    return [file for file in index.parent.iterdir() if file.name in names]


def drop_report(folder: Path) -> None:
    """Remove a report that would otherwise stand beside results that it does not describe."""
    for file in [*(folder / name for name in _REPORT), *drawn_figures(folder)]:
        file.unlink(missing_ok=True)


def _refuse_strangers(folder: Path) -> None:
    """Never overwrite files that another program left under the names that we use."""
    with suppress(InputError):
        results.load(folder)
        return
    for name in (results.TABLE, results.MANIFEST, *_REPORT):
        if (folder / name).exists():
            raise InputError(f"{folder / name} is not from an experiment; choose another folder")
