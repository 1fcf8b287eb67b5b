"""Aggregates that smaller groups do not add up to, such as medians and distinct counts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.coding import local_codes, may_fetch
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.packing import Packing
from sqlaudit.counting.rows import code_column
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

_DISTINCT = "SELECT $keys, COUNT(DISTINCT x) AS n FROM $rows AS t GROUP BY $keys"
_RANK = "CASE WHEN $x IS NOT NULL THEN DENSE_RANK() OVER (ORDER BY $x) END"

_NATIVE = {
    True: "SELECT $keys, QUANTILE_CONT(x, $share) AS q FROM $rows AS t GROUP BY $keys",
    False: "SELECT $keys, QUANTILE_DISC(x, $share) AS q FROM $rows AS t GROUP BY $keys",
}

# Engines share no quantile function, so the values are picked by their rank r among n.
_RANKED = """
SELECT $keys, MAX(n) AS n,
  MAX(CASE WHEN r <= 1 + (n - 1) * $share THEN x END) AS below,
  MIN(CASE WHEN r >= 1 + (n - 1) * $share THEN x END) AS above,
  MIN(CASE WHEN r >= n * $share THEN x END) AS picked,
  COALESCE(MAX(CASE WHEN r <= n * $share - $reach * SQRT(n) THEN x END), MIN(x)) AS low,
  COALESCE(MIN(CASE WHEN r >= n * $share + $reach * SQRT(n) + 1 THEN x END), MAX(x)) AS high
FROM (
  SELECT $keys, x, COUNT(x) OVER (PARTITION BY $keys) AS n,
    ROW_NUMBER() OVER (PARTITION BY $keys ORDER BY x NULLS LAST) AS r
  FROM $rows AS t
) AS t GROUP BY $keys
"""


class NonAdditive:
    """One value per row, grouped by attributes that pool nothing.

    Answers line up with those of `Counter.cells` for the same sets.
    """

    def __init__(self, source: Source, attributes: Sequence[Attribute], value: Expr) -> None:
        self._source, self._attributes, self._value = source, attributes, value
        self._is_local = may_fetch(source, len(attributes) + 1)

    def distinct(self, sets: Sequence[AttributeSet]) -> np.ndarray:
        source = self._source
        if self._is_local and source.engine is not source.local:  # ids need not leave the warehouse
            ranks = NonAdditive(source, self._attributes, sql.fill(_RANK, x=self._value))
            return ranks._each(sets, _DISTINCT)[0]
        return self._each(sets, _DISTINCT)[0]

    def quantile(self, sets: Sequence[AttributeSet], share: float, continuous: bool) -> np.ndarray:
        if not self._is_local:
            return self.quantile_interval(sets, share, continuous)[0]
        return self._each(sets, _NATIVE[continuous], share=share)[0]

    def quantile_interval(
        self, sets: Sequence[AttributeSet], share: float, continuous: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The quantile, and the two values around it that make a 95% interval."""
        reach = 1.96 * (share * (1 - share)) ** 0.5
        n, below, above, picked, low, high = self._each(sets, _RANKED, share=share, reach=reach)
        between = below + ((n - 1) * share % 1) * (above - below)
        return between if continuous else picked, low, high

    def _each(self, sets: Sequence[AttributeSet], template: str, **settings: float) -> np.ndarray:
        """The template's answers, a row for each, and a column for each cell."""
        if not self._is_local:
            return self._in_one_scan(sets, template, settings)
        source, attributes = self._source, self._attributes
        made = local_codes(source, attributes, [self._value])
        answers = []
        for members in sets:
            keys = [*map(code_column, members)]
            named = [sql.named(made.codes[a], f"c{a}") for a in members]
            rows = sql.select([*named, sql.named(made.carried[0], "x")], made.table.copy())
            query = sql.fill(template, keys=keys, rows=rows, **settings)
            answers.append(_numbers(source.local.fetch(query.order_by(*keys)), len(keys)))
        return np.hstack(answers)

    def _in_one_scan(
        self, sets: Sequence[AttributeSet], template: str, settings: dict
    ) -> np.ndarray:
        source, packing = self._source, Packing(self._attributes)
        rows = source.select(*packing.words, sql.named(self._value, "x"))
        keys = [sql.column("block"), *packing.columns]
        query = sql.fill(template, keys=keys, rows=packing.masked(rows, sets, ["x"]), **settings)
        found = sql.select([exp.Star()], source.local.attach(source.engine.fetch(query)))
        codes = map(packing.code, range(len(self._attributes)))
        return _numbers(source.local.fetch(found.order_by(keys[0], *codes)), len(keys))


def _numbers(found: pa.Table, keys: int) -> np.ndarray:
    return np.array([values.cast("float64").to_numpy() for values in found.columns[keys:]])
