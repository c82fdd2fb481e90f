"""The shipped rules and dashboard, against a real Prometheus."""

import json
import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

from connectors.core.http import HttpClient
from monitor.outputs.web.serving.server import WebServer
from monitor.outputs.web.settings import WebSettings
from tests.support.programs import GRANGERD, free_port, program, running, wait_for
from tests.support.views import ODD_NAMES, MadeUpDaemon, snapshot_of

CONFIGS = Path(__file__).parents[2] / "configs"
RULES = CONFIGS / "prometheus/rules.yml"
DASHBOARD = json.loads((CONFIGS / "grafana/dashboard.json").read_text())
QUERIES = [(panel["title"], target["expr"]) for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
NOT_IN_THE_DEMO = {"Offset": "1.5", "Clock skew": "5400"}
"""Its half hour gives no baseline, and its clocks are right. The made-up daemon gives these values."""


@contextmanager
def prometheus(folder, target):
    """The shipped configuration, quicker, without an Alertmanager and on these ports. Yields `ask(path, **query)`."""
    shipped = re.sub(r"alerting:\n( .*\n)+", "", (CONFIGS / "prometheus/prometheus.yml").read_text())
    config, port = folder / "prometheus.yml", free_port()
    config.write_text(shipped.replace("15s", "1s").replace("9788", str(target)).replace("- rules.yml", f"- {RULES}"))
    options = [
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    client = HttpClient(f"http://127.0.0.1:{port}")

    def ask(path, **query):
        answer = client.request("GET", f"/api/v1/{path}", query=query)
        assert answer.ok, (query, answer.excerpt())
        return answer.json()["data"]

    with running([program("prometheus"), *options], folder / "prometheus.log", port):
        wait_for(lambda: client.request("GET", "/-/ready").ok, what="Prometheus")
        yield ask


def as_grafana_sends(expression, port, series):
    variables = {"$instance": f"127.0.0.1:{port}", "$__rate_interval": "1m", "${series:raw}": series}
    return re.sub(r"\$(\{.*?\}|[a-z_]+)", lambda found: variables[found[0]], expression)


def test_the_rules_pass_their_own_tests():
    for words in (["check", "config", "prometheus.yml"], ["test", "rules", "rules_test.yml"]):
        done = subprocess.run([program("promtool"), *words], cwd=RULES.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_rules_dashboard_and_manual_name_the_metrics_that_exist(serve):
    site = serve()
    site.view.clustering = {"clusters": [], "noise": 0, "moved": []}
    exported = set(re.findall(r"# TYPE (grangerd_\w+)", site.get("/metrics").text))
    assert set(re.findall(r"grangerd_\w+", RULES.read_text() + json.dumps(DASHBOARD))) <= exported
    assert set(re.findall(r"grangerd_\w+", (CONFIGS.parent / "docs/monitoring.md").read_text())) == exported


def test_an_alert_on_an_odd_name_links_to_its_page_and_outlasts_a_restart(tmp_path):
    name, port = "".join(ODD_NAMES), free_port()
    daemon = MadeUpDaemon(snapshot_of([name, "other"]))
    firing, server = daemon.current, WebServer(WebSettings(listen=f"127.0.0.1:{port}"), daemon)

    def alerts():
        return [one for one in ask("alerts")["alerts"] if one["labels"]["alertname"] == "GrangerdAlert"]

    def rules_have_seen(condition):
        [seen] = wait_for(lambda: ask("query", query=f"timestamp({condition})")["result"], what=condition)
        later = f"timestamp(grangerd:alert_firing:held) > {float(seen['value'][1]) + 1}"
        wait_for(lambda: not alerts() or ask("query", query=later)["result"], what="the rules")

    server.start()
    try:
        with prometheus(tmp_path, port) as ask:
            [alert] = wait_for(alerts)
            assert (alert["labels"]["series"], alert["annotations"]["summary"]) == (name, firing.alerts[0].summary)
            with urlopen(alert["annotations"]["page"]) as page:
                assert b"Dependency alert" in page.read()
            for title, value in (NOT_IN_THE_DEMO | {"Score": "1.75"}).items():
                query = as_grafana_sends(dict(QUERIES)[title], port, name)
                assert ask("query", query=query)["result"][0]["value"][1] == value, title

            server.stop()
            rules_have_seen("up == 0")
            daemon.current, daemon.condition = replace(firing, alerts=()), replace(daemon.condition, ready=False)
            server.start()
            rules_have_seen("grangerd_ready == 0")
            daemon.current, daemon.condition = firing, replace(daemon.condition, ready=True)
            rules_have_seen("grangerd_ready == 1")
            assert [one["activeAt"] for one in alerts()] == [alert["activeAt"]]

            daemon.current = replace(firing, alerts=())
            wait_for(lambda: not alerts(), what="the alert to resolve")
    finally:
        server.stop()


def test_every_query_of_the_dashboard_has_data_on_the_demo(tmp_path):
    port = free_port()
    demo = [*GRANGERD, "demo", "--listen", f"127.0.0.1:{port}"]
    with prometheus(tmp_path, port) as ask, running(demo, tmp_path / "demo.log", port):
        [alert, *_] = wait_for(lambda: ask("query", query="grangerd_alert_firing")["result"], 240, "the demo's alert")
        series = alert["metric"]["series"]
        for variable, wanted in zip(DASHBOARD["templating"]["list"][1:], (f"127.0.0.1:{port}", series), strict=True):
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert wanted in ask(f"label/{label}/values", **{"match[]": as_grafana_sends(selector, port, series)})
        for title, expression in (one for one in QUERIES if one[0] not in NOT_IN_THE_DEMO):
            query = as_grafana_sends(expression, port, series)
            wait_for(lambda query=query: ask("query", query=query)["result"], what=f"data in {title!r}: {query}")


def test_the_dashboard_asks_for_its_data_source():
    """So it works by import and by provisioning alike, with any Prometheus."""
    sources = {part["datasource"]["uid"] for panel in DASHBOARD["panels"] for part in panel.get("targets", ())}
    first = DASHBOARD["templating"]["list"][0]
    assert (sources, first["name"], first["type"]) == ({"${datasource}"}, "datasource", "datasource")
    assert "__inputs" not in DASHBOARD
