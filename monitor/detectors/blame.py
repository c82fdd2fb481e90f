"""From a statistic over its limit to the series at fault, and what is wrong with it.

A lying sensor also spoils the estimates of those that it is a witness for. The suspect is the series which, once no
longer believed, leaves the least to explain.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.finding import Finding
from monitor.detectors.channels import CHANNELS, ENERGY, LEVEL, PARENT, STEP, fresh_state, ratios, softened
from monitor.detectors.evidence import Evidence, Memory, band_of, deviation
from monitor.detectors.reference import Errors, Reference, Rows

LOOK_BACK = 128
"""The rows that are judged again with a suspect left out."""

_RIVALS = 6
_RIVAL = 0.3  # the score from which a series is a suspect too


@dataclass(frozen=True, slots=True)
class _Trial:
    """The recent rows, judged from a fresh start."""

    errors: Errors
    means: NDArray[np.float64]
    score: NDArray[np.float64]
    """Per series, at the last row."""


def blame(reference: Reference, rows: Rows, evidence: Evidence, open_: NDArray[np.bool_], memory: Memory) -> Finding:
    """The finding at the last of `rows` and of `evidence`, among the series that are not `open_` already.

    Takes the suspect's influence on the others out of `memory`, and out of the last scores of `evidence`.
    """
    allowed, stuck = (np.where(open_, 0, np.nan_to_num(one[-1])) for one in (evidence.score, evidence.stuck))
    doubted = open_ | ~rows.trusted[-1] | np.isnan(evidence.score[-1])
    raw = np.where(doubted, 0, np.maximum.reduceat(evidence.channels[-1].max(axis=0), reference.features.first))
    plain = _try(reference, rows)
    accused = int(stuck.argmax() if stuck.max() >= 1 else allowed.argmax())
    findings = {accused: _describe(reference, rows, evidence, plain.errors, memory, accused)}
    least = {"stuck": np.inf, "link": 0.8}.get(findings[accused].shape, _RIVAL)  # these say whose fault it is
    for j in np.argsort(-raw)[:_RIVALS].tolist():
        if j != accused and raw[j] >= least:
            findings[j] = _describe(reference, rows, evidence, plain.errors, memory, j)
    count = findings[accused].rows
    trials = {j: _try(reference, _doubting(rows, j, max(count, finding.rows))) for j, finding in findings.items()}

    def unexplained(j: int) -> float:
        if j != accused and trials[j].score[accused] > 0.8 * plain.score[accused]:
            return np.inf  # one that does not calm the accused is another matter, with its own turn
        others = np.isin(reference.features.series, list(findings.keys() - {j}))
        return float(np.nansum(softened(trials[j].errors.streams[[LEVEL, STEP], -count:][:, :, others]) ** 2))

    suspect = min(findings, key=unexplained)
    memory.means[:] += trials[suspect].means - plain.means
    relief = np.minimum(trials[suspect].score / np.maximum(plain.score, 1e-9), 1)
    relief[suspect] = 1
    evidence.score[-1] = np.maximum(evidence.score[-1] * relief, evidence.stuck[-1])
    excused = suspect != accused and allowed[suspect] < min(0.98 * raw[suspect], 0.98)
    off = reference.features.series[np.abs(trials[suspect].errors.streams[LEVEL, -1]) > 3]
    return replace(findings[suspect], shape="excused" if excused else findings[suspect].shape, off=tuple(off.tolist()))


def _try(reference: Reference, rows: Rows) -> _Trial:
    errors, means = reference.errors(rows), fresh_state(len(reference.witnessed))
    last = ratios(reference.guarded(errors), means, reference.limits, np.zeros(len(reference.witnessed), bool))[-1]
    return _Trial(errors, means, np.maximum.reduceat(last.max(axis=0), reference.features.first).astype(np.float64))


def _doubting(rows: Rows, series: int, count: int) -> Rows:
    trusted = rows.trusted.copy()
    trusted[-count:, series] = False
    return replace(rows, trusted=trusted)


def _describe(reference: Reference, rows: Rows, evidence: Evidence, recent: Errors, memory: Memory, j: int) -> Finding:
    columns = np.flatnonzero(reference.features.series == j)
    own = evidence.channels[-1][:, columns]
    strongest, part = np.unravel_index(own.argmax(), own.shape)
    channel, column = CHANNELS[strongest], int(columns[part])
    shape, count = channel.shape, _duration(recent.streams[channel.stream, :, column], channel.mode, channel.span)
    off = np.nan_to_num(np.clip(recent.streams[LEVEL, -max(count, 4) :, column], -10, 10))
    if shape in ("jump", "noise", "astray") and off.sum() ** 2 > 0.7 * len(off) * (off**2).sum():
        shape, channel = "level", channel._replace(stream=LEVEL)  # whichever channel saw it first, it is one-sided
    if recent.observed[-1, column] < reference.floor[column]:
        shape = "negative"
    repeats = int(memory.runs[1, j])
    if evidence.stuck[-1, j] >= 1 or (repeats + 1 >= max(count / 2, 3) and evidence.stuck[-1, j] > 0):
        shape, count = "stuck", repeats + 1
    witnessed = bool(reference.witnessed[column])
    witnesses = [k for k in reference.witnesses(j) if rows.trusted[-1, k] and np.isfinite(rows.values[-4:, k]).any()]
    parents = reference.links.parent[j]
    pull = np.abs(np.nan_to_num(recent.streams[PARENT:, -max(count, 8) :, columns[0]]).sum(axis=1))
    moved = [int(parents[k]) for k in np.argsort(-pull) if parents[k] >= 0 and pull[k] > 3 * np.sqrt(max(count, 8))]
    if shape == "link":
        witnesses, moved = parents[parents >= 0].tolist(), moved or [int(parents[pull.argmax()])]
    level_view = np.full(len(reference.witnessed), witnessed or channel.stream == LEVEL)
    band = band_of(reference, rows, recent, level_view)
    expected, low, high = band[:, -1, j].tolist()
    missed = deviation(reference, rows.values[rows.context :], band[0])[-count:, j]
    typical = float(np.sqrt(np.nansum(missed**2) / max(np.isfinite(missed).sum(), 1)))
    if channel.stream == STEP and count == 1 and low <= rows.values[-1, j] <= high:
        expected = float(band_of(reference, rows, recent, ~level_view)[0, -1, j])
    return Finding(j, shape, count, float(rows.values[-1, j]), expected, tuple(witnesses[:4]), tuple(moved), typical)


def _duration(stream: NDArray[np.float64], mode: int, span: int) -> int:
    """How many of the last rows a change most likely covers."""
    back = np.nan_to_num(np.clip(stream[::-1][: 4 * span if span > 1 else 1], -10, 10))
    total = np.cumsum(np.minimum(back**2, 9) - 1 if mode == ENERGY else back)
    return int((np.abs(total) / np.sqrt(np.arange(1, len(back) + 1))).argmax()) + 1
