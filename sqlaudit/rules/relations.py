"""The search for columns that add up, with small whole weights, in nearly every row.

A few dozen rows at a time are likely to hold no error. In those, a column that the earlier ones
settle leaves no residual. On logarithms, the same search finds products.
"""

from collections.abc import Iterator

import numpy as np

TRIALS = 24
SPARE_ROWS = 24
MOST_COLUMNS = 60  # in one trial; a wider table is searched among neighbouring columns
MOST_TERMS = 12
SETTLED = 0.05  # of a column's spread


def candidates(values: np.ndarray, heaviest: int) -> list[dict[int, int]]:
    """Weights by column, the shortest first, for `values` by column and row. Not all are true."""
    random, known = np.random.default_rng(0), np.isfinite(values)
    width = min(len(values), MOST_COLUMNS, values.shape[1] // 2 - SPARE_ROWS // 2)
    found = set()
    for _ in range(TRIALS * -(-len(values) // width) if width > 1 else 0):
        start = np.clip(random.integers(-width // 2, len(values)), 0, len(values) - width)
        complete = np.ones(values.shape[1], bool)
        columns: list[int] = []
        for column in start + random.permutation(width):
            if np.count_nonzero(fewer := complete & known[column]) >= len(columns) + 1 + SPARE_ROWS:
                complete = fewer
                columns.append(column)
        rows = random.permutation(np.flatnonzero(complete))[: len(columns) + SPARE_ROWS]
        for weights in _settled(values[:, rows][columns].T):
            if len(weights) <= MOST_TERMS and max(map(abs, weights.values())) <= heaviest:
                ordered = sorted((int(columns[i]), weight) for i, weight in weights.items())
                found.add(tuple((i, w if ordered[-1][1] > 0 else -w) for i, w in ordered))
    return [dict(weights) for weights in sorted(found, key=lambda weights: (len(weights), weights))]


def _settled(block: np.ndarray) -> Iterator[dict[int, int]]:
    block = block - block.mean(0)
    sizes = np.linalg.norm(block, axis=0)
    # The columns so far, as `axes` times a triangle whose `inverse` is kept.
    axes, inverse = np.zeros(block.shape), np.zeros((block.shape[1],) * 2)
    for j in np.flatnonzero(sizes > 1e-9):
        along = block[:, j] @ axes
        rest = block[:, j] - axes @ along
        left, weights = np.linalg.norm(rest), inverse @ along
        if left < SETTLED * sizes[j]:
            errors = np.linalg.norm(inverse, axis=1) * left / SPARE_ROWS**0.5
            whole = np.where(abs(weights) > 3 * errors, weights.round(), 0)
            if np.linalg.norm(block[:, j] - block @ whole) <= 3 * left + 1e-9 * sizes[j]:
                yield {int(j): 1} | {int(i): -int(whole[i]) for i in np.flatnonzero(whole)}
                continue
        if left > 1e-9 * sizes[j]:
            axes[:, j], inverse[:, j] = rest / left, -weights / left
            inverse[j, j] = 1 / left
