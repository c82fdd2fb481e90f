"""Options of commands and Python functions, checked against the settings that they stand for."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from connectors.core.exceptions import InputError
from connectors.core.settings import Settings

S = TypeVar("S", bound=Settings)


def checked(model: type[S], options: Mapping[str, Any], where: str = "") -> S:
    """Raises InputError on the first mistake. Its message is `where`, the option's name and the cause."""
    try:
        return model.model_validate(options)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(where + complaint(str(error["loc"][0]) if error["loc"] else "", error)) from None


def overlaid(base: S, options: Mapping[str, Any]) -> S:
    """`base` with those of the options that are not None."""
    given = checked(type(base), {name: value for name, value in options.items() if value is not None})
    return base.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})


def complaint(key: str, error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return f"{key}{': ' * bool(key)}{error['ctx']['error']}"
    if error["type"] == "extra_forbidden":
        return f"{key} is not an option"
    return f"{key} {re.sub(r'^(Input|Tuple|String|Value) should', 'must', error['msg'])}"
