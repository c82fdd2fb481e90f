from importlib.metadata import version

from tests.support.programs import grangerd


def test_the_version_is_shown():
    done = grangerd("--version")
    assert (done.returncode, done.stdout) == (0, f"grangerd {version('grangerd')}\n")


def test_no_command_has_its_summary_cut_short():
    summaries = grangerd("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert summaries and not [one for one in summaries if one.endswith("...")]
