"""What `grangerd status` shows: from the running daemon's API, or else from what it stored. Both in the API's form."""

from pathlib import Path
from typing import Any

from connectors.core.exceptions import InputError
from connectors.core.http import HttpClient, HttpError, HttpSettings
from connectors.core.times import iso
from monitor.config import Config
from monitor.outputs.web.serving.tls import own_client_context

RESOLVED = 5


def ask_daemon(config: Config, words: str, password_file: Path | None = None) -> dict[str, Any]:
    """Raises HttpError if the daemon does not answer, or what answers is not the daemon of `config`."""
    web = config.web
    login = HttpSettings(
        username=web.username if web.has_password else None,
        password_file=password_file or web.password_file,
        password_credential=web.password_credential,
    )
    tls = own_client_context(web)
    try:
        client = HttpClient(web.local_url, login, tls)
    except InputError as error:
        raise InputError(f"{error}. Use --password-file, or run this as the daemon's user") from None

    def get(path: str, **query: object) -> Any:
        response = client.request("GET", f"/api/v1/{path}", query=query)
        if response.status == 401:
            raise InputError(f"{client.name} refused the password; if it has changed, reload the daemon")
        if not (response.ok and response.body.startswith(b"{")):
            raise HttpError(f"{client.name}: {response.excerpt()[:80]}")
        return response.json()

    status = get("status")
    if status.get("state_dir") not in ("", str(config.state_dir.resolve())):
        raise HttpError(f"{client.name}: another daemon is there, with its state in {status.get('state_dir')}")
    return {"running": True, "status": status, **get("alerts", state="all", limit=RESOLVED), **get("series", q=words)}


def ask_store(config: Config, words: str) -> dict[str, Any]:
    """Things as they stood when the daemon last saved them. Raises InputError if there is no store to read."""
    from monitor.engine.engine import Engine
    from monitor.engine.views import Snapshot
    from monitor.outputs.web.api.queries import series_json
    from monitor.outputs.web.lookup import find_series
    from monitor.store.reader import StoreReader

    store = StoreReader(config.state_dir)
    firing, span = store.alerts(firing=True), store.span()
    try:
        with store.engine_state() as saved:
            snapshot = Engine(config.engine, saved, firing).snapshot()
    except ValueError:  # the daemon, too, will start without it
        snapshot = Snapshot()
    return {
        "running": False,
        "status": {
            "state_dir": str(config.state_dir),
            "stored_series": len(store.series()),
            "last_reading": span and iso(span[1]),
        },
        "alerts": [alert.as_json() for alert in (*firing, *store.alerts(firing=False, limit=RESOLVED))],
        "series": [series_json(one) for one in find_series(snapshot, words)],
    }
