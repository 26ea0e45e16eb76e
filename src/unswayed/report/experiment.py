"""Write an experiment's report: the page, the figures and the summary tables."""

from pathlib import Path
from typing import Any

from unswayed.experiments.folder import (
    CSV,
    FIGURE_INDEX,
    FIGURES,
    LATEX,
    MARKDOWN,
    PAGE,
    claimed,
    drawn_figures,
)
from unswayed.experiments.results import Results, load
from unswayed.report import tables
from unswayed.report.latex import latex
from unswayed.report.page import data_url, write_page
from unswayed.report.sections import Section
from unswayed.report.tables import Table
from unswayed.storage.atomic import replacing

_PAGE_ROWS = 200


def write_report(results: Results) -> list[tuple[str, list[Table]]]:
    """Draw report.html, figures/ and summary.csv, .md and .tex into the results' folder.

    Returns:
        Each study's title with its tables.
    """
    with claimed(results.folder):
        return _write_report(load(results.folder))  # afresh: another run may have come between


def _write_report(results: Results) -> list[tuple[str, list[Table]]]:
    folder, manifest = results.folder, results.manifest
    gallery = _Gallery(folder)
    parts: list[dict[str, Any]] = []
    for study in manifest["studies"]:
        section, images = Section(results, study), []
        for drawing in section.figures():
            gallery.add(drawing.name, png=drawing.png, pdf=drawing.pdf)
            images.append((data_url(drawing.png), drawing.caption, drawing.figure.get_figwidth()))
        parts.append(
            {
                "section": section,
                "images": images,
                "tables": section.tables(),
                "differences": section.differences(),
            }
        )
    gallery.close()

    markdown, tex = [], []
    for part in parts:
        for table in part["tables"]:
            caption = f"{part['section'].title}. {table.caption}".removeprefix(". ")
            markdown.append(tables.markdown(table._replace(caption=caption)))
            tex.append(latex(table._replace(caption=caption), part["section"].mathematics))
    _write(folder / CSV, tables.csv(results.summary()).encode())
    _write(folder / MARKDOWN, "\n".join(markdown).encode())
    _write(folder / LATEX, "\n".join(tex).encode())
    write_page(
        folder / PAGE,
        "experiment.html",
        title=manifest["title"],
        manifest=manifest,
        parts=parts,
        most_rows=_PAGE_ROWS,
    )
    return [(part["section"].title, part["tables"]) for part in parts]


class _Gallery:
    """The figures folder. It drops the figures of an earlier report, and nobody else's files."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._index = folder / FIGURES, folder / FIGURE_INDEX
        self._folder.mkdir(exist_ok=True)
        self._earlier = drawn_figures(folder)
        self._names: list[str] = []

    def add(self, name: str, **images: bytes) -> None:
        name = Path(name).name
        while f"{name}.png" in self._names:
            name += "-again"
        for suffix, image in images.items():
            self._names.append(f"{name}.{suffix}")
            _write(self._folder / self._names[-1], image)

    def close(self) -> None:
        for file in self._earlier:
            if file.name not in self._names:
                file.unlink()
        _write(self._index, "\n".join(self._names).encode())


def _write(path: Path, content: bytes) -> None:
    with replacing(path, durable=False) as draft:
        draft.write_bytes(content)
