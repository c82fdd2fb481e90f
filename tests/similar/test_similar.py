"""The proximity measures on their textbook values, and `grangerd similar`."""

import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from connectors.core.series import Series
from monitor.analysis.proximity import distances, information
from monitor.analysis.proximity.attribute_types import has_true_zero


def vector(digits):
    return np.array([float(digit) for digit in digits])


@pytest.mark.parametrize(("order", "expected"), [(1, 6), (2, 5.099), (np.inf, 5)])
def test_minkowski(order, expected):
    assert distances.minkowski(vector("02"), vector("51"), order) == pytest.approx(expected, abs=1e-3)


def test_weighted_minkowski():
    assert distances.minkowski(vector("02"), vector("51"), 1, np.array([0.2, 3])) == pytest.approx(4)


@pytest.mark.parametrize(("point", "squared"), [((0, 1), 5), ((1.5, 1.5), 4)])
def test_mahalanobis(point, squared):
    precision = np.linalg.inv([[0.3, 0.2], [0.2, 0.3]])
    assert distances.mahalanobis(np.array([0.5, 0.5]), np.array(point), precision) ** 2 == pytest.approx(squared)


def test_matching_and_jaccard():
    x, y = vector("1000000000"), vector("0000001001")
    assert distances.simple_matching(x, y) == pytest.approx(0.7)
    assert distances.jaccard(x, y) == 0


def test_cosine():
    assert distances.cosine(vector("3205000200"), vector("1000000102")) == pytest.approx(0.3150, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "unit", "true"),
    [("a/Temp", "", False), ("air", "C", False), ("noise", "dB(A)", False), ("light", "photons", True),
     ("attempts", "", True), ("temple/flow", "l/s", True)],
)  # fmt: skip
def test_a_true_zero_is_known_by_unit_or_name(name, unit, true):
    assert has_true_zero(Series(name, unit), vector("123")) == true


def test_correlation_misses_a_parabola_that_mic_sees():
    x = np.arange(-3.0, 4)
    assert distances.correlation(x, x**2) == pytest.approx(0)
    x, unrelated = np.random.default_rng(0).normal(size=(2, 1000))
    assert information.maximal_information(x, x**2) > 0.85
    assert information.maximal_information(x, np.exp(x)) == pytest.approx(1)
    assert information.maximal_information(x, unrelated) < 0.2


def test_entropy_and_mutual_information():
    assert information.entropy(np.array([75, 15, 5, 0, 5])) == pytest.approx(1.1540, abs=1e-4)
    assert information.mutual_information(np.array([[5, 30, 10], [30, 20, 5]])) == pytest.approx(0.1624, abs=1e-4)


def test_the_best_cuts_are_those_of_an_exhaustive_search():
    counts = np.random.default_rng(0).integers(0, 9, (7, 3)).astype(float)
    naive = [
        max(
            information.mutual_information(np.add.reduceat(counts, [0, *cuts])) for cuts in combinations(range(1, 7), n)
        )
        for n in (1, 2, 3)
    ]
    assert information._best_cuts(counts, 4) == pytest.approx(naive)


def test_gower_skips_blanks_and_shared_absences():
    differences, absent = np.array([0.5, np.nan, 0, 1]), np.array([False, False, True, False])
    assert distances.gower(differences, absent) == pytest.approx(0.25)
    assert distances.gower(differences, absent, np.array([3.0, 1, 1, 1])) == pytest.approx(0.375)


@pytest.fixture
def file(tmp_path):
    random, n = np.random.default_rng(0), 24 * 30
    sun, weather = 10 * np.sin(2 * np.pi * np.arange(n) / 24), random.normal(size=n)
    on = random.random(n) < 0.3
    columns = {
        "time": np.datetime64("2026-03-01", "ms") + np.arange(n) * 3_600_000,
        "air": sun + weather,
        "sunlit": sun + random.normal(size=n),
        "shaded": 50 + 2 * weather + random.normal(0, 0.2, n),
        "changed": np.where(np.arange(n) < n - 100, random.normal(0, 7, n), sun + weather),
        "wind_dir": random.uniform(0, 360, n),
        "flat": np.full(n, 4.0),
        "pump": on.astype(int),
        "valve": (on ^ (random.random(n) < 0.1)).astype(int),
        "mode": np.where(on, "heating", "idle"),
        "backup mode": np.where(on | (np.arange(n) < 5), "heating", "idle"),
    }
    pl.DataFrame(columns).write_csv(tmp_path / "site.csv")
    return tmp_path / "site.csv"


@pytest.mark.parametrize(
    ("series", "options", "closest"),
    [
        ("air", [], "sunlit"),
        *(("air", ["--measure", name], "sunlit") for name in ("manhattan", "euclidean", "chebyshev", "gower", "mic")),
        ("air", ["--measure", "information"], "sunlit"),
        ("air", ["--deseason"], "shaded"),
        ("air", ["--deseason", "--measure", "mahalanobis"], "shaded"),
        ("air", ["--half-life", "6h"], "changed"),
        ("shaded", ["--measure", "euclidean", "--raw"], "flat"),
        *(("pump", ["--measure", name], "valve") for name in ("jaccard", "matching", "cosine")),
        ("mode", [], "pump"),
        ("mode", ["--measure", "matching"], "backup mode"),
    ],
)
def test_the_closest_series(grangerd, file, series, options, closest):
    code, out, err = grangerd("similar", file, series, "--format", "json", *options)
    assert code == 0, err
    assert json.loads(out)["matches"][0]["series"] == closest


def test_every_measure_at_once_with_reasons_for_the_gaps(grangerd, file):
    _, out, err = grangerd("similar", file, "air", "--measure", "all", "--top", "2")
    assert out.split("\n")[0].split()[:3] == ["series", "correlation", "manhattan"]
    assert len(out.splitlines()) == 3
    for reason in ("wind_dir: it is an angle", "no correlation for flat", "no cosine for air (interval)"):
        assert reason in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mode", "--measure", "euclidean"], "euclidean is meaningless for mode (nominal)"),
        (["wind_dir", "--measure", "correlation"], "Use one of: gower, information"),
        (["aire"], "'air'"),
        (["air", "--measure", "dtw"], "none of correlation"),
        (["air", "--half-life", "soon"], "not a duration"),
    ],
)
def test_refusals(grangerd, file, arguments, message):
    code, _, err = grangerd("similar", file, *arguments)
    assert code == 2 and message in err.splitlines()[-1]


def test_the_config_says_what_kind_a_series_is(grangerd, file, tmp_path):
    (config := tmp_path / "grangerd.toml").write_text('[[series]]\nmatch = "shaded"\nkind = "angle"')
    code, _, err = grangerd("similar", file, "shaded", "--measure", "correlation", "--config", config)
    assert code == 2 and "it is an angle" in err
