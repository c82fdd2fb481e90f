import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from connectors.core.exceptions import InputError
from monitor.config import Config, load_config
from monitor.config.keys import all_keys
from monitor.engine.settings import EngineSettings
from tests.support.programs import free_port, grangerd

ROOT = Path(__file__).parents[2]
MQTT = '[[mqtt]]\nurl = "mqtt://127.0.0.1:1883"\n'


@pytest.fixture
def write(tmp_path):
    def write(text):
        path = tmp_path / "grangerd.toml"
        path.write_bytes(text.encode())
        return path

    return write


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_config(path, to_run=True)
    return str(caught.value)


def test_settings_are_frozen_and_paths_start_at_the_file(write, tmp_path):
    config = load_config(write('state_dir = "s"\nstep = "1m"\n[model]\nwindow = "14d"\n[[file]]\npath = "l/*.csv"'))
    assert config.state_dir == tmp_path / "s"
    assert config.file[0].path == tmp_path / "l/*.csv"
    assert config.engine == EngineSettings(step="1m", model={"window": "14d"})
    with pytest.raises(ValidationError):
        config.step = 1


def test_default_state_folder(write, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert load_config(write(MQTT)).state_dir == Path("/data/grangerd")
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/a:/var/lib/b")
    assert load_config(write(MQTT)).state_dir == Path("/var/lib/a")


def test_sources_inherit_a_zone_only_if_one_is_set(write):
    files = '[[file]]\npath = "a"\n[[file]]\npath = "b"\ntimezone = "Asia/Tokyo"\n'
    config = load_config(write(f'timezone = "Europe/Berlin"\n{MQTT}{files}'))
    assert [source.timezone for source in config.sources] == ["Europe/Berlin", "Europe/Berlin", "Asia/Tokyo"]
    assert load_config(write(MQTT)).mqtt[0].timezone is None


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f'{MQTT}\n# a note\ntopic = ["a"]', 5, "unknown key mqtt.topic; did you mean topics?"),
        (f'{MQTT}topics = [\n  "a=b",\n  "c",\n]\n[[mqtt]]\nurll = "x"', 8, "did you mean url?"),
        (f"{MQTT}[alertmanger]\nurls = []", 3, "did you mean alertmanager?"),
        (f'{MQTT}step = "1m"', 3, "at the top of the file"),
        (f'window = "1d"\n{MQTT}', 1, "it belongs under [model]"),
        (f"{MQTT}[web]\nxyzzy = 1", 4, "the keys here are listen"),
        (f'{MQTT}[model]\nmethod = "ITHG"', 4, "did you mean 'itgh'?"),
        (f'model.lags = "many"\n{MQTT}', 1, "model.lags must be a whole number"),
        (f"\nmodel = {{ lags = 0 }}\n{MQTT}", 2, "model.lags must be greater than or equal to 1"),
        (f"step = 60\n{MQTT}", 1, "not a duration"),
        (f'refit_timeout = "5ms"\n{MQTT}', 1, "at least 1s"),
        (f"\nstep = 1m\n{MQTT}", 2, "quotes"),
        (f'{MQTT}topics = "a/#"', 3, "topics = [...]"),
        ('\n[mqtt]\nurl = "mqtt://127.0.0.1"', 2, "write [[mqtt]]"),
        (f"{MQTT}[[web]]", 3, "write [web]"),
        (f'{MQTT}[[mqtt]]\ntopics = ["a"]', 3, "mqtt.url is required"),
        (f'{MQTT}name = """\nstep = 1\n[web]\n"""\nkeepalive = "x"', 7, "mqtt.keepalive"),
        (f'{MQTT}[cluster.columns.wind]\ntype = "cyclical"\nperiode = 360', 5, "did you mean period?"),
        (f'{MQTT}[alertmanager]\nurls = ["http://127.0.0.1"]\nlabels = {{ a-b = "c" }}', 5, "not a label name"),
        (f'{MQTT}username = "u"\npassword_file = "absent"', 4, "cannot read mqtt.password_file"),
        ('\n[[mqtt]]\nurl = "mqtts://127.0.0.1"\nca_file = "grangerd.toml"', 2, "cannot load the certificate"),
        (f'step =\xa0"1m"\n{MQTT}', 1, "no-break space"),
        (f"{MQTT}{MQTT}", 3, "name"),
        (f'{MQTT}topics = ["a"', 3, "not valid TOML"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_mistake_is_named_with_its_line(write, text, line, cause, line_end):
    path = write("\ufeff" + text.replace("\n", line_end))
    message = refusal(path)
    assert message.startswith(f"{path}, line {line}: ")
    assert cause in message
    assert "\n" not in message


@pytest.mark.parametrize(
    "text",
    [
        f'{MQTT}password = "hunter2"',
        f"{MQTT}password = hunter2",
        f'{MQTT}username = "u"\npassword_file = "hunter2"',
        '[[mqtt]]\nurl = "tcp://user:hunter2@127.0.0.1"',
        '[[mqtt]]\nurl = "mqtt://user:a/hunter2@127.0.0.1"',
        '[[mqtt]]\nurl = ["mqtt://user:hunter2@127.0.0.1"]',
        f'{MQTT}[alertmanager]\nurls = ["user:hunter2@127.0.0.1"]',
        f'{MQTT}[alertmanager]\nurls = "http://user:hunter2@127.0.0.1"',
        '[[mqtt]]\nurl = "mqtt://user:hunter2@127.0.0.1"\n' * 2,
    ],
)
def test_no_message_holds_a_secret(write, text):
    assert "hunter2" not in refusal(write(text))


def test_files_that_are_no_config(write, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.toml")
    assert "no source" in refusal(write(""))
    assert "nested too deeply" in refusal(write("a = " + "[" * 5000))
    assert "larger than" in refusal(write("#" * 5_000_000))
    (tmp_path / "wide.toml").write_text(MQTT, encoding="utf-16")
    assert "UTF-8" in refusal(tmp_path / "wide.toml")


VALUES = ["1", "-1", "nan", '""', '"a"', '"1m"', "true", "[]", "[1]", '["a"]', "[[1]]", "{}", "{a=1}", "2026-01-01"]


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([key for key in all_keys(Config) if len(key) <= 2]), st.sampled_from(VALUES), st.booleans())
def test_any_value_gives_settings_or_a_refusal(write, key, value, several):
    header = "" if len(key) == 1 else f"[[{key[0]}]]" if several else f"[{key[0]}]"
    with suppress(InputError):
        assert isinstance(load_config(write(f"{header}\n{key[-1]} = {value}")), Config)


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_examples_pass_the_check(path):
    result = grangerd("check", "--config", path)
    assert result.returncode == 0, result.stderr


def test_check_refuses_with_one_line(write):
    result = grangerd("check", "--config", write(f"{MQTT}topcs = []"))
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_a_refusal_spells_out_control_characters(tmp_path):
    result = grangerd("check", "--config", tmp_path / "a\x1b[2J\nb")
    assert result.returncode == 2 and "a\\x1b[2J\\nb: cannot read" in result.stderr


@pytest.mark.parametrize("words", [["--help"], ["check", "--config", ROOT / "configs/home-automation.toml"]])
def test_quick_commands_load_no_heavy_library(words):
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "monitor", *words], capture_output=True)
    assert result.returncode == 0
    loaded = set(re.findall(r"\| +(\w+)", result.stderr.decode()))
    assert not loaded & {"numpy", "numba", "polars", "scipy", "apscheduler", "jinja2", "prometheus_client"}


