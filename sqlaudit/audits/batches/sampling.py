"""Rows to learn the columns from, and to look for segments in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlaudit.audits.batches.schedule import Schedule
from sqlaudit.engines import sql
from sqlaudit.sources.source import Source

SAMPLED_ROWS = 10_000
_SAMPLED_PERIODS = 24


def local_source(source: Source, rows: pa.Table) -> Source:
    """Rows that came from a source, in the database at hand."""
    local = source.local
    return replace(Source.of(local, local, local.attach(rows), source.name), frame=rows)


def thinned(source: Source, names: Sequence[str], rows: float, most: int) -> Source:
    """About `most` of a source's `rows`, chosen by their values alone."""
    if (step := round(rows / most)) < 2:
        return source
    code = source.engine.row_hash([*map(sql.column, names)], 1)
    return source.filter(sql.fill("$code % $step = 0", code=code, step=step))


def among(source: Source, schedule: Schedule, numbers: np.ndarray) -> Source:
    """The rows of these periods."""
    periods = schedule.periods
    span = periods.within(source, numbers[0], numbers[-1])
    listed = [*map(sql.literal, numbers)]
    return source.filter(span).filter(
        sql.fill("$n IN ($all)", n=periods.number(source), all=listed)
    )


def spread_out(numbers: np.ndarray, count: int) -> np.ndarray:
    """About that many of them from first to last, at steps that no season divides."""
    if len(numbers) <= count:
        return numbers
    places = (np.arange(count) * (5**0.5 - 1) / 2 % 1 * len(numbers)).astype(int)
    return np.unique(numbers[len(numbers) - 1 - places])


def sample_periods(
    source: Source, names: Sequence[str], schedule: Schedule, numbers: np.ndarray
) -> pa.Table:
    """Rows of the periods before the last, so that a fault there changes no column's role."""
    having = numbers[schedule.rows(numbers) > 0]
    past = having[having < numbers[-1]] if len(having) > 1 else having
    count = max(_SAMPLED_PERIODS, int(SAMPLED_ROWS / schedule.rows(past).mean()))
    chosen = spread_out(past, count)
    rows = thinned(
        among(source, schedule, chosen), names, schedule.rows(chosen).sum(), SAMPLED_ROWS
    )
    aliases = [f"c{i}" for i in range(len(names))]
    fetched = source.engine.fetch(rows.select(*map(sql.named, map(sql.column, names), aliases)))
    if not len(fetched):  # a few distinct rows, and many copies of each
        return among(source, schedule, chosen).sample(names, SAMPLED_ROWS)
    local = local_source(source, fetched)
    return local.sample(list(local.types), len(fetched)).rename_columns(list(names))
