"""Concept hierarchies: which broader concepts each value of a column falls under."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from connectors.core.exceptions import InputError

Hierarchy = Mapping[str, tuple[str, ...]]
"""Each value's concepts, broadest first."""

MAX_DEPTH = 16


def fold(text: str) -> str:
    """The form in which a hierarchy's names are matched with a table's."""
    return text.strip().casefold()


def parse_hierarchies(trees: Mapping[str, object], origin: str = "hierarchy") -> dict[str, Hierarchy]:
    """From a table per column, in which a concept lists its values or is a table of narrower concepts."""
    hierarchies: dict[str, Hierarchy] = {}
    for column, tree in trees.items():
        if not isinstance(tree, Mapping):
            raise InputError(f"{origin}: {column!r} must stand under its column's name, as in [color] {column} = [...]")
        concepts: dict[str, tuple[str, ...]] = {}
        where = f"{origin}: [{column}]"
        for value, above in _leaves(tree, (), where):
            if (first := concepts.setdefault(_spelling(value), above)) != above:
                raise InputError(f"{where} lists {value!r} under both {'.'.join(first)} and {'.'.join(above)}")
        hierarchies[column] = concepts
    return hierarchies


def _leaves(node: object, above: tuple[str, ...], where: str) -> Iterator[tuple[str | float, tuple[str, ...]]]:
    """Each value under `node`, with its concepts."""
    if len(above) > MAX_DEPTH:
        raise InputError(f"{where} is nested more than {MAX_DEPTH} levels deep")
    if isinstance(node, Mapping):
        for concept, below in node.items():
            yield from _leaves(below, (*above, str(concept)), where)
        return
    for value in node if isinstance(node, list | tuple) else [node]:
        if isinstance(value, Mapping):
            yield from _leaves(value, above, where)
        elif not isinstance(value, str | int | float):
            raise InputError(f'{where} {".".join(above)} must list values such as "rose", not {value!r}')
        else:
            yield value, above


def _spelling(value: str | float) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def nested_columns(frame: pl.DataFrame) -> tuple[dict[str, Hierarchy], list[str]]:
    """The hierarchies of text columns that lie within others, as sites do in regions, and the columns so absorbed."""
    count = {column.name: column.n_unique() for column in frame.select(pl.col(pl.String)) if not column.has_nulls()}
    names = sorted((name for name in count if 1 < count[name] < len(frame)), key=lambda name: (-count[name], name))
    hierarchies: dict[str, Hierarchy] = {}
    absorbed: list[str] = []
    for name in names:
        chain = [name]
        for broader in names:
            free = {name, broader}.isdisjoint(absorbed)
            if free and count[broader] < count[chain[-1]] == frame.n_unique([chain[-1], broader]):
                chain.append(broader)
        if len(chain) > 1:
            hierarchies[name] = {row[0]: row[:0:-1] for row in frame.select(chain).rows()}
            absorbed += chain[1:]
    return hierarchies, absorbed


def path_hierarchy(values: Iterable[str]) -> Hierarchy:
    """The hierarchy that topic paths spell out: `plant/hall/pump` is under `plant/hall/*`, which is under `plant/*`."""
    parts = {value: value.split("/")[:-1][:MAX_DEPTH] for value in values}
    return {value: tuple("/".join([*path[: i + 1], "*"]) for i in range(len(path))) for value, path in parts.items()}
