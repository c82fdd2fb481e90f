"""The quality figures: grangerd on labelled data, through its command line, with default settings.

    python benchmarks/quality.py DATA [SUITE ...] [--only SET] [--method NAME]

DATA has the folders anomalies, graphs and tables, each with a folder per set of cases. A case is NAME.csv.gz
with its truth in NAME.json; ranges of rows count from 0 and exclude their end. In DATA/files, FILE.json describes one
series of FILE. The data is not part of this project.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import quality_commands as grangerd
from sklearn.metrics import average_precision_score, normalized_mutual_info_score

Results = Iterator[tuple[str, dict[str, float]]]
"""A set's name and some figures. Those of the same set and name are averaged."""


def cases(folder: Path, only: str) -> Iterator[tuple[str, Path, dict]]:
    for file in sorted(folder.glob("*/*.csv.gz")):
        if only in file.parent.name:
            yield file.parent.name, file, json.loads(file.with_name(file.name.replace(".csv.gz", ".json")).read_text())


def anomalies(asked: argparse.Namespace) -> Results:
    """Labelled incidents in plants: the network's score row by row after the training part, and the alerts."""
    for name, file, truth in cases(asked.data / "anomalies", asked.only):
        table, train = pl.read_csv(file, infer_schema_length=None), truth["train"]
        wrong = np.zeros(table.height, bool)
        for start, end in truth["ranges"]:
            wrong[start:end] = True
        score, fired = grangerd.backtest(table, train)
        alerted = np.mean([any(start <= row < end + 6 for row in fired) for start, end in truth["ranges"]])
        yield name, {"AUC-PR": average_precision_score(wrong[train:], score[train:]), "incidents that alert": alerted}


def graphs(asked: argparse.Namespace) -> Results:
    """Known graphs: directed edges between different series, at any lag above 0."""
    for name, file, truth in cases(asked.data / "graphs", asked.only):
        true, found = {tuple(edge) for edge in truth["edges"]}, grangerd.graph(file, asked.method)
        yield name, {"F1": 2 * len(true & found) / (len(true) + len(found))} if true else {"false edges": len(found)}


def clusters(asked: argparse.Namespace) -> Results:
    """Labelled tables, with the number of clusters not given. Noise counts as one cluster."""
    for name, file, truth in cases(asked.data / "tables", asked.only):
        labels = grangerd.cluster(file, truth.get("hierarchy"), asked.method)
        nmi = normalized_mutual_info_score(truth["labels"], labels, average_method="geometric")
        yield name, {"NMI": nmi, "clusters": len(set(labels))}


def files(asked: argparse.Namespace) -> Results:
    """Files as their makers publish them: 1 if the described series comes out whole and on time."""
    for description in sorted((asked.data / "files").glob("*.json")):
        if asked.only not in description.name:
            continue
        want = json.loads(description.read_text())
        span = grangerd.epoch(pl.Series([want["first"], want["last"]])).tolist()
        try:
            readings = grangerd.export(description.with_suffix(""), want["options"])
        except grangerd.Refused:
            yield description.stem, {"right": 0}
            continue
        right = any(
            own.height == want["count"]
            and np.isclose(own["value"].cast(float, strict=False).sum(), want["sum"], rtol=1e-6, atol=1e-3)
            and np.sort(grangerd.epoch(own["time"]))[[0, -1]].tolist() == span
            for (name,), own in readings.drop_nulls().group_by("series")
            if all(word in name for word in want["series"])
        )
        yield description.stem, {"right": right}


SUITES = {suite.__name__: suite for suite in (anomalies, graphs, clusters, files)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; default: all")
    parser.add_argument("--only", default="", metavar="SET", help="only the sets whose name contains this")
    parser.add_argument("--method", help="for `graph` or `cluster`")
    asked = parser.parse_args()
    if not asked.data.is_dir():
        parser.error(f"{asked.data} is not a folder")
    if unknown := set(asked.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}")

    print("| suite | set | figure | grangerd |\n| --- | --- | --- | --- |")
    for suite in asked.suites or SUITES:
        gathered = defaultdict(lambda: defaultdict(list))
        for name, figures in SUITES[suite](asked):
            for figure, value in figures.items():
                gathered[name][figure].append(value)
        for name, own in gathered.items():
            for figure, values in own.items():
                print(f"| {suite} | {name} | {figure} | {round(float(np.mean(values)), 3):g} |", flush=True)


if __name__ == "__main__":
    main()
