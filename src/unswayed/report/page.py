"""Self-contained HTML pages: one file, no scripts, and everything from users escaped."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from unswayed._version import __version__
from unswayed.report.text import printable
from unswayed.storage.atomic import replacing

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("unswayed.report"),
    autoescape=True,
    # Escaping HTML leaves ESC and U+202E as they are. A macro's output is a subclass of str.
    finalize=lambda value: printable(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def png(figure: Figure, dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def data_url(image: bytes) -> str:
    """A PNG image as the `src` of an `img`."""
    return "data:image/png;base64," + base64.b64encode(image).decode()


def render_page(template: str, **context: Any) -> str:
    """Render a template that extends base.html, and needs `title` in its context."""
    return _TEMPLATES.get_template(template).render(version=__version__, **context)


def write_page(path: Path, template: str, **context: Any) -> None:
    page = render_page(template, **context)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
