"""A small HTTP client. It uses no proxy and follows no redirect, so credentials go only where the settings say."""

import json
import time
import zlib
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote, urlencode, urlsplit

from pydantic import AfterValidator

from connectors.core.exceptions import InputError
from connectors.core.secrets import read_secret, redact, tls_context
from connectors.core.settings import ClientSettings, ConfigPath, Duration
from connectors.core.times import SECOND, format_duration

if TYPE_CHECKING:
    import ssl
    from http.client import HTTPResponse

MAX_ANSWER = 64 * 2**20


def _http_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        # An @ further on is a password with a bare /, ? or #, which would make the user's name the host.
        whole = url.count("@") == parts.netloc.count("@")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and whole
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"{redact(url)!r} is not a URL such as 'http://127.0.0.1:9090'")
    return url.rstrip("/")


HttpUrl = Annotated[str, AfterValidator(_http_url)]


class HttpSettings(ClientSettings):
    """How to reach a server. Tables that name one extend this."""

    token_file: ConfigPath | None = None
    """A bearer token."""
    token_credential: str | None = None
    timeout: Duration = 10 * SECOND


class HttpError(OSError):
    """No usable answer came. The message names the server and holds no secret."""


class TooLargeError(HttpError):
    """The answer is larger than MAX_ANSWER."""


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        return json.loads(self.body)

    def excerpt(self) -> str:
        """The status and the start of the body, on one line."""
        return f"HTTP {self.status} {' '.join(self.body[:300].decode(errors='replace').split())}".strip()


class HttpClient:
    """Talks to the server at `url`, from any thread. Secrets are reread for each request, so they can be rotated.

    An unreadable secret or certificate raises InputError at once. `tls` replaces the settings' certificates.
    """

    def __init__(self, url: str, settings: HttpSettings | None = None, tls: "ssl.SSLContext | None" = None) -> None:
        self.name = redact(url)
        self._url = urlsplit(url)
        self._settings = given = settings or HttpSettings()
        if tls is None and self._url.scheme == "https":
            tls = tls_context(given.ca_file, given.cert_file, given.key_file)
        self._tls = tls
        self._authorization()

    def request(
        self,
        method: str,
        path: str = "",
        *,
        query: Mapping[str, object] | None = None,
        form: Mapping[str, object] | None = None,
        json_body: object = None,
    ) -> Response:
        """The answer to a request for `path` below the URL, whatever its status. Raises HttpError if there is none."""
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        headers, body = {"User-Agent": "grangerd", "Accept-Encoding": "gzip"}, None
        if form is not None:
            headers["Content-Type"], body = "application/x-www-form-urlencoded", urlencode(form).encode()
        elif json_body is not None:
            headers["Content-Type"], body = "application/json", json.dumps(json_body, allow_nan=False).encode()
        parameters = "&".join(filter(None, [self._url.query, urlencode(query or {})]))
        target = (self._url.path.rstrip("/") + path or "/") + (f"?{parameters}" if parameters else "")
        seconds = self._settings.timeout / SECOND
        address = self._url.netloc.rpartition("@")[2]
        if self._url.scheme == "https":
            connection: HTTPConnection = HTTPSConnection(address, timeout=seconds, context=self._tls)
        else:
            connection = HTTPConnection(address, timeout=seconds)
        deadline = time.monotonic() + seconds
        try:
            connection.request(method, target, body, headers | self._authorization())
            with connection.getresponse() as response:
                answer = _read_body(response, deadline)
        except TimeoutError:
            raise HttpError(f"{self.name}: no answer within {format_duration(self._settings.timeout)}") from None
        except (OSError, InputError) as error:
            raise HttpError(f"{self.name}: {getattr(error, 'strerror', None) or error}") from None
        except (HTTPException, ValueError, zlib.error) as error:  # their messages may quote a header
            raise HttpError(f"{self.name}: not a valid HTTP exchange ({type(error).__name__})") from None
        finally:
            connection.close()
        if len(answer) > MAX_ANSWER:
            raise TooLargeError(f"{self.name}: the answer is larger than {MAX_ANSWER // 2**20} MB")
        return Response(response.status, answer)

    def _authorization(self) -> dict[str, str]:
        given = self._settings
        if token := read_secret(given.token_file, given.token_credential):
            return {"Authorization": f"Bearer {token}"}
        user = given.username or unquote(self._url.username or "")
        password = read_secret(given.password_file, given.password_credential) or unquote(self._url.password or "")
        if user or password:
            return {"Authorization": "Basic " + b64encode(f"{user}:{password}".encode()).decode()}
        return {}


def _read_body(response: "HTTPResponse", deadline: float) -> bytes:
    """The deadline covers the whole body, so a server that drips it cannot hold the caller."""
    unzip = zlib.decompressobj(wbits=31) if response.getheader("Content-Encoding") == "gzip" else None
    body = bytearray()
    while chunk := response.read1(2**18):
        body += unzip.decompress(chunk, MAX_ANSWER + 1 - len(body)) if unzip else chunk
        if len(body) > MAX_ANSWER:
            return bytes(body)
        if time.monotonic() > deadline:
            raise TimeoutError
    if response.length:
        raise OSError("the answer was cut short")
    return bytes(body)
