"""Reading the config file. Whatever is wrong with it becomes one message with the file, the line and the cause."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from connectors.core.exceptions import InputError
from monitor.config.causes import cause
from monitor.config.key_lines import KeyPath, line_of, present
from monitor.config.obstacles import notifier_obstacles, obstacles
from monitor.config.schema import Config, default_state_dir

MAX_BYTES = 4 * 2**20


def load_config(path: Path | str, *, to_run: bool = False, to_notify: bool = False) -> Config:
    """With `to_run`, also require what only the daemon needs: a source, and readable secrets and certificates.

    `to_notify` requires that of the destinations of alerts alone.
    """
    path = Path(path)
    text = _read(path)
    document = _parse(path, text)
    folder = Path(os.path.normpath(path.absolute())).parent

    def refusal(key: KeyPath, why: str) -> InputError:
        found = present(document, key)
        return InputError(f"{path}, line {line_of(text, found)}: {why}" if found else f"{path}: {why}")

    try:
        config = Config.model_validate({"state_dir": default_state_dir(folder)} | document, context={"folder": folder})
    except ValidationError as invalid:
        # A misspelt key also makes the right one missing: name the misspelling.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        written: Any = document
        for key in present(document, error["loc"]):
            written = written[key]
        error["input"] = written  # pydantic has it as parsed
        raise refusal(error["loc"], cause(error)) from None
    if (to_run or to_notify) and (obstacle := next((obstacles if to_run else notifier_obstacles)(config), None)):
        raise refusal(*obstacle)
    return config


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the config: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the config is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: the config is larger than {MAX_BYTES // 2**20} MB")
    return text


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: the config is nested too deeply") from None
    except ValueError as error:
        why, _, place = str(error).partition(" (at ")
        line = found[1] if (found := re.match(r"line (\d+)", place)) else text.rstrip().count("\n") + 1
        if "\xa0" in text.split("\n")[int(line) - 1]:
            why += "; the line has a no-break space, as text copied from a web page can"
        elif why.startswith(("Invalid value", "Expected newline")):
            why += '; text and durations need straight quotes, as in step = "5m"'
        raise InputError(f"{path}, line {line}: not valid TOML: {why}") from None
