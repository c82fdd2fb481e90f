"""Joining parts that disagree on whether a series is text."""

import numpy as np
import pytest

from connectors.core.readings import Readings
from connectors.core.series import Series
from tests.support.tables import by_series


def joined(*parts):
    readings = [
        Readings.from_rows([series], np.arange(len(values)) + 10 * at, np.array(values, float).reshape(-1, 1))
        for at, (series, values) in enumerate(parts)
    ]
    return {name: [value for _, value in rows] for name, rows in by_series(Readings.join(readings)).items()}


@pytest.mark.parametrize("order", [1, -1])
def test_text_goes_beside_numbers(order):
    parts = [(Series("a"), [21.5, 0]), (Series("a", states=("fault", "ok")), [1, 0])]
    assert joined(*parts[::order]) == {"a": [21.5, 0], "a/text": ["ok", "fault"]}


def test_a_switch_takes_on_further_states():
    parts = (Series("a", kind="binary"), [1, 0]), (Series("a", states=("off", "on", "heat")), [2])
    assert joined(*parts) == {"a": ["on", "off", "heat"]}


def test_states_keep_their_meaning():
    parts = (Series("a", states=("x", "y")), [1]), (Series("a", states=("z", "x")), [0, 1])
    assert joined(*parts) == {"a": ["y", "z", "x"]}


def test_a_series_that_is_only_listed_has_no_type():
    text = Series("a", states=("idle",))
    assert joined((Series("a"), []), (text, [0])) == {"a": ["idle"]}
    assert joined((Series("a"), [3]), (text, [])) == {"a": [3]}
