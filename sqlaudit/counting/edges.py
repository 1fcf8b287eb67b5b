"""Where to cut a column of numbers or dates: ranges of about equal count, with round edges."""

import datetime
import math
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from sqlaudit.profiles.profile import Profile

_SLACK = 0.2  # how much of a range's count an edge may move, to be rounder


def range_edges(profile: Profile, ranges: int) -> list[Any]:
    """Each edge starts a range. A value that holds a range's share of rows gets one to itself."""
    lows, highs, sizes = _finite(profile)
    if not lows:
        return []
    share = sizes.sum() / ranges
    single = np.array([low == high for low, high in zip(lows, highs, strict=True)])
    dominant = single & (sizes >= share) if ranges > 2 else np.zeros(len(lows), bool)
    starts = {start for i in np.flatnonzero(dominant).tolist() for start in (i, i + 1)} - {
        0,
        len(lows),
    }
    edges = [_roundest(highs[i - 1], lows[i], profile) for i in starts if highs[i - 1] < lows[i]]

    share = sizes[~dominant].sum() / max(ranges - dominant.sum(), 1)
    bounds = [0, *sorted(starts), len(lows)]
    for first, end in pairwise(bounds):
        if end - first > 1:
            run = slice(first, end)
            pieces = round(sizes[run].sum() / share)
            edges += _even_edges(profile, lows[run], highs[run], sizes[run], pieces)
    return sorted(set(edges))


def percentile_edges(profile: Profile) -> list[Any]:
    """Round edges near each percentile, or between all values where they are few."""
    return sorted(set(_even_edges(profile, *_finite(profile), 100)))


def _finite(profile: Profile) -> tuple[list, list, np.ndarray]:
    kept = [i for i, low in enumerate(profile.lows) if low not in (math.inf, -math.inf)]
    return [profile.lows[i] for i in kept], [profile.highs[i] for i in kept], profile.sizes[kept]


def _even_edges(profile: Profile, lows: list, highs: list, sizes: np.ndarray, pieces: int) -> list:
    below = np.cumsum(sizes)[:-1]  # the rows below each place where an edge could go
    if not len(below):
        return []
    step, edges = sizes.sum() / max(pieces, 1), []
    for piece in range(1, pieces):
        miss = np.abs(below - piece * step)
        near = np.flatnonzero(miss <= max(_SLACK * step, miss.min()))
        above, upto = highs[near[0]], lows[near[-1] + 1]
        edges.append(_roundest(above, upto, profile) if above < upto else upto)
    return edges


def _roundest(above: Any, upto: Any, profile: Profile) -> Any:
    """The roundest value that is more than `above` and at most `upto`."""
    if isinstance(upto, datetime.date):
        return next((moment for moment in _starts(upto) if moment > above), upto)
    low, high = Decimal(str(above)), Decimal(str(upto))
    power = max(abs(low), abs(high)).adjusted() + 1
    for exponent in range(power, power - 25, -1):
        for step in (Decimal(1).scaleb(exponent), Decimal(5).scaleb(exponent - 1)):
            edge = (high / step).to_integral_value(ROUND_FLOOR) * step
            if edge > low:
                return type(upto)(edge) if profile.kind == "number" else int(edge)
    return upto


def _starts(moment: datetime.date) -> list[datetime.date]:
    """The start of its year, quarter, month, day and hour."""
    day, hours = moment, []
    if isinstance(moment, datetime.datetime):
        hours = [moment.replace(minute=0, second=0, microsecond=0)]
        day = hours[0].replace(hour=0)
    months = (1, (moment.month - 1) // 3 * 3 + 1, moment.month)
    return [*(day.replace(month=month, day=1) for month in months), day, *hours]
