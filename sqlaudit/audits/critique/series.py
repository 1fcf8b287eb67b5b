"""A result whose groups are periods: which of them are finished, and how they have moved."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from statistics import median_low
from typing import Any

import numpy as np

from sqlaudit.audits.critique.result_groups import Group
from sqlaudit.stats.intervals import Interval
from sqlaudit.stats.trends import single_step, slope_of

_MONTH = timedelta(days=365.25 / 12)
_MOST_SHOWN = 400
_FEWEST_EARLIER = 3
_FEWEST_SWINGS, _MOST_SWINGS = 5, 30
_SHORT = timedelta(days=4)


def finished(periods: Sequence[Group]) -> list[Group]:
    """Without a first or last period that lacks more time than the longest pause between two."""
    spans = [period.span for period in periods if period.span]
    if len(spans) < 3:
        return list(periods)
    usual = median_low(b[0] - a[0] for a, b in pairwise(spans[1:]))
    pause = max(b[0] - a[1] for a, b in pairwise(spans))

    def is_short(span: tuple[datetime, datetime]) -> bool:
        length = usual
        if (months := round(usual / _MONTH)) and abs(usual / _MONTH - months) < 0.1:
            start = np.datetime64(span[0] + min(timedelta(days=1), span[1] - span[0]), "M")
            length = timedelta(days=int(((start + months).astype("M8[D]") - start).astype(int)))
        return span[1] - span[0] + max(1.5 * pause, 0.03 * length) < length

    kept = periods[is_short(spans[0]) : len(periods) - is_short(spans[-1])]
    return list(kept if len(kept) > 1 else periods)


def trend(periods: Sequence[Group]) -> dict[str, Any] | None:
    """The slope over three periods or more, and what it may rest on."""
    if len(periods) < 3:
        return None
    values = np.array([period.value for period in periods], dtype=float)
    slope, step = slope_of(values), single_step(values)
    against = np.diff(values)[::-1] * slope.value < 0
    return {
        "periods": len(periods),
        "slope": slope.value,
        "low": slope.low,
        "high": slope.high,
        "step": step and periods[step].label,
        "turned": len(list(takewhile(bool, against))),
    }


def usual_swing(periods: Sequence[Group], compared: Sequence[Group]) -> Interval | None:
    """How far two short periods differ by chance, going by those as far apart before them."""
    starts = [period.span[0] for period in periods if period.span]
    keys = {group.key for group in compared}
    places = [i for i, period in enumerate(periods) if period.key in keys]
    if not starts or len(places) != 2 or places[0] < _FEWEST_SWINGS:
        return None
    (start, end), step = places, median_low(b - a for a, b in pairwise(starts))
    if step > _SHORT:
        return None
    values = np.array([period.value for period in periods[:end]], dtype=float)
    changes = values[end - start :] - values[:start]
    swings = changes - changes.mean()
    alike = np.array([at.weekday() == starts[start].weekday() for at in starts[:start]])
    if step > timedelta(hours=20) and alike.sum() >= _FEWEST_SWINGS:
        swings = swings[alike]
    swings = swings[-_MOST_SWINGS:]
    return Interval(0.0, float(np.sqrt(np.mean(swings**2))), len(swings) - 1)


def describe_series(
    claimed: Sequence[Group], periods: Sequence[Group], compared: Sequence[Group]
) -> dict[str, Any] | None:
    """All the periods, and how the change between two of them stands among earlier ones."""
    if len(periods := periods or claimed) < 3:
        return None
    full = finished(periods)
    summary = {
        "periods": [{"period": p.label, "value": p.value} for p in periods[-_MOST_SHOWN:]],
        "unfinished": [p.label for p in (periods[0], periods[-1]) if p not in full],
        "trend": trend(full),
        "earlier": None,
        "year_before": None,
    }
    keys = {group.key for group in compared}
    places = [i for i, period in enumerate(full) if period.key in keys]
    if claimed or len(places) != 2:
        return summary
    start, end = places
    values = np.array([period.value for period in full[: end + 1]], dtype=float)
    # Changes are relative where they can be, so that a business that has grown is no less steady.
    levels = np.log(values) if values.min() > 0 else values
    *earlier, change = np.abs(levels[end - start :] - levels[: start + 1])
    if len(earlier) >= _FEWEST_EARLIER:
        summary["earlier"] = {"changes": len(earlier), "as_large": sum(earlier >= change)}
    before = [_year_before(full[place], full) for place in places]
    if all(before) and before[1] != full[start]:
        summary["year_before"] = [period and period.value for period in before]
    return summary


def _year_before(period: Group, periods: Sequence[Group]) -> Group | None:
    def matches(other: Group) -> bool:
        if period.is_period and other.label == f"{int(period.label[:4]) - 1}{period.label[4:]}":
            return True
        return bool(period.span and other.span and (period.span[0] - other.span[0]).days == 364)

    return next(filter(matches, periods), None)
