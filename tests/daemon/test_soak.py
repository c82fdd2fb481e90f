from tests.daemon.soak import EVENTS, IMPATIENT, Soak


def test_bad_luck_loses_no_reading_and_hides_no_fault(tmp_path):
    outcome = Soak(tmp_path, seed=1, flood=1000, program=IMPATIENT).run(len(EVENTS))
    assert (outcome.lost, outcome.extra) == ([], [])
    assert outcome.alert_rows is not None or outcome.health
    assert "Traceback" not in outcome.log
    assert "series='late/v' kind=silent" not in outcome.log
