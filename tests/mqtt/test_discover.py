"""`grangerd discover` on files and on a real broker."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE
from connectors.mqtt.source import MqttSource
from monitor.analysis.discover.listing import profiles
from monitor.config import load_config
from tests.mqtt.helpers import NOON, publish
from tests.mqtt.relay import relay
from tests.support.programs import free_port, grangerd, mosquitto, program


def listed(stdout):
    return {line.split()[0]: line.split()[1:] for line in stdout.splitlines()[1:]}


def test_profiles_tell_type_cadence_and_quality():
    rng, steps = np.random.default_rng(1), np.arange(400)
    temperature = 10 + np.sin(steps / 20) + rng.normal(0, 0.02, 400)
    temperature[100], temperature[200], temperature[300:340] = 850, temperature[200] + 3, np.nan
    columns = [temperature, np.full(400, 19.0), steps % 50 == 0, steps * 7 % 360, steps % 2]
    series = [Series("t", "°C"), Series("set"), Series("door"), Series("wind_dir"), Series("s", states=("a", "b"))]
    readings = Readings.from_rows(series, NOON + steps * 5 * MINUTE, np.column_stack(columns))
    found = {one.name: one for one in profiles(Readings.join([readings, readings.take(slice(1))]))}
    assert {name: (one.attribute, one.quality) for name, one in found.items()} == {
        "t": ("interval", "10% missing, 1 duplicate, 2 outlying"),
        "set": ("ratio", "constant"),
        "door": ("asymmetric binary", "ok"),
        "wind_dir": ("cyclical", "ok"),
        "s": ("nominal", "ok"),
    }
    assert {one.cadence for one in found.values()} == {5 * MINUTE}


def test_readings_marked_bad_are_counted_apart():
    values = np.column_stack([[1.5, 9999, 2.5, 2], np.zeros(4)])
    readings = Readings.from_rows([Series("a"), Series("b")], NOON + np.arange(4) * MINUTE, values)
    found = profiles(replace(readings, bad=(readings.value == 9999) | (readings.index == 1)))
    assert [one.quality for one in found] == ["1 marked bad", "4 marked bad"]


def test_a_file_gives_a_listing_and_a_config_that_is_never_overwritten(tmp_path):
    file = tmp_path / 'the "logger" é.csv'
    file.write_text("time,level,pump\n" + "".join(f"2026-03-10 12:{i:02}:00,{i % 7}.5,idle\n" for i in range(30)))
    done = grangerd("discover", file.name, "--timezone", "Europe/Berlin", "--missing", "-77", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert listed(done.stdout)["pump"] == ["state", "nominal", "-", "1m", "30", "constant"]
    [source] = load_config(tmp_path / "grangerd.toml", to_run=True).file
    assert (source.path, source.timezone, source.missing) == (file, "Europe/Berlin", ("-77",))
    (tmp_path / "grangerd.toml").write_text("mine")
    assert "left alone" in grangerd("discover", file, cwd=tmp_path).stderr
    assert grangerd("discover", file, "--out", "grangerd.toml", cwd=tmp_path).returncode == 2
    assert (tmp_path / "grangerd.toml").read_text() == "mine"


def test_a_broker_is_only_listened_to_and_its_password_stays_out_of_the_config(tmp_path):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "ann", "s3cret"], check=True)
    config = {"stat_t": "site/soil", "unit_of_meas": "°C", "dev_cla": "temperature"}
    live = [("site/data", json.dumps({"device_id": name, "t": 1.5, "rssi": -80})) for name in "abab"]
    live += [("site/boot", "booting"), ("site/odd", '{"\\u001b[2J":1}'), ("site/data/status", "online")]
    sent = []

    def watch(data, _):
        sent.append(data[0] >> 4)
        if b"homeassistant" in data:  # its own topics have been granted
            publish(broker.port, live)
        return data

    with mosquitto(tmp_path, settings=f"password_file {tmp_path}/users") as broker, relay(broker.port, watch) as port:
        publish(
            broker.port, [("homeassistant/sensor/soil/config", json.dumps(config)), ("site/soil", "9")], retain=True
        )
        done = grangerd("discover", f"mqtt://ann:s3cret@127.0.0.1:{port}/site/#", "--for", "3", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        written = load_config(tmp_path / "grangerd.toml", to_run=True)
        assert MqttSource(written.mqtt[0], "test").probe().up
    found = listed(done.stdout)
    assert set(found) == {f"site/data/{one}/{key}" for one in "ab" for key in ("t", "rssi")} | {
        "site/soil",
        "site/odd/\\x1b[2J",
    }
    assert found["site/soil"] == ["gauge", "interval", "°C", "-", "0", "retained", "only"]
    assert "skipped 1 as unreadable, such as site/boot: booting" in done.stderr
    assert written.mqtt[0].rule[0].name == "{topic}/{device_id}" and written.ingest.exclude == ("*/rssi",)
    assert "s3cret" not in done.stdout + done.stderr + (tmp_path / "grangerd.toml").read_text()
    assert (tmp_path / "grangerd.password").stat().st_mode & 0o077 == 0
    assert 3 not in sent  # PUBLISH


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["mqtt://ann:s3cret@127.0.0.1:{port}"], "refused"),
        (["tcp://ann:s3cret@127.0.0.1:{port}"], "not a URL"),
        (["mqtt://127.0.0.1:{port}", "--topic", "a#"], "whole levels"),
        (["mqtt://127.0.0.1:{port}", "--for", "ever"], "--for"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_clear_message(tmp_path, words, cause):
    done = grangerd("discover", *(word.format(port=free_port()) for word in words), cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr.splitlines()[-1]
    assert "s3cret" not in done.stderr and "Traceback" not in done.stderr and not list(tmp_path.iterdir())
