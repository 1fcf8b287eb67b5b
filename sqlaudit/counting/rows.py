"""The rows that a counter groups: coded in the local DuckDB, or left in their warehouse."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import Attribute, equals
from sqlaudit.counting.coding import Codes, bring, local_codes, may_fetch
from sqlaudit.counting.items import Items
from sqlaudit.counting.packing import Packing
from sqlaudit.engines import sql
from sqlaudit.engines.base import Relation
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.sources.source import Source

Layout: TypeAlias = dict[int, int]
"""For each attribute of a block, the bit of the block's key at which its code starts."""

_BLOCKS_PER_QUERY = 16
_WORTH_PARTS = 3_000_000  # pairs of a row and a block

_RARITY = "LIST_EXTRACT(CAST($each AS DOUBLE[]), CAST($code AS BIGINT) + 1)"
_DRAWN = "SELECT * FROM $rows AS t ORDER BY HASH(rowid) / $priority LIMIT $count"


def code_column(attribute: int) -> exp.Column:
    return sql.column(f"c{attribute}")


@dataclass(frozen=True)
class LocalRows:
    local: DuckDB
    table: exp.Table | exp.Subquery
    codes: list[Expr]
    """The table's column for each attribute."""
    adds: list[Expr]
    """What a row adds to the size and to each tally."""
    count: int
    items: Items
    tallies: Tallies
    origin: Codes
    """Which keeps the table from being dropped."""

    def select(self, *columns: Expr) -> exp.Select:
        """These columns, which it takes over, and the tallies as s0, s1, ..."""
        adds = map(sql.named, self.adds, self.tallies.names)
        return sql.select([*columns, *adds], self.table.copy())

    def keeping(self, positions: Sequence[int], tallies: Tallies) -> "LocalRows":
        """The same rows with only the tallies at these positions."""
        return replace(self, adds=[self.adds[position] for position in positions], tallies=tallies)

    def among(self, tally: int, count: int) -> "LocalRows":
        """The `count` rows that add to a tally, with only their size."""
        codes = [code.copy() for code in dict.fromkeys(self.codes)]
        table = self.local.keep(sql.select(codes, self.table.copy(), equals(self.adds[tally], 1)))
        return replace(self, table=table, count=count).keeping([0], Tallies([], None))

    def sample(self, one_in: int) -> "LocalRows":
        chosen = sql.fill("HASH(rowid) % $n = 0", n=one_in)
        table = self.local.keep(sql.select([exp.Star()], self.table.copy(), chosen))
        return replace(self, table=table, count=self.count // one_in + 1)

    def head(self, count: int) -> "LocalRows":
        first = sql.select([exp.Star()], self.table.copy()).limit(count).subquery("t")
        return replace(self, table=first, count=min(count, self.count))

    def varied(self, count: int, sizes: np.ndarray) -> "LocalRows":
        """A sample in which rare items occur about as often as common ones, and so does its head.

        `sizes` has every item's.
        """
        rarity = np.split(1 / np.maximum(sizes, 1), self.items.first[1:])
        priority = sql.total(
            sql.fill(_RARITY, each=str(each.tolist()), code=code)
            for each, code in zip(rarity, self.codes, strict=True)
        )
        drawn = sql.fill(_DRAWN, rows=self.table, priority=priority, count=count)
        return replace(self, table=self.local.keep(drawn), count=min(count, self.count))

    def key(self, layout: Layout) -> Expr:
        """Narrow arithmetic is faster, and lets DuckDB see that the key is small."""
        kind = "int" if max(layout.values(), default=0) <= 16 else "bigint"
        return sql.total(
            exp.Mul(this=sql.cast(self.codes[attribute], kind), expression=sql.literal(2**shift))
            for attribute, shift in layout.items()
        )

    def blocks(self, layouts: dict[int, Layout]) -> list[exp.Table]:
        """Tables of the cells of these numbered blocks: `block`, `key` and the tallies."""
        queries = [
            self._grouped({"key": self.key(layout)}).select(
                sql.named(sql.literal(number), "block"), copy=False
            )
            for number, layout in layouts.items()
        ]
        starts = range(0, len(queries), _BLOCKS_PER_QUERY)
        tables = [
            self.local.keep(sql.union_all(queries[i : i + _BLOCKS_PER_QUERY])) for i in starts
        ]
        return [tables[i // _BLOCKS_PER_QUERY] for i in range(len(queries))]

    def _grouped(self, keys: dict[str, Expr]) -> exp.Select:
        columns = [*map(sql.named, keys.values(), keys), *self.tallies.of_group(True, self.adds)]
        return sql.select(columns, self.table.copy(), group_by=map(sql.column, keys))

    def grouped(self, attributes: Iterable[int]) -> Expr:
        """A local query for the codes of each combination that occurs, and its tallies."""
        return self._grouped({f"c{a}": self.codes[a] for a in attributes})

    def grouped_by(self, key: Expr) -> pa.Table:
        """Each value `k` of a key made from the `attributes`, and its tallies."""
        return self.local.fetch(self._grouped({"k": key}))

    @property
    def attributes(self) -> list[Attribute]:
        pairs = zip(self.items.attributes, self.codes, strict=True)
        return [replace(attribute, key=code, key_is_text=False) for attribute, code in pairs]

    def combinations(self) -> Relation:
        kept = self.local.keep(self.grouped(range(len(self.items.attributes))))
        return Relation(self.local, sql.select([exp.Star()], kept))


@dataclass(frozen=True)
class WarehouseRows:
    """Rows that stay in their engine, with the methods of local ones. Only aggregates come back."""

    local: DuckDB
    source: Source
    count: int
    items: Items
    tallies: Tallies

    def _grouped(self, keys: list[exp.Alias]) -> exp.Select:
        rows = self.source.select(*keys, *self.tallies.of_row())
        names = [key.alias for key in keys]
        columns = [*map(sql.column, names), *self.tallies.of_group(of_rows=True)]
        return sql.select(columns, rows, group_by=map(sql.column, names))

    def blocks(self, layouts: dict[int, Layout]) -> list[exp.Table]:
        """All in one scan."""
        used = sorted({a for layout in layouts.values() for a in layout})
        packing = Packing([self.attributes[a] for a in used])
        sets = [[*map(used.index, layout)] for layout in layouts.values()]
        cells = self._cells(packing, sets)
        listing = {"block": np.arange(len(sets)), "number": list(layouts)}
        for a in used:
            listing[f"m{a}"] = [2 ** at[a] if a in at else 0 for at in layouts.values()]
        terms = (
            exp.Mul(this=packing.code(i), expression=sql.column(f"m{a}"))
            for i, a in enumerate(used)
        )
        sizes = (math.prod(self.items.sizes[list(at)].tolist()) for at in layouts.values())
        keyed = sql.fill(
            _KEYED,
            key=sql.total(terms),
            tallies=[*map(sql.column, self.tallies.names)],
            cells=bring(self.source, cells, sum(min(n, self.count) for n in sizes)),
            layouts=self.local.attach(pa.table(listing)),
        )
        return [self.local.keep(keyed)] * len(layouts)

    def _cells(self, packing: Packing, sets: list[list[int]]) -> Expr:
        keys, names = [sql.column("block"), *packing.columns], self.tallies.names

        def summed(rows: Expr) -> Expr:
            return sql.fill(_GROUP, keys=keys, totals=self.tallies.of_group(), rows=rows)

        if self.count * len(sets) >= _WORTH_PARTS:
            rows = self.source.select(*(x.copy() for x in packing.words), *self.tallies.of_row())
            parts = self.source.engine.in_parts(
                rows, lambda part: summed(packing.masked(part, sets, names))
            )
            if parts:
                return summed(parts)
        # Grouping the words first also stops a planner from making them anew for each set.
        return summed(packing.masked(self._grouped(packing.words), sets, names))

    def grouped(self, attributes: Sequence[int]) -> Expr:
        packing = Packing([self.attributes[a] for a in attributes])
        cells = self.local.attach(self.source.engine.fetch(self._grouped(packing.words)))
        codes = [sql.named(packing.code(i), f"c{a}") for i, a in enumerate(attributes)]
        return sql.fill(_GROUP_ALL, codes=codes, totals=self.tallies.of_group(), cells=cells)

    def grouped_by(self, key: Expr) -> pa.Table:
        return self.source.engine.fetch(self._grouped([sql.named(key, "k")]))

    @property
    def attributes(self) -> list[Attribute]:
        return self.items.attributes

    def combinations(self) -> Relation:
        codes = [sql.named(a.portable_code, f"c{i}") for i, a in enumerate(self.attributes)]
        engine = self.source.engine
        return Relation(engine, sql.select([exp.Star()], engine.cached(self._grouped(codes))))


_GROUP = "SELECT $keys, $totals FROM $rows AS t GROUP BY $keys"
_GROUP_ALL = "SELECT $codes, $totals FROM $cells AS t GROUP BY ALL"
_KEYED = """
SELECT $key AS key, $tallies, number AS block FROM $cells AS c JOIN $layouts AS m USING (block)
"""

Rows: TypeAlias = LocalRows | WarehouseRows


def read_rows(source: Source, items: Items, tallies: Tallies) -> Rows:
    adds = [part.this for part in tallies.of_row()]
    if not may_fetch(source, len(items.attributes) + len(adds) - 1):
        return WarehouseRows(source.local, source, source.rows, items, tallies)
    made = local_codes(source, items.attributes, adds)
    return LocalRows(
        source.local, made.table, made.codes, made.carried, source.rows, items, tallies, made
    )
