"""From all that qualifies to the few groups that explain it."""

from functools import cache, reduce
from operator import and_

import numpy as np

from sqlaudit.counting.items import NO_ITEM
from sqlaudit.search.finder import Found, Search
from sqlaudit.stats.ties import ranked

MOST_LEADS = 10

_PER_SCAN = 30
_MOST_SCANS = 6
_CONTAINS = 0.9


def leads(search: Search, found: Found) -> Found:
    """At most MOST_LEADS groups for one check, by their excess."""
    chosen = np.flatnonzero(found.general)
    if search.chance.alpha is not None:
        chosen = _distinct(search, found, _sharpened(search, found, search.chance.alpha))
    excess = found.check.excess(found.sums[chosen], search.total)
    return found.take(chosen[ranked(excess)][:MOST_LEADS])


def _sharpened(search: Search, found: Found, alpha: float) -> np.ndarray:
    """Each most general group, or the part of it that accounts for all its excess."""
    check, lengths = found.check, (found.patterns != NO_ITEM).sum(axis=1)
    one_sided = search.uses_threshold(found.patterns)

    @cache
    def holders(item: int) -> np.ndarray:
        return (found.patterns == item).any(axis=1)

    @cache
    def culprit(row: int) -> int:
        if lengths[row] == found.patterns.shape[1]:
            return row
        inside = reduce(and_, map(holders, found.patterns[row, : lengths[row]].tolist()))
        parts, whole = np.flatnonzero(inside & (lengths > lengths[row])), found.sums[row]
        if not len(parts):
            return row
        best = parts[ranked(check.log_ratio(found.sums[parts], whole))[0]]
        part = found.sums[[best]]
        tests = search.chance.tests(lengths[best] - lengths[row], one_sided[best])
        is_clear = check.p_value(part, whole)[0] * tests <= alpha
        rest_stands_out = check.stands_out(whole - part, search.total - whole, alpha)[0]
        return culprit(best) if is_clear and not rest_stands_out else row

    return np.unique([culprit(row) for row in np.flatnonzero(found.general)]).astype(int)


def _distinct(search: Search, found: Found, candidates: np.ndarray) -> np.ndarray:
    """The candidates, strongest first, that still qualify without the rows of those before."""
    check = found.check
    queue = candidates[ranked(check.log_ratio(found.sums[candidates], search.total))]
    if len(queue) < 2:
        return queue
    chosen: list[int] = []
    for start in range(0, len(queue), _PER_SCAN)[:_MOST_SCANS]:
        rows = [*chosen, *queue[start : start + _PER_SCAN]]
        matches, sums = search.counter.overlaps(found.patterns[rows])
        inside = dict(zip(rows, matches.T, strict=True))
        for row in rows[len(chosen) :]:
            left = ~matches[:, np.isin(rows, chosen)].any(axis=1)
            own = sums[left & inside[row]].sum(axis=0, keepdims=True)
            if not search.qualifies(check, found.patterns[[row]], own, sums[left].sum(axis=0))[0]:
                continue
            # Along a smooth slope every wider range still qualifies, and says nothing new.
            held = (np.average(inside[row], weights=sums[:, 0] * inside[lead]) for lead in chosen)
            if not (_is_ranges(search, found.patterns[row]) and any(s >= _CONTAINS for s in held)):
                chosen.append(row)
            if len(chosen) == MOST_LEADS:
                return np.array(chosen)
    return np.array(chosen, dtype=int)


def _is_ranges(search: Search, pattern: np.ndarray) -> bool:
    return all(search.counter.items.value(item).is_range for item in pattern if item != NO_ITEM)
