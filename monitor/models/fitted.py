"""A fitted network: plain arrays that can be saved, and that forecast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.models.channels import Coding, increments
from monitor.models.cleaning import HUGE, carry
from monitor.models.compass import Compass
from monitor.models.forecast import Forecast, compare, predict
from monitor.models.glm import FIXED
from monitor.models.graph import Graph
from monitor.models.seasons import Seasons


@dataclass(frozen=True, slots=True)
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

    @property
    def column_series(self) -> NDArray[np.int64]:
        return self.coding.series

    @property
    def term_column(self) -> NDArray[np.int64]:
        """A row per series, for its first channel; likewise `term_lag` and `term_coefficient`."""
        return self.column[self.coding.first[:-1]]

    @property
    def term_lag(self) -> NDArray[np.int64]:
        return self.lag[self.coding.first[:-1]]

    @property
    def term_coefficient(self) -> NDArray[np.float64]:
        return self.beta[self.coding.first[:-1], FIXED:]

    def forecast(self, values: NDArray[np.floating], clock: NDArray[np.int64] | None) -> Forecast:
        """Forecast each row of `values` from the `depth` rows before it, and from nothing else.

        A missing input is carried for two steps and then counts as its mean; either way the forecast widens.
        """
        series = np.array(values.T, np.float64, order="C")
        series[np.isinf(series)] = np.nan
        series.clip(-HUGE, HUGE, out=series)
        for compass in self.compasses:
            series[compass.series] = compass.to_degrees(series[compass.series])
        totals = series[self.counters]
        if len(totals):
            series[self.counters] = increments(totals)
        response, rest = self.coding.encode(series)
        usual = self.seasons.at(np.full(len(values), self.seasons.end) if clock is None else clock).T
        scale = self.scale[:, None]
        rest -= usual
        rest /= scale
        cycle = np.ascontiguousarray(usual - self.seasons.coefficients[0][:, None]) / scale
        inputs = carry(rest, self.persistence)
        predictor, doubt = predict(inputs, rest, cycle, self.persistence, self.column, self.lag, self.beta)
        coding = self.coding
        mean, normal, gradient, information = compare(
            response, predictor, doubt, coding.first, coding.transform, coding.level, coding.last_state, self.family,
            self.shape, self.dispersion,
        )  # fmt: skip
        if len(totals):
            mean[1:, self.counters] += totals.T[:-1]
        for compass in self.compasses:
            mean[:, compass.series] = compass.to_states(mean[:, compass.series])
        inputs[np.isnan(inputs)] = 0
        return Forecast(inputs.T, mean, normal, gradient, information)
