"""The routes as a WSGI application."""

import gzip
from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from monitor.outputs.web.messages import Request
from monitor.outputs.web.serving.routes import Routes

_PIECE = 65_536  # the server copies what is left of a piece at every write
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def application(routes: Routes, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    request = _request(environ)
    reply = routes.answer(request)
    body, headers = reply.body, {**_HEADERS, **reply.headers, "Content-Type": reply.media_type}
    if len(body) > 1024 and "gzip" in request.headers.get("accept-encoding", ""):
        body = gzip.compress(body, compresslevel=1, mtime=0)
        headers |= {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
    headers["Content-Length"] = str(len(body))
    start_response(f"{reply.status} {HTTPStatus(reply.status).phrase}", list(headers.items()))
    return () if request.method == "HEAD" else (body[at : at + _PIECE] for at in range(0, len(body), _PIECE))


def _request(environ: WSGIEnvironment) -> Request:
    headers = {key[5:].lower().replace("_", "-"): value for key, value in environ.items() if key.startswith("HTTP_")}
    return Request(
        method=environ["REQUEST_METHOD"],
        path=environ["PATH_INFO"],
        query=dict(parse_qsl(environ["QUERY_STRING"])),
        headers=headers | {"content-type": environ.get("CONTENT_TYPE", "")},
        body=environ["wsgi.input"].read(),
        peer=environ["REMOTE_ADDR"],
        peer_port=int(environ["REMOTE_PORT"]),
        own_port=int(environ["SERVER_PORT"]),
        protocol=environ["SERVER_PROTOCOL"],
    )
