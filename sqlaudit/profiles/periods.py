"""A time column's periods as portable SQL, and which of them the rows cover in full.

Periods are numbered consecutively, in UTC. A week starts on Monday.
"""

import datetime
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

Every: TypeAlias = Literal["hour", "day", "week", "month"]
Moment: TypeAlias = datetime.datetime | datetime.date | int

EVERY: tuple[Every, ...] = ("hour", "day", "week", "month")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# Counting from a Monday before any real date keeps every number positive, so `%` is portable.
_ORIGIN = datetime.datetime(1001, 1, 5)
_LAST_DAY = datetime.date(9998, 12, 31)
_HOURS = {"hour": 1, "day": 24, "week": 168}
_DAY = "DATE_DIFF('day', $origin, $day)"
_HOUR_OF_DAY = "CAST(EXTRACT(HOUR FROM $x) AS BIGINT)"
_NUMBER = {
    "hour": f"{_DAY} * 24 + {_HOUR_OF_DAY}",
    "day": _DAY,
    "week": f"FLOOR({_DAY} / 7e0)",
    "month": "EXTRACT(YEAR FROM $day) * 12 + EXTRACT(MONTH FROM $day) - 1",
}


def weekday(source: Source, name: str) -> Expr:
    """A row's position in `WEEKDAYS`."""
    return _of_time(source, name, f"{_DAY} % 7")


def hour_of_day(source: Source, name: str) -> Expr:
    """0 to 23, for a column of timestamps."""
    return _of_time(source, name, _HOUR_OF_DAY)


def _of_time(source: Source, name: str, template: str) -> Expr:
    """NULL for a time that no calendar holds, such as infinity."""
    x = sql.column(name)
    return sql.fill(
        f"CASE WHEN $day BETWEEN $origin AND $last THEN CAST({template} AS BIGINT) END",
        x=x,
        day=sql.fill(source.engine.traits.day, x=x),
        origin=_ORIGIN.date(),
        last=_LAST_DAY,
    )


@dataclass(frozen=True)
class Periods:
    """With `every` None, the column holds whole numbers, and each is a period."""

    column: str
    every: Every | None

    def number(self, source: Source) -> Expr:
        """The number of a row's period."""
        if self.every is None:
            return sql.cast(sql.column(self.column), "bigint")
        if self.every == "hour" and pa.types.is_date(source.types[self.column]):
            return _of_time(source, self.column, f"{_DAY} * 24")
        return _of_time(source, self.column, _NUMBER[self.every])

    def number_of(self, moment: Moment) -> int:
        if isinstance(moment, int):
            return moment
        if not isinstance(moment, datetime.datetime):
            moment = datetime.datetime.combine(moment, datetime.time())
        if moment.tzinfo:
            moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
        return int(self.of_hours(np.array((moment - _ORIGIN) // datetime.timedelta(hours=1))))

    def of_hours(self, hours: np.ndarray) -> np.ndarray:
        """The periods in which these numbered hours lie."""
        if self.every == "month":
            return (np.datetime64(_ORIGIN, "h") + hours).astype("M8[M]").astype(int) + 1970 * 12
        return hours // _HOURS[self.every] if self.every else hours

    def start(self, number: int) -> Moment:
        """A date; for an hour, a naive datetime."""
        if self.every is None:
            return int(number)
        if self.every == "month":
            return datetime.date(int(number) // 12, int(number) % 12 + 1, 1)
        moment = _ORIGIN + datetime.timedelta(hours=int(number) * _HOURS[self.every])
        return moment if self.every == "hour" else moment.date()

    def within(self, source: Source, first: int, last: int | None = None) -> Expr:
        """The rows of periods `first` to `last`, as a range that an index or a partition serves."""
        ends = [self.start(first), self.start((first if last is None else last) + 1)]
        type_ = source.types[self.column]
        if pa.types.is_timestamp(type_):
            zone = datetime.UTC if type_.tz else None
            ends = [datetime.datetime.fromisoformat(str(end)).replace(tzinfo=zone) for end in ends]
        return sql.fill("$x >= $a AND $x < $b", x=sql.column(self.column), a=ends[0], b=ends[1])


@dataclass(frozen=True)
class Timeline:
    """When a table has rows: each numbered hour that has any, or each of its whole numbers."""

    column: str
    dated: bool
    ticks: np.ndarray
    rows: np.ndarray
    undated: int
    """The rows that lie in no period."""

    @classmethod
    def of(cls, source: Source, name: str) -> "Timeline":
        """One scan. The column holds dates, timestamps or whole numbers."""
        dated = source.kind(name) == "date"
        tick = Periods(name, "hour" if dated else None).number(source)
        query = "SELECT tick, COUNT(*) AS n FROM $rows AS t GROUP BY tick"
        found = source.engine.fetch(sql.fill(query, rows=source.select(sql.named(tick, "tick"))))
        known = found.rename_columns(["tick", "n"]).drop_null().sort_by("tick")
        ticks, rows = (column.cast(pa.int64()).to_numpy() for column in known.columns)
        return cls(name, dated, ticks, rows, sum(found[1].to_pylist()) - int(rows.sum()))

    def sizes(self, every: Every | None) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the periods that have rows, and how many each has."""
        of_ticks = Periods(self.column, every).of_hours(self.ticks)
        numbers, which = np.unique(of_ticks, return_inverse=True)
        return numbers, np.bincount(which, self.rows).astype(int)

    def full(self, every: Every | None) -> range:
        """The numbers of the periods that the rows cover from start to end.

        The first or last is left out if it lacks more than the usual pause between two days with
        rows, which may be a night, a weekend or a month.
        """
        periods = Periods(self.column, every)
        if not len(self.ticks):
            return range(0)
        first, last = periods.of_hours(self.ticks[[0, -1]]).tolist()
        if every in (None, "hour"):
            return range(first, last + 1)
        pauses = np.diff(self.ticks)[np.diff(self.ticks // 24) > 0]
        pause = np.quantile(pauses, 0.9, method="higher") if len(pauses) else 24
        before, after = periods.of_hours(self.ticks[[0, -1]] + [-int(pause), int(pause)]).tolist()
        return range(first + (before == first), last + (after > last))
