"""Finding the line of a key. tomllib keeps no positions, so ever longer beginnings of the file are parsed."""

import re
import tomllib
from bisect import bisect_left
from typing import Any

KeyPath = tuple[str | int, ...]

_STATEMENT = re.compile(r"""\s*(\[[^,]*\]\s*(#.*)?$|[\w"'][^=]*=)""")


def present(document: Any, path: KeyPath) -> KeyPath:
    """The longest beginning of `path` that `document` holds."""
    for depth, key in enumerate(path):
        if isinstance(document, str):
            return path[:depth]
        try:
            document = document[key]
        except (LookupError, TypeError):
            return path[:depth]
    return path


def line_of(text: str, path: KeyPath) -> int:
    """The number of the line that starts the statement which brings `path` into the valid TOML `text`."""
    lines = text.split("\n")
    starts = [at for at, line in enumerate(lines) if _STATEMENT.match(line)]

    def holds(statement: int) -> bool:
        for end in starts[statement + 1 :]:
            try:
                return present(tomllib.loads("\n".join([*lines[:end], ""])), path) == path
            except tomllib.TOMLDecodeError:  # that was no statement, but a line of a long string or array
                continue
        return True

    return starts[bisect_left(range(len(starts)), True, key=holds)] + 1
