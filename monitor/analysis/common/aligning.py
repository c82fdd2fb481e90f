"""Rows of text as columns in a terminal."""

from collections.abc import Sequence
from sys import maxsize

from rich.cells import cell_len

from monitor.outputs.display import printable


def padded(rows: Sequence[Sequence[str]], widest: int = maxsize) -> list[list[str]]:
    """Each cell as wide as its column. One beyond `widest` moves only the rest of its own row."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), widest) for column in zip(*cells, strict=True)]
    return [[cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells]


def aligned(rows: Sequence[Sequence[str]], *, widest: int = maxsize, ruled: bool = False) -> list[str]:
    """`ruled` underlines the first row."""
    cells = padded(rows, widest)
    if ruled:
        cells.insert(1, ["-" * min(cell_len(cell), widest) for cell in cells[0]])
    return ["  ".join(row).rstrip() for row in cells]
