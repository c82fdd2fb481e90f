"""The one solver behind lasso, adaptive lasso, elastic net and ridge: coordinate descent on a quadratic."""

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel


@vector_kernel
def descend(
    hessian: NDArray[np.float64],
    slope: NDArray[np.float64],
    l1: NDArray[np.float64],
    l2: NDArray[np.float64],
    beta: NDArray[np.float64],
) -> None:
    """Minimise a quadratic + Σ l1 |β| + Σ l2 β² / 2 from `beta`, in place. An infinite `l1` holds a term at zero.

    `slope` is the quadratic's downhill gradient at `beta`, and is kept so. Units are nats.
    """
    everything = True
    for _ in range(2000):
        largest = 0.0
        for i in range(len(beta)):
            if (everything or beta[i] != 0) and hessian[i, i] > 0:
                pull = slope[i] + hessian[i, i] * beta[i]
                change = np.sign(pull) * max(abs(pull) - l1[i], 0.0) / (hessian[i, i] + l2[i]) - beta[i]
                if change != 0:
                    beta[i] += change
                    largest = max(largest, change**2 * hessian[i, i])
                    for j in range(len(beta)):
                        slope[j] -= change * hessian[i, j]
        settled = largest < 1e-5
        if settled and everything:
            return
        everything = settled
