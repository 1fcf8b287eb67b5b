"""The rows that a counter groups: encoded in the local DuckDB, or left in their warehouse."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.engines.base import Relation
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import SMALL_TABLE
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.sources.source import Source

FEWEST_CELLS = 8192
MOST_CELLS_RETURNED = 250_000


def code_column(attribute: int) -> exp.Column:
    return sql.column(f"c{attribute}")


def _packed_key(shifts: dict[int, int]) -> exp.Alias:
    """Narrow arithmetic is faster, and lets DuckDB see that the key is small."""
    kind = "int" if max(shifts.values(), default=0) <= 16 else "bigint"
    key = sql.total(
        exp.Mul(this=sql.cast(code_column(attribute), kind), expression=sql.literal(2**shift))
        for attribute, shift in shifts.items()
    )
    return exp.Alias(this=key, alias=sql.identifier("key"))


class Rows(Protocol):
    count: int
    spans: list[int]
    """By what factor each attribute multiplies a block's cells."""
    budget: int
    """The most cells that a block should have."""

    def grouped(self, attributes: Sequence[int]) -> Expr:
        """A local query for the codes of each combination that occurs, and its tallies."""

    def packed(self, shifts: dict[int, int]) -> Expr:
        """The same with the codes as one `key`, in which each starts at its attribute's shift."""

    def grouped_by(self, key: Expr) -> Expr:
        """A local query for each value `k` of a key made from `matches`, and its tallies."""

    def matches(self, pattern: Iterable[int]) -> Expr: ...

    def combinations(self) -> Relation: ...


