import numpy as np
import pytest

from monitor.models.data.kinds import infer_kind
from tests.models.networks import autoregression

N = 1500
rng = np.random.default_rng(0)
slow = autoregression(rng, N, 0.99)
rain = rng.gamma(1, 1, N).round(1) * (rng.random(N) < 0.1)


def glitched(values, code):
    return np.where(np.arange(N) % 300 == 150, code, values)


CASES = {
    "temperature": (slow, "gauge"),
    "humidity": (np.round(60 + slow), "gauge"),
    "setpoint": (np.where(np.arange(N) < 700, 19, 20), "gauge"),
    "near 350": (350 + slow / 5, "gauge"),
    "co2": (glitched(rng.gamma(3, 3, N), 850), "gauge"),
    "heater": (np.where(np.arange(N) % 20 < 9, 350 + rng.normal(size=N), 6.5), "gauge"),
    "tank": (50 + 40 * np.sin(np.arange(N) / 400), "gauge"),
    "visitors": (rng.poisson(3, N), "count"),
    "packets": (glitched(rng.poisson(5000, N), -999), "count"),
    "door": (rng.random(N) < 0.1, "binary"),
    "pump": (glitched(rng.random(N) < 0.5, 255), "binary"),
    "bucket": (rain, "amount"),
    "rain": (np.zeros(N), "amount"),
    "rain_mm": (np.cumsum(rain * (rng.random(N) < 0.1)), "counter"),
    "meter": (glitched(np.cumsum(rng.gamma(2, 1, N)), 0), "counter"),
    "today": (rng.gamma(2, 1, N).reshape(-1, 100).cumsum(axis=1).ravel(), "counter"),
    "vane": (np.cumsum(rng.normal(0, 20, N)) % 360, "angle"),
    "mast/windDir": (200 + slow, "angle"),
    "heading": (5 * slow, "angle"),
    "direct_sun": (200 + slow, "gauge"),
    "nothing": (np.full(N, np.nan), "gauge"),
}


@pytest.mark.parametrize("name", CASES)
def test_kind(name):
    values, kind = CASES[name]
    values = values.astype(float)
    values[[7, 8, 400]] = np.nan, np.nan, np.inf
    assert infer_kind(values, name) == kind
