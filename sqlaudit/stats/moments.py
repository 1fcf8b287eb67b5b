"""Spreads from sums. Values are centred first, so that a large constant costs no precision."""

import numpy as np


def variance_of_sum(slopes: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The delta method: `products` has the sums, over independent rows, of terms times terms."""
    return np.maximum(np.einsum("...i,...ij,...j->...", slopes, products, slopes), 0)


def between(values: np.ndarray, weights: np.ndarray) -> float:
    """The variance between the weighted means of a table's rows."""
    pooled = weights.sum(axis=1)
    if not (pooled > 0).any():
        return 0.0
    means = (values * weights).sum(axis=1)[pooled > 0] / pooled[pooled > 0]
    centre = np.average(means, weights=pooled[pooled > 0])
    return float(np.average((means - centre) ** 2, weights=pooled[pooled > 0]))
