"""Tables for the terminal. This loads rich, so the daemon does not use it."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

# Wider than any table, so that no cell is wrapped or cut, whatever the terminal's width.
_UNLIMITED_COLUMNS = 100_000


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left_aligned: int = 0) -> str:
    """Plain text with no rules. The first `left_aligned` columns are aligned left, and the rest right."""
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < left_aligned else "right")
    for row in rows:
        table.add_row(*row)
    text = io.StringIO()
    console = Console(
        file=text, width=_UNLIMITED_COLUMNS, color_system=None, markup=False, emoji=False, force_jupyter=False
    )
    console.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
