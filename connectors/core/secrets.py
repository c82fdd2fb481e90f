"""Reading secrets and certificates, and keeping them out of messages."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from connectors.core.exceptions import InputError

if TYPE_CHECKING:
    import ssl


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


def tls_context(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> "ssl.SSLContext":
    """For a client that checks the server against `ca_file` or the system's authorities, and may show a certificate."""
    import ssl

    file = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if file := cert_file:
            context.load_cert_chain(file, key_file, password="")  # an encrypted key must not prompt
    except OSError as error:
        raise InputError(f"{file}: cannot load the certificate or its key: {error.strerror or error}") from None
    return context


def redact(url: str) -> str:
    """`url` without user, password, query and fragment. It need not be valid: a password may hold `/`, `?` or `#`."""
    return re.split("[?#]", re.sub(r"(?s)^(\w+://)?.*@", r"\1", url))[0]
