"""Print users' text as text: no escape sequence and no markup in it takes effect."""

from collections.abc import Iterable, Sequence

from unswayed.report.text import printable


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[int] = ()
) -> None:
    """Print a table, with the columns numbered in `right` aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()

    def text(cell: str) -> Text:  # escaped before it is measured, so that the columns line up
        encoded = printable(cell).encode(console.encoding, "backslashreplace")
        return Text(encoded.decode(console.encoding))

    table, numeric = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), set(right)
    for index, name in enumerate(header):
        side = "right" if index in numeric else "left"
        table.add_column(text(name), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(text, row))
    if not console.is_terminal:
        console.width = 200  # a file or a pipe has no edge to wrap at
    console.print(table)