def test_the_reference_lists_exactly_the_keys():
    documented, table = set(), ()
    for line in (ROOT / "docs/settings.md").read_text().splitlines():
        if heading := re.match(r"#+ (?:`\[+([\w.]+)\]+`)?", line):
            table = tuple(heading[1].replace("NAME", "*").split(".")) if heading[1] else ()
            documented.add(table[:-1] if table[-1:] == ("*",) else table)
        elif line.startswith("| `"):
            documented |= {(*table, key) for key in re.findall(r"`(\w+)`", line.split("|")[1])}
    assert documented - {()} == set(all_keys(Config))


@pytest.mark.parametrize("key", ["hierarchy", "metadata"])
def test_a_missing_file_for_clustering_is_found_before_its_first_run(write, key):
    assert f"line 4: cannot read cluster.{key}: No such file" in refusal(write(MQTT + f'[cluster]\n{key} = "gone"'))


def test_check_names_a_failing_prometheus_once(write):
    url = f"http://127.0.0.1:{free_port()}"
    done = grangerd("check", "--connect", "--config", write(f'[[prometheus]]\nurl = "{url}"\nqueries = ["up"]'))
    assert done.returncode == 1 and f"FAILED {url}: " in done.stdout and done.stdout.count(url) == 1


def test_check_tries_the_scheduler(write, tmp_path):
    (tmp_path / "log.csv").write_text("time,flow\n2026-01-01T00:00Z,1\n")
    address = f"tcp://127.0.0.1:{free_port()}"
    done = grangerd("check", "--connect", "--config", write(f'scheduler = "{address}"\n[[file]]\npath = "log.csv"'))
    assert done.returncode == 1 and f"FAILED {address}" in done.stdout and "ok     " in done.stdout
