"""Errors fall anywhere. Exceptions with a reason gather in some part of the table."""

from collections.abc import Collection

import numpy as np
from scipy.special import bdtrc

from sqlaudit.rules.values import Columns

MOST_ERRORS = 0.012
MOST_GROUPS = 50
CHANCE = 0.02


def look_like_errors(sample: Columns, broken: np.ndarray, own: Collection[str]) -> bool:
    """Whether these rows are few, and no other column of the table tells where they are."""
    count = int(broken.sum())
    if count > min(MOST_ERRORS * sample.rows, 1.2 * sample.rows**0.5):
        return False
    for name in sample if count > 2 else ():
        if name in own:
            continue
        column = sample[name]
        if name in sample.measured and column.variety > MOST_GROUPS:
            edges = np.nanquantile(column.numbers.clip(-1e300, 1e300), [0.1, 0.3, 0.7, 0.9])
            groups = np.where(column.nulls, 5, edges.searchsorted(column.numbers))
        else:
            groups = column.codes + 1
        sizes, hits = np.bincount(groups), np.bincount(groups[broken], minlength=groups.max() + 1)
        held = np.flatnonzero(3 * hits >= count)
        chances = bdtrc(hits[held] - 1, count, sizes[held] / sample.rows)
        if chances.min(initial=1) * np.count_nonzero(sizes) * len(sample) < CHANCE:
            return False
    return True
