"""The plan for deep walks: each pattern's rows as sparse 64-bit words, a level as one join."""

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import as_keys
from sqlaudit.counting.rows import EncodedRows, code_column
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


class Bitsets:
    def __init__(self, rows: EncodedRows) -> None:
        local, items = rows.local, rows.items
        self._local, self._tallies = local, rows.tallies
        self._words = rows.count // 64 + 1
        self._kept: dict[int, tuple[np.ndarray, exp.Table]] = {}
        ids = [
            sql.fill("CAST($code AS BIGINT) + $first", code=code_column(a), first=first)
            for a, first in enumerate(items.first)
        ]
        self._items = local.keep(
            sql.fill(
                _ITEM_WORDS,
                words=self._words,
                items=ids,
                merged=self._each("BIT_OR({name})"),
                bits=self._each("bit * CAST({name} AS UBIGINT)"),
                order=[code_column(a) for a in np.argsort(items.sizes, kind="stable")],
                rows=rows.table,
            )
        )

    def _each(self, template: str) -> list[Expr]:
        return [sql.named(sql.fill(template.format(name=n)), n) for n in self._tallies.names]

    def count(self, patterns: np.ndarray) -> np.ndarray:
        """The tallies of patterns of two or more items, given in order."""
        totals = self._each("CAST(SUM(BIT_COUNT(p.s0 & i.{name})) AS DOUBLE)")
        joined = self._join(patterns, [sql.fill("c.id"), *totals])
        found = self._local.fetch(joined.group_by("c.id", copy=False))
        sums = self._tallies.empty(len(patterns))
        sums[found["id"].to_numpy()] = self._tallies.read(found)
        return sums

    def _join(self, patterns: np.ndarray, columns: list[Expr]) -> Expr:
        """Each pattern's last item against the words of the items before it."""
        table, prefixes = self._words_of(patterns[:, :-1])
        listing = {
            "id": np.arange(len(patterns), dtype=np.int32),
            "prefix": prefixes.astype(np.int32),
            "start": patterns[:, -1].astype(np.int64) * self._words,
        }
        wanted = self._local.keep(pa.table(listing))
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
        table = self._local.keep(joined)
        for _, earlier in self._kept.values():
            self._local.drop(earlier.name)
        self._kept = {depth: (keys, table)}
        return table, ids
