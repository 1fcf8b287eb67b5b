"""The walk over patterns, from the most general down, a level at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.counting.items import as_keys, distinct_rows
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.stats.ties import ranked

MAX_CANDIDATES = 10_000_000
MAX_TRIPLES = 500_000

# A walk that can be guided is exhaustive within these, and past them extends so many patterns.
BUDGET_CANDIDATES = 5_000_000
BUDGET_OF_SUMS = 500_000
BUDGET_COLUMNS = 100
GUIDED_STEMS = 200

_WAY_OUT = "Lower max_depth, raise min_size, or name fewer columns."


@dataclass(frozen=True)
class Level:
    """Patterns of one length, in order."""

    patterns: np.ndarray
    parents: np.ndarray
    """Where in the level above each pattern is found without its first item, its second, ...

    Above the first level stands the empty pattern alone.
    """

    @property
    def depth(self) -> int:
        return self.patterns.shape[1]


def check_depth(columns: int, max_depth: int | None, guided: bool = False) -> int:
    """The depth to walk to. A search that is sure to explode is refused before it starts."""
    if max_depth is not None and max_depth < 1:
        raise AuditError("max_depth must be at least 1, or None for no limit.")
    depth = columns if max_depth is None else min(max_depth, columns)
    if (sets := math.comb(columns, min(depth, 2 if guided else 3))) > MAX_TRIPLES:
        raise LimitError(
            f"{columns} columns make {sets:,} combinations, past the limit of {MAX_TRIPLES:,}. "
            "Name fewer columns, or lower max_depth where the verb has one."
        )
    return depth


def default_min_size(min_size: float | None, rows: float) -> float:
    """1% of the rows, and at least 30, unless it is given."""
    if min_size is not None and not min_size > 0:
        raise AuditError("min_size must be more than 0.")
    return max(30, math.ceil(rows / 100)) if min_size is None else min_size


def walk(
    items: np.ndarray,
    families: np.ndarray,
    max_depth: int,
    visit: Callable[[Level], np.ndarray],
    way_out: str = _WAY_OUT,
    promise: Callable[[Level], np.ndarray] | None = None,
    budget: int = BUDGET_CANDIDATES,
) -> int | None:
    """Shows `visit` each level; it answers which of its patterns stay open.

    A pattern is a candidate only if all its parents are open. `families[item]` tells apart the
    items that exclude each other, such as two values of one column.

    With `promise`, which scores the level just visited, a walk past the budget extends only the
    best patterns. It then returns the last depth that was searched in full.
    """
    level = Level(items.astype(np.int32)[:, None], np.zeros((len(items), 1), dtype=np.int32))
    exhaustive = None
    while len(level.patterns) and level.depth <= max_depth:
        opened = np.flatnonzero(visit(level)).astype(np.int32)
        if level.depth == max_depth or not len(opened):
            break
        later = _later_siblings(level, opened)
        is_wide = level.depth == 2 and len(np.unique(families[items])) > BUDGET_COLUMNS
        if promise and len(opened) > GUIDED_STEMS and (is_wide or later.sum() > budget):
            exhaustive = exhaustive or level.depth
            best = ranked(np.nan_to_num(promise(level)[opened]))[:GUIDED_STEMS]
            level = _extensions(level, opened, opened[best], families)
        else:
            level = _children(level, opened, later, families, way_out)
    return exhaustive


def _later_siblings(level: Level, opened: np.ndarray) -> np.ndarray:
    """How many of the open patterns after each differ from it in their last item only."""
    prefix = level.parents[opened, -1]
    return np.searchsorted(prefix, prefix, side="right") - np.arange(len(opened)) - 1


def _extensions(level: Level, opened: np.ndarray, stems: np.ndarray, families: np.ndarray) -> Level:
    """Each stem with each other item, where the other parents are open too."""
    items = np.unique(level.patterns[opened])
    starts = np.repeat(level.patterns[stems], len(items), axis=0)
    added = np.tile(items, len(stems))[:, None]
    apart = (families[starts] != families[added]).all(axis=1)
    patterns = distinct_rows(np.sort(np.hstack([starts, added])[apart], axis=1))[0]
    keys = as_keys(level.patterns[opened])
    wanted = np.column_stack([as_keys(np.delete(patterns, i, 1)) for i in range(level.depth + 1)])
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    kept = (keys[found] == wanted).all(axis=1)
    return Level(patterns[kept], opened[found[kept]])


def _children(
    level: Level, opened: np.ndarray, later: np.ndarray, families: np.ndarray, way_out: str
) -> Level:
    """Joins open patterns that differ in their last item only."""
    prefix, last = level.parents[opened, -1].astype(np.int64), level.patterns[opened, -1]
    position = np.arange(len(opened))
    if later.sum() > MAX_CANDIDATES:
        raise LimitError(
            f"Depth {level.depth + 1} has {later.sum():,} candidates, past the limit of "
            f"{MAX_CANDIDATES:,}. {way_out}"
        )
    first = np.repeat(position.astype(np.int32), later)
    second = np.arange(len(first), dtype=np.int32)
    second -= np.repeat((np.cumsum(later) - later - position - 1).astype(np.int32), later)
    kept = families[last][first] != families[last][second]

    # Every other parent is a parent of the first pattern, plus the second one's last item.
    keys = pa.array(prefix * len(families) + last)
    others: list[np.ndarray] = []
    for dropped in range(level.depth - 1):
        above = level.parents[opened, dropped].astype(np.int64) * len(families)
        found = pc.index_in(above[first] + last[second], keys).fill_null(-1).to_numpy()
        kept &= found >= 0
        first, second, *others = (part[kept] for part in (first, second, *others, found))
        kept = kept[kept]
    first, second = first[kept], second[kept]

    # Stored by column, since NumPy is slow to work along millions of short rows.
    patterns = [*(items[first] for items in level.patterns[opened].T), last[second]]
    return Level(np.array(patterns).T, np.array([opened[x] for x in (*others, second, first)]).T)
