"""Which address gives what."""

import json
import logging
from threading import Lock
from urllib.parse import parse_qsl

from monitor.web import api, status_pages
from monitor.web.access import Access
from monitor.web.metrics import MEDIA_TYPE, Exporter
from monitor.web.pages import render
from monitor.web.reply import Query, Refused, Reply, text
from monitor.web.settings import WebSettings
from monitor.web.view import DaemonView

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 15
_API = {
    "/api/v1/alerts": api.alerts,
    "/api/v1/clusters": api.clusters,
    "/api/v1/graph": api.graph,
    "/api/v1/series": api.series,
    "/api/v1/status": api.status,
    "/api/v1/trace": api.trace,
}
_PAGES = {
    "/": status_pages.overview,
    "/alerts": status_pages.alerts,
    "/clusters": status_pages.clusters,
    "/graph": status_pages.graph,
    "/series": status_pages.series,
}


class Routes:
    def __init__(self, settings: WebSettings, view: DaemonView) -> None:
        self._view = view
        self._access = Access(settings)
        self._exporter = Exporter(view, settings.metrics_series)
        # Pages and API answers are built one at a time, so a crowd of readers cannot starve a scrape or the engine.
        self._turn = Lock()

    def answer(self, target: str, host: str, authorization: str) -> Reply:
        path, _, parameters = target.partition("?")
        refusal = self._access.refusal(host, authorization)
        try:
            if path in ("/-/healthy", "/-/ready"):
                return self._probe(path.removeprefix("/-/"), explain=refusal is None)
            if refusal:
                return refusal
            if path == "/metrics":
                return Reply(self._exporter.scrape(), MEDIA_TYPE)
            query = dict(parse_qsl(parameters))
            if not self._turn.acquire(timeout=_PATIENCE_SECONDS):
                return text("grangerd is busy with other readers.", 503)
            try:
                return self._json(path, query) if path.startswith("/api/") else self._page(path, query)
            finally:
                self._turn.release()
        except Exception:
            log.exception("cannot answer %r", path)
            return text("grangerd could not answer. Its log has the cause.", 500)

    def _probe(self, quality: str, explain: bool) -> Reply:
        """Anyone may ask whether; only those who are let in learn why."""
        status = self._view.status()
        if status.ready if quality == "ready" else not status.problems:
            return text(f"grangerd is {quality}.")
        return text("\n".join([f"grangerd is not {quality}.", *(status.problems if explain else ())]), 503)

    def _json(self, path: str, query: Query) -> Reply:
        try:
            if path not in _API:
                raise Refused(404, f"there is no such address; try {', '.join(_API)}")
            content, status = _API[path](self._view, query), 200
        except Refused as refused:
            content, status = {"error": str(refused)}, refused.status
        return Reply(json.dumps(content, allow_nan=False).encode(), "application/json", status)

    def _page(self, path: str, query: Query) -> Reply:
        try:
            if path not in _PAGES:
                raise Refused(404, "there is no such page")
            page, status = _PAGES[path](self._view, query), 200
        except Refused as refused:
            root = "../" * (path.count("/") - 1)
            page, status = render("refused.html", message=str(refused), root=root), refused.status
        return Reply(page.encode(errors="replace"), "text/html; charset=utf-8", status)
