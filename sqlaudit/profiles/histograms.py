"""Many columns' counts by value or by bucket, in one statement that shares its scans."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import MAX_VALUES
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.sources.source import Source

_WIDE_FRAME = 80
_MOST_GROUPING_SETS = 31
_MOST_BUCKETED_SETS = 8  # each set takes the ends of all the columns
_SHARING_SUMS, _MOST_SHARING, _SHARED_CELLS = 8, 16, 1_000_000
_MOST_UNPIVOTED = 400  # SQLite allows a union of 500

_BY_VALUE = 'SELECT "c", "x" AS "low", "x" AS "high", $totals FROM t GROUP BY "c", "x"'
_BY_BUCKET = """
SELECT "c", MIN("x") AS "low", MAX("x") AS "high", $totals FROM t GROUP BY "c", "b"
"""
_BY_SETS = 'SELECT $which AS "c", $low AS "low", $high AS "high", $totals FROM $rows AS t'
_COMMONEST = """
SELECT * FROM (
  SELECT t.*, SUM("known") OVER (PARTITION BY "c") AS "n",
    SUM("s0") OVER (PARTITION BY "c") AS "size",
    ROW_NUMBER() OVER (PARTITION BY "c" ORDER BY "s0" DESC, "known" DESC) AS "place"
  FROM t
) AS t WHERE "place" <= $most OR "known" = 0 OR NOT "c" IN ($long)
"""


@dataclass(frozen=True, eq=False)
class Histogram:
    """What to count of one column."""

    value: Expr
    type: Hashable
    """The same for values that can share a column of the result."""
    tallies: Tallies
    bucket: Expr | None = None
    """What to group by, if not the value."""
    partial: bool = False
    """Whether to pass over the rows that have no bucket."""
    may_be_long: bool = False
    """Whether it could have over MAX_VALUES values, of which the commonest are then counted."""


def count(source: Source, wanted: Sequence[Histogram]) -> list[pa.Table]:
    """Each one's `low`, `high` and tallies; if long, also all its values' `n` and `size`."""
    if not wanted:
        return []
    if source.frame is not None and len(wanted) > _WIDE_FRAME:
        source = _stored_apart(source, wanted)
    alike: dict[Hashable, dict[int, Histogram]] = defaultdict(dict)
    for i, one in enumerate(wanted):
        alike[one.type, one.tallies, one.bucket is None, one.partial][i] = one
    typed = {one.type: one.value for one in wanted}
    sums = max((one.tallies.names for one in wanted), key=len)
    branches = [_typed_head(source, list(typed.values()), sums)]
    for columns in alike.values():
        first = next(iter(columns.values()))
        ends = [e if type_ == first.type else "" for type_ in typed for e in ("low", "high")]
        names = ["c", *ends, *(name if name in first.tallies.names else "" for name in sums)]
        lanes = [sql.column(name) if name else exp.Null() for name in names]
        lanes.append(sql.indicator(sql.fill('"low" IS NOT NULL')))
        branches.append(sql.select(lanes, sql.union_all(_queries(source, columns))))
    # With the windows outside the union, PostgreSQL runs its branches side by side.
    counts, extras = sql.union_all(branches), []
    if long := [sql.literal(i) for i, one in enumerate(wanted) if one.may_be_long]:
        counts = sql.reading(sql.fill(_COMMONEST, most=MAX_VALUES + 1, long=long), t=counts)
        extras = ["n", "size"]
    found = source.engine.fetch(counts)
    which, tables = found["c"].to_numpy(), []
    for i, one in enumerate(wanted):
        lane = list(typed).index(one.type)
        own = found.select([f"low{lane}", f"high{lane}", *sums, *extras])
        own = own.rename_columns(["low", "high", *sums, *extras])
        tables.append(own.take(np.flatnonzero(which == i)))
    return tables


def _stored_apart(source: Source, wanted: Sequence[Histogram]) -> Source:
    """Each query of a frame sets up all its columns, so a wide one is read once."""
    used = [
        *(one.value for one in wanted),
        *(part for t in {one.tallies for one in wanted} for part in t.of_row()),
    ]
    names = dict.fromkeys(column.name for tree in used for column in tree.find_all(exp.Column))
    table = source.local.keep(source.select(*map(sql.column, names)))
    return Source(source.engine, source.local, table, source.name, source.types)


def _typed_head(source: Source, values: list[Expr], sums: list[str]) -> Expr:
    """No rows, but it gives each column of the union its name and type."""
    ends = [sql.named(x, f"{end}{i}") for i, x in enumerate(values) for end in ("low", "high")]
    figures = [sql.named(sql.cast(sql.literal(0), "double"), name) for name in sums]
    number, known = (sql.named(sql.literal(0), name) for name in ("c", "known"))
    return source.filter(sql.fill("1 = 0")).select(number, *ends, *figures, known)


def _queries(source: Source, columns: dict[int, Histogram]) -> list[Expr]:
    """DuckDB reads only the column that a query names, so there a long one has its own.

    Short columns share, as planning would take longer than counting. So do a model's costly sums.
    """
    first = next(iter(columns.values()))
    are_few = len(columns) <= _MOST_BUCKETED_SETS and not first.partial
    if source.engine is source.local:
        fitting = min(_SHARED_CELLS // (source.rows + 1), _MOST_SHARING)
        build, most = _unpivoted, max(fitting, 1 if first.tallies.are_counts else _SHARING_SUMS)
    elif source.engine.traits.grouping_sets and (first.bucket is None or are_few):
        build, most = _grouping_sets, _MOST_GROUPING_SETS
    else:
        build, most = _unpivoted, _MOST_UNPIVOTED
    listed = list(columns.items())
    return [build(source, dict(listed[i : i + most])) for i in range(0, len(listed), most)]


def _unpivoted(source: Source, columns: dict[int, Histogram]) -> Expr:
    """Each row once for each column."""
    first = next(iter(columns.values()))
    parts = {"x": [one.value for one in columns.values()]}
    parts |= {} if first.bucket is None else {"b": [one.bucket for one in columns.values()]}
    if len(columns) == 1:
        own = (sql.named(x, name) for name, [x] in parts.items())
        number = sql.named(sql.literal(next(iter(columns))), "c")
        rows = source.select(number, *own, *first.tallies.of_row())
    else:
        own = (sql.named(x, f"{name}{i}") for name in parts for i, x in enumerate(parts[name]))
        numbers = [exp.Select(expressions=[sql.named(sql.literal(c), "c")]) for c in columns]
        picked = [
            _picked(name, list(enumerate(columns))).as_(name, True, copy=False) for name in parts
        ]
        # Merged with the GROUP BY, a row's sums would be worked out for each column, and sorted.
        apart = source.engine.traits.apart
        crossed = sql.fill('SELECT "c" FROM t CROSS JOIN m')
        crossed.select(*picked, *map(sql.column, first.tallies.names), copy=False)
        rows = apart(source.select(*own, *first.tallies.of_row()))
        rows = apart(sql.reading(crossed, t=rows, m=sql.union_all(numbers)))
    template = _BY_VALUE if first.bucket is None else _BY_BUCKET
    query = sql.reading(sql.fill(template, totals=first.tallies.of_group(of_rows=True)), t=rows)
    return query.where(sql.fill('"b" IS NOT NULL'), copy=False) if first.partial else query


def _picked(prefix: str, columns: list[tuple[int, int]]) -> Expr:
    """The value of the column numbered `c`, found by halving."""
    if len(columns) == 1:
        return sql.column(f"{prefix}{columns[0][0]}")
    half = len(columns) // 2
    below = exp.If(
        this=sql.fill('"c" < $n', n=columns[half][1]), true=_picked(prefix, columns[:half])
    )
    return exp.Case(ifs=[below], default=_picked(prefix, columns[half:]))


def _grouping_sets(source: Source, columns: dict[int, Histogram]) -> Expr:
    if len(columns) == 1:
        return _unpivoted(source, columns)
    first = next(iter(columns.values()))
    values = {c: sql.column(f"x{c}") for c in columns}
    own = [sql.named(one.value, values[c].name) for c, one in columns.items()]
    rows, keys = source.select(*own, *first.tallies.of_row()), values
    if first.bucket is not None:  # a planner that saw the values would expect as many buckets
        keys = {c: sql.column(f"b{c}") for c in columns}
        buckets = (sql.named(one.bucket, keys[c].name) for c, one in columns.items())
        rows = source.engine.traits.opaque(rows.select(*buckets, copy=False))

    def of_set(part: Callable[[int], Expr]) -> Expr:
        tests = {c: sql.fill("GROUPING($x) = 0", x=key) for c, key in keys.items()}
        return exp.Case(ifs=[exp.If(this=test, true=part(c)) for c, test in tests.items()])

    low, high = ("$x", "$x") if first.bucket is None else ("MIN($x)", "MAX($x)")
    query = sql.fill(
        _BY_SETS,
        which=of_set(sql.literal),
        low=of_set(lambda c: sql.fill(low, x=values[c])),
        high=of_set(lambda c: sql.fill(high, x=values[c])),
        totals=first.tallies.of_group(of_rows=True),
        rows=rows,
    )
    sets = exp.GroupingSets(expressions=[exp.Tuple(expressions=[key]) for key in keys.values()])
    query.set("group", exp.Group(grouping_sets=[sets]))
    return query
