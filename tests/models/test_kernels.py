"""Each kernel against a slow, obvious twin, or against statsmodels and scipy."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import ElasticNet

from monitor.models.data.gaps import bridge, carry
from monitor.models.glm import families
from monitor.models.glm.gram import Gram, lagged_gram
from monitor.models.glm.irls import design, fit_glm, usable_rows
from monitor.models.glm.linalg import weighted_gram
from monitor.models.glm.penalty import descend
from monitor.models.glm.search import FORCED, search
from tests.models.networks import autoregression, later

LOG = sm.families.links.Log()
GLMS = {
    "gaussian": (families.GAUSSIAN, 0.0, sm.families.Gaussian(), lambda rng, x: rng.normal(x + 1e6)),
    "poisson": (families.COUNT, 0.0, sm.families.Poisson(), lambda rng, x: rng.poisson(np.exp(x))),
    "negative_binomial": (
        families.COUNT,
        0.5,
        sm.families.NegativeBinomial(alpha=0.5),
        lambda rng, x: rng.poisson(rng.gamma(2, np.exp(x))),
    ),
    "gamma": (families.GAMMA, 0.0, sm.families.Gamma(LOG), lambda rng, x: rng.gamma(2, np.exp(x))),
    "inverse_gaussian": (
        families.INVERSE_GAUSSIAN,
        0.0,
        sm.families.InverseGaussian(LOG),
        lambda rng, x: rng.wald(np.exp(x), 5),
    ),
    "bernoulli": (families.BINOMIAL, 1.0, sm.families.Binomial(), lambda rng, x: rng.logistic(size=len(x)) < x),
    "binomial": (
        families.BINOMIAL,
        5.0,
        sm.families.Binomial(),
        lambda rng, x: rng.binomial(5, 1 / (1 + np.exp(-x))) / 5,
    ),
}


def selected(gram, target, cost, rows, limit):
    found = search(gram, np.array([target]), np.array([cost], float), np.array([rows], float), np.array([limit]))
    return found.column[found.column >= 0], found.coefficient[found.column >= 0]


def lagged(series, lags):
    return np.hstack([series.T[lags - lag : series.shape[1] - lag] for lag in range(lags + 1)])


@pytest.mark.parametrize("name", GLMS)
def test_glm_agrees_with_statsmodels(name):
    family, shape, theirs, draw = GLMS[name]
    rng = np.random.default_rng(1)
    x = np.vstack([np.ones(1500), rng.normal(size=(4, 1500))])
    y = draw(rng, np.array([0.5, 0.3, -0.4, 0.0, 0.1]) @ x).astype(float)
    beta = np.full(5, np.nan)
    ours = fit_glm(x, y, family, shape, False, beta, 40)
    reference = sm.GLM(y, x.T, theirs, var_weights=np.full(1500, 5.0 if name == "binomial" else 1.0)).fit()
    assert ours.converged
    assert np.abs((beta - reference.params) / reference.bse).max() < 0.03
    assert np.sqrt(ours.covariance.diagonal() * ours.dispersion) == pytest.approx(reference.bse, rel=0.01)
    assert ours.dispersion == pytest.approx(reference.scale, rel=0.01)


def test_overdispersion_is_estimated_and_not_invented():
    rng, x = np.random.default_rng(2), np.vstack([np.ones(4000), np.zeros(4000)])
    for y, shape in ((rng.poisson(rng.gamma(4, 2, 4000)), 0.25), (rng.poisson(8, 4000), 0.0)):
        fit = fit_glm(x, y.astype(float), families.COUNT, 0.0, True, np.full(2, np.nan), 40)
        assert fit.shape == pytest.approx(shape, rel=0.1)


@pytest.mark.parametrize("k", range(1, 8))
def test_weighted_gram(k):
    rng = np.random.default_rng(k)
    x, weights = rng.normal(size=(k, 101)), rng.random(101)
    assert weighted_gram(x, weights) == pytest.approx((x * weights) @ x.T)


def test_inflation_is_the_sandwich_estimate():
    rng = np.random.default_rng(3)
    x = np.vstack([np.ones(4000), rng.normal(size=(3, 4000))])
    y = rng.normal(size=4000) * x[2]
    ours, model = fit_glm(x, y, families.GAUSSIAN, 0.0, False, np.full(4, np.nan), 40), sm.OLS(y, x.T)
    ratio = (model.fit(cov_type="HC0").bse / model.fit().bse) ** 2
    assert ours.inflation[2:] == pytest.approx([ratio[2] / (1 + 5 / 4000**0.5), 1], rel=0.01)


@pytest.mark.parametrize(
    ("family", "shape", "dispersion", "mean", "exact"),
    [
        (families.COUNT, 0.0, 1.0, 0.3, stats.poisson(0.3)),
        (families.COUNT, 0.0, 1.0, 40.0, stats.poisson(40)),
        (families.COUNT, 0.5, 1.0, 6.0, stats.nbinom(2, 0.25)),
        (families.BINOMIAL, 1.0, 1.0, 0.02, stats.binom(1, 0.02)),
        (families.BINOMIAL, 12.0, 1.0, 0.3, stats.binom(12, 0.3)),
        (families.GAMMA, 0.0, 1.0, 3.0, stats.gamma(1, scale=3)),
        (families.GAMMA, 0.0, 0.05, 3.0, stats.gamma(20, scale=0.15)),
        (families.INVERSE_GAUSSIAN, 0.0, 0.2, 2.0, stats.invgauss(0.4, scale=5)),
    ],
)
def test_normal_scores_agree_with_scipy(family, shape, dispersion, mean, exact):
    for y in exact.ppf([1e-7, 1e-3, 0.1, 0.5, 0.9, 0.999, 1 - 1e-7]):
        tail = exact.sf(y) + (exact.pmf(y) / 2 if hasattr(exact, "pmf") else 0)
        score = families.normal_score(family, shape, dispersion, y / shape if family == families.BINOMIAL else y, mean)
        assert score == pytest.approx(stats.norm.isf(tail), abs=0.15, rel=0.03)


@pytest.mark.parametrize(("q", "lags"), [(1, 1), (5, 4), (259, 2)])
def test_lagged_gram_is_that_of_the_lagged_design(q, lags):
    series = np.random.default_rng(4).normal(size=(q, 60)).cumsum(axis=1)
    gram, x = lagged_gram(series, lags), lagged(series, lags)
    assert np.allclose(gram.dense(), x.T @ x)
    assert np.allclose(gram.variance, (x.T @ x).diagonal())
    assert np.allclose(gram.adjacent, (x.T @ x).diagonal(q))


@pytest.mark.parametrize("seed", range(5))
def test_search_is_forward_selection_by_least_squares(seed):
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(6, 400))
    series[0] += 0.5 * later(series[1], 2) - 0.4 * later(series[3], 1) + 0.3 * later(series[4], 3)
    series[5] = 0
    x, cost = lagged(series, 3), np.r_[np.full(6, np.inf), np.full(18, 6.0)]

    def error(columns):
        return np.sum((x[:, 0] - x[:, columns] @ np.linalg.lstsq(x[:, columns], x[:, 0])[0]) ** 2)

    naive = []
    while True:
        best = min(range(6, 24), key=lambda c: error([*naive, c]))
        if len(x) / 2 * np.log(error(naive) / error([*naive, best])) < 6:
            break
        naive.append(best)
    columns, coefficients = selected(lagged_gram(series, 3), 0, cost, float(len(x)), 10)
    assert columns.tolist() == naive
    assert coefficients == pytest.approx(np.linalg.lstsq(x[:, naive], x[:, 0])[0])


def test_search_drops_a_proxy_and_survives_copies():
    a, b, noise, own = np.random.default_rng(7).normal(size=(4, 2000))
    gram = Gram.plain(np.corrcoef([a + b + 0.1 * own, a + b + 0.7 * noise, a, b, a]))
    assert sorted(selected(gram, 0, np.full(5, 5.0), 2000.0, 4)[0]) == [2, 3]
    assert selected(gram, 2, np.array([5, 5, 5, FORCED, 5]), 2000.0, 4)[0].tolist() == [3, 4]


def test_design_and_rows_with_gaps():
    rng = np.random.default_rng(8)
    inputs = np.where(rng.random((3, 200)) < 0.05, np.nan, rng.normal(size=(3, 200)))
    term = np.array([3, 7, 3 * 5 + 2])
    naive = np.array([np.r_[np.full(k // 3, np.nan), inputs[k % 3, : -(k // 3)]] for k in term])
    rows = usable_rows(inputs, ~np.isnan(inputs[0]), inputs[0], term)
    assert rows.tolist() == np.flatnonzero(~np.isnan(naive.sum(axis=0) + inputs[0])).tolist()
    for chosen in (rows, np.arange(200), np.array([0, 2, 3, 199])):
        assert np.array_equal(design(inputs, np.zeros(200), term, chosen)[2:], np.nan_to_num(naive[:, chosen]))


def test_gaps_are_bridged_by_the_conditional_mean_and_carried_from_the_past():
    z = autoregression(np.random.default_rng(9), 120, 0.8)
    z[[0, 1, 30, 60, 61, 62, 63, 119]] = np.nan
    filled, persistence = bridge(z[None])
    gap, covariance = np.isnan(z), persistence[0] ** np.abs(np.subtract.outer(np.arange(120), np.arange(120)))
    assert np.allclose(filled[0, gap], covariance[gap][:, ~gap] @ np.linalg.solve(covariance[~gap][:, ~gap], z[~gap]))
    expected = z[59] * np.r_[persistence, persistence**2, np.nan, np.nan]
    assert carry(z[None], persistence)[0, 60:64] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("share", [1.0, 0.5, 0.01])
def test_descent_agrees_with_scikit_learn(share):
    rng = np.random.default_rng(10)
    x = rng.normal(size=(300, 8)) + rng.normal(size=(300, 1))
    y = x[:, 0] - 0.5 * x[:, 3] + rng.normal(size=300)
    beta = np.zeros(8)
    descend(x.T @ x, x.T @ y, np.full(8, 30 * share), np.full(8, 30 * (1 - share)), beta)
    assert beta == pytest.approx(
        ElasticNet(0.1, l1_ratio=share, fit_intercept=False, tol=1e-9).fit(x, y).coef_, abs=1e-3
    )
