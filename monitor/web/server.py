"""The HTTP server: sockets, TLS and limits. What it answers is in `routes`."""

import gzip
import logging
import socket
import ssl
import sys
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Lock, Thread
from typing import Any

from connectors.errors import InputError
from monitor.web.routes import Routes
from monitor.web.settings import WebSettings
from monitor.web.tls import server_context
from monitor.web.view import DaemonView

MAX_CONNECTIONS = 128
IDLE_SECONDS = 30
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

log = logging.getLogger(__name__)


class WebServer:
    """An unreadable password or certificate raises InputError at once; a port that is taken, on `start`."""

    def __init__(self, settings: WebSettings, view: DaemonView) -> None:
        self._settings = settings
        self._routes = Routes(settings, view)
        self._tls = server_context(settings)
        self._listener: _Listener | None = None
        self.port = settings.address[1]

    def start(self) -> None:
        try:
            self._listener = _Listener(self._settings.address, self._routes, self._tls)
        except OSError as error:
            raise InputError(f"cannot listen on {self._settings.listen}: {error.strerror or error}") from None
        self.port = self._listener.server_address[1]
        Thread(target=self._listener.serve_forever, args=[0.1], name="web", daemon=True).start()

    def stop(self) -> None:
        if listener := self._listener:
            self._listener = None
            listener.shutdown()
            listener.server_close()


class _Listener(ThreadingTCPServer):
    """A thread per connection. When all places are taken, the peer that holds the most loses its oldest."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4 * MAX_CONNECTIONS

    def __init__(self, address: tuple[str, int], routes: Routes, tls: ssl.SSLContext | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.routes, self._tls = routes, tls
        self._peers: dict[socket.socket, str] = {}
        self._lock = Lock()
        super().__init__(address, _Handler)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, peer = self.socket.accept()
        if self._tls:  # the handshake waits for the first read, in the connection's own thread
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        with self._lock:
            if len(self._peers) >= MAX_CONNECTIONS:
                [(greediest, _)] = Counter(self._peers.values()).most_common(1)
                self._cut(next(held for held, host in self._peers.items() if host == greediest))
            self._peers[connection] = peer[0]
        return connection, peer

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            self._peers.pop(request, None)
        super().shutdown_request(request)

    def server_close(self) -> None:
        super().server_close()
        with self._lock:
            for connection in list(self._peers):
                self._cut(connection)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            log.exception("a request from %s failed", client_address[0])

    def _cut(self, connection: socket.socket) -> None:
        del self._peers[connection]
        with suppress(OSError):  # not SSLSocket's own method, which would drop the encryption under its thread
            socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = IDLE_SECONDS
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        header = self.headers.get
        reply = self.server.routes.answer(self.path, header("Host", ""), header("Authorization", ""))
        body, headers = reply.body, {**_HEADERS, **reply.headers, "Content-Type": reply.media_type}
        if len(body) > 1024 and "gzip" in header("Accept-Encoding", ""):
            body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=1, mtime=0), "gzip"
        self.send_response(reply.status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "grangerd"

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes would flood the journal."""
