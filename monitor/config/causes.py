"""Pydantic's errors in the words of a TOML file."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic_core import ErrorDetails

from connectors.core.times import format_duration
from monitor.config.key_lines import KeyPath
from monitor.config.keys import all_keys
from monitor.config.schema import Config
from monitor.validation import complaint

_WANTED = {
    "string_type": "text in quotes",
    "path_type": "a path in quotes",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "dict_type": "a table",
}


def dotted(path: KeyPath) -> str:
    return ".".join(key if key.isprintable() else repr(key) for key in path if isinstance(key, str))


def cause(error: ErrorDetails) -> str:
    path, kind, given, context = error["loc"], error["type"], error["input"], error.get("ctx", {})
    key = dotted(path)
    if kind == "extra_forbidden":
        return f"unknown key {key}{_key_hint(tuple(part for part in path if isinstance(part, str)))}"
    if kind == "missing":
        return f"{key} needs more items" if isinstance(path[-1], int) else f"{key} is required"
    if kind == "literal_error":
        close = _closest(str(given), re.findall(r"'(.*?)'", context["expected"]))
        return f"{key} must be {context['expected']}" + (f"; did you mean {close!r}?" if close else "")
    if kind == "tuple_type" and isinstance(given, dict):
        return f"write [[{key}]], with two brackets: there can be several"
    if kind == "tuple_type":
        return f"{key} must be a list in brackets: {path[-1]} = [...]"
    if kind == "model_type":
        return f"write [{key}], with one bracket" if isinstance(given, list) else f"{key} must be a table"
    if kind == "too_short":
        return f"{key} needs at least {context['min_length']} item(s)"
    if kind in _WANTED:
        return f"{key} must be {_WANTED[kind]}"
    if kind == "greater_than_equal" and re.fullmatch(r"[\d.]+\s*[a-z]+", str(given)):
        return f"{key} must be at least {format_duration(context['ge'])}"
    return complaint(key, error)


def _key_hint(path: tuple[str, ...]) -> str:
    *table, name = path
    keys = list(all_keys(Config))
    beside = [
        key[-1]
        for key in keys
        if len(key) == len(path) and all(known in (given, "*") for known, given in zip(key, table, strict=False))
    ]
    if (name,) in keys:
        return "; it belongs at the top of the file, before the first table"
    if close := _closest(name, beside):
        return f"; did you mean {close}?"
    if homes := [f"[{dotted(key[:-1])}]" for key in keys if key[-1] == name]:
        return f"; it belongs under {' or '.join(homes)}"
    return f"; the keys here are {', '.join(beside)}"


def _closest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(choices), n=1, cutoff=0.7)), None)
