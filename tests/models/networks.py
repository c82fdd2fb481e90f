"""Short ways to fit the columns that a test makes up."""

import numpy as np

from connectors.core.series import Series
from connectors.core.times import MINUTE
from monitor.models.granger.network import fit_network
from monitor.models.settings import ModelSettings


def fit(columns, *, step=10 * MINUTE, families=None, states=None, **settings):
    values = np.column_stack(list(columns.values())).astype(float)
    series = [Series(name, states=(states or {}).get(name, ())) for name in columns]
    return fit_network(values, np.arange(len(values)) * step, series, ModelSettings(**settings), families or {})


def fit_planted(network, rows=slice(None), previous=None, **settings):
    values, clock = network.values[rows], network.clock[rows]
    return fit_network(values, clock, network.series, ModelSettings(**settings), previous=previous)


def pairs(edges):
    return {(edge.source, edge.target) for edge in edges}


def nodes(fitted):
    return {node.name: node for node in fitted.graph.series}


def autoregression(rng, n, memory, drive=0.0):
    x = rng.normal(size=n) + drive
    for t in range(1, n):
        x[t] += memory * x[t - 1]
    return x


def later(x, lag):
    return np.r_[np.zeros(lag), x[:-lag]]
