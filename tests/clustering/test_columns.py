"""Attribute types, hierarchies, preprocessing and the scores against known classes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import monitor
from connectors.core.exceptions import InputError
from monitor.analysis.clustering.columns.hierarchy import nested_columns, parse_hierarchies, path_hierarchy
from monitor.analysis.clustering.columns.reshaping import discretise
from monitor.analysis.clustering.descriptions.agreement import agreement
from monitor.analysis.clustering.subsets import sample_rows
from tests.clustering.tables import mixed, nmi


def test_types_are_inferred_and_useless_columns_set_aside():
    random, n = np.random.default_rng(0), 700
    celsius = random.normal(5, 8, n)
    frame = {
        "serial": [f"M-{i}" for i in range(n)],
        "line": np.arange(n) + 1,
        "seen": np.arange(n).astype("M8[h]").astype("M8[ms]"),
        "firmware": ["1.2"] * n,
        "celsius": celsius,
        "fahrenheit": celsius * 1.8 + 32,
        "power": random.gamma(2, 5, n),
        "wind direction": random.uniform(0, 360, n),
        "risk": random.choice(["Low", "Medium", "High"], n),
        "tripped": (random.random(n) < 0.05).astype(int),
        "faultCode": random.choice([3, 17, 404], n),
        "colour": random.choice(["red", "blue"], n),
    }
    found = monitor.cluster(frame)
    assert found.types == {
        "celsius": "interval",
        "power": "ratio",
        "wind direction": "cyclical",
        "risk": "ordinal",
        "tripped": "asymmetric",
        "faultCode": "nominal",
        "colour": "nominal",
    }
    assert found.set_aside == {
        "serial": "an identifier",
        "line": "an identifier",
        "seen": "a time",
        "firmware": "constant",
        "fahrenheit": "a copy of celsius",
    }
    assert found.clusters[0].members[0] == "M-0"


@pytest.mark.parametrize("filler", [np.nan, 0.0])
@pytest.mark.parametrize("seed", range(3))
def test_mostly_blank_or_zero_columns_are_no_copies_of_unrelated_ones(seed, filler):
    values = np.random.default_rng(seed).normal(size=(500, 4))
    values[50:, 1:] = filler
    values[:, 3] = values[:, 2] * 10
    found = monitor.cluster(values, method="clicot")
    assert found.set_aside == {"3": "a copy of 2"}
    assert filler == 0 or len(found.clusters) == 1


def test_types_can_be_overridden():
    frame, group = mixed()
    types = {"starts": "ordinal", "Mode": "ordinal:idle,run,boost", "temperature": "cyclical:60"}
    found = monitor.cluster(frame, types=types)
    assert [found.types[name] for name in ("starts", "mode", "temperature")] == ["ordinal", "ordinal", "cyclical"]
    assert nmi(group, found.labels) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"mode": "ratio"}}, "cannot be ratio: it holds text"),
        ({"types": {"mode": "ordinal:idle,run"}}, "needs 'boost' in its order"),
        ({"types": {"mode": "asymmetric"}}, "3 values, not two"),
        ({"types": {"load": "cyclical"}}, "needs its period"),
        ({"types": {"load": "fuzzy"}}, "column 'load': type"),
        ({"ignore": ["loads"]}, "did you mean 'load'"),
        ({"ignore": mixed(9)[0].columns}, "no column is left"),
        ({"method": "kmeans"}, "method"),
        ({"discretise": "supervised"}, "--stratify"),
        ({"hierarchy": {"colour": {"a": ["b"]}}}, "no column 'colour'"),
        ({"hierarchy": {"mode": {"on": ["run"], "off": ["run"]}}}, "'run' under both on and off"),
        ({"hierarchy": {"on": ["run"]}}, "must stand under its column's name"),
        ({"hierarchy": {"mode": {"on": [["run"]]}}}, "must list values"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        monitor.cluster(mixed(60)[0], **options)


def test_hierarchies_come_from_tables_paths_and_nested_columns():
    nested = {"animal": {"mammal": {"pet": ["cat"], "wild": ["fox"]}, "bird": ["owl", 7.0]}}
    assert parse_hierarchies(nested)["animal"] == {
        "cat": ("mammal", "pet"),
        "fox": ("mammal", "wild"),
        "owl": ("bird",),
        "7": ("bird",),
    }
    assert path_hierarchy(["plant/hall/pump", "gate"]) == {"plant/hall/pump": ("plant/*", "plant/hall/*"), "gate": ()}
    sites = pl.DataFrame({"region": list("nnnnss"), "site": list("aabbcc"), "make": list("xyxyxy")})
    assert nested_columns(sites) == ({"site": {"a": ("n",), "b": ("n",), "c": ("s",)}}, ["region"])


def test_values_missing_from_a_hierarchy_are_noted():
    found = monitor.cluster(mixed()[0], hierarchy={"mode": {"working": ["RUN", "boost"]}})
    assert found.notes == ["the hierarchy of mode has no concept for idle"]


@pytest.mark.parametrize(
    "options",
    [
        {"pca": 0.99},
        {"binarise": True},
        {"drop_redundant": True},
        {"sample": 300, "stratify": "mode"},
        {"discretise": "width", "bins": 8},
        {"discretise": "frequency", "bins": 6},
        {"discretise": "kmeans"},
        {"discretise": "supervised", "stratify": "mode", "bins": 3},
    ],
)
def test_preprocessing_keeps_the_groups_and_the_users_columns(options):
    frame, group = mixed()
    found = monitor.cluster(frame, **options)
    assert nmi(group, found.labels) > 0.55
    assert {trait.column for one in found.clusters for trait in one.traits} <= set(frame.columns)


def test_near_copies_are_dropped_when_asked():
    frame = mixed()[0].with_columns(backup=pl.col("temperature") + np.random.default_rng(1).normal(0, 0.3, 700))
    (why,) = monitor.cluster(frame, drop_redundant=True).set_aside.values()
    assert why in ("redundant beside temperature", "redundant beside backup")


def test_binning():
    values, every = np.array([0, 1, 2, 3, 10, 11, 12, 30, np.nan]), np.arange(9)
    assert discretise(values, "width", 3, every)[:-1].tolist() == [0, 0, 0, 0, 1, 1, 1, 2]
    assert discretise(values, "frequency", 2, every)[:-1].tolist() == [0] * 4 + [1] * 4
    by_class = discretise(values, "supervised", 2, every, pl.Series(list("aabbbbbbb")))
    assert by_class[:-1].tolist() == [0, 0] + [1] * 6
    assert np.isnan(by_class[-1])


def test_a_stratified_sample_keeps_proportions():
    strata = pl.Series(["rare"] * 50 + ["usual"] * 950)
    assert (strata[sample_rows(1000, 100, strata)] == "rare").sum() == 5


def test_agreement_on_a_worked_example():
    # Of 15 pairs, 7 share a cluster, 6 share a class, and 4 share both.
    scores = agreement(np.array([0, 0, 0, 0, 1, 1, 1]), pl.Series([*"aaabbb", None]))
    expected = {"nmi": 0.4791, "rand": 10 / 15, "precision": 4 / 7, "recall": 4 / 6, "f": 8 / 13}
    assert scores == pytest.approx(expected, abs=1e-4)


def test_category_utility_of_two_pure_clusters():
    frame = pd.DataFrame({"a": list("xy") * 30, "b": list("uv") * 30, "c": list("pq") * 30, "class": [1, 2] * 30})
    found = monitor.cluster(frame, truth="class")
    assert found.agreement["category_utility"] == pytest.approx(3 * 0.5 / 2)
    assert found.agreement["nmi"] == pytest.approx(1)
    assert "class" not in found.types


NUMBERS = st.one_of(st.none(), st.sampled_from([0.0, 1.0, 2.0]), st.floats())
WORDS = st.sampled_from([None, "", "a", "b", "a/b", "(other)"])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS, WORDS), min_size=1, max_size=14),
    st.sampled_from(["auto", "clicot", "mdbscan"]),
)
def test_any_small_table_gets_a_label_for_each_row(rows, method):
    frame = pl.DataFrame(rows, {"a": pl.Float64, "b": pl.Float64, "hour": pl.Float64, "d": pl.String}, orient="row")
    found = monitor.cluster(frame, method=method)
    assert len(found.labels) == len(rows) == sum(one.size for one in found.clusters) + found.noise
    assert np.isfinite(found.bits).all()
