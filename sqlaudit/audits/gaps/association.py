"""Tells a hole in the data from the thin corner of two columns that go together.

If women are half of every job but one, that job lacks women. If their share differs from job to
job, some job has the fewest, and that is no news.
"""

from itertools import combinations

import numpy as np

from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import Items

_ENOUGH = 10  # expected rows
_UNEVEN = 0.3  # a share's standard deviation, over its mean


def associated(counter: Counter, patterns: np.ndarray) -> np.ndarray:
    """Whether two conditions of each pattern have columns that go together elsewhere too."""
    items, sizes = counter.items, counter.singles[:, 0]
    cells = counter.cells(list(combinations(range(len(items.sizes)), 2)))
    observed = np.zeros((len(items), len(items)))
    observed[tuple(cells.patterns.T)] = cells.sums[:, 0]
    expected = np.outer(sizes, sizes) / counter.source.size
    with np.errstate(divide="ignore", invalid="ignore"):
        lifts = np.nan_to_num((observed + observed.T) / expected)
        elsewhere = _unevenness(items, lifts, expected)
    uneven = np.fmax(elsewhere, elsewhere.T)
    # Columns of two values each have no elsewhere, so the pair speaks for itself.
    related = np.pad(np.where(np.isnan(uneven), abs(lifts - 1), uneven) > _UNEVEN, (0, 1))
    return np.any([related[pair] for pair in combinations(patterns.T, 2)], axis=0)


def _unevenness(items: Items, lifts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How much an item's share varies, beyond chance, over the rest of another item's column."""

    def rest(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, items.first, axis=1)[:, items.attribute] - terms

    # Each value counts alike once it has rows enough, so that a common one cannot hide the others.
    weights = expected / (expected + _ENOUGH)
    mean = rest(weights * lifts) / rest(weights)
    chance = mean * rest(np.nan_to_num(weights / expected))
    variance = (rest(weights * lifts**2) - chance) / rest(weights) - mean**2
    return np.where(rest(np.sign(expected)) > 1, np.sqrt(np.maximum(variance, 0)) / mean, np.nan)
