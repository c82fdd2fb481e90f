import sys

import pytest

from monitor.cli.main import main


@pytest.fixture
def grangerd(monkeypatch, capsys):
    """Runs the command in this process; gives its exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["grangerd", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
