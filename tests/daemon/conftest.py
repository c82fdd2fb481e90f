import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest


class Receiver(ThreadingHTTPServer):
    """Keeps the JSON that is posted to it. `answer(body)` gives the status."""

    daemon_threads = True

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.posts = []
        self.answer = lambda body: 200

    def handle_error(self, request, client_address):
        """A client that gave up is part of some tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := self.server.answer(body)) == 200:
            self.server.posts.append(body)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receivers():
    """Makes servers that stand for a webhook, or for an Alertmanager that misbehaves."""
    made = []

    def make(certificate=None):
        made.append(server := Receiver(certificate))
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return server

    yield make
    for server in made:
        server.shutdown()
        server.server_close()
