"""What all results share: tables by name, and a readable form."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from html import escape
from typing import TYPE_CHECKING, Any

from connectors.core.exceptions import InputError

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 20


class Result:
    """A subclass says which frames it has, and what to show of itself."""

    def _frames(self) -> Mapping[str, Callable[[], Any]]:
        """What makes each frame. The first is the default."""
        raise NotImplementedError

    def _summary(self) -> tuple[str, Sequence["pl.DataFrame"]]:
        """A headline, and the tables below it."""
        raise NotImplementedError

    def to_frame(self, name: str | None = None) -> Any:
        """One of the result's tables, in the library of the frame that it was made from, or else in polars."""
        frames = self._frames()
        if name is not None and name not in frames:
            raise InputError(f"there is no frame {name!r}, only {', '.join(map(repr, frames))}")
        return frames[name or next(iter(frames))]()

    def __repr__(self) -> str:
        from monitor.analysis.common.aligning import aligned

        headline, tables = self._summary()
        shown = ["\n".join(aligned(_cells(table), widest=60, ruled=True)) for table in tables if len(table)]
        return "\n\n".join([headline, *shown, self._footer()])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(one)}</{tag}>' for one in cells) + "</tr>"

        headline, tables = self._summary()
        shown = [
            f"<table>{row('th', head)}{''.join(row('td', cells) for cells in body)}</table>"
            for head, *body in (_cells(table) for table in tables if len(table))
        ]
        return f"<div><p><b>{escape(headline)}</b></p>{''.join(shown)}<p>{escape(self._footer())}</p></div>"

    def _footer(self) -> str:
        return f"to_frame(name) gives {', '.join(map(repr, self._frames()))}"


def fields_of(instance: Any) -> dict[str, Any]:
    """A dataclass's fields, from which to build the result that extends it."""
    return {one.name: getattr(instance, one.name) for one in dataclasses.fields(instance)}


def _cells(table: "pl.DataFrame") -> list[list[str]]:
    rows = [table.columns, *([_text(cell) for cell in row] for row in table.head(_SHOWN).rows())]
    return rows + [[f"and {len(table) - _SHOWN:,} more", *[""] * (table.width - 1)]] * (len(table) > _SHOWN)


def _text(cell: object) -> str:
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M %Z}".strip()
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
