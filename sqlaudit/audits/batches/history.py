"""What a model remembers of its reference's periods, so that a batch can be judged as one more."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sqlaudit.audits.batches.facets import Facet, choose_facets
from sqlaudit.audits.batches.histograms import count_repeats, count_values
from sqlaudit.audits.batches.sampling import among, local_source, spread_out
from sqlaudit.audits.batches.schedule import Schedule, find_time
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError
from sqlaudit.profiles.periods import Every
from sqlaudit.sources.source import Source, kind_of

_MOST_PERIODS = 120
_LEAST_ROWS = 20  # in a period, for a time that nobody named to be worth dividing the rows by
_DIGITS = r"(?i)^([-+]?[\d.]+(e[-+]?\d+)?|true|false)$"
_FACET = ("kind", "columns", "centre", "width", "bend", "scatter", "step")


@dataclass
class History:
    """A reference without a time is a single period."""

    holds: dict[str, str]
    """For each column: text, numbers or dates; digits for text that may look like numbers;
    numerals for numbers stored as text; or nothing, if its type is not known."""
    facets: list[Facet]
    cells: pa.Table
    periods: list[int]
    flagged: list[list[int]]
    """For each period, the flagged rows of the sample, and all of them."""
    time: str | None = None
    every: Every | None = None
    volumes: list[int] | None = None
    """Each period's rows, if a batch is to be one period."""
    unknown: list[str] = field(default_factory=list)
    """The metrics that it cannot tell."""

    @classmethod
    def of(
        cls,
        source: Source,
        sample: pa.Table,
        mark: Callable[[pa.Table], np.ndarray],
        time: str | Literal[False] | None = None,
        every: str | None = None,
    ) -> Self:
        """The sample's columns are those to watch, and `mark` says which rows a model flags."""
        names = sample.column_names
        source, schedule = _schedule(source, sample, time, every)
        clock = schedule.periods.column if schedule else None
        retyped = clock in names and source.kind(str(clock)) != kind_of(sample[clock].type)
        if source.strays or retyped or (clock and clock not in names):
            names = list(dict.fromkeys([*names, *filter(None, [clock])]))
            sample = source.sample(names, len(sample))
        local, flagged = local_source(source, sample), mark(sample)
        facets, _ = choose_facets(source, sample, clock)
        numbered = dict(enumerate(facets))
        holds = {name: holding(local, name, sample[name]) for name in names}
        holds |= {name: "numerals" for name in source.strays if holds.get(name) == "numbers"}
        if schedule is None:
            cells = count(source, local, numbered, lambda _: sql.literal(0))
            return cls(holds, facets, cells, [0], [[int(flagged.sum()), len(flagged)]])

        numbers, period = schedule.history(schedule.last_full), schedule.periods.number
        numbers = spread_out(numbers[schedule.rows(numbers) > 0], _MOST_PERIODS)
        whole, sampled = (among(rows, schedule, numbers) for rows in (source, local))
        cells = count(whole, sampled, numbered, period)
        of_rows = local.engine.fetch(local.select(period(local)))[0].to_numpy()
        shares = [[int(flagged[of_rows == n].sum()), int(np.sum(of_rows == n))] for n in numbers]
        volumes = schedule.rows(numbers).tolist() if every or not schedule.every else None
        return cls(holds, facets, cells, numbers.tolist(), shares, clock, schedule.every, volumes)

    def saved(self) -> dict[str, Any]:
        """JSON values. The cells are a Parquet file in Base64."""
        file = pa.BufferOutputStream()
        order = [(name, "ascending") for name in ("facet", "bucket", "label", "period")]
        pq.write_table(self.cells.sort_by(order), file, compression="zstd")
        return {
            "holds": self.holds,
            "facets": [{name: getattr(facet, name) for name in _FACET} for facet in self.facets],
            "cells": base64.b64encode(file.getvalue()).decode(),
            "periods": self.periods,
            "flagged": self.flagged,
            "time": self.time,
            "every": self.every,
            "volumes": self.volumes,
        }

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        try:
            facets = [
                Facet(**facet | {"columns": tuple(facet["columns"])}) for facet in saved["facets"]
            ]
            cells = pq.ParquetFile(pa.BufferReader(base64.b64decode(saved["cells"]))).read()
            rest = (saved[name] for name in ("periods", "flagged", "time", "every", "volumes"))
            return cls(saved["holds"], facets, cells, *rest)
        except (ValueError, KeyError, TypeError, OSError):
            raise AuditError("The saved model is damaged. Fit it again.") from None


def _schedule(
    source: Source, sample: pa.Table, time: str | Literal[False] | None, every: str | None
) -> tuple[Source, Schedule | None]:
    """Unless they were asked for, periods are taken only if they have some rows each."""
    if time is False:
        return source, None
    source, found = find_time(source, sample.column_names, time)
    if time or every:
        if found is None:
            raise AuditError(f"{source.name} has no column of dates for `every`. Name a `time`.")
        return source, Schedule.of(source, found, every)
    schedule = Schedule.if_any(source, found)
    return source, schedule if schedule and schedule.usual_rows >= _LEAST_ROWS else None


def holding(source: Source, name: str, values: pa.ChunkedArray | None = None) -> str:
    """A column's entry in `History.holds`."""
    kind = source.kind(name)
    if values is not None and values.null_count == len(values):
        return "nothing"
    if kind != "text":
        return {"date": "dates", "other": "nested values"}.get(kind, "numbers")
    if values is None or values.type not in (pa.string(), pa.large_string()):
        return "text"
    return "digits" if pc.any(pc.match_substring_regex(values, _DIGITS)).as_py() else "text"


def count(
    source: Source,
    sample: Source,
    facets: Mapping[int, Facet],
    period: Callable[[Source], sql.Expr],
) -> pa.Table:
    """Values are counted in a sample. Repeats would be lost in one, so they are counted in full."""
    values = count_values(sample, period(sample), facets)
    repeats = count_repeats(source, period(source), facets, across=False)
    return pa.concat_tables([values, repeats])
