"""The score of a claim over its refinements, with its counterexamples and alternatives."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.critique.measuring import Subgroups
from sqlaudit.counting.items import NO_ITEM, as_keys
from sqlaudit.stats.ties import LAST_DIGITS, TIE, ranked

GOOD_SCORE = 0.85


@dataclass(frozen=True)
class Refinements:
    """Those that count. Each is a slice of the rows, split by the rest of an attribute set."""

    slice: np.ndarray
    which: np.ndarray
    weight: np.ndarray
    support: np.ndarray

    @property
    def score(self) -> float:
        return float(self.weight @ self.support / self.weight.sum())


@dataclass(frozen=True)
class Slices:
    """Every set of conditions that some rows meet, starting with the empty one."""

    patterns: np.ndarray
    size: np.ndarray
    values: np.ndarray
    """Each side's aggregate."""
    score: np.ndarray
    counterexamples: np.ndarray
    alternatives: np.ndarray
    """Both are positions, largest slice first."""


def refine(
    cells: Subgroups, sides: int, attribute_of: np.ndarray, filters: int, absent: float
) -> tuple[Refinements, Slices]:
    """The first `filters` attributes make conditions, and the others split.

    `absent` is the value of a side that has no rows, or NaN if it has none.
    """
    padded = cells.patterns == NO_ITEM
    attributes = np.append(attribute_of, np.int32(filters))[cells.patterns]
    conditions = np.where(attributes < filters, cells.patterns, NO_ITEM)
    is_plain = (padded | (attributes < filters)).all(axis=1)
    keys, firsts, slice_of = np.unique(_keys(conditions), return_index=True, return_inverse=True)
    patterns = conditions[firsts]
    size = np.bincount(slice_of[is_plain], cells.size[is_plain])
    values = np.full((len(patterns), sides), np.nan)
    values[slice_of[is_plain], cells.side[is_plain]] = cells.value[is_plain]

    pairs, firsts, refinement = np.unique(
        cells.which.astype(np.int64) * len(patterns) + slice_of,
        return_index=True,
        return_inverse=True,
    )
    which, slices = np.divmod(pairs, len(patterns))
    support = _support(refinement, cells.side, cells.value, sides, absent)
    counts = ~np.isnan(support)
    kept = Refinements(
        slices[counts], which[counts], size[slices[counts]] / size[0], support[counts]
    )

    parents = _parents(patterns, keys)
    totals = [
        np.bincount(kept.slice, x, len(size)) for x in (kept.weight * kept.support, kept.weight)
    ]
    supported, weight = _summed_over_narrower(np.array(totals), patterns, parents, attribute_of)
    score = np.divide(supported, weight, out=np.full(len(size), np.nan), where=weight > 0)
    fails = np.zeros(len(size), bool)
    fails[slices[is_plain[firsts] & (support == 0)]] = True

    def most_general(qualifies: np.ndarray) -> np.ndarray:
        found = np.flatnonzero(qualifies & ~_has_ancestor(qualifies, parents))
        found = found[found > 0]
        return found[ranked(size[found])]

    values[np.isnan(values)] = absent
    good = score >= GOOD_SCORE - TIE
    return kept, Slices(patterns, size, values, score, most_general(fails), most_general(good))


def _support(
    refinement: np.ndarray, side: np.ndarray, value: np.ndarray, sides: int, absent: float
) -> np.ndarray:
    """The share of tuples, of one sub-group from each side, that are in order; NaN if none."""
    count = refinement.max() + 1
    known = ~np.isnan(value)
    refinement, side, value = refinement[known], side[known], value[known]
    members = np.bincount(refinement * sides + side, minlength=count * sides).reshape(count, sides)
    if not np.isnan(absent):
        empty, empty_side = np.nonzero(members == 0)
        refinement, side = np.append(refinement, empty), np.append(side, empty_side)
        value, members = np.append(value, np.full(len(empty), absent)), np.maximum(members, 1)

    # Going up the sides, count the ordered tuples that end at each sub-group.
    starts = refinement * len(value)
    keys = starts + _ranks(value)
    order = np.argsort(keys)
    keys, starts, side, refinement = keys[order], starts[order], side[order], refinement[order]
    first, lower_end = np.searchsorted(keys, starts), np.searchsorted(keys, keys)
    tuples = (side == sides - 1).astype(float)
    for current in reversed(range(sides - 1)):
        running = np.append(0, np.cumsum(tuples))
        tuples = (running[lower_end] - running[first]) * (side == current)
    possible = members.prod(axis=1, dtype=float)
    in_order = np.bincount(refinement, tuples, count)
    return np.divide(in_order, possible, out=np.full(count, np.nan), where=possible > 0)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks in which values that differ only by rounding error tie."""
    distinct, position = np.unique(values, return_inverse=True)
    scale = np.maximum(np.abs(distinct), 1e-3 * np.median(np.abs(values)))
    # Relative to the values' range if that is less, so that a constant added to all makes no tie.
    tie = np.clip(TIE * np.ptp(distinct), 100 * LAST_DIGITS * scale, TIE * scale)
    steps = np.diff(distinct) > np.maximum(tie[1:], tie[:-1])
    return np.append(0, np.cumsum(steps))[position]


def _keys(patterns: np.ndarray) -> np.ndarray:
    """One sortable value for each pattern."""
    width = patterns.shape[1]
    if width > 3:  # of 20 bits each
        return as_keys(patterns + 1)
    return (patterns + 1).astype(np.int64) @ (2 ** (20 * np.arange(width, dtype=np.int64)))[::-1]


def _parents(patterns: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each pattern is found without its first item, its second, ...; 0 past its last."""
    parents = np.zeros(patterns.shape, dtype=np.int64)
    for position in range(patterns.shape[1]):
        has = patterns[:, position] != NO_ITEM
        shorter = np.delete(patterns[has], position, axis=1)
        shorter = np.pad(shorter, [(0, 0), (0, 1)], constant_values=NO_ITEM)
        parents[has, position] = np.searchsorted(keys, _keys(shorter))
    return parents


def _summed_over_narrower(
    amounts: np.ndarray, patterns: np.ndarray, parents: np.ndarray, attribute_of: np.ndarray
) -> np.ndarray:
    """Adds to each pattern those that extend it. One attribute at a time, so each counts once."""
    rows, positions = np.nonzero(patterns != NO_ITEM)
    attributes = attribute_of[patterns[rows, positions]]
    for attribute in np.unique(attributes):
        chosen = attributes == attribute
        children = rows[chosen]
        for amount in amounts:
            np.add.at(amount, parents[children, positions[chosen]], amount[children])
    return amounts


def _has_ancestor(qualifies: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Whether a proper, non-empty subset of each pattern qualifies."""
    below = np.zeros(len(qualifies), bool)
    for _ in range(parents.shape[1]):
        passes_on = qualifies | below
        passes_on[0] = False
        below = passes_on[parents].any(axis=1)
    return below
