"""Who may read."""

import hmac
from base64 import b64encode
from ipaddress import ip_address
from urllib.parse import urlsplit

from connectors.errors import InputError
from connectors.secrets import read_secret
from monitor.web.reply import Reply, text
from monitor.web.settings import WebSettings


class Access:
    """Asks for the password if there is one, and otherwise answers only to its own host names.

    A site that points its name at this machine (DNS rebinding) has neither: browsers keep passwords by name.
    """

    def __init__(self, settings: WebSettings) -> None:
        password = read_secret(settings.password_file, settings.password_credential)
        if password == "":
            raise InputError(f"{settings.password_file or settings.password_credential}: the password is empty")
        self._token = password and b64encode(f"{settings.username}:{password}".encode())
        given = (settings.address[0], urlsplit(settings.public_url).netloc, *settings.hosts)
        self._hosts = {"localhost", *map(_host_name, given)} - {""}

    def refusal(self, host: str, authorization: str) -> Reply | None:
        """The answer to a request with these headers, if it is not let in."""
        if self._token:
            scheme, _, token = authorization.partition(" ")
            if scheme.lower() == "basic" and hmac.compare_digest(token.strip().encode(), self._token):
                return None
            return text("A password is needed.", 401, {"WWW-Authenticate": 'Basic realm="grangerd", charset="UTF-8"'})
        if not host or (name := _host_name(host)) in self._hosts or _is_address(name):
            return None
        return text("grangerd does not answer to this host name. If it should, add it to `hosts` under [web].", 421)


def _host_name(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
