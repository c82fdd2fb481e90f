"""A fitted network: plain arrays that can be saved, and that forecast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.models.data.channels import Coding, as_levels
from monitor.models.data.compass import Compass
from monitor.models.data.gaps import carry
from monitor.models.data.seasons import Seasons
from monitor.models.granger.forecast import Forecast, compare, predict
from monitor.models.graph import Graph


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkFit:
    """p series as q channels. Arrays have a row per channel unless they say otherwise."""

    graph: Graph
    depth: int
    """The rows of context that a forecast needs."""
    coding: Coding
    counters: NDArray[np.int64]
    """The series that are modelled by their increments."""
    compasses: tuple[Compass, ...]
    seasons: Seasons
    scale: NDArray[np.float64]
    persistence: NDArray[np.float64]
    family: NDArray[np.int64]
    shape: NDArray[np.float64]
    dispersion: NDArray[np.float64]
    column: NDArray[np.int64]
    """The channel of each term, padded with -1."""
    lag: NDArray[np.int64]
    beta: NDArray[np.float64]
    """The intercept (NaN where there is no model), the cycle's coefficient, and each term's."""

    def channels(
        self, values: NDArray[np.floating], clock: NDArray[np.int64] | None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """A row per channel: its response and, standardised, what its cycles leave of it and those cycles."""
        response, rest = self.coding.encode(as_levels(values, self.counters, self.compasses))
        usual = self.seasons.at(np.full(len(values), self.seasons.end) if clock is None else clock)
        scale = self.scale[:, None]
        rest -= usual
        rest /= scale
        return response, rest, (usual - self.seasons.coefficients[0][:, None]) / scale

    def forecast(self, values: NDArray[np.floating], clock: NDArray[np.int64] | None) -> Forecast:
        """Forecast each row of `values` from the `depth` rows before it, and from nothing else.

        A missing input is carried for two steps and then counts as its mean; either way the forecast widens.
        """
        response, rest, cycle = self.channels(values, clock)
        inputs = carry(rest, self.persistence)
        coding = self.coding
        predictor, parents, doubt = predict(
            inputs, rest, cycle, self.persistence, self.column, self.lag, self.beta, coding.series
        )
        mean, normal, gradient, information = compare(
            response, predictor, doubt, coding.first, coding.transform, coding.level, coding.last_state, self.family,
            self.shape, self.dispersion,
        )  # fmt: skip
        if len(self.counters):
            mean[1:, self.counters] += values[:-1, self.counters]
        for compass in self.compasses:
            mean[:, compass.series] = compass.to_states(mean[:, compass.series])
        return Forecast(parents[coding.first[:-1]].T, mean, normal, gradient, information)

    def sources(self, series: int) -> set[int]:
        """The series that its forecast draws on."""
        owner = self.coding.series
        columns = self.column[owner == series]
        return set(owner[columns[columns >= 0]].tolist())

    def targets(self, series: int) -> set[int]:
        """The series whose forecasts draw on it."""
        owner = self.coding.series
        return set(owner[((self.column >= 0) & (owner[self.column] == series)).any(axis=1)].tolist())
