"""The plan for wide tables: group by all but one of a pattern's items, and sum that one's lane."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.counting.items import distinct_rows
from sqlaudit.counting.plans.lanes import Lanes
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_BLOCK_CELLS = 2560  # over all strata, of which there are about as many as tallies
_BLOCKS_PER_QUERY = 16
_LANES_PER_QUERY = 80  # more would not fit the processor's cache

# A cell's key has a digit for each attribute of its block, and a lowest one for its stratum.
# Its digits for one set of attributes make the key of a prefix.
_ROLL_UP = """
SELECT start + $digits AS prefix, tally, CAST(SUM(COLUMNS('^lane')) AS BIGINT)
FROM (SELECT CAST(COLUMNS(*) AS BIGINT) FROM $cells AS c) AS c
JOIN $sets AS s ON c.block = s.block AND cell % $strata = stratum GROUP BY 1, 2
"""


class Pivot(Plan):
    rows: LocalRows

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return Lanes.suit(rows)

    def cost(self, request: Request) -> float:
        lanes = Lanes.of(self, request)
        sets = self._turned(request.sets[0], np.arange(len(self.items.sizes)))
        blocks = len(self._blocks(sets[:, :-1])[0])
        summing = lanes.count * (1 - 1 / request.depth) * (200_000 + 3 * self.rows.count)
        return self.share_of(lanes.cost, request) + blocks * (4e6 + summing)

    def _runs(self, depth: int) -> np.ndarray:
        """Numbers runs of attributes, so that a block of `depth` - 1 runs has few enough cells."""
        starts, cells = [], math.inf
        for size in self.items.sizes.tolist():
            is_new = (cells * size) ** (depth - 1) * len(self.tallies.names) > _BLOCK_CELLS
            starts.append(is_new)
            cells = size if is_new else cells * size
        return np.cumsum(starts) - 1

    def _turned(self, rows: np.ndarray, attribute: np.ndarray) -> np.ndarray:
        """Patterns or sets, with the first member put last where the others lie in the upper half.

        Of three attributes two lie in one half, so half as many blocks will do.
        """
        if rows.shape[1] < 3:
            return rows
        runs = self._runs(rows.shape[1])
        is_upper = (runs > runs[-1] // 2)[attribute][rows[:, 1]]
        return np.where(is_upper, np.roll(rows.T, -1, axis=0), rows.T).T

    def _blocks(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which attributes each block has, and the block of each set. Neighbours share lanes."""
        runs = self._runs(sets.shape[1] + 1)
        own = runs[sets]
        # Two attributes of one run need no block of their own, since it has one with a neighbour.
        own[:, 1:] ^= own[:, 1:] == own[:, :-1]
        blocks, block_of = distinct_rows(np.sort(own, axis=1)[:, ::-1])
        return (runs == blocks[:, :, None]).any(axis=1), block_of

    def count(self, request: Request) -> np.ndarray:
        lanes = Lanes.of(self, request)
        patterns = self._turned(request.patterns, self.items.attribute)
        prefixes, prefix_of = distinct_rows(patterns[:, :-1])
        sets, set_of = distinct_rows(self.items.attribute[prefixes])
        members, block_of = self._blocks(sets)
        needed = np.zeros((len(members), lanes.count), dtype=bool)
        needed[block_of[set_of][prefix_of], lanes.of_item[patterns[:, -1]]] = True

        # In a block's keys, each attribute of a set has the digit from its `lows` to its `highs`.
        sizes = np.where(members, self.items.sizes, 1)
        strides = len(lanes.strata) * sizes.cumprod(axis=1) // sizes * members
        lows = strides[block_of[:, None], sets]
        highs = lows * self.items.sizes[sets]
        starts = np.cumsum(highs[:, -1]) - highs[:, -1]
        keys = pa.array(starts[set_of] + (self.items.code[prefixes] * lows[set_of]).sum(axis=1))
        listing = {"block": block_of, "start": starts}
        for i in range(sets.shape[1]):
            listing |= {f"low{i}": lows[:, i], f"high{i}": highs[:, i]}
        digits = " + ".join(f"cell % high{i} - cell % low{i}" for i in range(sets.shape[1]))
        parts = {"digits": sql.fill(digits), "sets": lanes.by_tally(listing)}

        sums = lanes.empty(len(prefixes))
        for cells in self._batches(lanes.table, strides, needed):
            query = sql.fill(_ROLL_UP, cells=cells, strata=len(lanes.strata), **parts)
            found = self.local.fetch(query)
            lanes.enter(sums, pc.index_in(found["prefix"], keys).fill_null(-1).to_numpy(), found)
        return lanes.read(sums, prefix_of, patterns[:, -1])

    def _batches(self, table: exp.Table, strides: np.ndarray, needed: np.ndarray) -> Iterator[Expr]:
        """Queries for the cells of a few blocks each, with the lanes that they need."""
        lanes = np.arange(needed.shape[1])
        for some in np.array_split(lanes, math.ceil(len(lanes) / _LANES_PER_QUERY)):
            blocks = np.flatnonzero(needed[:, some].any(axis=1))
            for start in range(0, len(blocks), _BLOCKS_PER_QUERY):
                batch = blocks[start : start + _BLOCKS_PER_QUERY]
                cells = (self._cells(table, b, strides[b], some[needed[b, some]]) for b in batch)
                yield reduce(_by_name, cells)

    def _cells(self, table: exp.Table, block: int, strides: np.ndarray, lanes: np.ndarray) -> Expr:
        """There are hundreds of these, so each is the smallest tree that will do."""
        terms = (
            exp.Mul(this=sql.cast(self.rows.codes[a], "bigint"), expression=sql.literal(strides[a]))
            for a in np.flatnonzero(strides)
        )
        names = sql.literal(f"^lane({'|'.join(map(str, lanes.tolist()))})$")
        columns = [
            sql.total([sql.column("stratum"), *terms]).as_("cell", copy=False),
            sql.literal(block).as_("block", copy=False),
            exp.Sum(this=exp.Columns(this=names)),
        ]
        return sql.select(columns, table.copy(), group_by=[sql.literal(1)])


def _by_name(first: Expr, second: Expr) -> Expr:
    return exp.Union(this=first, expression=second, distinct=False, by_name=True)
