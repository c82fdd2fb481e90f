import json
import re
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.outputs.web.serving.server import WebServer
from monitor.outputs.web.settings import WebSettings
from tests.support.programs import program
from tests.support.views import MadeUpDaemon, snapshot_of, station_names

expect.set_options(timeout=30_000)


class Site:
    def __init__(self, view, server):
        self.view, self.server, self.port, self.url = view, server, server.port, f"http://127.0.0.1:{server.port}"

    def get(self, path, headers=None, method="GET", tls=None, body=None):
        address = {"host": "127.0.0.1", "port": self.port, "timeout": 20}
        with closing(HTTPSConnection(**address, context=tls) if tls else HTTPConnection(**address)) as connection:
            connection.request(method, path, body, headers or {})
            answer = connection.getresponse()
            body = answer.read()
        return SimpleNamespace(
            status=answer.status, headers=answer.headers, body=body, text=body.decode(errors="replace")
        )

    def json(self, path):
        return json.loads(self.get(path).body)

    def change(self, method, path="", headers=None, **content):
        """The status and the answer of a request to the marks' API."""
        headers = {"Content-Type": "application/json"} | (headers or {})
        answer = self.get(f"/api/v1/marks{path}", headers, method, body=json.dumps(content))
        return answer.status, json.loads(answer.body) if answer.body.startswith(b"{") else answer.text


@pytest.fixture
def serve():
    """Serve a made-up daemon with these series' names, or this snapshot, under these [web] settings."""
    with ExitStack() as stack:

        def start(names=None, snapshot=None, folder=None, **settings):
            view = MadeUpDaemon(snapshot or snapshot_of(names or station_names(5)), folder=folder)
            server = WebServer(WebSettings(**{"listen": "127.0.0.1:0"} | settings), view)
            server.start()
            stack.callback(server.stop)
            return Site(view, server)

        yield start


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


@contextmanager
def _watched_page(browser, **options):
    """Fails the test on a script error, a breach of the page's policy, or a request to another machine."""
    with browser.new_context(timezone_id="Pacific/Auckland", **options) as context:
        context.set_default_timeout(30_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda asked: re.match(r"file:|http://([^/]*@)?127", asked.url) or faults.append(asked.url))
        yield page
    assert faults == []


@pytest.fixture
def page(browser):
    with _watched_page(browser, viewport={"width": 1280, "height": 900}) as page:
        yield page


@pytest.fixture
def phone(browser):
    with _watched_page(browser, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True) as page:
        yield page
