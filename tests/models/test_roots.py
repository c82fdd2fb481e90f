"""Which series are coded by a root, and that their readings can be had back."""

import numpy as np
import pytest

from connectors.core.series import Series
from monitor.models.data.encoding import Encoding, extended

RNG = np.random.default_rng(0)
WAVE = np.sin(np.arange(300) / 8)
COUNTS = RNG.poisson(20 * np.exp(1.5 * WAVE)).astype(float)


def is_rooted(encoding):
    return np.isfinite(encoding.knee[encoding.first]).tolist()


@pytest.mark.parametrize(
    ("name", "values", "rooted"),
    [
        ("bicycles", COUNTS, True),
        ("pm10", np.exp(2 + WAVE + RNG.normal(0, 0.2, 300)), True),
        ("tank", 3 + 2.5 * WAVE + RNG.normal(0, 0.05, 300), False),
        ("balance", COUNTS - 10, False),
        ("load", np.repeat(COUNTS[::12], 12), False),
        ("sunshine", COUNTS * (WAVE > -0.3), False),
        ("temperature", COUNTS / 10, False),
    ],
)
def test_only_what_scatters_more_as_it_rises_is_rooted(name, values, rooted):
    assert is_rooted(extended(Encoding(), [Series(name, kind="gauge")], values[:, None])) == [rooted]


def test_series_of_one_quantity_are_coded_alike_also_when_they_come_later():
    series = [Series(f"s{j}", kind="gauge", quantity="pm10") for j in range(4)]
    values = np.column_stack([COUNTS, COUNTS[::-1], 50 + WAVE, 60 + WAVE])
    first = extended(Encoding(), series[:3], values[:, :3])
    assert is_rooted(extended(first, series, values)) == [True] * 4


def test_any_reading_comes_back_from_its_root():
    encoding = extended(Encoding(), [Series("a", kind="count")], COUNTS[:, None])
    values = np.array([[-1e6], [-3], [0], [0.5], [70], [1e9]])
    coded = encoding.encode(values)
    assert (np.diff(coded[:, 0]) > 0).all()
    assert encoding.decode(coded, np.zeros((7, 1))) == pytest.approx(values, rel=1e-9, abs=1e-9)
