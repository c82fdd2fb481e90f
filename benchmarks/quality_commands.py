"""grangerd's commands as a user runs them, and their results read back."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl


class Refused(Exception):
    pass


def epoch(stamps: pl.Series) -> np.ndarray:
    return stamps.cast(str).str.to_datetime(time_zone="UTC").dt.epoch("ms").to_numpy()


def backtest(table: pl.DataFrame, train: int) -> tuple[np.ndarray, list[int]]:
    """The score of each row, and the rows at which alerts fired, but for silences."""
    time = epoch(table["time"])

    def by_row(file: Path) -> pl.DataFrame:
        scores = pl.read_csv(file, infer_schema=False)
        scores = scores.drop("time").cast(float).with_columns(time=epoch(scores["time"]))
        return pl.DataFrame({"time": time}).join(scores, "time", "left", maintain_order="left").drop("time")

    with TemporaryDirectory() as name:
        file, out = Path(name, "input.csv"), Path(name, "out")
        table.write_csv(file)
        _run("backtest", file, "--train", train, "--out", out)
        scores = by_row(out / "scores.csv").fill_null(0)
        alerts = [json.loads(line) for line in (out / "alerts.jsonl").read_text().splitlines()]
    fired = [epoch(pl.Series([alert["fired"]]))[0] for alert in alerts if alert["kind"] != "silent"]
    return scores["score"].to_numpy(), np.searchsorted(time, fired).tolist()


def graph(file: Path, method: str | None) -> set[tuple[str, str]]:
    edges = json.loads(_run("graph", file, "--format", "json", *_method(method)))["edges"]
    return {(edge["source"], edge["target"]) for edge in edges if edge["lag"] and edge["source"] != edge["target"]}


def cluster(file: Path, hierarchy: dict[str, dict[str, list[str]]] | None, method: str | None) -> list[int]:
    with TemporaryDirectory() as name:
        options, trees, out = _method(method), Path(name, "hierarchy.toml"), Path(name, "out")
        if hierarchy:
            concepts = ((column, *concept) for column, tree in hierarchy.items() for concept in tree.items())
            trees.write_text("".join("{}.{} = {}\n".format(*map(json.dumps, concept)) for concept in concepts))
            options += ["--hierarchy", str(trees)]
        _run("cluster", file, "--out", out, *options)
        return pl.read_csv(out / "labels.csv", columns=["cluster"])["cluster"].to_list()


def export(file: Path, options: list[str]) -> pl.DataFrame:
    return pl.read_csv(_run("export", file, *options), infer_schema=False)


def _method(method: str | None) -> list[str]:
    return ["--method", method] if method else []


def _run(*words: object) -> bytes:
    done = subprocess.run([sys.executable, "-m", "monitor", *map(str, words)], capture_output=True)
    if done.returncode:
        raise Refused(f"grangerd {words[0]} exited with {done.returncode}: {done.stderr.decode()[-500:]}")
    return done.stdout
