"""Profiles columns, once for a run. Quantile functions differ by engine; counts do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles import buckets, histograms
from sqlaudit.profiles.buckets import BUCKETS
from sqlaudit.profiles.dictionaries import with_dictionaries
from sqlaudit.profiles.histograms import Histogram
from sqlaudit.profiles.profile import FEW_VALUES, MAX_VALUES, ORDERED, Profile, comparable, text_key
from sqlaudit.profiles.roles import may_be_id, role_of
from sqlaudit.profiles.spans import Span, spans
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.sources.source import Source

_REFINEMENTS = 5
_EXAMPLES = 100


def profile(source: Source, names: Sequence[str], tallies: Sequence[Tally] = ()) -> list[Profile]:
    """Only numbers and dates get the tallies: a counter can give those of other values later."""
    known: dict[tuple, Profile] = source.once("profiles", dict)
    keys = {n: (n, *tallies) if source.kind(n) in ORDERED else (n,) for n in names}
    if new := [name for name in names if keys[name] not in known]:
        for column in _Profiler(with_dictionaries(source, new), new, tallies).run():
            column = replace(column, role=role_of(column))
            known[(column.name,)] = replace(column, sums=column.sums[:, :1], null=column.null[:1])
            known[keys[column.name]] = column
    return [known[keys[name]] for name in names]


class _Profiler:
    def __init__(self, source: Source, names: Sequence[str], tallies: Sequence[Tally]) -> None:
        self.source, self.names = source, names
        self.sizes = Tallies([], source.weight)
        self.tallies = Tallies(tallies, source.weight) if tallies else self.sizes
        self.spans = spans(source, [n for n in names if source.kind(n) in ("integer", "number")])

    def run(self) -> list[Profile]:
        profiles = self._count({n: self._histogram(n, self._first_bucket(n)) for n in self.names})
        # A few buckets may hold a few values, which are then kept as they are.
        few = [n for n, p in profiles.items() if len(p.lows) <= FEW_VALUES and not p.is_exact]
        for _ in range(_REFINEMENTS):
            heavy = {n: buckets.heavy_spans(profiles[n]) for n in self.spans if n not in few}
            wanted = {name: self._histogram(name, None) for name in few}
            for name in filter(heavy.get, heavy):
                finer = buckets.bucket_within(self._value(name), heavy[name])
                wanted[name] = replace(self._histogram(name, finer), partial=True)
            for name, counted in self._count(wanted).items():
                if name not in few:
                    profiles[name] = buckets.refined(profiles[name], counted, heavy[name])
                elif not counted.unlisted:
                    profiles[name] = counted
            few = []
        return self._with_distinct(list(profiles.values()))

    def _with_distinct(self, profiles: list[Profile]) -> list[Profile]:
        """Ids are told by how many values they have, which buckets hide."""
        distinct, asked = {}, {}
        for column in (p for p in profiles if p.whole and not p.is_exact):
            if (column.sizes == column.room).all():  # a counter, with a row for each number
                distinct[column.name] = [int(column.present)]
            elif may_be_id(column):
                asked[column.name] = [sql.fill("COUNT(DISTINCT $x)", x=column.expression)]
        distinct |= self.source.aggregate(asked)
        return [replace(p, distinct=distinct.get(p.name, [p.distinct])[0]) for p in profiles]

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
        span = self.spans.get(name, Span())
        if span.low == span.high or self._is_narrow(name):
            return None
        bucket = buckets.equal_width(x, span.low, span.high, BUCKETS)
        if span.infinities:
            return sql.fill(buckets.AROUND_INFINITIES, finite=sql.is_finite(x), bucket=bucket, x=x)
        return bucket

    def _is_narrow(self, name: str) -> bool:
        """Whether a column is sure to have few enough values to list them all."""
        kind, span = self.source.kind(name), self.spans.get(name, Span())
        if name in self.source.dictionaries:
            return len(self.source.dictionaries[name][1]) < MAX_VALUES
        return kind == "boolean" or (
            kind == "integer" and (span.high or 0) - (span.low or 0) <= BUCKETS
        )

    def _histogram(self, name: str, bucket: Expr | None) -> Histogram:
        source, kind = self.source, self.source.kind(name)
        type_ = name in source.dictionaries if kind == "text" else source.types[name]
        tallies = self.tallies if kind in ORDERED else self.sizes
        is_long = bucket is None and source.rows >= MAX_VALUES and not self._is_narrow(name)
        return Histogram(self._value(name), str(type_), tallies, bucket, may_be_long=is_long)

    def _count(self, wanted: dict[str, Histogram]) -> dict[str, Profile]:
        counted = zip(wanted, histograms.count(self.source, list(wanted.values())), strict=True)
        return {name: self._read(name, wanted[name], table) for name, table in counted}

    def _read(self, name: str, histogram: Histogram, counted: pa.Table) -> Profile:
        kind, type_ = self.source.kind(name), self.source.types[name]
        sums = histogram.tallies.read(counted)
        lows, highs = (
            buckets.read_dates(counted[end].cast(type_), upper=end == "high")
            if kind == "date"
            else (counted[end].cast(type_) if kind == "boolean" else counted[end]).to_pylist()
            for end in ("low", "high")
        )
        if name in self.source.dictionaries:
            texts = self.source.dictionaries[name][1]
            lows = highs = [None if position is None else texts[position] for position in lows]
        order = sorted((i for i, low in enumerate(lows) if low is not None), key=lows.__getitem__)
        examples = [lows[i] for i in order[:: len(order) // _EXAMPLES + 1] if kind == "text"]
        null = sums[np.array([low is None for low in lows], dtype=bool)].sum(axis=0)
        distinct, unlisted = len(order), 0.0
        if histogram.may_be_long and order and (n := int(counted["n"][0].as_py())) > MAX_VALUES:
            least = sums[order, 0].min()  # of the values that tie at the limit, some are cut off
            order = [i for i in order if sums[i, 0] > least]
            distinct, unlisted = n, counted["size"][0].as_py() - null[0] - sums[order, 0].sum()
        span = self.spans.get(name, Span())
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
            distinct,
            examples,
        )
