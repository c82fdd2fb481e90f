"""What the methods find in generated tables."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_moons

import monitor
from tests.clustering.tables import COLOURS, blobs, colours, mixed, nmi, rings, with_blanks

UNSTRUCTURED = {
    "uniform": lambda r, n: r.random((n, 2)),
    "gaussian": lambda r, n: r.normal(size=(n, 12)),
    "skewed": lambda r, n: r.lognormal(0, 1.5, (n, 3)),
    "correlated": lambda r, n: r.normal(size=(n, 1)) + 0.2 * r.normal(size=(n, 5)),
    "skewed and correlated": lambda r, n: np.exp(r.normal(size=(n, 1)) + 0.4 * r.normal(size=(n, 4))),
    "counts": lambda r, n: r.poisson([0.3, 1, 3, 20], (n, 4)),
    "mostly zero": lambda r, n: r.gamma(1, 3, (n, 3)) * (r.random((n, 3)) < 0.3),
    "heavy tails": lambda r, n: r.standard_t(3, (n, 3)),
    "categories": lambda r, n: {name: r.choice(list("abcd"), n) for name in "uvwxyz"},
}


@pytest.mark.parametrize("n", [60, 1500])
@pytest.mark.parametrize("kind", UNSTRUCTURED)
def test_no_structure_gives_one_cluster(kind, n):
    found = monitor.cluster(UNSTRUCTURED[kind](np.random.default_rng(n), n))
    assert len(found.clusters) == 1
    assert found.noise <= 0.05 * n
    assert "one cluster" in found.notes[0]
    assert len(found.outliers) <= (0.02 * n if kind == "heavy tails" else 1)


@pytest.mark.parametrize("n", [90, 700, 30_000])
def test_mixed_groups_are_found_at_any_size(n):
    frame, group = mixed(n)
    found = monitor.cluster(frame)
    assert len(found.clusters) == 3
    assert nmi(group, found.labels) > 0.9
    assert found.lengths[found.method] < found.lengths["one cluster"]


@pytest.mark.parametrize("method", ["auto", "clicot", "mdbscan", "itgc"])
def test_each_method_finds_plain_groups(method):
    frame, group = blobs([[0, 0], [9, 0], [4, 9]])
    found = monitor.cluster(frame, method=method)
    assert method in ("auto", found.method)
    assert len(found.clusters) == 3
    assert nmi(group, found.labels) > 0.9


@pytest.mark.parametrize("method", ["auto", "mdbscan"])
def test_rings_are_found(method):
    frame, group = rings()
    found = monitor.cluster(frame, method=method)
    assert found.method == "mdbscan"
    assert nmi(group, found.labels) > 0.95


def test_curved_clusters_survive_clutter_and_an_unrelated_category():
    random = np.random.default_rng(0)
    points, group = make_moons(1500, noise=0.05, random_state=0)
    points = np.r_[points, random.uniform([-1.3, -0.8], [2.3, 1.4], (150, 2))]
    found = monitor.cluster({"x": points[:, 0], "y": points[:, 1], "crew": random.choice(list("abc"), len(points))})
    assert len(found.clusters) == 2
    assert nmi(group, found.labels[:1500]) > 0.9
    assert (found.labels[1500:] == -1).mean() > 0.5


def test_records_beyond_the_sample_join_curved_clusters():
    frame, group = rings(6000)
    assert nmi(group, monitor.cluster(frame, sample=1000).labels) > 0.95


def test_a_lattice_of_groups_is_found_though_no_halving_pays():
    frame, group = blobs([[7 * i, 7 * j] for i in range(4) for j in range(4)], n=1200)
    assert nmi(group, monitor.cluster(frame).labels) > 0.97


def test_a_few_records_with_many_numbers():
    frame, group = blobs(np.random.default_rng(1).normal(0, 5, (3, 20)), n=18)
    assert nmi(group, monitor.cluster(frame).labels) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_gap_parts_two_wide_groups(seed):
    random = np.random.default_rng(seed)
    group = random.integers(0, 2, 1000)
    along = np.abs(group - random.random(1000) ** 0.7)  # each is densest at the end where the other is thinnest
    across = (2 * group - 1) * (0.07 + random.random(1000) ** 1.2)
    assert nmi(group, monitor.cluster(np.c_[across, along]).labels) > 0.95


def test_many_small_classes_are_told_apart_by_many_weak_categories():
    random = np.random.default_rng(0)
    group, odds = np.arange(180) % 15, random.beta(0.4, 0.4, (30, 15))
    found = monitor.cluster(
        {f"c{i}": np.where(random.random(180) < one[group], "y", "n") for i, one in enumerate(odds)}
    )
    assert len(found.clusters) >= 14 and nmi(group, found.labels) > 0.95


def test_a_value_that_does_not_fit_the_others_of_its_record_is_an_outlier():
    random = np.random.default_rng(0)
    load = random.normal(50, 10, 1500)
    load[7] = 60
    current = np.where(np.arange(1500) == 7, 80, 2 * load + random.normal(0, 1, 1500))
    (odd,) = monitor.cluster({"load": load, "current": current}).outliers
    assert odd.row == 7 and odd.usual == pytest.approx({"load": 40, "current": 120}[odd.column], rel=0.05)


@pytest.mark.filterwarnings("error")
def test_no_value_is_too_large():
    frame, group = mixed(200)
    frame[5, "temperature"], frame[6, "temperature"], frame[9, "load"] = 1.7e308, -1.7e308, -1e200
    found = monitor.cluster(frame)
    assert nmi(group, found.labels) > 0.85 and {one.row for one in found.outliers} == {5, 6, 9}


def test_a_group_too_rare_for_the_sample_is_found():
    frame, group = blobs([[0] * 6] * 500 + [[5] * 6] * 500 + [[20, -20, 0, 9, 0, 0]], n=60_000)
    labels = monitor.cluster(frame).labels
    assert set(labels[group == 1000]) == {2}
    assert (labels == 2).sum() == (group == 1000).sum()


def test_clusters_are_described_by_concepts():
    frame, group = colours()
    found = monitor.cluster(frame, hierarchy=COLOURS)
    assert nmi(group, found.labels) > 0.95
    said = sorted(trait.text for one in found.clusters for trait in one.traits if trait.column == "color")
    assert said == ["cyan (100%)", "green (100%)", "pink (100%)"]


def test_a_category_that_shifts_every_group_alike_does_not_split_them():
    frame, group = blobs([[0, 0, 0], [12, 0, 0], [0, 12, 0]], n=900)
    weekend = np.random.default_rng(5).random(900) < 0.4
    frame = frame.with_columns(pl.col("column_2") + 4 * weekend, day=np.where(weekend, "weekend", "weekday"))
    found = monitor.cluster(frame, sample=700)
    assert nmi(group, found.labels) > 0.97
    assert "day shifts the numbers alike" in found.notes[0]


def test_blanks_neither_split_nor_hide_groups():
    frame, group = mixed()
    found = monitor.cluster(with_blanks(frame, 0.12))
    assert len(found.clusters) == 3
    assert nmi(group, found.labels) > 0.85


def test_devices_with_different_columns_form_groups():
    random = np.random.default_rng(0)
    group = random.integers(0, 3, 700)
    values = np.where(np.arange(12) // 4 == group[:, None], random.normal(size=(700, 12)), np.nan)
    assert nmi(group, monitor.cluster(values).labels) > 0.97


def test_a_group_around_north_stays_whole():
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 700)
    found = monitor.cluster({"wind_dir": random.normal(180 * group, 15) % 360, "speed": random.normal(size=700)})
    assert found.types["wind_dir"] == "cyclical"
    assert nmi(group, found.labels) > 0.97


def test_glitches_are_the_outliers_and_harm_nothing():
    frame, group = mixed()
    frame[5, "temperature"], frame[9, "load"] = -3e6, 1e30
    found = monitor.cluster(frame)
    assert next(one for one in found.outliers if one.row == 9).usual < 15
    assert nmi(group, found.labels) > 0.9
    assert {(one.record, one.reason.split(", usually ")[0]) for one in found.outliers} == {
        ("row 6", "temperature -3000000"),
        ("row 10", "load 1e+30"),
    }


@pytest.mark.parametrize("make", [mixed, rings, lambda: mixed(150), lambda: mixed(5000)])
def test_units_names_and_column_order_change_nothing(make):
    frame, _ = make()
    other = frame.with_columns(pl.selectors.float() * 1.8 + 32)[frame.columns[::-1]]
    other.columns = [f"c{i}" for i in range(other.width)]
    first, second = monitor.cluster(frame), monitor.cluster(other)
    assert np.array_equal(first.labels, second.labels)
    assert np.allclose(first.bits, second.bits, atol=0.01)


def test_row_order_does_not_change_the_groups():
    frame, _ = mixed()
    assert nmi(monitor.cluster(frame).labels, monitor.cluster(frame.reverse()).labels[::-1]) == pytest.approx(1)


def test_few_distinct_records_give_no_more_clusters_than_there_are():
    kind = np.arange(60) % 4
    columns = {"a": np.array([1.5, 7, 2.25, 30])[kind], "b": np.array([10.0, 40, 20, 25])[kind]}
    frame = with_blanks(pl.DataFrame(columns | {"c": np.array(list("wxyz"))[kind]}), 0.05)
    asked = monitor.cluster(frame, clusters=7)
    assert [one.size for one in asked.clusters] == [15] * 4
    assert "only 4 distinct" in asked.notes[0]
    assert np.array_equal(asked.labels, monitor.cluster(frame, clusters=7).labels)
    assert nmi(kind, monitor.cluster(frame).labels) == pytest.approx(1)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_number_of_clusters_can_be_forced(count):
    assert len(monitor.cluster(mixed()[0], clusters=count).clusters) == count
