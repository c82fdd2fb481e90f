"""A real Alertmanager that notifies a webhook."""

import json
from contextlib import contextmanager
from urllib.request import urlopen

from tests.support.programs import free_port, program, running, wait_for


def fetch(url):
    with urlopen(url, timeout=20) as response:
        return response.read().decode()


@contextmanager
def alertmanager(folder, webhook, port=None):
    """Yields its URL. Started again on the same folder, it remembers what it has notified, but not its alerts."""
    port = port or free_port()
    config = folder / "alertmanager.yml"
    route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    config.write_text(
        json.dumps({"route": route, "receivers": [{"name": "hook", "webhook_configs": [{"url": webhook.url}]}]})
    )
    command = [
        program("alertmanager", "prometheus-alertmanager"),
        f"--config.file={config}",
        f"--storage.path={folder / f'alertmanager-{port}'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with running(command, folder / "alertmanager.log", port):
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: fetch(f"{url}/-/ready"))
        yield url


def active(url):
    return json.loads(fetch(f"{url}/api/v2/alerts"))


def notified(webhook, name="GrangerdAlert"):
    """Each notification so far, as (status, series)."""
    alerts = [alert for post in webhook.posts for alert in post["alerts"] if alert["labels"]["alertname"] == name]
    return [(alert["status"], alert["labels"].get("series")) for alert in alerts]
