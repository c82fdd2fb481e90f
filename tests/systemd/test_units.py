import subprocess
from pathlib import Path

import pytest

from tests.support.programs import program

UNITS = Path(__file__).parents[2] / "systemd"


def analyze(*words):
    return subprocess.run([program("systemd-analyze"), *map(str, words)], capture_output=True, text=True)


@pytest.mark.parametrize("unit", ["grangerd.service", "grangerd-cluster.service", "grangerd-cluster.timer"])
def test_unit_verifies_cleanly(unit):
    result = analyze("verify", "--recursive-errors=no", UNITS / unit)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.parametrize("unit", ["grangerd.service", "grangerd-cluster.service"])
def test_exposure_is_at_most_two(unit):
    result = analyze("security", "--offline=true", "--threshold=20", UNITS / unit)
    assert result.returncode == 0, result.stdout


def test_both_services_have_the_same_sandbox():
    def sandbox(unit):
        return (UNITS / unit).read_text().partition("User=")[2].partition("[Install]")[0].strip()

    assert sandbox("grangerd.service") == sandbox("grangerd-cluster.service") != ""
