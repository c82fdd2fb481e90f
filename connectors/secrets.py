"""Reading secrets, and keeping them out of messages."""

import os
import re
from pathlib import Path

from connectors.errors import InputError


def read_secret(file: Path | None, credential: str | None = None) -> str | None:
    """The text of `file`, or else of the systemd credential of that name, without its line end."""
    if file is None:
        if credential is None:
            return None
        if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            raise InputError(f"the credential {credential!r} exists only in a systemd unit with LoadCredential=")
        file = Path(folder, credential)
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise InputError(f"{file}: cannot read the secret: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: the secret is not UTF-8 text") from None


def redact(url: str) -> str:
    """`url` without user, password, query and fragment. It need not be valid: a password may hold `/`, `?` or `#`."""
    return re.split("[?#]", re.sub(r"(?s)^(\w+://)?.*@", r"\1", url))[0]
