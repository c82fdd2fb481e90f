import csv
import json
import re

import numpy as np
import polars as pl
import pytest

import monitor
from connectors.core.exceptions import InputError
from connectors.core.http import HttpClient
from connectors.core.times import HOUR, MINUTE, iso, now
from monitor.alerts.alert import Mark
from monitor.analysis.backtest.outputs import OUTPUTS, write_outputs
from monitor.engine.settings import EngineSettings
from monitor.simulate import START, Fault, station_network
from monitor.store.marks.mark_files import add_mark
from monitor.store.reader import StoreReader
from tests.support.programs import GRANGERD, free_port, grangerd, running, wait_for
from tests.support.views import ODD_NAMES, backtest_of

STEPS, TRAIN, LIAR = 1500, 1000, "ridge/temperature"
FAULT = Fault(LIAR, "offset", 1200, 1300, size=3)


def stations(start=START, faults=(FAULT,), step=MINUTE):
    readings = station_network(STEPS, step=step, start=start, stations=3, faults=faults)
    frame = pl.from_numpy(readings.value.reshape(STEPS, -1), [one.name for one in readings.series], orient="row")
    return frame.insert_column(0, pl.Series("time", np.unique(readings.time)).cast(pl.Datetime("ms", "UTC")))


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def alerts_in(folder):
    return [json.loads(line) for line in (folder / "alerts.jsonl").read_text().splitlines()]


def on_the_fault(folder):
    start, stop = (iso(START + row * MINUTE) for row in (FAULT.start, FAULT.stop))
    return [one for one in alerts_in(folder) if one["series"] == LIAR and start <= one["fired"] < stop]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """A folder with stations.csv, and the command's results in `out`."""
    folder = tmp_path_factory.mktemp("trial")
    stations().write_csv(folder / "stations.csv")
    done = grangerd("backtest", "stations.csv", "--train", TRAIN, "--out", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"\d+ alerts? in 1,500 steps of 15 series. See out/report.html\n", done.stdout)
    return folder


def test_the_command_names_the_lying_sensor_in_every_output(trial):
    out = trial / "out"
    assert sorted(path.name for path in out.iterdir()) == sorted(OUTPUTS)
    [alert] = on_the_fault(out)
    assert {"kind", "since", "resolved", "observed", "expected", "witnesses", "summary"} < alert.keys()

    header, *scores = rows(out / "scores.csv")
    assert (header, len(scores), scores[0][0]) == (["time", "score", "alarm"], STEPS, "2026-01-01T00:00:00Z")
    assert {row[2] for row in scores[:TRAIN]} == {"0"}
    assert [row[2] for row in scores if row[0] == alert["fired"]] == ["1"]

    header, *scores = rows(out / "series-scores.csv")
    assert header == stations().columns
    assert header[1 + np.array(scores[FAULT.start + 10][1:], float).argmax()] == LIAR
    assert f">{LIAR}</a></h3>" in (out / "report.html").read_text()


def test_paths_frames_and_arrays_give_the_commands_alerts(trial, tmp_path):
    expected, frame = alerts_in(trial / "out"), stations()
    for data in (str(trial / "stations.csv"), [trial / "stations.csv"], frame):
        assert json.loads(json.dumps([one.as_json() for one in monitor.backtest(data, train=TRAIN).alerts])) == expected
    result = monitor.backtest(frame.drop("time").to_numpy(), train=TRAIN, out=tmp_path)
    column = frame.columns.index(LIAR) - 1
    assert result.series_scores[FAULT.start + 10].argmax() == column
    evidence = [result.traces[one.name].score[FAULT.start + 50] for one in result.snapshot.series]
    assert np.argmax(evidence) == column and max(evidence) == pytest.approx(result.evidence[FAULT.start + 50])
    assert len(alerts_in(tmp_path)) == len(result.alerts)


def test_a_frames_stamps_are_read_in_the_given_zone_as_a_files_are(tmp_path):
    frame = stations().head(30).with_columns(pl.col("time").dt.replace_time_zone(None))
    frame.write_csv(file := tmp_path / "local.csv")
    assert [monitor.backtest(data, timezone="Europe/Berlin").time[0] for data in (file, frame)] == [START - HOUR] * 2


def test_step_and_budget_reach_the_engine():
    strict, lax = (monitor.backtest(stations(faults=()), step="2m", budget=budget) for budget in (0.01, 5000))
    assert set(np.diff(strict.time)) == {2 * MINUTE}
    assert np.nanmean(lax.evidence) > np.nanmean(strict.evidence)


