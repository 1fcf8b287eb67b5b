"""Every engine numbers periods as the calendar does."""

import datetime

import pandas as pd
import pyarrow as pa
import pytest

from sqlaudit.engines import sql
from sqlaudit.profiles.periods import EVERY, Periods, Timeline, hour_of_day, weekday

MOMENTS = pd.to_datetime(
    ["1971-12-31 23:59:59", "2024-02-29 00:00:00", "2024-03-03 23:30:00", "2024-12-30 05:00:00"]
).as_unit("us")
FREQUENCY = {"hour": "h", "day": "D", "week": "W", "month": "M"}


def test_periods_agree_with_pandas(any_warehouse):
    columns = {"naive": MOMENTS, "zoned": MOMENTS.tz_localize("UTC"), "dated": MOMENTS.date}
    db = any_warehouse(t=pa.table({"i": range(len(MOMENTS)), **columns}))
    with db._workspace.run():
        source = db._source("t")

        def values(expression):
            query = source.select(sql.named(expression, "x"), sql.column("i"))
            return source.engine.fetch(query).sort_by("i")["x"].to_pylist()

        for name in columns:
            assert values(weekday(source, name)) == list(MOMENTS.day_of_week)
            for every in EVERY[name == "dated" :]:
                periods = Periods(name, every)
                numbers = values(periods.number(source))
                starts = MOMENTS.to_period(FREQUENCY[every]).start_time
                assert [pd.Timestamp(periods.start(n)) for n in numbers] == list(starts)
                assert numbers == [periods.number_of(moment) for moment in MOMENTS]
                assert source.filter(periods.within(source, numbers[1])).rows == numbers.count(
                    numbers[1]
                )
        assert values(hour_of_day(source, "zoned")) == list(MOMENTS.hour)


@pytest.mark.parametrize(
    ("start", "end", "step", "every", "first", "last"),
    [
        ("2024-01-01", "2024-04-30", "D", "month", "2024-01-01", "2024-04-01"),
        ("2024-01-02", "2024-04-29", "D", "month", "2024-02-01", "2024-03-01"),
        ("2024-01-01", "2024-04-01", "MS", "month", "2024-01-01", "2024-04-01"),
        ("2024-01-01", "2024-03-01", "B", "week", "2024-01-01", "2024-02-26"),
        ("2024-01-01", "2024-02-28", "B", "week", "2024-01-01", "2024-02-19"),
        ("2024-01-01 09:00", "2024-01-20 11:00", "h", "day", "2024-01-02", "2024-01-19"),
        ("2024-01-01 09:00", "2024-01-19 16:00", "bh", "day", "2024-01-01", "2024-01-19"),
    ],
)
def test_a_period_is_full_if_it_lacks_only_a_usual_pause(db, start, end, step, every, first, last):
    moments = [*pd.date_range(start, end, freq=step), None]
    with db._workspace.run():
        timeline = Timeline.of(db._source(pd.DataFrame({"at": moments})), "at")
    full, periods = timeline.full(every), Periods("at", every)
    assert [periods.start(n) for n in (full[0], full[-1])] == [
        datetime.date.fromisoformat(day) for day in (first, last)
    ]
    assert timeline.undated == 1
