"""Choosing each channel's witnesses: related series first, and others only when they earn it."""

import numpy as np
from numpy.typing import NDArray

from monitor import tuning
from monitor.jit import vector_kernel
from monitor.models.neighbours.columns import CALENDAR, EACH
from monitor.models.neighbours.memory import Memory, fading
from monitor.tuning import (
    KEPT_WITNESS_FACTOR,
    PEER_CORRELATION,
    RELATED_CHANCE,
    RELATED_GAIN,
    SPARE_CORRELATION,
    STRANGER_CHANCE,
    STRANGER_GAIN,
    WITNESSES,
)

BARRED, STRANGER, RELATED, ALIKE, REQUIRED = range(5)
"""How credible one channel is as a witness for another. A related one shares its device, and one alike its quantity."""

_NOISE = 0.02  # of a column's variance: so that a second witness adds something even beside a good first


def choose_witnesses(
    memory: Memory, credibility: NDArray[np.int8], present: NDArray[np.int64], day: float
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.float64]]:
    """Each channel's witnesses, padded with -1; which of them are its peers; and the share of variance that they leave.

    A peer measures the same thing, so its link holds from one season to the next. Where there is none, all count.
    Only movement within blocks counts, so that two series which merely trend together do not vouch for each other.
    """
    total, rows = _within_blocks(memory, tuning.REFERENCE_STARTS[1] * day)
    cycles = total[:CALENDAR, :CALENDAR] + np.eye(CALENDAR) * day / 2
    rest = total[CALENDAR:, CALENDAR:]
    if memory.life.max() >= tuning.DAILY_CYCLE_AFTER * day:
        rest = rest - total[CALENDAR:, :CALENDAR] @ np.linalg.solve(cycles, total[:CALENDAR, CALENDAR:])
    chosen, unexplained = _choose(np.ascontiguousarray(rest), rows, credibility, present)
    plain, own = rest[::EACH, ::EACH], np.arange(len(chosen))[:, None]
    # A witness can share the movement only of the rows in which it was there.
    shared = plain[own, chosen] ** 2 / (plain[own, own] * plain[chosen, chosen] + 1e-300)
    shared = np.minimum(shared * np.maximum(rows[own] / (rows[chosen] + 1e-9), 1), 1 / (1 + _NOISE)) * (chosen >= 0)
    peers = (chosen >= 0) & ((shared > PEER_CORRELATION**2) | (credibility[own, chosen] >= ALIKE))
    return chosen, peers | ~peers.any(axis=1, keepdims=True), np.minimum(unexplained, 1 - shared.max(axis=1))


@vector_kernel
def _within_blocks(memory: Memory, span: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The summed products, a channel counting as far as it was read; and each channel's share of the rows."""
    size, q = memory.mean.shape[1], memory.seen.shape[1]
    total, rows, share = np.zeros((size, size)), np.zeros(q + 1), np.ones(size)
    for block in range(len(memory.age)):
        weight, at = fading(memory.age[block], span), 0
        rows[q] += weight * memory.rows[block]
        for c in range(q):
            seen = max(memory.seen[block, c], 0.0)
            rows[c] += weight * memory.rows[block] * seen
            share[CALENDAR + EACH * c : CALENDAR + EACH * (c + 1)] = np.sqrt(seen)
        for a in range(size):
            factor, row, products = weight * share[a], total[a], memory.products[block, at : at + a + 1]
            for b in range(a + 1):
                row[b] += factor * share[b] * products[b]
            at += a + 1
    for a in range(size):
        for b in range(a):
            total[b, a] = total[a, b]
    return total, rows


@vector_kernel
def _choose(
    products: NDArray[np.float64], rows: NDArray[np.float64], credibility: NDArray[np.int8], present: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Forward selection among all columns, by a pivoted Cholesky factorisation."""
    q, size = len(credibility), len(products)
    chosen, unexplained, roughness = np.full((q, WITNESSES), -1), np.ones(q), np.zeros(q)
    for c in range(q):  # about the share of its rows that are independent
        a = EACH * c
        if products[a, a] > 0:
            roughness[c] = min(1 + (products[a + 1, a + 1] - 2 * products[a, a + 1]) / products[a, a], 1.0)
    factors, variance, shared = np.empty((2 * WITNESSES, size)), np.empty(size), np.empty(size)
    needed, favour, taken = np.empty(q), np.empty(q), np.empty(q, np.bool_)
    for c in range(q):
        own = left = products[EACH * c, EACH * c]
        if not own > 0:
            continue
        for k in range(q):
            independent = min(rows[c], rows[k]) * max(roughness[c], roughness[k], 1e-3) + 1e-9
            related = credibility[c, k] >= RELATED
            gain, chance = (RELATED_GAIN, RELATED_CHANCE) if related else (STRANGER_GAIN, STRANGER_CHANCE)
            # Two channels can explain each other only in the rows that both have.
            overlap = min(rows[c], rows[k]) / max(rows[c], rows[k])
            share = overlap * min(gain + chance / independent, 0.5 if related else 0.9)
            needed[k] = 1e-9 if credibility[c, k] == REQUIRED else max(share, 1e-9)
            favour[k], taken[k] = 0.0 if credibility[c, k] == BARRED else 1.0, False
        for k in present[c]:
            if k >= 0:
                favour[k] *= KEPT_WITNESS_FACTOR
        for a in range(size):
            variance[a], shared[a] = products[a, a] * (1 + _NOISE) + 1e-30, products[EACH * c, a]
        count = 0
        for step in range(len(factors)):
            best, most = -1, 0.0
            for a in range(size):
                k = a // EACH
                gain = favour[k] * shared[a] ** 2 / (variance[a] * left)
                if gain > needed[k] and gain - needed[k] > most and (taken[k] or count < WITNESSES):
                    best, most = a, gain - needed[k]
            if best < 0:
                break
            if not taken[best // EACH]:
                chosen[c, count], taken[best // EACH] = best // EACH, True
                count += 1
            root, factor = np.sqrt(variance[best]), factors[step]
            for a in range(size):
                factor[a] = products[best, a] / root
            for earlier in range(step):
                weight = factors[earlier, best] / root
                for a in range(size):
                    factor[a] -= weight * factors[earlier, a]
            factor[best], explained = root, shared[best] / root
            for a in range(size):
                variance[a] = max(variance[a] - factor[a] ** 2, 1e-30)
                shared[a] -= explained * factor[a]
            # With no variance left, rounding errors would have the column chosen again.
            variance[best], left = np.inf, max(left - explained**2, 1e-6 * own)
        unexplained[c] = left / own
        for slot in range(count, WITNESSES):
            best, most = -1, SPARE_CORRELATION**2
            for k in range(q):
                square = products[EACH * c, EACH * k] ** 2 / (own * products[EACH * k, EACH * k] + 1e-300)
                credible = credibility[c, k] >= RELATED or square > PEER_CORRELATION**2
                # A present one stays, or a fault that is not yet named would drive its own witnesses away.
                square = favour[k] * square + (credibility[c, k] == REQUIRED) + (favour[k] > 1) / 2
                if credible and not taken[k] and square > max(most, needed[k]):
                    best, most = k, square
            if best >= 0:
                chosen[c, slot], taken[best] = best, True
    return chosen, unexplained
