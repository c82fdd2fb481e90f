"""Dense algebra on a few long rows, where plain vectorised loops beat a call to BLAS."""

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel


@vector_kernel
def dot(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    total = 0.0
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@vector_kernel
def project(x: NDArray[np.float64], vector: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """`out = x @ vector`, four rows to a pass."""
    last = len(x) - 1
    for i in range(0, len(x), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a = b = c = d = 0.0
        for t in range(len(vector)):
            a, b = a + x[i, t] * vector[t], b + x[j, t] * vector[t]
            c, d = c + x[k, t] * vector[t], d + x[m, t] * vector[t]
        out[i], out[j], out[k], out[m] = a, b, c, d


@vector_kernel
def combine(x: NDArray[np.float64], weights: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """`out = weights @ x`, four rows to a pass."""
    for t in range(len(out)):
        out[t] = 0.0
    whole = len(x) - len(x) % 4
    for i in range(0, whole, 4):
        a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for t in range(len(out)):
            out[t] += a * x[i, t] + b * x[i + 1, t] + c * x[i + 2, t] + d * x[i + 3, t]
    for i in range(whole, len(x)):
        a = weights[i]
        for t in range(len(out)):
            out[t] += a * x[i, t]


@vector_kernel
def weighted_gram(x: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """`(x * weights) @ x.T`, three rows by three to a pass."""
    last, out = len(x) - 1, np.empty((len(x), len(x)))
    for i in range(0, len(x), 3):
        rows = i, min(i + 1, last), min(i + 2, last)
        for j in range(0, i + 1, 3):
            columns = j, min(j + 1, last), min(j + 2, last)
            au = av = aw = bu = bv = bw = cu = cv = cw = 0.0
            for t in range(len(weights)):
                a, b, c = weights[t] * x[rows[0], t], weights[t] * x[rows[1], t], weights[t] * x[rows[2], t]
                u, v, w = x[columns[0], t], x[columns[1], t], x[columns[2], t]
                au, av, aw = au + a * u, av + a * v, aw + a * w
                bu, bv, bw = bu + b * u, bv + b * v, bw + b * w
                cu, cv, cw = cu + c * u, cv + c * v, cw + c * w
            for cell, total in enumerate((au, av, aw, bu, bv, bw, cu, cv, cw)):
                out[rows[cell // 3], columns[cell % 3]] = out[columns[cell % 3], rows[cell // 3]] = total
    return out
