"""`grangerd cluster` on files."""

import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from connectors.core.exceptions import InputError
from monitor.analysis.clustering.job import cluster_into
from monitor.analysis.clustering.records.record_set import Records
from monitor.config.clustering import ClusterSettings
from tests.clustering.tables import colours, mixed, nmi


def results(folder):
    return json.loads((folder / "clusters.json").read_text()), pl.read_csv(folder / "labels.csv")


def test_a_table_with_a_hierarchy_and_known_classes(grangerd, tmp_path):
    frame, group = colours()
    frame.with_columns(kind=group, note=pl.col("x") > 9).write_csv(table := tmp_path / "t.csv")
    (trees := tmp_path / "h.toml").write_text(
        '[color]\ngreen = ["lime", "olive"]\n[color.warm]\npink = ["rose", "purple"]'
    )
    code, out, _ = grangerd(
        "cluster", table, "--hierarchy", trees, "--truth", "kind", "--ignore", "note", "--out", tmp_path
    )
    summary, labels = results(tmp_path)
    assert code == 0
    assert nmi(group, labels["cluster"]) == pytest.approx(summary["agreement"]["nmi"])
    assert summary["agreement"]["nmi"] > 0.95
    assert labels["row"].to_list() == list(range(1, 901))
    assert sum(one["size"] for one in summary["clusters"]) + summary["noise"] == summary["records"] == 900
    for words in ("3 clusters among 900 records", "color green (100%)", "Rand index", "Pairwise F", "Category utility"):
        assert words in out
    assert "y against x" in (tmp_path / "report.html").read_text()


def test_results_never_replace_an_input(tmp_path):
    frame, _ = mixed()
    frame.write_csv(table := tmp_path / "labels.csv")
    with pytest.raises(InputError, match="would overwrite this input"):
        cluster_into(tmp_path, Records(frame), ClusterSettings(), inputs=[table])
    assert pl.read_csv(table).columns == frame.columns


def test_ids_stay_when_sizes_change_and_movers_are_listed(grangerd, tmp_path):
    frame, group = mixed()
    frame = frame.with_columns(machine=pl.Series([f"=m{i}" for i in range(700)]))
    frame.write_csv(table := tmp_path / "t.csv")
    grangerd("cluster", table, "--out", tmp_path)
    _, before = results(tmp_path)
    assert before["record"][0] == "'=m0"  # no formula for a spreadsheet

    largest = (before["cluster"] == 0).to_numpy()
    mover, model = int(np.flatnonzero(largest)[0]), int(np.flatnonzero(group == (group[largest][0] + 1) % 3)[0])
    for name in frame.columns[:-1]:
        frame[mover, name] = frame[model, name]
    frame.filter(~largest | (np.arange(700) < 300)).reverse().write_csv(table)
    _, out, _ = grangerd("cluster", table, "--out", tmp_path)
    summary, after = results(tmp_path)
    assert summary["clusters"][-1]["id"] == 0
    assert {"record": f"=m{mover}", "from": 0, "to": before["cluster"][model]} in summary["moved"]
    assert f"=m{mover}: 0 ->" in out
    changed = after.join(before, on="record").filter(pl.col("cluster") != pl.col("cluster_right"))
    assert len(changed) == len(summary["moved"]) < 8


def test_without_names_ids_follow_what_clusters_are_like(grangerd, tmp_path):
    def ids(frame):
        frame.write_csv(tmp_path / "t.csv")
        grangerd("cluster", tmp_path / "t.csv", "--out", tmp_path)
        summary = results(tmp_path)[0]
        assert summary["moved"] == []
        return {one["profile"]["mode"]: one["id"] for one in summary["clusters"]}

    first = ids(mixed()[0])
    frame, group = mixed(1100, seed=1)
    assert ids(frame.filter(group != 0)) == {mode: first[mode] for mode in ("run", "boost")}
    assert ids(frame) == first | {"idle": 3}  # an id that was retired is not given out again


def test_markup_in_a_table_stays_text(grangerd, tmp_path):
    frame = (
        mixed()[0].with_columns(pl.col("mode") + "<script>alert(1)</script>\x1b[2J").rename({"load": '<img src="x">'})
    )
    frame.write_csv(tmp_path / "t.csv")
    _, out, _ = grangerd("cluster", tmp_path / "t.csv", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page and "<img" not in page and "\x1b" not in out


@pytest.mark.parametrize("text", ["a,b\n1,x\n", "a,b\n" + "1,x\n" * 40, "a,b\n1,\n2,\n3.5,\n"])
def test_a_single_row_or_identical_rows_are_one_cluster(grangerd, tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    code, _, err = grangerd("cluster", tmp_path / "t.csv", "--out", tmp_path)
    assert code == 0 and "one cluster" in err
    assert results(tmp_path)[1]["cluster"].to_list() == [0] * (text.count("\n") - 1)


def test_damaged_earlier_results_are_replaced(grangerd, tmp_path):
    mixed()[0].write_csv(tmp_path / "t.csv")
    (tmp_path / "clusters.json").write_text('{"attributes": 3')
    assert grangerd("cluster", tmp_path / "t.csv", "--out", tmp_path)[0] == 0
    assert len(results(tmp_path)[0]["clusters"]) == 3


@pytest.mark.parametrize(
    ("table", "trees", "message"),
    [
        ("", b"", "t.csv"),
        ("a,b\n", b"", "no rows"),
        ("a,b\n1,x\n", b"", "h.toml: there is no hierarchy"),
        ("a,b\n1,x\n", b'[b]\nup = ["x"\n\ndown = 3', "h.toml: not valid TOML"),
        ("a,b\n1,x\n", b"[b]\nup = " + b"[" * 5000, "h.toml: nested too deeply"),
        ("a,b\n1,x\n", b"[b" + b".c" * 30 + b"]\nup = []", "more than 16 levels"),
        ("a,b\n1,x\n", b'[b]\nup = ["\xe9"]', "UTF-8"),
    ],
)
def test_bad_files_get_one_message(grangerd, tmp_path, table, trees, message):
    (tmp_path / "t.csv").write_text(table)
    (tmp_path / "h.toml").write_bytes(trees)
    code, _, err = grangerd("cluster", tmp_path / "t.csv", "--hierarchy", tmp_path / "h.toml", "--out", tmp_path)
    assert code == 2 and message in err.splitlines()[-1]


def test_a_wide_table_needs_no_slow_import(tmp_path):
    mixed(3000)[0].write_csv(tmp_path / "t.csv")
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "cluster", tmp_path / "t.csv", "--out", tmp_path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"sklearn", "scipy", "numba"} & {line.rpartition("|")[2].strip() for line in imports.splitlines()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [[], ["--pca", "0.9"], ["--type", "x=cyclical:360"]])
@pytest.mark.parametrize("scale", [1, 1e-320])
def test_no_value_is_too_large_or_too_small(grangerd, tmp_path, scale, options):
    random = np.random.default_rng(0)
    x, y = np.arange(60) % 2 * 10 + random.normal(size=(2, 60))
    x = np.r_[1.7e308, -1.7e308, x[2:] * scale]
    pl.DataFrame({"x": x, "y": y}).write_csv(table := tmp_path / "t.csv")
    assert grangerd("cluster", table, "--out", tmp_path, *options)[0] == 0
    assert not {"Infinity", "NaN"} & set(re.findall(r"\w+", (tmp_path / "clusters.json").read_text()))
