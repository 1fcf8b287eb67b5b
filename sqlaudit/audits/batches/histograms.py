"""Every facet's histogram in every period, from two statements however many columns there are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.audits.batches.facets import MOST_CATEGORIES, OFF_STEP, REPEATS, Facet
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

CELLS = pa.schema(
    [
        ("facet", pa.int64()),
        ("period", pa.int64()),
        ("bucket", pa.float64()),
        ("label", pa.string()),
        ("n", pa.int64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("marked", pa.int64()),
    ]
)
"""NULL has neither a bucket nor a label. `marked` counts the numbers that are off their step. Of
repeats, the bucket is the number of copies, and `marked` counts the values that are new."""

# Each row meets a small table of the facets, which every engine does in one pass.
_PAIRS = (
    "SELECT facet, period, centre, width, step, $number AS x, $text AS label FROM t CROSS JOIN f"
)
_NO_TEXT, _NO_NUMBER = "CAST(NULL AS TEXT)", "CAST(NULL AS DOUBLE)"
# Buckets are a twelfth of a width near the centre and ever coarser away from it, so they are few.
_BUCKETS = f"""
SELECT facet, period, bucket, {_NO_TEXT} AS label, COUNT(*) AS n, MIN(x) AS low, MAX(x) AS high,
  COUNT(CASE WHEN {OFF_STEP.replace("$", "")} THEN 1 END) AS marked
FROM (
  SELECT facet, period, x, step,
    SIGN(x) * FLOOR(25 + 24 * u / (ABS(u) + 2 * width)) AS bucket
  FROM (SELECT facet, period, x, step, width, LN(ABS(x) + 1e-300) - centre AS u FROM pairs) AS t
) AS t GROUP BY facet, period, bucket
"""
_VALUES = f"""
SELECT facet, period, x AS bucket, label, n, x AS low, x AS high, 0 AS marked FROM (
  SELECT facet, period, x, label, COUNT(*) AS n, ROW_NUMBER() OVER (
    PARTITION BY facet, period
    ORDER BY CASE WHEN x IS NULL AND label IS NULL THEN 0 ELSE 1 END, COUNT(*) DESC, label, x
  ) AS place FROM pairs GROUP BY facet, period, x, label
) AS t WHERE place <= {2 * MOST_CATEGORIES}
"""
_REPEATS = f"""
SELECT facet, period, bucket, {_NO_TEXT} AS label, SUM(n) AS n, bucket AS low, bucket AS high,
  0 AS marked
FROM (
  SELECT facet, period, COUNT(*) AS n, CASE WHEN x IS NOT NULL THEN COUNT(*) END AS bucket
  FROM pairs GROUP BY facet, period, x
) AS t GROUP BY facet, period, bucket
"""
_FIRST_SEEN = f"""
SELECT facet, since AS period, 0 AS bucket, {_NO_TEXT} AS label, 0 AS n, 0 AS low, 0 AS high,
  COUNT(*) AS marked
FROM (SELECT facet, MIN(period) AS since FROM pairs WHERE x IS NOT NULL GROUP BY facet, x) AS t
GROUP BY facet, since
"""
_FACET = "SELECT $i AS facet, $centre AS centre, $width AS width, $step AS step"
_MOST_APART = 8


def count_values(source: Source, period: Expr, facets: Mapping[int, Facet]) -> pa.Table:
    """The cells of these numbered facets, but for those that count repeats."""
    bucketed = {i: facet for i, facet in facets.items() if facet.width}
    exact = {i: f for i, f in facets.items() if not f.width and f.kind not in REPEATS}
    return _count(source, period, [(_BUCKETS, bucketed), (_VALUES, exact)])


def count_repeats(
    source: Source, period: Expr, facets: Mapping[int, Facet], across: bool
) -> pa.Table:
    """With `across`, it also counts the values that no earlier period had."""
    chosen = {i: facet for i, facet in facets.items() if facet.kind in REPEATS}
    ids = {i: facet for i, facet in chosen.items() if across and facet.kind != "row"}
    parts = [(_REPEATS, chosen), (_FIRST_SEEN, ids)]
    # DuckDB reads only the columns that a query names, and fills several small hash tables sooner.
    if source.engine is source.local and len(chosen) <= _MOST_APART:
        parts = [(template, {i: some[i]}) for template, some in parts for i in some]
    return _count(source, period, parts)


def _count(
    source: Source, period: Expr, parts: Sequence[tuple[str, Mapping[int, Facet]]]
) -> pa.Table:
    queries = [
        sql.reading(sql.fill(template), pairs=_pairs(source, period, facets))
        for template, facets in parts
        if facets
    ]
    if not queries:
        return CELLS.empty_table()
    return source.engine.fetch(sql.union_all(queries)).rename_columns(CELLS.names).cast(CELLS)


def _pairs(source: Source, period: Expr, facets: Mapping[int, Facet]) -> Expr:
    """A row for each row and facet, with the facet's number or hash as `x`, or its `label`."""
    numbers, texts, values, listed = {}, {}, [], []
    for i, facet in facets.items():
        values.append(exp.Alias(this=facet.expression(source), alias=sql.identifier(f"x{i}")))
        x = sql.column(f"x{i}")
        if facet.kind == "category":
            texts[i] = x
        else:
            numbers[i] = x if facet.kind in REPEATS else sql.cast(x, "double")
        figures = {"centre": facet.centre, "width": facet.width, "step": facet.step or 1}
        doubles = {name: sql.cast(sql.literal(x), "double") for name, x in figures.items()}
        listed.append(sql.fill(_FACET, i=i, **doubles))
    pairs = sql.fill(_PAIRS, number=_pick(numbers, _NO_NUMBER), text=_pick(texts, _NO_TEXT))
    rows = source.engine.traits.apart(source.select(sql.named(period, "period"), *values))
    return source.engine.traits.apart(sql.reading(pairs, t=rows, f=_stacked(listed)))


