"""The keys that the settings accept, read off their types."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from monitor.config.key_lines import KeyPath


def all_keys(model: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    """Every key's path. `*` stands for a name that the user chooses; arrays add nothing to a path."""
    for name, field in model.model_fields.items():
        key = field.alias or name
        yield (key,)
        yield from ((key, *rest) for rest in _keys_below(field.annotation))


def _keys_below(annotation: Any) -> Iterator[tuple[str, ...]]:
    if get_origin(annotation) is dict:
        yield from (("*", *rest) for rest in _keys_below(get_args(annotation)[1]))
    elif get_origin(annotation):
        for part in get_args(annotation):
            yield from _keys_below(part)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield from all_keys(annotation)


def all_values(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, object]]:
    """Every table, array and value within some settings, with its path."""
    yield path, value
    if isinstance(value, BaseModel):
        for key, part in value:
            yield from all_values(part, (*path, key))
    elif isinstance(value, tuple):
        for at, part in enumerate(value):
            yield from all_values(part, (*path, at))
