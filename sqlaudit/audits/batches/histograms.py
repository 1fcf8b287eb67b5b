"""Every facet's histogram in every period, from two scans however many columns there are."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.audits.batches.facets import MOST_CATEGORIES, REPEATS, Facet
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
    ]
)
"""NULL has neither a bucket nor a label. Of repeats, the bucket is the number of copies, and the
label says whether the value is new."""

# Each row meets a small table of the facets, which every engine does in one pass. The buckets are
# a twelfth of a width near the centre and ever coarser away from it, so they are few.
_VALUES = """
SELECT facet, period, bucket, label, n, low, high FROM (
  SELECT facet, period, bucket, label, COUNT(*) AS n, MIN(x) AS low, MAX(x) AS high,
    ROW_NUMBER() OVER (
      PARTITION BY facet, period ORDER BY CASE WHEN COALESCE(bucket, LENGTH(label)) IS NULL
      THEN 0 ELSE 1 END, COUNT(*) DESC, label, bucket
    ) AS place
  FROM (
    SELECT facet, period, label, x,
      CASE WHEN width = 0 OR x = 0 THEN x
      ELSE SIGN(x) * (25 + FLOOR(24 * u / (ABS(u) + 2 * width))) END AS bucket
    FROM (
      SELECT facet, period, label, x, width,
        LN(CASE WHEN ABS(x) < 1e300 THEN ABS(x) + 1e-300 ELSE 1e300 END) - centre AS u
      FROM (
        SELECT facet, period, centre, width, $number AS x, $text AS label
        FROM $rows AS t CROSS JOIN $facets AS f
      ) AS t
    ) AS t
  ) AS t GROUP BY facet, period, bucket, label
) AS t WHERE place <= $most
"""
_REPEATS = """
SELECT facet, period, bucket, label, SUM(n) AS n, bucket AS low, bucket AS high FROM (
  SELECT facet, period, n, CASE WHEN h IS NOT NULL THEN n END AS bucket, $label AS label FROM (
    SELECT facet, period, h, COUNT(*) AS n
    FROM (SELECT facet, period, $number AS h FROM $rows AS t CROSS JOIN $facets AS f) AS t
    GROUP BY facet, period, h
  ) AS t
) AS t GROUP BY facet, period, bucket, label
"""
_IS_NEW = """CASE WHEN h IS NULL THEN NULL
WHEN period = MIN(period) OVER (PARTITION BY facet, h) THEN 'new' ELSE 'seen' END"""
_FACET = "SELECT $i AS facet, CAST($centre AS DOUBLE) AS centre, CAST($width AS DOUBLE) AS width"


def count_values(source: Source, period: Expr, facets: Mapping[int, Facet]) -> pa.Table:
    """The cells of these numbered facets, but for those that count repeats."""
    chosen = {i: facet for i, facet in facets.items() if facet.kind not in REPEATS}
    texts = [i for i, facet in chosen.items() if facet.kind == "category"]
    numbers = [i for i in chosen if i not in texts]
    parts = {"number": _pick(numbers, "double"), "text": _pick(texts, "text")}
    return _count(source, period, chosen, _VALUES, most=2 * MOST_CATEGORIES, **parts)


def count_repeats(
    source: Source, period: Expr, facets: Mapping[int, Facet], across: bool
) -> pa.Table:
    """With `across`, it also tells new values from those of earlier periods."""
    chosen = {i: facet for i, facet in facets.items() if facet.kind in REPEATS}
    label = sql.fill(_IS_NEW) if across else sql.cast(exp.null(), "text")
    return _count(source, period, chosen, _REPEATS, number=_pick(chosen, "bigint"), label=label)


def _count(
    source: Source, period: Expr, facets: Mapping[int, Facet], template: str, **parts: object
) -> pa.Table:
    if not facets:
        return CELLS.empty_table()
    values = (
        exp.Alias(this=f.expression(source), alias=sql.identifier(f"x{i}"))
        for i, f in facets.items()
    )
    listed = [sql.fill(_FACET, i=i, centre=f.centre, width=f.width) for i, f in facets.items()]
    query = sql.fill(template, rows=sql.table("rows"), facets=sql.table("facets"), **parts)
    # The two are large, so they are put in afterwards and not copied.
    rows, numbers = list(query.find_all(exp.Table))
    rows.replace(source.select(sql.named(period, "period"), *values).subquery("t", copy=False))
    numbers.replace(_stacked(listed).subquery("f", copy=False))
    return source.engine.fetch(query).rename_columns(CELLS.names).cast(CELLS)


def _stacked(queries: Sequence[Expr]) -> Expr:
    """In tiers, since engines limit the length of a union."""
    if len(queries) <= 100:
        return sql.union_all(queries)
    tiers = (sql.union_all(queries[i : i + 100]) for i in range(0, len(queries), 100))
    return sql.union_all([sql.select([exp.Star()], tier) for tier in tiers])


def _pick(positions: Iterable[int], type_: str) -> Expr:
    values = {i: sql.column(f"x{i}") for i in positions}
    if type_ == "double":  # a cast of text would lose its exact collation
        values = {i: sql.cast(x, type_) for i, x in values.items()}
    branches = [exp.If(this=sql.literal(i), true=x) for i, x in values.items()]
    if not branches:
        return sql.cast(exp.null(), type_)
    return exp.Case(this=sql.fill("facet"), ifs=branches)


@dataclass
class Histogram:
    """One facet. Matrices are periods by buckets, and the buckets are in order."""

    facet: Facet
    buckets: np.ndarray
    labels: list[str | None]
    counts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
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
    facet_of, n = cells["facet"].to_numpy(), cells["n"].to_numpy()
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
            np.bincount(period[nulls], n[nulls], len(numbers)),
            np.where(total > 0, counted, 0) if facet.kind == "category" else total,
        )
