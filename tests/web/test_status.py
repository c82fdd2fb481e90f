"""`grangerd status` against a made-up daemon. test_backtest.py follows a real one through a stop."""

import json
import os
import re
from dataclasses import replace

from connectors.core.source import SourceHealth
from tests.support.certificates import self_signed
from tests.support.programs import free_port, grangerd
from tests.support.views import ODD_NAMES, series_view, station_names


def config_for(folder, port, web=""):
    path = folder / "grangerd.toml"
    path.write_text(f'state_dir = "state"\n[[file]]\npath = "a.csv"\n[web]\nlisten = "127.0.0.1:{port}"\n{web}')
    return path


def test_alerts_series_and_sources_with_names_as_plain_text(serve, tmp_path):
    site = serve(ODD_NAMES)
    view, newcomer = site.view, series_view("new", state="learning", reason="has 3 of 120 rows")
    view.current = replace(view.current, series=(*view.current.series, newcomer))
    view.condition = replace(
        view.condition, sources=(replace(view.condition.sources[0], health=SourceHealth(False, "refused")),)
    )
    first = view.current.alerts[0]
    dated = replace(first, summary=f"{first.summary} Since 2026-12-29T12:00:00Z.")
    view.current = replace(view.current, alerts=(dated, *view.current.alerts[1:]))
    config = config_for(tmp_path, site.port)
    config.write_text('timezone = "Europe/Berlin"\n' + config.read_text())
    done = grangerd("status", "--config", config)
    assert done.returncode == 0 and done.stdout.startswith("1 open alert\n")
    assert f"{first.summary} Since 2026-12-29 13:00 CET." in done.stdout
    assert "\x1b" not in done.stdout and "[bold]\\x1b[31m水位" in done.stdout and "two\\nlines" in done.stdout
    for line in (
        r"> +alerting +24.1 °C +20.25 °C +1.75",
        r"new +learning .* has 3 of 120 rows",
        r":1883 +down .* refused",
    ):
        assert re.search(line, done.stdout), done.stdout


def test_a_terminal_gets_the_most_urgent_and_a_pipe_all(serve, tmp_path):
    config = config_for(tmp_path, serve(station_names(500)[::-1]).port)
    terminal = grangerd("status", "--config", config, env=os.environ | {"FORCE_COLOR": "1"}).stdout
    assert "and 460 more" in terminal and "alerting" in terminal
    assert len(re.findall(r"(?m)^site-", grangerd("status", "--config", config).stdout)) == 500
    found = json.loads(grangerd("status", "--config", config, "--json", "0042", "soil").stdout)
    assert [one["name"] for one in found["series"]] == ["site-0042/soil_temperature"]


def test_it_trusts_the_daemons_own_certificate_and_sends_its_password(serve, tmp_path):
    cert, key = self_signed(tmp_path, "DNS:sensors.example")
    (tmp_path / "right").write_text("open sesame")
    (tmp_path / "wrong").write_text("open barley")
    site = serve(cert_file=cert, key_file=key, password_file=tmp_path / "right")
    command = [
        "status",
        "--config",
        config_for(tmp_path, site.port, 'cert_file = "cert.pem"\npassword_credential = "web"'),
    ]
    assert grangerd(*command, "--password-file", tmp_path / "right").returncode == 0
    for extra, cause in ([], "Use --password-file"), (["--password-file", tmp_path / "wrong"], "refused the password"):
        done = grangerd(*command, *extra)
        assert done.returncode == 2 and cause in done.stderr and "barley" not in done.stderr
    self_signed(tmp_path)  # whoever holds the port now has another certificate than the settings name
    done = grangerd(*command, "--password-file", tmp_path / "right")
    assert done.returncode == 1 and "certificate verify failed" in done.stdout


def test_another_daemon_on_the_port_is_not_taken_for_this_one(serve, tmp_path):
    site = serve()
    site.view.condition = replace(site.view.condition, state_dir="/tmp/demo")
    done = grangerd("status", "--config", config_for(tmp_path, site.port))
    assert done.returncode == 1 and "another daemon" in done.stdout and "site-0000" not in done.stdout


def test_a_daemon_that_never_ran(tmp_path):
    done = grangerd("status", "--config", config_for(tmp_path, free_port()))
    assert (done.returncode, done.stderr) == (1, "")
    assert "Connection refused" in done.stdout and "holds no store" in done.stdout
