"""Fitting the score's perceptron by Adam.

One alert is enough for a fault, so a fault counts mostly by its highest score, once over all its rows and once over its
first few. Healthy rows count one by one, as do those of a series in alert, which may be right again.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit, logsumexp, softmax
from scoring.examples import HEALTHY, Weighted, features

from monitor.detection.classifiers import Perceptron
from monitor.detection.inputs import IN_ALERT, NOTHING
from monitor.jit import kernel

_BAG, _EARLY = 8, 20
_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@dataclass(frozen=True)
class Recipe:
    steps: int = 4000
    hidden: tuple[int, int] = (32, 32)
    rate: float = 3e-3
    decay: float = 0.1
    noise: float = 0.2
    refit_noise: float = 0.3
    """Added to the standardised inputs, so that no single series can be recognised by them."""
    healthy_weight: float = 1000.0
    """The healthy rows that are weighed against one fault."""
    row_weight: float = 4.0
    """Of all a fault's rows together, beside its highest score."""
    unlabelled: float = 0.003
    """The chance that a row which looks faulty, and is taken as healthy, is a real fault that nobody labelled."""
    seed: int = 0


class _Sampler:
    """Draws from some networks' examples, each network as often as its share says."""

    def __init__(self, sets: list[Weighted], rng: np.random.Generator) -> None:
        own, self._rng = [one.examples for one in sets], rng
        self.by_row, self.by_refit, age, weight = (
            np.concatenate([getattr(one, name) for one in own]) for name in ("by_row", "by_refit", "age", "weight")
        )
        offsets, numbers = (np.cumsum([0, *(len(getattr(one, name)) for one in own)]) for name in ("by_refit", "kinds"))
        self.refit = np.concatenate([one.refit + offsets[k] for k, one in enumerate(own)])
        fault = np.concatenate([np.where(one.fault < 0, HEALTHY, one.fault + numbers[k]) for k, one in enumerate(own)])
        share = np.concatenate([np.where(one.fault < 0, healthy, faulty) for one, healthy, faulty in sets])
        gross = np.array([kind == "gross" for one in own for kind in one.kinds] + [False])[fault]
        in_alert, faulty = self.by_row[:, IN_ALERT] > 0, fault >= 0
        self.healthy = np.flatnonzero(~faulty & ~in_alert)
        self._healthy_weight = (weight * share)[self.healthy] / (weight * share)[self.healthy].sum()
        self._rows, self.right_again = weight[self.healthy], np.flatnonzero(~faulty & in_alert)
        self.reweigh(np.full(len(fault), -5.0))
        rows = np.bincount(fault + 1, weight * in_alert)[fault + 1]
        self.lasting = self._pool(faulty & in_alert, share * weight / (rows + 100))
        self.faulty = self._pool(faulty & ~in_alert & (age >= 3), share)
        self.gross = self._pool(gross & ~in_alert & (age >= 3), share)
        self.bags = [self._bags(fault, faulty & ~in_alert & (age < oldest), share) for oldest in (np.inf, _EARLY)]

    def reweigh(self, output: np.ndarray) -> None:
        """Healthy rows are drawn the more often the higher they scored, and count for that much less.

        Those of one series and block make one false alert at most, so where many score high they share their weight.
        """
        block, chance_of_fault = self.refit[self.healthy], expit(output[self.healthy])
        alerts = np.bincount(block, self._rows * chance_of_fault)
        weight = self._healthy_weight / (1 + alerts[block] / 2)
        chance = weight * (chance_of_fault + 1e-3) ** 0.75
        at = self._rng.choice(len(chance), 2**20, p=chance / chance.sum())
        self._drawn = self.healthy[at], (weight * chance.sum() / chance)[at]

    def _pool(self, which: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return self._rng.choice(np.flatnonzero(which), 500_000, p=weight[which] / weight[which].sum())

    def _bags(self, fault: np.ndarray, which: np.ndarray, share: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(which)
        rows = rows[np.argsort(fault[rows], kind="stable")]
        _, first, count = np.unique(fault[rows], return_index=True, return_counts=True)
        weight = share[rows[first]] * np.minimum(count / 16, 1) ** 2
        drawn = self._rng.choice(len(first), 200_000, p=weight / weight.sum())
        spots = (np.arange(_BAG) + self._rng.random((len(drawn), _BAG))) / _BAG
        return rows[first[drawn, None] + (spots * count[drawn, None]).astype(int)]

    def draw_healthy(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        at = self._rng.integers(len(self._drawn[0]), size=count)
        return self._drawn[0][at], self._drawn[1][at]

    def draw(self, pool: np.ndarray, count: int) -> np.ndarray:
        return pool[self._rng.integers(len(pool), size=count)].ravel()

    def inputs(self, rows: np.ndarray, mix: tuple, scale: np.ndarray, added: np.ndarray) -> np.ndarray:
        by_row, by_refit = self.by_row.view(np.uint16), self.by_refit.view(np.uint16)
        return _mixed(by_row, by_refit, rows, self.refit[rows], _HALVES, *mix, scale, added)


@kernel
def _mixed(by_row, by_refit, rows, refits, halves, row, refit, sign, scale, added):
    out = np.empty((len(rows), len(row)), np.float32)
    for i in range(len(rows)):
        own, fixed = by_row[rows[i]], by_refit[refits[i]]
        for k in range(len(row)):
            value = sign[k] * halves[fixed[refit[k]]]
            out[i, k] = (value + halves[own[row[k]]]) * scale[k] + added[i, k]
    return out


def fit_perceptron(sets: list[Weighted], recipe: Recipe) -> Perceptron:
    rng = np.random.default_rng(recipe.seed)
    data = _Sampler(sets, rng)
    row, refit, sign = features(data.by_refit.shape[1], NOTHING)
    mix = row, refit, (sign := sign.astype(np.float32))
    shape = (20_000, len(row))
    sample = data.inputs(
        rng.integers(len(data.refit), size=shape[0]), mix, np.ones(len(row), "f4"), np.zeros(shape, "f4")
    )
    centre, scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + 0.1)
    noise = np.where(row < NOTHING, recipe.noise, recipe.refit_noise).astype(np.float32)
    noise[IN_ALERT] = 0
    added = noise * rng.standard_normal(shape, np.float32) - centre * scale
    sizes = [len(row), *recipe.hidden, 1]
    parameters = [rng.standard_normal(own, np.float32) / own[0] ** 0.5 for own in pairwise(sizes)]
    parameters[0] *= 0.3
    parameters += [np.zeros(size, np.float32) for size in sizes[1:]]
    first, second = [np.zeros_like(one) for one in parameters], [np.zeros_like(one) for one in parameters]

    def trained() -> Perceptron:
        (a, b, c), (bias, second_bias, last_bias) = parameters[:3], parameters[3:]
        a = a * scale[:, None]
        by_row, by_refit = (np.zeros((own.shape[1], len(bias)), "f4") for own in (data.by_row, data.by_refit))
        np.add.at(by_row, row, a)
        np.add.at(by_refit, refit, sign[:, None] * a)
        return Perceptron(
            by_row, by_refit, bias - centre @ a, b.copy(), second_bias.copy(), c[:, 0].copy(), last_bias.copy()
        )

    for step in range(1, recipe.steps + 1):
        if step in (recipe.steps // 8, recipe.steps // 2):
            data.reweigh(outputs(trained(), data.by_row, data.by_refit, data.refit))
        healthy, counts = data.draw_healthy(384)
        pools = (*data.bags, data.faulty, data.lasting, data.right_again, data.gross)
        parts = [healthy, *map(data.draw, pools, (24, 12, 96, 64, 64, 8))]
        rows = np.concatenate(parts)
        hidden = [data.inputs(rows, mix, scale, added[rng.integers(len(added) - len(rows)) :])]
        for k in range(3):
            hidden.append(np.maximum(hidden[-1] @ parameters[k] + parameters[3 + k], 0 if k < 2 else -np.inf))
        outs = np.split(hidden.pop()[:, 0], np.cumsum([len(part) for part in parts])[:-1])
        slope = _slopes(outs, counts, recipe).astype(np.float32)[:, None]
        rate = float(recipe.rate * min(step / 100, 1) * (1 + np.cos(np.pi * step / recipe.steps)) / 2)
        for k in (2, 1, 0):
            gradients = {k: hidden[k].T @ slope, 3 + k: slope.sum(axis=0)}
            slope = (slope @ parameters[k].T) * (hidden[k] > 0) if k else slope
            for i, gradient in gradients.items():
                first[i] += 0.1 * (gradient - first[i])
                second[i] += max(0.01, 1 / step) * (gradient**2 - second[i])
                parameters[i] -= rate * (
                    first[i] / (np.sqrt(second[i]) + 1e-8) + recipe.decay * (i < 3) * parameters[i]
                )
    return trained()


def _slopes(outs: list[np.ndarray], counts: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Of the loss, in each output."""
    healthy, whole, early, faulty, lasting, right_again, gross = outs
    # A real fault among the healthy rows must not be learned as healthy, so the loss on a row is bounded.
    bounded = expit(healthy) - expit(healthy + np.log(recipe.unlabelled))
    slopes = [recipe.healthy_weight * counts * bounded / len(healthy)]
    for bags, weight in ((whole.reshape(-1, _BAG), 1.0), (early.reshape(-1, _BAG), 0.5)):
        top = logsumexp(bags, axis=1, keepdims=True) - np.log(_BAG) / 2
        slopes.append(((expit(top) - 1) * softmax(bags, axis=1)).ravel() * weight / len(bags))
    slopes.append(recipe.row_weight * (expit(faulty) - 1) / len(faulty))
    slopes.append(1.0 * (expit(lasting) - 1) / len(lasting))
    slopes.append(2.0 * expit(right_again) / len(right_again))
    slopes.append(0.2 * (expit(gross - 14) - 1) / len(gross))
    return np.concatenate(slopes)


def outputs(weights: Perceptron, by_row: np.ndarray, by_refit: np.ndarray, refit: np.ndarray) -> np.ndarray:
    def widened(half: np.ndarray) -> np.ndarray:
        return _HALVES.take(half.view(np.uint16))

    def chunk(own: slice) -> np.ndarray:
        used, channel = np.unique(refit[own], return_inverse=True)
        return weights.output(widened(by_row[own]), widened(by_refit[used]), channel)

    return np.concatenate([chunk(slice(at, at + 1024)) for at in range(0, len(by_row), 1024)])
