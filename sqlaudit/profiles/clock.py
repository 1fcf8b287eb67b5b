"""The time that a table's rows are filed by, and the columns that follow from it."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.profiles.profile import Profile
from sqlaudit.profiles.roles import stamp_days
from sqlaudit.sources.source import kind_of

_DECADE = 3653  # days
_COMPARED_ROWS = 300
_EXCEPTIONS = 0.02


def find_clock(columns: Iterable[Profile]) -> Profile | None:
    """Of the dates, one that is complete, narrow, and the earliest of those that are."""
    dates = [column for column in columns if column.kind == "date" and column.role == "time"]
    complete = [d for d in dates if d.null[0] == min(date.null[0] for date in dates)]
    narrow = [d for d in complete if _days(d) <= 2 * min(map(_days, complete))]
    return min(narrow, key=lambda date: (str(date.quantile(0.5)), date.name), default=None)


def moves_on(column: Profile) -> bool:
    """Whether later rows will lie past these. Times that span a decade, as births do, hardly do."""
    return column.role == "time" and (column.kind == "text" or _days(column) < _DECADE)


def _days(column: Profile) -> float:
    span = column.quantile(0.98) - column.quantile(0.02)
    return span.days if column.kind == "date" else float(span) * (stamp_days(column) or 0)


def follow_time(sample: pa.Table, clock: str) -> dict[str, Literal["advances", "calendar"]]:
    """The columns that hardly ever fall as time goes on, and those that a day's rows share.

    The sample's rows are in random order.
    """
    rows = sample.filter(sample[clock].is_valid())
    moments, days = _ranks(rows[clock]), _ranks(rows[clock].cast(pa.date32(), safe=False))
    first, second = np.triu_indices(min(len(rows), _COMPARED_ROWS), 1)
    by_day = np.argsort(moments, kind="stable")
    same_day = days[by_day][1:] == days[by_day][:-1]
    following: dict[str, Literal["advances", "calendar"]] = {}
    for name in rows.column_names:
        kind = kind_of(rows[name].type)
        if name == clock or kind == "other":
            continue
        values = _ranks(rows[name])
        steps = np.sign(moments[first] - moments[second]) * np.sign(values[first] - values[second])
        rises, falls = np.sum(steps > 0), np.sum(steps < 0)
        # Rows that come from any two days say how often a day's rows would differ by chance.
        known = np.nan_to_num(values)
        differ, by_chance = np.diff(known[by_day])[same_day] != 0, np.diff(known)[same_day] != 0
        if kind != "text" and rises > 0.3 * len(steps) and falls < _EXCEPTIONS * rises:
            following[name] = "advances"
        elif differ.sum() + 1 <= 2 * _EXCEPTIONS * by_chance.sum():
            following[name] = "calendar"
    return following


def _ranks(values: pa.ChunkedArray) -> np.ndarray:
    """Each value's place among the distinct ones, and NaN for NULL."""
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array([values.combine_chunks().storage])
    ranks = pc.rank(values, tiebreaker="dense").to_numpy().astype(float)
    return np.where(values.is_null(nan_is_null=True), np.nan, ranks)
