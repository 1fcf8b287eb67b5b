"""The plans for many patterns on few rows: each pattern's rows as bits, and a level as one join."""

import math
from functools import cached_property

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import as_keys, distinct_rows
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows, code_column
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

# A chunk is a few 64-bit words. Sorted rows put a pattern's bits in few chunks, and the rows of a
# chunk all add to the same tallies, so that its bits are counted only once.
_ITEM_CHUNKS = """
SELECT id, chunk, id * $chunks + chunk AS slot, $tallies, $words FROM (
  SELECT id, chunk, word, $tallies, BIT_OR(bit) AS bits FROM (
    SELECT UNNEST([$items]) AS id, chunk, n // 64 % $width AS word, $tallies,
      CAST(1 AS UBIGINT) << CAST(n & 63 AS UBIGINT) AS bit
    FROM (
      SELECT *, CAST(DENSE_RANK() OVER (ORDER BY $tallies, n // (64 * $width)) - 1 AS INT) AS chunk
      FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY $tallies ORDER BY $order) - 1 AS n FROM $rows AS t
      ) AS t
    ) AS t
  ) AS t GROUP BY ALL
) AS t GROUP BY id, chunk, $tallies
"""

_JOIN = """
SELECT $columns FROM $prefixes AS p
JOIN $patterns AS c ON p.id = c.prefix
JOIN $items AS i ON i.slot = c.start + p.chunk
"""


class Bitsets(Plan):
    """With one word to a chunk, so that a deep walk skips most of them."""

    rows: LocalRows
    width = 1

    def __init__(self, rows: Rows, depth: int) -> None:
        super().__init__(rows, depth)
        self._words = [f"w{i}" for i in range(self.width)]
        self._kept: dict[int, tuple[np.ndarray, exp.Table]] = {}

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return isinstance(rows, LocalRows) and rows.tallies.are_bits

    def cost(self, request: Request) -> float:
        # Sorting the rows clusters only the first dozen or so attributes.
        filled = 1 - 0.5 * min(1, 14 / len(self.items.attributes)) / self.width**0.5
        chunks = self.rows.count / 64 / self.width + len(self.tallies.names) / 2
        prefixes = np.count_nonzero(np.diff(request.patterns[:, -2])) * (request.depth > 2)
        joined = (len(request.patterns) + 4 * prefixes) * chunks * filled ** (request.depth - 1)
        cost = joined * (21 + 6 * self.width)
        if "_items" not in vars(self):
            building = 3e7 + self.rows.count * len(self.items.attributes) * 120
            cost += self.share_of(building, request)
        return cost

    @cached_property
    def _chunks(self) -> int:
        """No fewer than there are."""
        strata = min(2 ** (len(self.tallies.names) - 1), self.rows.count)
        return self.rows.count // (64 * self.width) + strata

    @cached_property
    def _items(self) -> exp.Table:
        ids = [
            sql.fill("CAST($code AS BIGINT) + $first", code=code_column(a), first=first)
            for a, first in enumerate(self.items.first)
        ]
        word = "MAX(CASE WHEN word = $i THEN bits ELSE CAST(0 AS UBIGINT) END)"
        codes = (sql.named(code, f"c{a}") for a, code in enumerate(self.rows.codes))
        query = sql.fill(
            _ITEM_CHUNKS,
            chunks=self._chunks,
            width=self.width,
            items=ids,
            tallies=[*map(sql.column, self.tallies.names)],
            words=[sql.named(sql.fill(word, i=i), name) for i, name in enumerate(self._words)],
            order=[code_column(a) for a in np.argsort(self.items.sizes, kind="stable")],
            rows=self.rows.select(*codes),
        )
        return self.local.keep(query)

    def count(self, request: Request) -> np.ndarray:
        # Adding floats checks for no overflow, and a chunk's count is exact in one.
        bits = " + ".join(f"CAST(BIT_COUNT(p.{w} & i.{w}) AS FLOAT)" for w in self._words)
        adds = [f"i.{name}" for name in self.tallies.names[1:]]
        columns = sql.fill(", ".join([f"SELECT c.id AS position, {bits} AS n", *adds])).expressions
        counts = [sql.fill("n"), *(sql.fill(f"n * {name}") for name in self.tallies.names[1:])]
        query = sql.fill(
            "SELECT position, $totals FROM $chunks AS t GROUP BY position",
            totals=self.tallies.of_group(adds=counts),
            chunks=self._join(request.patterns, columns),
        )
        return self.placed(self.local.fetch(query), len(request.patterns))

    def _join(self, patterns: np.ndarray, columns: list[Expr]) -> Expr:
        """Each pattern's last item against the chunks of the items before it."""
        table, prefixes = self._chunks_of(patterns[:, :-1])
        listing = {
            "id": np.arange(len(patterns), dtype=np.int32),
            "prefix": prefixes.astype(np.int32),
            "start": patterns[:, -1].astype(np.int64) * self._chunks,
        }
        wanted = self.local.keep(pa.table(listing))
        return sql.fill(_JOIN, columns=columns, prefixes=table, patterns=wanted, items=self._items)

    def _chunks_of(self, patterns: np.ndarray) -> tuple[exp.Table, np.ndarray]:
        """A table with the chunks of these patterns, and the id of each in it."""
        depth = patterns.shape[1]
        if depth == 1:
            return self._items, patterns[:, 0]
        distinct, ids = distinct_rows(patterns)
        keys = as_keys(distinct)
        if depth in self._kept:
            known, table = self._kept[depth]
            found = np.minimum(np.searchsorted(known, keys), len(known) - 1)
            if (known[found] == keys).all():
                return table, found[ids]
        both = ", ".join(f"p.{w} & i.{w} AS {w}" for w in self._words)
        joined = self._join(distinct, sql.fill(f"SELECT c.id, p.chunk, {both}").expressions)
        any_row = sql.fill(f"({' | '.join(self._words)}) <> 0")
        table = self.local.keep(sql.select([exp.Star()], joined, any_row))
        for _, earlier in self._kept.values():
            self.local.drop(earlier.name)
        self._kept = {depth: (keys, table)}
        return table, ids


class WideBitsets(Bitsets):
    """For a shallow walk, in which few words are empty and joining each costs most of the time."""

    width = 16

    def cost(self, request: Request) -> float:
        return super().cost(request) if self.depth <= 4 else math.inf
