"""Which address gives what."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from connectors.core.times import now
from monitor.outputs.metrics.exporter import MEDIA_TYPE, Exporter
from monitor.outputs.view import DaemonView
from monitor.outputs.web.api import mark_requests, queries
from monitor.outputs.web.live import contents
from monitor.outputs.web.live.headline import headline
from monitor.outputs.web.messages import Reply, Request, RequestError, text
from monitor.outputs.web.pages import assets, render
from monitor.outputs.web.serving.access import Access
from monitor.outputs.web.settings import WebSettings

log = logging.getLogger(__name__)

_WAIT_SECONDS = 15
_MARKS, _TRACE = "/api/v1/marks", "/api/v1/trace"
_API = {
    "/api/v1/alerts": queries.alerts,
    "/api/v1/clusters": queries.clusters,
    "/api/v1/graph": queries.graph,
    _MARKS: mark_requests.listed,
    "/api/v1/series": queries.series,
    "/api/v1/status": queries.status,
    _TRACE: queries.trace,
}
_PAGES = {
    "/": contents.overview,
    "/alert": contents.alert,
    "/alerts": contents.alerts,
    "/clusters": contents.clusters,
    "/graph": contents.graph,
    "/marks": contents.marks,
    "/series": contents.series,
}
_ASSETS = {"/pages.css": "text/css; charset=utf-8", "/pages.js": "text/javascript; charset=utf-8"}


class Routes:
    def __init__(self, settings: WebSettings, view: DaemonView) -> None:
        self._view = view
        self._access = Access(settings)
        self._exporter = Exporter(view, settings.metrics_series)
        # Answers of a kind are built one at a time, so a crowd of readers cannot starve a scrape or the engine.
        self._reading, self._plotting, self._changing = Lock(), Lock(), Lock()

    def answer(self, request: Request) -> Reply:
        path, refusal = request.path, self._access.refusal(request)
        try:
            if path in ("/-/healthy", "/-/ready"):
                return self._probe(path.removeprefix("/-/"), explain=refusal is None)
            if refusal:
                return refusal
            if request.method not in ("GET", "HEAD"):
                with _turn(self._changing):
                    return self._change(request)
            if path == "/metrics":
                return Reply(self._exporter.scrape(), MEDIA_TYPE)
            if path in _ASSETS:  # the pages ask for them by version
                return Reply(assets()[path[1:]].encode(), _ASSETS[path], 200, {"Cache-Control": "max-age=86400"})
            with _turn(self._plotting if path == _TRACE else self._reading):
                return self._read(request) if path.startswith("/api/") else self._page(request)
        except RequestError as refused:
            return _json({"error": str(refused)}, refused.status)
        except Exception:
            log.exception("cannot answer %r", path)
            return text("grangerd could not answer. Its log has the cause.", 500)

    def _probe(self, quality: str, explain: bool) -> Reply:
        """Anyone may ask whether; only those who are let in learn why."""
        status = self._view.status()
        if status.ready if quality == "ready" else not status.problems:
            return text(f"grangerd is {quality}.")
        return text("\n".join([f"grangerd is not {quality}.", *(status.problems if explain else ())]), 503)

    def _read(self, request: Request) -> Reply:
        if request.path not in _API:
            raise RequestError(404, f"there is no such address; try {', '.join(_API)}")
        return _json(_API[request.path](self._view, request.query))

    def _change(self, request: Request) -> Reply:
        place, _, mark_id = request.path.rpartition("/")
        if (request.method, request.path) == ("POST", _MARKS):
            self._access.check_change(request)
            return _json(mark_requests.add(self._view, request.body, self._access.user), 201)
        if place == _MARKS and request.method in ("PATCH", "DELETE"):
            self._access.check_change(request)
            ending = request.method == "PATCH"
            return _json(
                mark_requests.end(self._view, mark_id, request.body)
                if ending
                else mark_requests.undo(self._view, mark_id)
            )
        return text("This address does not take that method.", 405, {"Allow": "GET, HEAD"})

    def _page(self, request: Request) -> Reply:
        status, snapshot, code = self._view.status(), self._view.snapshot(), 200
        try:
            if request.path not in _PAGES:
                raise RequestError(404, "there is no such page")
            template, context = _PAGES[request.path](self._view, snapshot, request.query)
        except RequestError as refused:
            template, context, code = "refused.html", {"message": str(refused)}, refused.status
        page = render(
            f"live/{template}",
            status.timezone,
            status=status,
            snapshot=snapshot,
            headline=headline(status, snapshot),
            now=now(),
            read_only=self._access.read_only(request),
            root="../" * (request.path.count("/") - 1) or "./",
            **context,
        )
        return Reply(page.encode(errors="replace"), "text/html; charset=utf-8", code)


@contextmanager
def _turn(lock: Lock) -> Iterator[None]:
    if not lock.acquire(timeout=_WAIT_SECONDS):
        raise RequestError(503, "grangerd is busy with other readers")
    try:
        yield
    finally:
        lock.release()


def _json(content: Any, status: int = 200) -> Reply:
    return Reply(json.dumps(content, allow_nan=False).encode(), "application/json", status)
