"""Pairs of columns that are bound by a rule, so that their empty combinations are no loss.

Empty cells along one line of a two-way table are missing groups. It takes more for a rule: no
husband is a woman, *and* no wife is a man.
"""

from itertools import combinations

import numpy as np

from sqlaudit.counting.counter import Counter
from sqlaudit.rules.ruleset import learn_rules

_HOLE = 0.02
_LEAST_EVIDENCE = 10  # rows that chance would have put there
_ERRORS_LEFT = 0.1
_SAMPLED_ROWS = 5_000


def bound_pairs(counter: Counter, suspected: np.ndarray) -> np.ndarray:
    """For each pair of attributes, whether a rule binds them. A last row and column pad it.

    `suspected` has the same form, and marks the pairs that have something to account for.
    """
    items = counter.items
    pairs = list(combinations(range(len(items.sizes)), 2))
    cells = counter.cells(pairs)
    starts = np.searchsorted(cells.which, np.arange(len(pairs) + 1))
    has_null = [attribute.values[-1].shown is None for attribute in items.attributes]
    bound = np.zeros((len(items.sizes) + 1,) * 2, dtype=bool)
    for (a, b), start, end in zip(pairs, starts, starts[1:], strict=False):
        table = np.zeros(items.sizes[[a, b]])
        table[tuple(items.code[cells.patterns[start:end]].T)] = cells.sums[start:end, 0]
        bound[a, b] = _is_bound(table) or (has_null[a] and has_null[b] and _blank_together(table))

    # Counts by range blur an order or a sum, so those are learned from rows, if any may be read.
    ordered = {a.name: i for i, a in enumerate(items.attributes) if a.texts is None}
    source = counter.source
    may_leave = source.engine is source.local or source.engine.max_fetch > 0
    if may_leave and (suspected & ~bound)[np.ix_(*[list(ordered.values())] * 2)].any():
        sample = source.sample(list(ordered), _SAMPLED_ROWS)
        for rule in learn_rules(sample, ["order", "sum", "product"]):
            *parts, whole = (ordered[name] for name in rule.blamable)
            bound[np.minimum(parts, whole), np.maximum(parts, whole)] = True
    return bound


def _is_bound(table: np.ndarray) -> bool:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    holes = (table <= _HOLE * expected) & (expected >= _LEAST_EVIDENCE)
    in_no_one_line = holes.any(axis=0).sum() > 1 and holes.any(axis=1).sum() > 1
    return in_no_one_line or _predicts(table) or _predicts(table.T)


def _blank_together(table: np.ndarray) -> bool:
    """Whether one column's NULL, its last value, all but brings the other's."""
    both = table[-1, -1]
    return both >= max(_LEAST_EVIDENCE, (1 - _HOLE) * min(table[-1].sum(), table[:, -1].sum()))


def _predicts(table: np.ndarray) -> bool:
    """Whether knowing the row leaves a tenth of the errors of guessing the commonest column."""
    guessing = table.sum() - table.sum(axis=0).max()
    return (
        guessing >= _LEAST_EVIDENCE
        and table.sum() - table.max(axis=1).sum() <= _ERRORS_LEFT * guessing
    )
