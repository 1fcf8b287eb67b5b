"""Which column is the time, how long a period is, and which period decides."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.errors import AuditError, find_name
from sqlaudit.profiles.clock import find_clock
from sqlaudit.profiles.periods import EVERY, Every, Periods, Timeline
from sqlaudit.profiles.profiling import profile
from sqlaudit.sources.source import Source

LEAST_HISTORY, MOST_PERIODS = 8, 800
_USEFUL_ROWS = 50
_LONGEST_PAUSE = 35  # periods without rows that a season might explain

_SEASONS = {"hour": (24, 168), "day": (7,), "week": (52,), "month": (12,), None: ()}
_YEAR = {"day": (363, 364, 365, 366), "week": (52,), "month": (12,)}
_HISTORY = {"hour": 28, "day": 15}


@dataclass(frozen=True)
class Schedule:
    timeline: Timeline
    periods: Periods

    @classmethod
    def if_any(cls, source: Source, time: str | None) -> "Schedule | None":
        return cls.of(source, time, None) if time and len(_timeline(source, time).ticks) else None

    @classmethod
    def of(cls, source: Source, time: str, every: str | None) -> "Schedule":
        timeline = _timeline(source, time)
        if not len(timeline.ticks):
            raise AuditError(f"{source.name} has no row with a {time}, so it has no periods.")
        if not timeline.dated:
            if every is not None:
                raise AuditError(f"Each number in {time} is a period of its own, so drop `every`.")
            if np.median(timeline.rows) == 1 and np.ptp(timeline.ticks) > 2 * len(timeline.ticks):
                raise AuditError(
                    f"Most numbers in {time} have one row, so they are no periods. If they are "
                    "times, convert them in a SELECT, and give that as the table."
                )
            return cls(timeline, Periods(time, None))
        if every is not None:
            return cls(
                timeline, Periods(time, EVERY[EVERY.index(find_name(every, EVERY, "period"))])
            )
        # Hours come last, since a table that is loaded by night lacks its last hour all day.
        choices = [cls(timeline, Periods(time, every)) for every in (*EVERY[1:], "hour")]
        long = [choice for choice in choices if choice.has_history] or choices[:1]
        useful = [choice for choice in long if choice.usual_rows >= _USEFUL_ROWS]
        return useful[0] if useful else max(long, key=lambda choice: choice.usual_rows)

    @property
    def every(self) -> Every | None:
        return self.periods.every

    @property
    def seasons(self) -> tuple[int, ...]:
        return _SEASONS[self.every]

    @property
    def year(self) -> tuple[int, ...]:
        return _YEAR.get(str(self.every), ())

    @property
    def history_needed(self) -> int:
        return _HISTORY.get(str(self.every), LEAST_HISTORY)

    @property
    def latest(self) -> int:
        return int(self.periods.of_hours(self.timeline.ticks[-1:])[0])

    @property
    def last_full(self) -> int:
        """The last period that the rows cover, leaving aside a few that are dated far ahead."""
        having, sizes = self.timeline.sizes(self.every)
        strays = (np.diff(having) > _LONGEST_PAUSE) & (sizes.cumsum()[:-1] > 0.99 * sizes.sum())
        if self.every and strays.any():
            return int(having[strays.argmax()])
        return max(self.timeline.full(self.every)[-1:], default=self.latest)

    @property
    def has_history(self) -> bool:
        """Whether there are enough periods to judge one, and most of them have rows."""
        return len(self.history(self.last_full)) > self.history_needed and self.usual_rows > 0

    @property
    def usual_rows(self) -> float:
        return float(np.median(self.rows(self.history(self.last_full)[-100:])))

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        having, sizes = self.timeline.sizes(self.every)
        place = np.searchsorted(having, numbers).clip(max=len(having) - 1)
        return np.where(having[place] == numbers, sizes[place], 0)

    def history(self, last: int) -> np.ndarray:
        """The numbers of the periods up to `last`, without a first one that is only begun, the
        strays before it, or the end of a long pause."""
        having, sizes = self.timeline.sizes(self.every)
        having, sizes = having[having <= last], sizes[having <= last]
        if not len(having):
            return np.array([last])
        if self.every is None:
            return np.union1d(having, [last])[-MOST_PERIODS:]
        begun = having[np.argmax(sizes.cumsum() >= np.median(sizes) / 4)]
        end = min(last, having[-1] + _LONGEST_PAUSE)
        first = max(begun, self.timeline.full(self.every).start, end - MOST_PERIODS + 1)
        return np.arange(min(first, end), end + 1)

    def silence(self, numbers: np.ndarray) -> np.ndarray:
        """The share of each period that comes after its last row."""
        hours = Periods(self.periods.column, "hour")
        starts, ends = (
            np.array([hours.number_of(self.periods.start(n + i)) for n in numbers]) for i in (0, 1)
        )
        last = self.timeline.ticks[np.searchsorted(self.timeline.ticks, ends) - 1]
        return np.where(self.rows(numbers) > 0, (ends - last - 1) / (ends - starts), np.nan)

    def deciding(self, period: Any, now: datetime.datetime) -> int:
        """`period` is a date, a number of periods back, "latest" or None."""
        text = str(period).strip()
        if text.lower() == "latest" or (period is None and self.every is None):
            return self.latest
        if period is None:
            return self.periods.number_of(now) - 1
        if text.isdecimal():
            if self.every is None:
                return int(text)
            if int(text) <= MOST_PERIODS:
                return self.periods.number_of(now) - int(text)
        elif self.every is not None and (moment := _moment(text)):
            number = self.periods.number_of(moment)
            if number > max(self.periods.number_of(now), self.latest):
                raise AuditError(f"The period {text} has not begun.")
            return number
        takes = "a date such as 2024-03-31, a number of periods back" if self.every else "a number"
        raise AuditError(f'period is {takes} or "latest"; not {period!r}.')


def _timeline(source: Source, time: str) -> Timeline:
    return source.once(("timeline", time), lambda: Timeline.of(source, time))


def _moment(text: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.fromisoformat(
            f"{text}-01" if len(text) == len("2024-03") else text
        )
    except ValueError:
        return None


def find_time(source: Source, names: list[str], time: str | None) -> tuple[Source, str | None]:
    """The column that the rows are filed by, if there is one, and a source that can read it."""
    if time is None:
        dates = [name for name in names if source.kind(name) == "date"]
        if len(dates) < 2:
            return source, next(iter(dates), None)
        clock = find_clock(profile(source, dates))
        return source, clock.name if clock else None
    time = source.find(time)
    [column] = profile(source, [time]) if source.kind(time) in ("text", "number") else [None]
    if column and column.kind == "text" and column.role == "time":
        return source.converting({time: (sql.cast(sql.column(time), "date"), pa.date32())}), time
    if source.kind(time) in ("date", "integer") or (column and column.whole):
        return source, time
    raise AuditError(
        f"time names a column of dates, timestamps or whole numbers, which {time} is not. "
        "Convert it in a SELECT, and give that as the table."
    )
