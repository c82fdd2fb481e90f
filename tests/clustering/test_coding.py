"""The vectorised codes against slow, obvious twins, and the properties that make them codes."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.special import gammaln
from scipy.stats import multivariate_normal

from monitor.analysis.clustering.columns.attributes import infer_attributes
from monitor.analysis.clustering.columns.encoded import Schema
from monitor.analysis.clustering.columns.hierarchy import parse_hierarchies
from monitor.analysis.clustering.mdl.coding import Sums, TableCoding, blend, memberships
from monitor.analysis.clustering.mdl.concepts import _dirichlet_shares, _log_rising, fit_shares
from monitor.analysis.clustering.mdl.mixtures import settle
from monitor.analysis.clustering.mdl.neighbours import nearest
from tests.clustering.tables import COLOURS, blobs, colours, mixed, with_blanks


def encode(frame, hierarchy=None):
    return Schema.of(infer_attributes(frame, {}, parse_hierarchies(hierarchy or {}))[0]).encode(frame)


def correlated_with_blanks():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 1)) + 0.3 * random.normal(size=(300, 6))
    values[:40, :3] = np.nan  # one pattern of blanks that many share, and stray ones
    values[random.random(values.shape) < 0.05] = np.nan
    return encode(pl.DataFrame(values).fill_nan(None))


def mean_and_covariance(gaussians, c):
    back = np.linalg.inv(gaussians.weights[c])
    return back @ gaussians.offset[c], back @ np.diag(gaussians.variance[c]) @ back.T


def test_gaussian_costs_are_marginal_densities():
    table = correlated_with_blanks()
    gaussians = TableCoding(table).fit_labels(table, np.arange(300) % 2)[0].gaussians
    costs = gaussians.costs(table)
    for c, i in product(range(2), range(0, 300, 7)):
        mean, covariance = mean_and_covariance(gaussians, c)
        seen = table.seen[i] > 0
        naive = -multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(table.x[i, seen])
        assert costs[c, i] == pytest.approx(naive, abs=0.01)


def test_blanks_count_in_the_sums_as_their_clusters_expect_them():
    table = correlated_with_blanks()
    labels = np.arange(300) // 100  # only the first cluster has the shared pattern
    guess = TableCoding(table).fit_labels(table, labels)[0].gaussians
    sums = Sums.of(table, memberships(labels), guess)
    for c in range(3):
        mean, covariance = mean_and_covariance(guess, c)
        first, second = np.zeros(6), np.diag(table.blur[labels == c].sum(axis=0))
        for x, seen in zip(table.x[labels == c], table.seen[labels == c] > 0, strict=True):
            slopes = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
            filled = mean + slopes @ (x - mean)[seen]
            first += filled
            second += np.outer(filled, filled) + covariance - slopes @ covariance[seen]
        assert np.allclose(sums.first[c], first) and np.allclose(sums.second[c], second)


def test_refitting_only_the_clusters_that_changed_gives_the_whole_fit():
    frame, group = blobs(np.random.default_rng(0).normal(0, 9, (4, 8)), n=200)
    table = encode(frame)
    coding = TableCoding(table)
    earlier, labels = settle(table, coding, group, steps=0), np.array([2, 0, 1, 0])[group]
    quick, whole = (settle(table, coding, labels, steps=0, earlier=one) for one in (earlier, None))
    assert np.allclose(quick.costs, whole.costs) and quick.length == pytest.approx(whole.length)


def test_probabilities_of_all_possible_records_sum_to_at_most_one():
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 400)
    frame = pl.DataFrame(
        {"n": random.poisson(2 + 9 * group), "m": random.poisson(6, 400), "c": np.array(["a", "b"])[group]}
    )
    table = encode(frame)
    coding = TableCoding(table)
    clusters, _ = coding.fit_labels(table, group)
    every = table.schema.encode(pl.DataFrame(list(product(range(40), range(40), "ab")), ["n", "m", "c"], orient="row"))
    cost = blend(coding.costs(every, clusters))[0] + every.precision_cost
    assert cost.min() > 0
    assert 0.7 < np.exp(-cost).sum() <= 1


def test_only_the_concept_that_differs_is_specific():
    table = encode(colours()[0], COLOURS)
    forest, background = table.schema.forest, TableCoding(table).shares
    counts = table.nodes[table.nodes[:, forest.names.index("green")] > 0].sum(axis=0, keepdims=True).astype(float)
    shares, model_length = fit_shares(forest, background, counts, naming=1.0)
    share = dict(zip(forest.names, shares[0], strict=True))
    assert np.allclose(forest.family_sum(shares), 1)
    assert share["green"] > 0.99
    assert share["lime"] == pytest.approx(background[forest.names.index("lime")])
    assert model_length[0] == pytest.approx(np.log(counts.max()) / 2 + 1)


def test_the_dirichlet_code_is_a_distribution_over_all_sequences():
    table = encode(pl.DataFrame({"a": list("xxxxxxyyyz") * 5}))
    background = TableCoding(table).shares
    counts = np.array([np.bincount(values, minlength=3) for values in product(range(3), repeat=6)], float)
    shares, model_length = _dirichlet_shares(table.schema.forest, background, counts)
    assert np.allclose(shares.sum(axis=1), 1)
    assert 0.33 < np.exp((counts * np.log(shares)).sum(axis=1) - model_length).sum() <= 2 / 3
    assert np.allclose(_log_rising(np.array(0.01), counts), gammaln(0.01 + counts) - gammaln(0.01), atol=1e-3)


def test_neighbours_follow_the_hierarchy_distance():
    frame = colours(150)[0]
    table = encode(frame, COLOURS)
    concept = {leaf: name for name, leaves in COLOURS["color"].items() for leaf in leaves}
    words = frame["color"].to_list()
    path = np.array([[0 if a == b else 2 if concept[a] == concept[b] else 4 for b in words] for a in words])
    naive = np.sqrt(((table.x[:, None] - table.x) ** 2).sum(axis=2) + (path / 2) ** 2)
    distance, index = nearest(table, table, 60)
    assert np.allclose(distance, np.sort(naive)[:, :60], atol=1e-5)
    assert np.allclose(np.take_along_axis(naive, index, axis=1), distance, atol=1e-5)


def test_no_record_has_a_negative_cost():
    table = encode(with_blanks(mixed()[0], 0.2))
    coding = TableCoding(table)
    costs = coding.all_costs(table, coding.fit_labels(table, mixed()[1])[0])
    assert (costs + table.precision_cost > 0).all()
