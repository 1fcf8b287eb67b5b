"""Aggregates that smaller groups do not add up to, so each attribute set gets its own GROUP BY."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.rows import code_column
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import SMALL_TABLE
from sqlaudit.sources.source import Source

_DISTINCT = "SELECT $keys, COUNT(DISTINCT x) AS n FROM $rows AS t GROUP BY $keys"

_CELLS = "SELECT $keys, $value AS v, COUNT(*) AS n FROM $rows AS t GROUP BY $keys, x"
_RANK = "CASE WHEN x IS NOT NULL THEN DENSE_RANK() OVER (ORDER BY x) END"
_SPREAD = "SELECT $codes, CAST(v AS DOUBLE) AS x, UNNEST(RANGE(n)) AS copy FROM $cells AS t"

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


@dataclass
class Holistic:
    """One value per row, grouped by attributes that pool nothing.

    Answers line up with those of `Counter.cells` for the same sets.
    """

    source: Source
    attributes: Sequence[Attribute]
    value: Expr
    by_rank: bool
    """Whether only the values' order matters, so that ids need not leave their warehouse."""

    def __post_init__(self) -> None:
        source, self._table = self.source, None
        if source.engine is source.local:
            codes = [sql.named(a.code(a.key), f"c{i}") for i, a in enumerate(self.attributes)]
            self._table = source.local.keep(source.select(*codes, sql.named(self.value, "x")))
        elif source.rows <= SMALL_TABLE:
            self._table = source.local.keep(self._brought())

    def _brought(self) -> Expr:
        """A small table's cells by one GROUP BY, spread out again here."""
        source, keys = self.source, [*map(code_column, range(len(self.attributes)))]
        named = (sql.named(a.key, key.name) for a, key in zip(self.attributes, keys, strict=True))
        rows = source.select(*named, sql.named(self.value, "x"))
        value = sql.fill(_RANK if self.by_rank else "x")
        cells = source.engine.fetch(sql.fill(_CELLS, keys=keys, value=value, rows=rows))
        codes = [sql.named(a.code(k), k.name) for a, k in zip(self.attributes, keys, strict=True)]
        return sql.fill(_SPREAD, codes=codes, cells=source.local.attach(cells))

    def distinct(self, sets: Sequence[AttributeSet]) -> np.ndarray:
        return self._each(sets, _DISTINCT)[0]

    def quantile(self, sets: Sequence[AttributeSet], share: float, continuous: bool) -> np.ndarray:
        if self._table is None:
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
        return np.hstack([self._one(members, template, settings) for members in sets])

    def _one(self, members: AttributeSet, template: str, settings: dict[str, float]) -> np.ndarray:
        source, attributes = self.source, [self.attributes[a] for a in members]
        keys = [*map(code_column, members)]
        rows = self._table or source.select(
            *(sql.named(a.key, key.name) for a, key in zip(attributes, keys, strict=True)),
            sql.named(self.value, "x"),
        )
        engine = source.engine if self._table is None else source.local
        found = engine.fetch(sql.fill(template, keys=keys, rows=rows, **settings))
        answers = [values.cast("float64").to_numpy() for values in found.columns[len(keys) :]]
        if self._table is None:
            codes = (sql.named(a.code(k), k.name) for a, k in zip(attributes, keys, strict=True))
            found = source.local.fetch(sql.select(codes, source.local.attach(found)))
        order = np.lexsort([found[key.name].to_numpy() for key in reversed(keys)])
        return np.array(answers)[:, order]
