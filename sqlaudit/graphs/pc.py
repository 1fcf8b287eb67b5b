"""The PC algorithm (Spirtes and Glymour, 1991), by causal-learn, with chi-squared tests."""

from collections.abc import Collection, Mapping

import numpy as np
from causallearn.search.ConstraintBased.PC import pc

from sqlaudit.graphs.constraints import Constraints, Pair

LEVEL = 0.01
BINS = 5
MAX_CATEGORIES = 20
MAX_CONDITIONS = 3  # beyond this the tests multiply, and their cells are too empty to say much


def pc_search(
    columns: Mapping[str, np.ndarray], categorical: Collection[str], rules: Constraints
) -> list[Pair]:
    binned = [_binned(values, name in categorical) for name, values in columns.items()]
    varying = [i for i, codes in enumerate(binned) if codes.any()]
    if len(varying) < 2:
        return []
    data = np.column_stack([binned[i] for i in varying])
    marks = np.zeros(rules.allowed.shape)
    found = pc(data, LEVEL, "chisq", show_progress=False, max_k=MAX_CONDITIONS)
    marks[np.ix_(varying, varying)] = found.G.graph
    linked = marks != 0
    directed = (marks == -1) & (marks.T == 1)  # causal-learn writes a tail as -1, a head as 1
    directed = linked & rules.allowed & (directed | ~rules.allowed.T)
    for cause, effect in rules.required:
        directed[cause, effect], directed[effect, cause] = True, False
    return _oriented(linked & (rules.allowed | rules.allowed.T), directed)


def _binned(values: np.ndarray, is_category: bool) -> np.ndarray:
    if not is_category:
        known = np.isfinite(values)
        if len(np.unique(values[known])) > BINS:
            edges = np.quantile(values[known], np.arange(1, BINS) / BINS, method="lower")
            values = np.searchsorted(edges, values)
        values = np.where(known, values, np.nan)
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(rank, MAX_CATEGORIES)[codes]


def _oriented(linked: np.ndarray, directed: np.ndarray) -> list[Pair]:
    """Direct the remaining links so that they make no new collider (Dor and Tarsi, 1992).

    Tests on a sample can contradict each other. Then the column that breaks least goes next.
    """
    linked, left = linked.copy(), list(range(len(linked)))

    def harm_as_last(column: int) -> tuple[int, int]:
        loose = linked[column] & ~directed[:, column]
        apart = ~linked[np.ix_(loose, linked[column])]
        return int(np.sum(linked[column] & directed[column])), int(apart.sum() - loose.sum())

    edges = []
    while left:
        last = min(reversed(left), key=harm_as_last)
        edges += [(cause, last) for cause in np.flatnonzero(linked[last]).tolist()]
        linked[last] = linked[:, last] = False
        left.remove(last)
    return edges