@dataclass
class EncodedRows:
    """A local table of small integer codes and tallies."""

    local: DuckDB
    table: exp.Table
    count: int
    items: Items
    tallies: Tallies
    raw: bool
    """Whether these are the source's own rows, and not groups of them."""

    def __post_init__(self) -> None:
        self.budget = min(max(self.count // 8, FEWEST_CELLS), 2**17)
        self.spans = [2 ** (size - 1).bit_length() for size in self.items.sizes.tolist()]

    def packed(self, shifts: dict[int, int]) -> Expr:
        columns = [_packed_key(shifts), *self.tallies.of_group(self.raw)]
        return sql.select(columns, self.table.copy(), group_by=[sql.column("key")])

    def crossed(self, sets: np.ndarray, shifts: np.ndarray, first: int | None = None) -> Expr:
        """Many GROUP BYs as one, whose keys are data: slower for each row, but planned only once.

        A row of `sets` lists attributes, padded with -1. A cell has `wanted`, the position of its
        set, and `part`, its packed codes. With `first`, only so many rows are counted.
        """
        listing = {"wanted": np.arange(len(sets), dtype=np.int32)}
        for i, (members, starts) in enumerate(zip(sets.T, shifts.T, strict=True)):
            listing |= {f"a{i}": np.maximum(members, 0) + 1, f"m{i}": (members >= 0) << starts}
        terms = (sql.fill(f"LIST_EXTRACT(codes, a{i}) * m{i}") for i in range(sets.shape[1]))
        codes = exp.Array(expressions=[*map(code_column, range(len(self.spans)))])
        columns = [
            sql.named(sql.cast(codes, "bigint[]"), "codes"),
            *map(sql.column, self.tallies.names),
        ]
        rows = sql.select(columns, self.table.copy())
        return sql.fill(
            "SELECT wanted, $key AS part, $totals FROM $rows AS t, $sets AS s GROUP BY ALL",
            key=sql.total(terms),
            totals=self.tallies.of_group(self.raw),
            rows=rows if first is None else rows.limit(first, copy=False),
            sets=self.local.keep(pa.table(listing)),
        )

    def grouped(self, attributes: Sequence[int]) -> Expr:
        columns = [*map(code_column, attributes), *self.tallies.of_group(self.raw)]
        return sql.select(columns, self.table.copy(), group_by=map(code_column, attributes))

    def grouped_by(self, key: Expr) -> Expr:
        columns = [key.as_("k", quoted=True, copy=False), *self.tallies.of_group(self.raw)]
        return sql.select(columns, self.table.copy(), group_by=[sql.column("k")])

    def matches(self, pattern: Iterable[int]) -> Expr:
        items = self.items
        tests: Iterable[Expr] = (
            exp.EQ(this=code_column(items.attribute[i]), expression=sql.literal(items.code[i]))
            for i in pattern
        )
        return reduce(lambda a, b: exp.And(this=a, expression=b), tests)

    def combinations(self) -> Relation:
        kept = self.local.keep(self.grouped(range(len(self.items.attributes))))
        return Relation(self.local, sql.select([exp.Star()], kept))


class WarehouseRows:
    """Rows that stay in their engine. Only aggregates come back."""

    def __init__(self, source: Source, items: Items, tallies: Tallies) -> None:
        self.count = source.rows
        self.budget = min(max(self.count // 32, 4096), MOST_CELLS_RETURNED)
        self.spans = items.sizes.tolist()
        self._source = source
        self._items = items
        self._tallies = tallies

    def _query(self, keys: dict[str, Expr]) -> exp.Select:
        rows = self._source.select(*map(sql.named, keys.values(), keys), *self._tallies.of_row())
        columns = [*map(sql.column, keys), *self._tallies.of_group(of_rows=True)]
        return sql.select(columns, rows, group_by=map(sql.column, keys))

    def _keys(self, attributes: Iterable[int]) -> dict[str, Expr]:
        return {f"c{a}": self._items.attributes[a].key for a in attributes}

    def _encoded(self, attributes: Iterable[int], returned: exp.Table) -> exp.Select:
        codes = [
            sql.named(self._items.attributes[a].code(code_column(a)), f"c{a}") for a in attributes
        ]
        return sql.select([*codes, *map(sql.column, self._tallies.names)], returned)

    def _bring(self, query: exp.Select) -> exp.Table:
        return self._source.local.attach(self._source.engine.fetch(query))

    def grouped(self, attributes: Sequence[int]) -> Expr:
        encoded = self._encoded(attributes, self._bring(self._query(self._keys(attributes))))
        columns = [*map(code_column, attributes), *self._tallies.of_group()]
        return sql.select(columns, encoded, group_by=map(code_column, attributes))

    def packed(self, shifts: dict[int, int]) -> Expr:
        columns = [_packed_key(shifts), *map(sql.column, self._tallies.names)]
        return sql.select(columns, self.grouped(list(shifts)))

    def grouped_by(self, key: Expr) -> Expr:
        return sql.select([exp.Star()], self._bring(self._query({"k": key})))

    def matches(self, pattern: Iterable[int]) -> Expr:
        return self._items.condition(pattern)

    def combinations(self) -> Relation:
        codes = {f"c{i}": a.portable_code for i, a in enumerate(self._items.attributes)}
        return Relation(self._source.engine, self._query(codes))

    def compressed(self) -> EncodedRows | None:
        """One GROUP BY on everything, unless it would return much of a large table."""
        source, everything = self._source, range(len(self._items.attributes))
        query = self._query(self._keys(everything))
        most = min(self.count // 4, MOST_CELLS_RETURNED)
        if min(self.count, math.prod(self._items.sizes.tolist())) > max(most, SMALL_TABLE):
            # Few distinct combinations among the first rows promise few in all.
            keys = self._keys(everything)
            head = source.select(*map(sql.named, keys.values(), keys)).limit(_PEEK)
            repeats = sql.fill(_SINGLES, rows=head, keys=[*map(sql.column, keys)])
            singles = source.engine.fetch_row(repeats)[0] / _PEEK
            cells = sql.select([sql.fill("COUNT(*)")], query.copy())
            if singles > 0.97 or (singles > 0.7 and source.engine.fetch_row(cells)[0] > most):
                return None
            query = query.limit(most + 1)
        returned = source.engine.fetch(query)
        if query.args.get("limit") and returned.num_rows > most:
            return None
        local, count = source.local, returned.num_rows
        encoded = local.keep(self._encoded(everything, local.attach(returned)))
        return EncodedRows(local, encoded, count, self._items, self._tallies, raw=False)


_PEEK = 20_000
_SINGLES = """SELECT COUNT(*) AS n FROM (
  SELECT 1 AS one FROM $rows AS t GROUP BY $keys HAVING COUNT(*) = 1
) AS t"""


def encode(source: Source, items: Items, tallies: Tallies) -> Rows:
    """The rows in the cheapest form that their engine allows."""
    if source.engine is not source.local:
        remote = WarehouseRows(source, items, tallies)
        return remote.compressed() or remote
    codes = [sql.named(a.code(a.key), f"c{i}") for i, a in enumerate(items.attributes)]
    table = source.local.keep(source.select(*codes, *tallies.of_row()))
    return EncodedRows(source.local, table, source.rows, items, tallies, raw=True)