def _stacked(queries: Sequence[Expr]) -> Expr:
    """In tiers, since engines limit the length of a union."""
    if len(queries) <= 100:
        return sql.union_all(queries)
    tiers = (sql.union_all(queries[i : i + 100]) for i in range(0, len(queries), 100))
    return sql.union_all([sql.select([exp.Star()], tier) for tier in tiers])


def _pick(values: Mapping[int, Expr], otherwise: str) -> Expr:
    branches = [exp.If(this=sql.literal(i), true=x) for i, x in values.items()]
    return exp.Case(this=sql.fill("facet"), ifs=branches) if branches else sql.fill(otherwise)


@dataclass
class Histogram:
    """One facet. Matrices are periods by buckets, and the buckets are in order."""

    facet: Facet
    buckets: np.ndarray
    labels: list[str | None]
    counts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    marked: np.ndarray
    nulls: np.ndarray
    rows: np.ndarray
    """Of each period, with its NULLs and with the categories that were too many to list."""

    @property
    def known(self) -> np.ndarray:
        return self.rows - self.nulls

    @cached_property
    def _cumulative(self) -> np.ndarray:
        return self.counts.cumsum(axis=1)

    def quantile(self, share: float | np.ndarray) -> np.ndarray:
        """For each period, taking a bucket's values to lie evenly between its ends."""
        periods = np.arange(len(self.counts))
        rank = np.clip(share, 0, 1) * (self._cumulative[:, -1] - 1)
        bucket = (self._cumulative > np.round(rank)[:, None]).argmax(axis=1)
        size, low, high = (of[periods, bucket] for of in (self.counts, self.lows, self.highs))
        within = (rank - self._cumulative[periods, bucket] + size) / np.maximum(size - 1, 1)
        return low + (high - low) * within.clip(0, 1)


def histograms(
    cells: pa.Table, facets: Sequence[Facet], numbers: np.ndarray
) -> Iterator[Histogram]:
    """`numbers` are those of the periods, in order."""
    facet_of, n, marked = (cells[name].to_numpy() for name in ("facet", "n", "marked"))
    period = np.searchsorted(numbers, cells["period"].to_numpy())
    labels = sorted(pc.unique(cells["label"]).drop_null().to_pylist())
    label = pc.index_in(cells["label"], pa.array(labels, pa.string())).fill_null(-1).to_numpy()
    bucket, low, high = (
        cells[name].to_numpy().clip(-1e300, 1e300) for name in ("bucket", "low", "high")
    )
    null = np.isnan(bucket) & (label < 0)
    order = np.argsort(facet_of, kind="stable")
    owned = np.split(order, np.searchsorted(facet_of[order], np.arange(1, len(facets))))
    totals = [np.bincount(period[own], n[own], len(numbers)) for own in owned]
    valued = [
        total for total, facet in zip(totals, facets, strict=True) if facet.kind not in REPEATS
    ]
    counted = np.max(valued, axis=0) if valued else totals[0]
    for facet, own, total in zip(facets, owned, totals, strict=True):
        nulls, own = own[null[own]], own[~null[own]]
        # A pair as one complex number sorts by bucket, then by label.
        pairs, column = np.unique(np.nan_to_num(bucket[own]) + 1j * label[own], return_inverse=True)
        pairs = pairs if len(pairs) else np.array([-1j])
        counts, lows, highs = (
            np.full((len(numbers), len(pairs)), x) for x in (0.0, np.nan, np.nan)
        )
        for matrix, values in ((counts, n), (lows, low), (highs, high)):
            matrix[period[own], column] = values[own]
        yield Histogram(
            facet,
            pairs.real,
            [None if i < 0 else labels[int(i)] for i in pairs.imag],
            counts,
            lows,
            highs,
            np.bincount(period[own], marked[own], len(numbers)),
            np.bincount(period[nulls], n[nulls], len(numbers)),
            np.where(total > 0, counted, 0) if facet.kind == "category" else total,
        )
