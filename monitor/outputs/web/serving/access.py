"""Who may read, and who may change."""

import hmac
from base64 import b64encode
from ipaddress import ip_address
from urllib.parse import urlsplit

from connectors.core.exceptions import InputError
from connectors.core.secrets import read_secret
from monitor.outputs.web.messages import Reply, Request, RequestError, text
from monitor.outputs.web.serving.peers import is_person
from monitor.outputs.web.settings import WebSettings, is_loopback

_NEED_PASSWORD = "Changes {} need a password: set password_file under [web], or use the commands."
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-", "cf-connecting-ip", "tailscale-")


class Access:
    """Asks for the password if there is one, and otherwise answers only to its own host names.

    A site that points its name at this machine (DNS rebinding) has neither: browsers keep passwords by name.
    """

    def __init__(self, settings: WebSettings) -> None:
        password = read_secret(settings.password_file, settings.password_credential)
        if password == "":
            raise InputError(f"{settings.password_file or settings.password_credential}: the password is empty")
        self._settings = settings
        self._token = password and b64encode(f"{settings.username}:{password}".encode())
        given = (settings.address[0], urlsplit(settings.public_url).netloc, *settings.hosts)
        self._hosts = {"localhost", *map(_host_name, given)} - {""}

    @property
    def user(self) -> str:
        """Who makes a change that names no author."""
        return self._settings.username if self._token else "local user"

    def refusal(self, request: Request) -> Reply | None:
        """The answer to a request that is not let in."""
        if self._token:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() == "basic" and hmac.compare_digest(token.strip().encode(), self._token):
                return None
            return text("A password is needed.", 401, {"WWW-Authenticate": 'Basic realm="grangerd", charset="UTF-8"'})
        host = request.headers.get("host", "")
        if not host or (name := _host_name(host)) in self._hosts or _is_address(name):
            return None
        return text("grangerd does not answer to this host name. If it should, add it to `hosts` under [web].", 421)

    def read_only(self, request: Request) -> str:
        """Why a request that was let in may change nothing. Empty if it may."""
        if self._token:
            return ""
        if self._settings.insecure:
            cause = "under insecure = true"
        elif not all(map(is_loopback, self._hosts)):  # some proxies leave no trace in a request
            cause = "to a daemon whose url or hosts reach beyond loopback"
        elif not _is_direct(request):
            cause = "through a proxy"
        else:
            return ""
        return _NEED_PASSWORD.format(cause)

    def check_change(self, request: Request) -> None:
        """Raises RequestError. Browsers send the password for any site's page, so a request's origin counts too."""
        if cause := self.read_only(request):
            raise RequestError(403, cause)
        if not (self._token or is_person(request.peer, request.peer_port, request.own_port)):
            raise RequestError(403, _NEED_PASSWORD.format("from root or a service's account, such as a proxy's,"))
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
        if site not in (None, "same-origin") or (origin is not None and not self._is_own(origin, request)):
            raise RequestError(403, "a change must come from grangerd's own pages; behind a proxy, set url under [web]")
        # No page of another site can send this type without asking first, and that question is never answered.
        if request.method != "DELETE" and request.headers.get("content-type", "").split(";")[0] != "application/json":
            raise RequestError(415, "send JSON, with Content-Type: application/json")

    def _is_own(self, origin: str, request: Request) -> bool:
        if self._token and request.headers.get("sec-fetch-site") == "same-origin":  # under whatever name a proxy has
            return True
        own = (request.headers.get("host", ""), urlsplit(self._settings.public_url).netloc)
        return origin.partition("://")[2].lower() in {name.lower() for name in own if name}


def _is_direct(request: Request) -> bool:
    """nginx adds no header unless told to, but speaks HTTP/1.0 to the server behind it."""
    return (
        is_loopback(request.peer)
        and is_loopback(_host_name(request.headers.get("host", "")))
        and request.protocol != "HTTP/1.0"
        and not any(name.startswith(_PROXY_HEADERS) for name in request.headers)
    )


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
