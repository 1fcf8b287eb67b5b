"""The plan for deep walks: each pattern's rows as sparse 64-bit words, a level as one join."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import as_keys
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows, code_column
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

# Sorted rows put a pattern's bits in few words. s0 has an item's rows, s1 those in tally 1, ...
_ITEM_WORDS = """
SELECT id, word, id * $words + word AS slot, $merged FROM (
  SELECT UNNEST([$items]) AS id, CAST(n >> 6 AS INT) AS word, $bits FROM (
    SELECT *, CAST(1 AS UBIGINT) << CAST(n & 63 AS UBIGINT) AS bit
    FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY $order) - 1 AS n FROM $rows AS t) AS t
  ) AS t
) AS t GROUP BY id, word
"""

_JOIN = """
SELECT $columns FROM $prefixes AS p
JOIN $patterns AS c ON p.id = c.prefix
JOIN $items AS i ON i.slot = c.start + p.word
"""


class Bitsets(Plan):
    rows: LocalRows

    def __init__(self, rows: Rows, depth: int) -> None:
        super().__init__(rows, depth)
        self._words = rows.count // 64 + 1
        self._kept: dict[int, tuple[np.ndarray, exp.Table]] = {}

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return isinstance(rows, LocalRows) and rows.tallies.are_bits

    def cost(self, request: Request) -> float:
        # Sorting the rows clusters only the first dozen or so attributes.
        filled = 1 - 0.5 * min(1, 14 / len(self.items.attributes))
        cost = len(request.patterns) * self._words * filled ** (request.depth - 1) * 20
        if "_items" not in vars(self):  # the levels below share the cost of building them
            building = 2e7 + self.rows.count * len(self.items.attributes) * 60
            cost += building / (1 if request.depth >= self.depth else 4)
        return cost

    @cached_property
    def _items(self) -> exp.Table:
        ids = [
            sql.fill("CAST($code AS BIGINT) + $first", code=code_column(a), first=first)
            for a, first in enumerate(self.items.first)
        ]
        codes = (sql.named(code, f"c{a}") for a, code in enumerate(self.rows.codes))
        return self.local.keep(
            sql.fill(
                _ITEM_WORDS,
                words=self._words,
                items=ids,
                merged=self._each("BIT_OR({name})"),
                bits=self._each("bit * CAST({name} AS UBIGINT)"),
                order=[code_column(a) for a in np.argsort(self.items.sizes, kind="stable")],
                rows=self.rows.select(*codes),
            )
        )

    def _each(self, template: str) -> list[Expr]:
        return [sql.named(sql.fill(template.format(name=n)), n) for n in self.tallies.names]

    def count(self, request: Request) -> np.ndarray:
        patterns = request.patterns
        totals = self._each("CAST(SUM(BIT_COUNT(p.s0 & i.{name})) AS DOUBLE)")
        joined = self._join(patterns, [sql.named(sql.fill("c.id"), "position"), *totals])
        return self.placed(self.local.fetch(joined.group_by("c.id", copy=False)), len(patterns))

    def _join(self, patterns: np.ndarray, columns: list[Expr]) -> Expr:
        """Each pattern's last item against the words of the items before it."""
        table, prefixes = self._words_of(patterns[:, :-1])
        listing = {
            "id": np.arange(len(patterns), dtype=np.int32),
            "prefix": prefixes.astype(np.int32),
            "start": patterns[:, -1].astype(np.int64) * self._words,
        }
        wanted = self.local.keep(pa.table(listing))
        return sql.fill(_JOIN, columns=columns, prefixes=table, patterns=wanted, items=self._items)

    def _words_of(self, patterns: np.ndarray) -> tuple[exp.Table, np.ndarray]:
        """A table with the words of these patterns, and the id of each in it."""
        depth = patterns.shape[1]
        if depth == 1:
            return self._items, patterns[:, 0]
        is_new = np.append(True, (patterns[1:] != patterns[:-1]).any(axis=1))
        distinct, ids = patterns[is_new], np.cumsum(is_new) - 1
        keys = as_keys(distinct)
        if depth in self._kept:
            known, table = self._kept[depth]
            found = np.minimum(np.searchsorted(known, keys), len(known) - 1)
            if (known[found] == keys).all():
                return table, found[ids]
        columns = sql.fill("SELECT c.id, p.word, p.s0 & i.s0 AS s0").expressions
        joined = self._join(distinct, columns).where("p.s0 & i.s0 <> 0", copy=False)
        table = self.local.keep(joined)
        for _, earlier in self._kept.values():
            self.local.drop(earlier.name)
        self._kept = {depth: (keys, table)}
        return table, ids
