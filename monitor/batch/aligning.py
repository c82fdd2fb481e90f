"""Rows of text as columns in a terminal."""

from collections.abc import Sequence
from sys import maxsize

from rich.cells import cell_len

from monitor.web.formats import printable


def aligned(rows: Sequence[Sequence[str]], *, widest: int = maxsize, ruled: bool = False) -> list[str]:
    """A cell beyond `widest` moves only the rest of its own row. `ruled` underlines the first row."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), widest) for column in zip(*cells, strict=True)]
    if ruled:
        cells.insert(1, ["-" * width for width in widths])
    return [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
