"""The HTTP server, which is cheroot: sockets, TLS and limits. What it answers is in `routes`."""

import logging
import socket
import ssl
from collections import Counter
from contextlib import suppress
from functools import partial
from threading import Lock, Thread
from typing import Any

from cheroot import wsgi
from cheroot.makefile import MakeFile
from cheroot.server import HTTPConnection
from cheroot.ssl import Adapter

from connectors.core.exceptions import InputError
from monitor.outputs.view import DaemonView
from monitor.outputs.web.serving.routes import Routes
from monitor.outputs.web.serving.tls import server_context
from monitor.outputs.web.serving.wsgi import application
from monitor.outputs.web.settings import WebSettings

MAX_CONNECTIONS = 128
MAX_REQUEST_BYTES = 65_536
IDLE_SECONDS = 30

log = logging.getLogger(__name__)


class WebServer:
    """An unreadable password or certificate raises InputError at once; a port that is taken, on `start`."""

    def __init__(self, settings: WebSettings, view: DaemonView) -> None:
        self._settings = settings
        self._routes = Routes(settings, view)
        self._tls = server_context(settings)
        self._server: _Server | None = None
        self.port = settings.address[1]

    def start(self) -> None:
        server = _Server(self._settings.address, self._routes, self._tls)
        try:
            server.prepare()
        except OSError as error:
            cause = str(error).rpartition("] ")[2].removesuffix(")")
            raise InputError(f"cannot listen on {self._settings.listen}: {cause}") from None
        self._server, self.port = server, server.bind_addr[1]
        Thread(target=server.serve, name="web", daemon=True).start()

    def stop(self) -> None:
        if server := self._server:
            self._server = None
            server.stop()


class _Connection(HTTPConnection):
    server: "_Server"

    def communicate(self) -> bool:
        try:
            return bool(super().communicate())
        except OSError:  # cheroot could not tell a peer that has gone about its error
            return False
        finally:
            self.server.release(self)


class _Server(wsgi.Server):
    """A request holds a thread while it is read, so stalled peers could hold them all.

    When all places are taken, the peer that holds the most loses its oldest.
    """

    ConnectionClass = _Connection
    max_request_header_size = max_request_body_size = MAX_REQUEST_BYTES
    expiration_interval = 0.1  # also how long stopping takes

    def __init__(self, address: tuple[str, int], routes: Routes, tls: ssl.SSLContext | None) -> None:
        super().__init__(
            address,
            partial(application, routes),
            numthreads=MAX_CONNECTIONS,
            server_name="grangerd",
            request_queue_size=4 * MAX_CONNECTIONS,
            timeout=IDLE_SECONDS,
        )
        self.ssl_adapter = _Tls(tls) if tls else None
        self._busy: dict[HTTPConnection, str] = {}
        self._lock = Lock()

    def process_conn(self, conn: HTTPConnection) -> None:
        with self._lock:
            if len(self._busy) >= MAX_CONNECTIONS:
                [(greediest, _)] = Counter(self._busy.values()).most_common(1)
                self._cut(next(held for held, peer in self._busy.items() if peer == greediest))
            self._busy[conn] = conn.remote_addr or ""
            if not self.ready:
                self._cut(conn)
        super().process_conn(conn)

    def release(self, conn: HTTPConnection) -> None:
        with self._lock:
            self._busy.pop(conn, None)

    def stop(self) -> None:
        with self._lock:
            for conn in list(self._busy):
                self._cut(conn)
        self.shutdown_timeout = 1
        super().stop()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Below errors, cheroot reports what clients do wrong."""
        log.log(level if level >= logging.ERROR else logging.DEBUG, "%s", msg, exc_info=traceback)

    def _cut(self, conn: HTTPConnection) -> None:
        del self._busy[conn]
        with suppress(OSError):  # not SSLSocket's own method, which would drop the encryption under its thread
            socket.socket.shutdown(conn.socket, socket.SHUT_RDWR)


class _Tls(Adapter):
    """cheroot's own adapter shakes hands in the thread that accepts, where one stalled peer stops all others."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context

    def bind(self, sock: socket.socket) -> socket.socket:
        return sock

    def wrap(self, sock: socket.socket) -> tuple[socket.socket, dict[str, str]]:
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), self.get_environ()

    def get_environ(self) -> dict[str, str]:
        return {"wsgi.url_scheme": "https"}

    def makefile(self, sock: socket.socket, mode: str = "r", bufsize: int = -1) -> Any:
        return MakeFile(sock, mode, bufsize)
