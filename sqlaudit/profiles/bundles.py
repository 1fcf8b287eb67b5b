"""Few-valued columns of a warehouse table, counted several to a scan."""

import math
from collections.abc import Iterator, Mapping

import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import SMALL_TABLE
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.sources.source import Source

_PEEK = 2000
_ROWS_PER_CELL = 200
_MOST_CELLS = 10_000  # a bundle is planned for half as many, since the first rows can mislead


def count_in_bundles(
    source: Source, values: Mapping[str, Expr], tallies: Tallies
) -> Iterator[tuple[str, pa.Table]]:
    """For those of the columns that suit it: each value, as `low` and `high`, with its tallies."""
    if source.engine is source.local or source.rows <= SMALL_TABLE or len(values) < 2:
        return
    for names in _bundles(source, values):
        keys = [sql.column(f"x{i}") for i in range(len(names))]
        named = (sql.named(values[name], key.name) for name, key in zip(names, keys, strict=True))
        rows = source.select(*named, *tallies.of_row())
        totals = tallies.of_group(of_rows=True)
        query = sql.fill(_BUNDLE, keys=keys, totals=totals, rows=rows, limit=_MOST_CELLS)
        if len(cells := source.engine.fetch(query)) < _MOST_CELLS:
            kept = source.local.attach(cells)
            for name, key in zip(names, keys, strict=True):
                alone = sql.fill(_ALONE, x=key, totals=tallies.of_group(), cells=kept)
                yield name, source.local.fetch(alone)


_BUNDLE = "SELECT $keys, $totals FROM $rows AS t GROUP BY $keys LIMIT $limit"
_ALONE = "SELECT $x AS low, $x AS high, $totals FROM $cells AS t GROUP BY $x"


def _bundles(source: Source, values: Mapping[str, Expr]) -> list[list[str]]:
    aliases = [f"x{i}" for i in range(len(values))]
    head = source.select(*map(sql.named, values.values(), aliases)).limit(_PEEK)
    counts = (sql.named(sql.fill("COUNT(DISTINCT $x) + 1", x=sql.column(x)), x) for x in aliases)
    sizes = dict(zip(values, source.engine.fetch_row(sql.select(counts, head)), strict=True))
    cells = min(max(source.rows / _ROWS_PER_CELL, 250), _MOST_CELLS / 2)
    bundles: list[list[str]] = []
    for name in sorted((n for n in sizes if sizes[n] ** 2 <= cells), key=lambda n: -sizes[n]):
        roomy = (b for b in bundles if math.prod(sizes[n] for n in [*b, name]) <= cells)
        if bundle := next(roomy, None):
            bundle.append(name)
        else:
            bundles.append([name])
    return [bundle for bundle in bundles if len(bundle) > 1]
