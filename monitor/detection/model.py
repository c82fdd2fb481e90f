"""What is learned of a group from a window of its rows: kinds, codings, usual behaviour and the Granger forecasts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from monitor.detection.flags import SPIKE, STATE_WIDTH, Behaviour, error_codes, flag, impossible, learn_behaviour
from monitor.models.data.encoding import Encoding, extended
from monitor.models.data.kinds import infer_kinds
from monitor.models.data.screening import MIN_ROWS
from monitor.models.granger.fitted import NetworkFit
from monitor.models.granger.network import fit_network
from monitor.models.neighbours.witnesses import ALIKE, BARRED, RELATED, REQUIRED, STRANGER
from monitor.models.settings import FamilyName, ModelSettings
from monitor.tuning import FEWEST_CHANGES, NEED, PEER_CORRELATION

_SET_POINT = re.compile(r"set.?p(oin)?t|target|soll|(?<![a-z])sp$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class GroupModel:
    series: tuple[Series, ...]
    """With their kinds, devices and quantities."""
    network: NetworkFit
    encoding: Encoding
    behaviour: NDArray[np.float64]
    """The fields of `Behaviour`, a row each."""
    aside: tuple[str, ...]
    """Per series, why its values say nothing of its health; empty if they do."""
    original: NDArray[np.int64]
    """Per series, the one that it is an exact copy of, or else itself."""
    dead_at: NDArray[np.float64]
    """Per series, the value that it never left while the same quantity elsewhere moved as one; else NaN."""
    error_codes: tuple[tuple[int, float], ...]
    """Series and their values. Only a first model has any: later ones are flagged as they come."""

    @property
    def habits(self) -> Behaviour:
        return Behaviour(*self.behaviour)

    def channels(self, series: Sequence[int]) -> NDArray[np.intp]:
        return np.flatnonzero((self.encoding.series[:, None] == np.array(series, np.int64)).any(axis=1))

    def credibility(self, given: Mapping[int, Sequence[int]]) -> NDArray[np.int8]:
        """For each channel, how credible each other is as its witness. `given` are the user's choices, by series."""
        grade = np.where(_same(one.device for one in self.series), RELATED, STRANGER).astype(np.int8)
        grade[_same(one.quantity for one in self.series)] = ALIKE
        copies = np.flatnonzero(self.original != np.arange(len(grade)))
        grade[:, copies] = BARRED  # a copy would vouch for its original's faults
        for j, witnesses in ({j: [self.original[j]] for j in copies} | dict(given)).items():
            grade[j] = BARRED
            grade[j, [k for k in witnesses if k < len(grade)]] = REQUIRED
        np.fill_diagonal(grade, BARRED)
        return np.ascontiguousarray(grade[np.ix_(self.encoding.series, self.encoding.series)])


@dataclass(frozen=True, slots=True)
class TrainingWindow:
    values: NDArray[np.float64]
    """A column per series, without known faults."""
    clock: NDArray[np.int64]
    series: tuple[Series, ...]
    settings: ModelSettings
    families: dict[str, FamilyName]
    previous: GroupModel | None
    redraw: bool
    """Whether the graph for the pages is drawn anew, which costs as much as the rest."""


def fit_model(window: TrainingWindow) -> GroupModel:
    """A series of which the window has too little, as when its alert is old, keeps what was known of it."""
    previous, values = window.previous, np.where(impossible(window.values, ()), np.nan, window.values)
    codes = () if previous else error_codes(values)
    values[impossible(values, codes)] = np.nan
    have = (~np.isnan(values)).sum(axis=0)
    kept = [j for j, form in enumerate(previous.encoding.forms) if form and have[j] < NEED] if previous else []
    series = [
        replace(one, kind=one.kind or ("state" if one.states else kind))
        for one, kind in zip(window.series, infer_kinds(np.ascontiguousarray(values.T), window.series), strict=True)
    ]
    series = [
        replace(one, kind=previous.series[j].kind) if previous and j in kept else one for j, one in enumerate(series)
    ]
    encoding = extended(previous.encoding if previous else Encoding(), series, values)
    coded = encoding.encode(values)
    continuous = np.array([one.kind != "binary" for one in series])[encoding.series] & (encoding.transform == 0)
    habits = learn_behaviour(coded, continuous)
    flags = flag(coded, habits, np.zeros((len(continuous), STATE_WIDTH)))[0]
    values = np.where(flags[:, encoding.first] == SPIKE, np.nan, values)
    before = previous.network if previous else None
    network = fit_network(values, window.clock, series, window.settings, window.families, before, redraw=window.redraw)
    position = {one.name: j for j, one in enumerate(series)}
    nodes = network.graph.series
    original = np.array([position.get(one.copy_of, j) for j, one in enumerate(nodes)])
    changes = np.bincount(encoding.series, habits.changes)
    aside, behaviour = list(map(_reason_aside, series, have, changes)), np.array(habits)
    dead_at = _dead_at(values, series)
    if previous:
        unchanged = np.flatnonzero(np.isin(previous.encoding.series, kept))
        behaviour[:, unchanged] = previous.behaviour[:, unchanged]
        for j in kept:
            aside[j], original[j] = previous.aside[j], previous.original[j]
        unseen = np.flatnonzero(have[: len(previous.series)] < NEED)
        dead_at[unseen] = np.fmax(dead_at[unseen], previous.dead_at[unseen])
    return GroupModel(tuple(series), network, encoding, behaviour, tuple(aside), original, dead_at, codes)


def _reason_aside(series: Series, have: int, changes: float) -> str:
    if have < MIN_ROWS:
        return ""
    if changes < FEWEST_CHANGES:
        return "it hardly ever changes, like a set-point" if changes else "it has been constant for the whole window"
    return "it is a set-point" if changes < have / 10 and _SET_POINT.search(series.quantity) else ""


def _dead_at(values: NDArray[np.float64], series: Sequence[Series]) -> NDArray[np.float64]:
    """A series that never moved is dead if two others of its quantity move together, and never rest as it does."""
    found, lowest = np.full(len(series), np.nan), np.fmin.reduce(values)
    alike = _same(one.quantity for one in series)
    for j in np.flatnonzero((lowest == np.fmax.reduce(values)) & ((~np.isnan(values)).sum(axis=0) >= NEED / 2)):
        peers = values[:, alike[j] & [one.kind == "gauge" for one in series] & (np.arange(len(series)) != j)]
        peers = peers[~np.isnan(peers).any(axis=1)]
        moving = (np.diff(peers, axis=0) != 0).sum(axis=0) > len(peers) / 4
        if moving.sum() >= 2 and (peers == lowest[j]).mean() < 0.1:
            found[j] = lowest[j] if np.triu(np.corrcoef(peers[:, moving].T), 1).max() > PEER_CORRELATION else np.nan
    return found


def _same(labels: Iterable[str]) -> NDArray[np.bool_]:
    own = np.array(list(labels))
    return (own == own[:, None]) & (own != "")