@pytest.mark.parametrize("steps", [1, 30])
def test_too_short_a_history_is_not_passed_off_as_a_quiet_one(steps, tmp_path):
    assert monitor.backtest(stations().head(steps), out=tmp_path).alerts == ()
    assert "15 of 15 series had not learned enough" in (tmp_path / "report.html").read_text()


def test_a_train_longer_than_the_history_is_named_as_the_cause(tmp_path):
    assert monitor.backtest(stations(), train=10**6, out=tmp_path).alerts == ()
    assert "All the history went to teaching" in (tmp_path / "report.html").read_text()


def test_users_names_are_safe_in_a_spreadsheet(tmp_path):
    write_outputs(backtest_of([*ODD_NAMES, "time"], 200, 1), tmp_path, [], EngineSettings(), [])
    safe = ["'=SUM(A1)" if name.startswith("=") else name for name in ODD_NAMES]
    assert rows(tmp_path / "series-scores.csv")[0] == ["time", *safe, "time_"]
    assert alerts_in(tmp_path)[0]["series"] == ODD_NAMES[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"step": "5"}, "step: '5' is not a duration"),
        ({"budget": 0}, "budget must be greater than 0"),
        ({"train": -1}, "train: -1"),
        ({"timezone": "Mars"}, "timezone: 'Mars' is not a time zone"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        monitor.backtest(stations().head(9), **options)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("stations.csv --out stations.csv", "cannot write the results there"),
        ("out/scores.csv --out out", "would overwrite this input"),
        ("stations.csv --out out --warm", "--warm needs --config"),
    ],
)
def test_a_bad_command_gets_one_message_and_changes_nothing(trial, words, cause):
    before = {path: path.read_bytes() for path in trial.rglob("*.*")}
    done = grangerd("backtest", *words.split(), cwd=trial)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and cause in done.stderr
    assert before == {path: path.read_bytes() for path in trial.rglob("*.*")}


def test_the_daemons_marks_apply(trial, tmp_path):
    (config := tmp_path / "grangerd.toml").write_text('state_dir = "state"\n[[file]]\npath = "live.csv"\n')
    add_mark(tmp_path / "state", Mark("ignore", "ridge/*", START + 1190 * MINUTE, START + 1320 * MINUTE))
    done = grangerd("backtest", trial / "stations.csv", "--config", config, "--train", TRAIN, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert on_the_fault(trial / "out") and not on_the_fault(tmp_path / "out")


def test_a_warmed_daemon_watches_from_its_start_and_status_follows_it(tmp_path):
    port, config = free_port(), tmp_path / "grangerd.toml"
    config.write_text(
        f'state_dir = "state"\n[web]\nlisten = "127.0.0.1:{port}"\n[ingest]\naliases = {{ ridge = "hill" }}\n'
        '[[file]]\npath = "live.csv"\n'
    )
    # Hourly, so that nothing falls silent however slow this machine is.
    history = stations(now() - (STEPS - 1) * HOUR, [Fault(LIAR, "offset", STEPS - 30, STEPS, size=3)], HOUR)
    history.write_csv(tmp_path / "history.csv")
    (tmp_path / "live.csv").write_text("")
    warm = [
        "backtest",
        tmp_path / "history.csv",
        "--config",
        config,
        "--train",
        TRAIN,
        "--warm",
        "--out",
        tmp_path / "out",
    ]
    done = grangerd(*warm)
    assert done.returncode == 0, done.stderr
    assert len(StoreReader(tmp_path / "state").read()) == STEPS * 15
    [known] = [
        one for one in alerts_in(tmp_path / "out") if one["series"] == "hill/temperature" and not one["resolved"]
    ]

    client = HttpClient(f"http://127.0.0.1:{port}")
    with running([*GRANGERD, "run", "--config", config], tmp_path / "log", port):
        wait_for(lambda: client.request("GET", "/-/ready").ok, 200, "the daemon")
        live = grangerd("status", "--config", config, "--json")
        refits = re.search(r"(?m)^grangerd_refits_total (.*)", client.request("GET", "/metrics").body.decode())[1]
        assert float(refits) <= 1, (tmp_path / "log").read_text()  # learning anew takes many
        assert grangerd(*warm).returncode == 2
    stopped = grangerd("status", "--config", config, "--json")
    assert (live.returncode, stopped.returncode) == (0, 1)
    for report in (json.loads(live.stdout), json.loads(stopped.stdout)):
        assert [one["state"] for one in report["series"]] == ["watched"] * 15
        assert (known["series"], known["fired"]) in [(one["series"], one["fired"]) for one in report["alerts"]]
    text = grangerd("status", "--config", config).stdout
    assert text.startswith("grangerd is not answering") and re.search(r"hill/temperature +alerting", text)
