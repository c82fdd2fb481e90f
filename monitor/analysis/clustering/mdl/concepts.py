"""The code for categories: a cluster states a few specific concepts, or shares of its own throughout."""

import numpy as np

from monitor.analysis.clustering.columns.forest import Forest
from monitor.analysis.clustering.columns.scales import Floats

_TINY = 1e-12
_WEIGHTS = np.array([10, 2, 0.3])[:, None, None]
"""How many records the background is worth in a family that has shares of its own."""
_PRIORS = np.array([(0.3, 0.4, 0.25, 0.05), (0.15, 0.1, 0.25, 0.5)])
"""How often a family keeps the background's shares or takes each weight: in a loose cluster, and in a pure one."""


def background_shares(forest: Forest, counts: Floats) -> Floats:
    """Each node's share of its parent in the whole table."""
    return (counts + 0.5) / forest.family_sum(counts + 0.5)


def fit_shares(forest: Forest, background: Floats, counts: Floats, naming: float) -> tuple[Floats, Floats]:
    """Each cluster's share for each node, and the nats that state them, in the shorter of the two codes."""
    if not counts.shape[1]:
        return counts, np.zeros(len(counts))
    codes = _specific_shares(forest, background, counts, naming), _dirichlet_shares(forest, background, counts)
    shares, model_length = map(np.array, zip(*codes, strict=True))
    best = (model_length - (counts * np.log(shares)).sum(axis=2)).argmin(axis=0), np.arange(len(counts))
    return shares[best], model_length[best]


def _specific_shares(forest: Forest, background: Floats, counts: Floats, naming: float) -> tuple[Floats, Floats]:
    """The code that suits a cluster which differs from the background in few concepts.

    Within every family the node that saves most is marked specific, for as long as that shortens the code. Specific
    nodes take their frequency in the cluster; the others share the rest in the background's proportions.
    """
    total = forest.family_sum(counts)
    model_length = np.log(np.maximum(total, 1)) / 2 + naming
    free = np.ones(counts.shape, bool)
    surprise = counts * np.log(counts / background + _TINY)
    position = np.arange(counts.shape[1])
    active = np.arange(len(counts))
    while len(active):
        own, unmarked = counts[active], free[active]
        rest, mass = forest.family_sum(own * unmarked), forest.family_sum(background * unmarked)
        others, their_mass = np.maximum(rest - own, 0), mass - background
        gain = surprise[active] + others * np.log(others / np.maximum(their_mass, _TINY) + _TINY)
        gain -= rest * np.log(rest / mass + _TINY) + model_length[active]
        gain[~unmarked | (their_mass < 1e-9)] = 0
        best = np.maximum.reduceat(gain, forest.starts, axis=1)[:, forest.family]
        pick = np.maximum.reduceat(np.where((gain == best) & (gain > 0), position, -1), forest.starts, axis=1)
        row, family = np.nonzero(pick >= 0)
        free[active[row], pick[row, family]] = False
        active = active[(pick >= 0).any(axis=1)]
    # One record's worth of background keeps every value codable.
    smoothed = (counts + background) / (total + 1)
    rest = forest.family_sum(smoothed * free) / forest.family_sum(background * free)
    return np.where(free, background * rest, smoothed), (model_length * ~free).sum(axis=1)


def _dirichlet_shares(forest: Forest, background: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The code that suits a small cluster which differs in many concepts, none of which would pay for being named.

    Each family's shares are drawn from a Dirichlet distribution around the background's. The code averages over
    them, so the cluster pays only for as much precision as its members call for.
    """

    def by_family(values: Floats) -> Floats:
        return np.add.reduceat(values, forest.starts, axis=-1)

    total = by_family(counts)
    own = by_family(_log_rising(_WEIGHTS * background, counts)) - _log_rising(_WEIGHTS, total)
    evidence = np.concatenate([by_family(counts * np.log(background))[None], own])  # [choice, cluster, family]
    best = evidence.max(axis=0)
    odds = np.exp(evidence - best)
    by_prior = (np.log(np.tensordot(_PRIORS, odds, 1)) + best).sum(axis=2)
    odds *= _PRIORS[by_prior.argmax(axis=0)].T[:, :, None]
    trust = (odds[1:] / (total + _WEIGHTS)).sum(axis=0) / odds.sum(axis=0)
    shares = counts * trust[:, forest.family] + background * (1 - total * trust)[:, forest.family]
    length = np.log(len(_PRIORS) + 1) - by_prior.max(axis=0)
    return shares, length + (counts * np.log(shares)).sum(axis=1)


def _log_rising(start: Floats, count: Floats) -> Floats:
    """log Γ(start + count) - log Γ(start), by Stirling's series; scipy is slow to import."""

    def log_gamma(x: Floats) -> Floats:
        y = x + 2
        return (y - 0.5) * np.log(y) - y + 1 / (12 * y) - np.log(x * (x + 1))

    return log_gamma(start + count) - log_gamma(start)
