"""The plan for large tables: a few covering GROUP BYs, rolled up to the sets that are wanted.

A block's cell has its codes packed into one integer, so a roll-up is a GROUP BY on `key & mask`.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from operator import and_

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.cover import AttributeSet, cover
from sqlaudit.counting.plans.keyed import Grouping
from sqlaudit.counting.plans.plan import Request
from sqlaudit.counting.rows import Layout, LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_MOST_SETS_AHEAD = 10_000
_LARGE_TABLE = 300_000

_ROLL_UP = """
SELECT w.wanted, c.key & w.mask AS part, $totals
FROM $cells AS c JOIN $sets AS w ON c.block = w.block GROUP BY ALL
"""


class Blocks(Grouping):
    fewest_cells = 8192

    def __init__(self, rows: Rows, depth: int) -> None:
        super().__init__(rows, depth)
        cells = max(rows.count // 8, self.fewest_cells)
        # A warehouse sends its blocks back, so there they are kept smaller.
        self._most_cells = min(cells if isinstance(rows, LocalRows) else cells // 4, 2**17)
        self._blocks: list[tuple[Layout, exp.Table]] = []
        self._holding = [0] * len(self.items.sizes)  # for each attribute, a bit per block with it
        self._ahead: set[int] = set()

    def cost_of_sets(self, sets: int) -> float:
        rows = self.rows.count
        spans = 2 ** self.items.bits.mean()
        width = max(math.log(self._most_cells, max(spans, 2)), 3)  # of a block, in attributes
        shared = max(1, width * (width - 1) * (width - 2) / 10)
        return 3e7 + sets * ((2e6 + 25 * rows) / shared + min(rows, self._most_cells) * 10)

    def cost(self, request: Request) -> float:
        is_ready = request.depth <= 3 and self._ahead >= set(request.sets[0].ravel().tolist())
        return len(request.sets[0]) * self._most_cells * 20 if is_ready else super().cost(request)

    def count(self, request: Request) -> np.ndarray:
        if request.depth == 2 and self.rows.count > _LARGE_TABLE:
            self._scan(self._sets_ahead(np.unique(request.sets[0]).tolist()))
        return super().count(request)

    def _sets_ahead(self, attributes: Sequence[int]) -> list[AttributeSet]:
        """The sets of the walk's third level, whose blocks serve the levels above it too."""
        for depth in range(min(self.depth, len(attributes), 3), 1, -1):
            if math.comb(len(attributes), depth) < _MOST_SETS_AHEAD:
                self._ahead = set(attributes) if depth == min(self.depth, 3) else set()
                sets = combinations(attributes, depth)
                return [members for members in sets if self.items.fit_a_key(members)]
        return []

    def _block_of(self, members: AttributeSet) -> int:
        """The first block that holds a set, or -1."""
        blocks = reduce(and_, (self._holding[a] for a in members), 2 ** len(self._blocks) - 1)
        return (blocks & -blocks).bit_length() - 1

    def _scan(self, sets: Sequence[AttributeSet]) -> None:
        """Runs the GROUP BYs that these sets still need."""
        is_local = isinstance(self.rows, LocalRows)
        if not (is_local or self._blocks):
            sets = [*sets, *self._sets_ahead(range(len(self.items.sizes)))]
        wanted = [members for members in sets if self._block_of(members) < 0]
        if not wanted:
            return
        # DuckDB gives every possible key a place; a warehouse keeps those that occur.
        spans = 2**self.items.bits if is_local else self.items.sizes
        blocks = cover(wanted, spans.tolist(), self._most_cells)
        shifts = self.layout(blocks)[2].tolist()
        layouts = [dict(zip(*pair, strict=False)) for pair in zip(blocks, shifts, strict=True)]
        numbered = dict(enumerate(layouts, start=len(self._blocks)))
        self._blocks += zip(layouts, self.rows.blocks(numbered), strict=True)
        for number, layout in numbered.items():
            for attribute in layout:
                self._holding[attribute] |= 1 << number

    def query(self, sets: Sequence[AttributeSet]) -> tuple[Expr, np.ndarray]:
        _, masks, shifts = self.layout(sets)
        self._scan(sets)
        numbers = [self._block_of(members) for members in sets]
        for row, (members, number) in enumerate(zip(sets, numbers, strict=True)):
            shifts[row, : len(members)] = [self._blocks[number][0][a] for a in members]
        listing = {
            "wanted": np.arange(len(sets), dtype=np.int32),
            "block": np.array(numbers, dtype=np.int32),
            "mask": (masks << shifts).sum(axis=1),
        }
        tables = dict.fromkeys(self._blocks[number][1].name for number in numbers)
        rolled = sql.fill(
            _ROLL_UP,
            cells=sql.union_all([sql.select([exp.Star()], sql.table(name)) for name in tables]),
            sets=self.local.keep(pa.table(listing)),
            totals=self.tallies.of_group(),
        )
        return rolled, shifts
