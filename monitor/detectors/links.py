"""Evidence that a series no longer follows its Granger parents as it did.

Each parent's part in the linear predictor gets a gain, 1 in the reference. The likelihood's gradient in these gains,
under the series' own family and averaged over recent rows, is one Newton step towards a recent fit that stays near the
reference. Half its squared length, in units of the reference's information, is the Kullback-Leibler divergence between
the two fits' forecasts to second order, averaged over those rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import PARENTS
from monitor.jit import kernel
from monitor.models.forecast import Forecast
from monitor.models.network import NetworkFit

MEMORY = 8


@dataclass(frozen=True, slots=True)
class Links:
    parent: NDArray[np.int64]
    """`[p, PARENTS]`: each series' strongest parents, padded with -1."""
    slot: NDArray[np.int64]
    """For each term of the network, its parent's place in `parent`, or -1."""
    size: NDArray[np.float64]
    """`[1 + PARENTS, p]`: the root of the information in all gains together, and in each."""
    inputs: NDArray[np.bool_]
    """`[a, b]`: the forecast of b reads a, which is another series."""

    def pulls(self, network: NetworkFit, forecast: Forecast) -> NDArray[np.float64]:
        """`[1 + PARENTS, n, p]`: the standardised gradients; NaN for a parent that a series does not have."""
        return _parts_of(network, forecast, self.slot) * forecast.gradient / self.size[:, None]


def fit_links(network: NetworkFit, forecast: Forecast) -> tuple[Links, NDArray[np.float64]]:
    """The links, and their `pulls` on this forecast."""
    column = network.term_column
    source = np.where(column < 0, -1, network.column_series[column])
    parent, slot = np.full((len(column), PARENTS), -1), np.full(column.shape, -1)
    for j, (sources, weights) in enumerate(
        zip(source.tolist(), np.abs(network.term_coefficient).tolist(), strict=True)
    ):
        strength: dict[int, float] = {}
        for other, weight in zip(sources, weights, strict=True):
            if other not in (-1, j):
                strength[other] = strength.get(other, 0) + weight
        for place, other in enumerate(sorted(strength, key=lambda other: -strength[other])[:PARENTS]):
            parent[j, place], slot[j, source[j] == other] = other, place
    parts = _parts_of(network, forecast, slot)
    weight = np.nan_to_num(forecast.information)
    size = np.sqrt(np.einsum("knp,knp,np->kp", parts, parts, weight) / np.maximum((weight > 0).sum(axis=0), 1))
    size[size == 0] = np.nan
    inputs, (channel, term) = np.zeros((len(column),) * 2, bool), np.nonzero(network.column >= 0)
    inputs[network.column_series[network.column[channel, term]], network.column_series[channel]] = True
    np.fill_diagonal(inputs, False)
    return Links(parent, slot, size, inputs), parts * forecast.gradient / size[:, None]


def _parts_of(network: NetworkFit, forecast: Forecast, slot: NDArray[np.int64]) -> NDArray[np.float64]:
    weight = np.ascontiguousarray(network.term_coefficient)
    inputs = np.ascontiguousarray(forecast.columns.T)
    return _parts(inputs, network.term_column, network.term_lag, weight, slot).transpose(0, 2, 1)


@kernel
def _parts(
    inputs: NDArray[np.float64],
    column: NDArray[np.int64],
    lag: NDArray[np.int64],
    weight: NDArray[np.float64],
    slot: NDArray[np.int64],
) -> NDArray[np.float64]:
    """All parents' part in each series' linear predictor, then each one's.

    Each is taken against its own recent mean, so that a mere offset of the series cannot look like a change of gain.
    """
    (q, n), p = inputs.shape, len(slot)
    change, parts = np.zeros((q, n)), np.zeros((1 + PARENTS, p, n))
    for c in range(q):
        source, into = inputs[c], change[c, MEMORY:]
        for t in range(n - MEMORY):
            total = 0.0
            for back in range(MEMORY):
                total += source[t + back]
            into[t] = source[t + MEMORY] - total / MEMORY
    for j in range(p):
        for k in range(slot.shape[1]):
            if slot[j, k] >= 0:
                source, strength = change[column[j, k]], weight[j, k]
                together, alone = parts[0, j, lag[j, k] :], parts[1 + slot[j, k], j, lag[j, k] :]
                for t in range(len(alone)):
                    together[t] += strength * source[t]
                    alone[t] += strength * source[t]
    return parts
