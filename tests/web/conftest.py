import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPSConnection
from types import SimpleNamespace

import pytest

from monitor.web.server import WebServer
from monitor.web.settings import WebSettings
from tests.support.views import MadeUpDaemon, snapshot_of, station_names


class Site:
    def __init__(self, view, port):
        self.view, self.port, self.url = view, port, f"http://127.0.0.1:{port}"

    def get(self, path, headers=None, method="GET", tls=None):
        address = {"host": "127.0.0.1", "port": self.port, "timeout": 20}
        with closing(HTTPSConnection(**address, context=tls) if tls else HTTPConnection(**address)) as connection:
            connection.request(method, path, headers=headers or {})
            answer = connection.getresponse()
            body = answer.read()
        return SimpleNamespace(
            status=answer.status, headers=answer.headers, body=body, text=body.decode(errors="replace")
        )

    def json(self, path):
        return json.loads(self.get(path).body)


@pytest.fixture
def serve():
    """Serve a made-up daemon with these series' names, or this snapshot, under these [web] settings."""
    with ExitStack() as stack:

        def start(names=None, snapshot=None, **settings):
            view = MadeUpDaemon(snapshot or snapshot_of(names or station_names(5)))
            server = WebServer(WebSettings(listen="127.0.0.1:0", **settings), view)
            server.start()
            stack.callback(server.stop)
            return Site(view, server.port)

        yield start
