"""The queries that profile columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.buckets import (
    AROUND_INFINITIES,
    BUCKETS,
    bucket_within,
    equal_width,
    heavy_spans,
    read_dates,
    refined,
)
from sqlaudit.profiles.bundles import count_in_bundles
from sqlaudit.profiles.dictionaries import with_dictionaries
from sqlaudit.profiles.profile import (
    FEW_VALUES,
    MAX_VALUES,
    ORDERED,
    Profile,
    comparable,
    text_key,
)
from sqlaudit.profiles.roles import role_of
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.sources.source import Source

_REFINEMENTS = 5
_COLUMNS_PER_QUERY = 32
_EXAMPLES = 100


def profile(source: Source, names: Sequence[str], tallies: Sequence[Tally] = ()) -> list[Profile]:
    """The profiles of these columns. Quantile functions differ by engine; counts do not.

    Only numbers and dates get the tallies: a counter can give those of other values later.
    """
    known: dict[tuple, Profile] = source.once("profiles", dict)
    keys = {n: (n, *tallies) if source.kind(n) in ORDERED else (n,) for n in names}
    new = [name for name in names if keys[name] not in known]
    source = with_dictionaries(source, new)
    tallied = [name for name in new if keys[name][1:]]
    counted = _Profiler(source, Tallies(tallies, source.weight)).run(tallied)
    counted |= _Profiler(source, Tallies([], source.weight)).run(
        [n for n in new if n not in counted]
    )
    for name, column in _with_roles(source, counted).items():
        known[name,] = replace(column, sums=column.sums[:, :1], null=column.null[:1])
        known[keys[name]] = column
    return [known[keys[name]] for name in names]


def _with_roles(source: Source, profiles: dict[str, Profile]) -> dict[str, Profile]:
    """Ids are told by how many values they have, which buckets and a list cut short hide."""
    hidden = [p for p in profiles.values() if p.unlisted or (p.whole and not p.is_exact)]
    counts = {p.name: [sql.fill("COUNT(DISTINCT $x)", x=p.expression)] for p in hidden}
    for name, [distinct] in source.aggregate(counts).items():
        profiles[name] = replace(profiles[name], distinct=distinct)
    return {name: replace(column, role=role_of(column)) for name, column in profiles.items()}


@dataclass(frozen=True)
class _Span:
    low: Any
    high: Any
    nans: int = 0
    infinities: int = 0


class _Profiler:
    def __init__(self, source: Source, tallies: Tallies) -> None:
        self.source = source
        self.tallies = tallies
        self._of_row = tallies.of_row()
        self._of_group = tallies.of_group(of_rows=True)
        self.spans: dict[str, _Span] = {}

    def run(self, names: Sequence[str]) -> dict[str, Profile]:
        numeric = [name for name in names if self.source.kind(name) in ("integer", "number")]
        spans = self.source.aggregate({name: self._span(name) for name in numeric})
        self.spans = {name: _Span(*ends) for name, ends in spans.items()}
        profiles = self._count({name: self._first_bucket(name) for name in names})

        # A few buckets may hold a few values, which are then kept as they are.
        few = [p.name for p in profiles.values() if len(p.lows) <= FEW_VALUES and not p.is_exact]
        exact = self._count(dict.fromkeys(few))
        profiles |= {name: p for name, p in exact.items() if not p.unlisted}

        for _ in range(_REFINEMENTS):
            heavy = {name: spans for name in numeric if (spans := heavy_spans(profiles[name]))}
            finer = {name: bucket_within(self._value(name), s) for name, s in heavy.items()}
            for name, inside in self._count(finer, partial=True).items():
                profiles[name] = refined(profiles[name], inside, heavy[name])
        return profiles

    def _span(self, name: str) -> list[Expr]:
        x = sql.column(name)
        if not pa.types.is_floating(self.source.types[name]):
            return [exp.Min(this=x), exp.Max(this=x.copy())]
        given = {"x": x, "finite": sql.is_finite(x), "y": comparable(self.source, name)}
        return sql.fill(_FLOAT_SPAN, **given).expressions

    def _expression(self, name: str) -> Expr:
        if name in self.spans and not self.spans[name].nans:
            return sql.column(name)
        return comparable(self.source, name)

    def _value(self, name: str) -> Expr:
        if self.source.kind(name) == "boolean":
            return sql.zero_or_one(sql.column(name))
        if name in self.source.dictionaries:
            return sql.column(self.source.dictionaries[name][0])
        is_text = self.source.kind(name) == "text"
        return text_key(self.source, name) if is_text else self._expression(name)

    def _first_bucket(self, name: str) -> Expr | None:
        """What to group a column by; None for its own values."""
        x, kind = self._value(name), self.source.kind(name)
        if max(self.source.rows, self.source.size) <= BUCKETS * 4:
            return None
        if kind == "date":
            return sql.fill(self.source.engine.traits.day, x=x)
        span = self.spans.get(name)
        if span is None or span.low is None or span.low == span.high:
            return None
        if kind == "integer" and span.high - span.low <= BUCKETS:
            return None
        bucket = equal_width(x, span.low, span.high, BUCKETS)
        if span.infinities:
            return sql.fill(AROUND_INFINITIES, finite=sql.is_finite(x), bucket=bucket, x=x)
        return bucket

    def _count(self, buckets: dict[str, Expr | None], partial: bool = False) -> dict[str, Profile]:
        """Columns of one type share a query. A partial count drops rows that have no bucket."""
        plain = {name: self._value(name) for name, bucket in buckets.items() if bucket is None}
        bundled = count_in_bundles(self.source, plain, self.tallies)
        profiles = {name: self._read(name, counted) for name, counted in bundled}
        by_type = defaultdict(list)
        for name in (name for name in buckets if name not in profiles):
            is_text, is_coded = self.source.kind(name) == "text", name in self.source.dictionaries
            by_type[is_coded if is_text else self.source.types[name]].append(name)
        for alike in by_type.values():
            for start in range(0, len(alike), _COLUMNS_PER_QUERY):
                names = alike[start : start + _COLUMNS_PER_QUERY]
                queries = [self._query(i, name, buckets[name]) for i, name in enumerate(names)]
                if partial:
                    queries = [query.where(sql.fill('"b" IS NOT NULL')) for query in queries]
                counted = self.source.engine.fetch(sql.union_all(queries))
                which = counted["c"].to_numpy()
                for i, name in enumerate(names):
                    profiles[name] = self._read(name, counted.take(np.flatnonzero(which == i)))
        return profiles

    def _query(self, position: int, name: str, bucket: Expr | None) -> Expr:
        x = sql.column("x")
        row = [sql.named(self._value(name), "x"), *(part.copy() for part in self._of_row)]
        row += [] if bucket is None else [sql.named(bucket, "b")]
        ends = (x, x) if bucket is None else (exp.Min(this=x.copy()), exp.Max(this=x.copy()))
        heads = map(sql.named, (sql.literal(position), *ends), ("c", "low", "high"))
        query = sql.select(
            [*heads, *(part.copy() for part in self._of_group)],
            self.source.select(*row),
            group_by=[x if bucket is None else sql.column("b")],
        )
        coded = self.source.dictionaries.get(name)
        if bucket is not None or (len(coded[1]) if coded else self.source.rows) < MAX_VALUES:
            return query
        largest = exp.Ordered(this=sql.column("s0"), desc=True)
        query.set("order", exp.Order(expressions=[largest, x.copy()]))
        query.set("limit", exp.Limit(expression=sql.literal(MAX_VALUES + 1)))
        return sql.select([exp.Star()], query)

    def _total(self, source: Source) -> np.ndarray:
        rows = source.select(*(part.copy() for part in self._of_row))
        totals = sql.select((part.copy() for part in self._of_group), rows)
        return self.tallies.read(source.engine.fetch(totals))[0]

    def _read(self, name: str, counted: pa.Table) -> Profile:
        kind, type_ = self.source.kind(name), self.source.types[name]
        sums, unlisted = self.tallies.read(counted), 0.0
        lows, highs = (
            read_dates(counted[end].cast(type_), upper=end == "high")
            if kind == "date"
            else (counted[end].cast(type_) if kind == "boolean" else counted[end]).to_pylist()
            for end in ("low", "high")
        )
        if name in self.source.dictionaries:
            texts = self.source.dictionaries[name][1]
            lows = highs = [None if position is None else texts[position] for position in lows]
        kept = np.arange(len(lows))
        null = sums[[low is None for low in lows]].sum(axis=0)
        if len(lows) == MAX_VALUES + 1 and lows == highs:
            kept = np.flatnonzero(sums[:, 0] > sums[:, 0].min())  # ties at the limit are arbitrary
            null = self._total(self.source.filter(sql.fill("$x IS NULL", x=self._value(name))))
            listed = sum(sums[i, 0] for i in kept if lows[i] is not None)
            unlisted = self.source.size - null[0] - listed
        order = sorted((i for i in kept if lows[i] is not None), key=lows.__getitem__)
        span = self.spans.get(name, _Span(None, None))
        texts = sorted(low for low in lows if low is not None) if kind == "text" else []
        return Profile(
            name,
            kind,
            type_,
            self._expression(name),
            [lows[i] for i in order],
            [highs[i] for i in order],
            sums[order],
            null,
            unlisted,
            span.nans + span.infinities,
            len(order),
            texts[:: len(texts) // _EXAMPLES + 1],
        )


_FLOAT_SPAN = """SELECT MIN(CASE WHEN $finite THEN $x END), MAX(CASE WHEN $finite THEN $x END),
COUNT($x) - COUNT($y), COUNT($y) - COUNT(CASE WHEN $finite THEN 1 END)"""
