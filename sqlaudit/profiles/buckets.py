"""Histogram buckets that any engine can count, made finer where rows crowd."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import Profile

BUCKETS = 1024

_HEAVY_SHARE = 0.01
_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31, in days from 1970

AROUND_INFINITIES = "CASE WHEN $finite THEN $bucket WHEN $x > 0 THEN -1 WHEN $x < 0 THEN -2 END"


def equal_width(x: Expr, low: Any, high: Any, buckets: int, first: int = 0) -> Expr:
    """The number of an equal-width bucket. Halves keep the widest span finite."""
    width = float(high) / 2 - float(low) / 2
    return sql.fill(
        "FLOOR((CAST($x AS DOUBLE) / 2 - $start) * $scale) + $first",
        x=x,
        start=float(low) / 2,
        scale=min(buckets / width, sql.LARGEST_DOUBLE) if width else 0,
        first=first,
    )


def heavy_spans(profile: Profile) -> list[tuple[Any, Any]]:
    """Runs of buckets that hold too many rows to place an edge within them."""
    spans: list[tuple[Any, Any]] = []
    heavy = profile.sizes > max(_HEAVY_SHARE * profile.sizes.sum(), 1)
    previous = -2
    for i in np.flatnonzero(heavy).tolist():
        if profile.lows[i] != profile.highs[i]:
            low = spans.pop()[0] if i == previous + 1 else profile.lows[i]
            spans.append((low, profile.highs[i]))
            previous = i
    return spans


def bucket_within(x: Expr, spans: list[tuple[Any, Any]]) -> Expr:
    """Finer buckets inside the spans, and NULL outside them."""
    each = max(16, BUCKETS // len(spans))
    branches = [
        exp.If(
            this=sql.fill("$x BETWEEN $low AND $high", x=x, low=low, high=high),
            true=equal_width(x, low, high, each, first=i * (each + 1)),
        )
        for i, (low, high) in enumerate(spans)
    ]
    return exp.Case(ifs=branches)


def refined(coarse: Profile, fine: Profile, spans: list[tuple[Any, Any]]) -> Profile:
    buckets = [
        bucket
        for bucket in zip(coarse.lows, coarse.highs, coarse.sums, strict=True)
        if not any(start <= bucket[0] <= end for start, end in spans)
    ]
    buckets += zip(fine.lows, fine.highs, fine.sums, strict=True)
    lows, highs, sums = zip(*sorted(buckets, key=lambda bucket: bucket[0]), strict=True)
    return replace(
        coarse, lows=list(lows), highs=list(highs), sums=np.array(sums), distinct=len(lows)
    )


def read_dates(ends: pa.ChunkedArray, upper: bool) -> list:
    """The buckets' lower or upper ends. One at the end of time, maybe infinite, spans a day."""
    in_days = ends.type == pa.date32()
    day = 1 if in_days else _TICKS_PER_DAY[getattr(ends.type, "unit", "ms")]

    def within_time(tick: int) -> int:
        if tick <= _FIRST_DAY * day:
            return (_FIRST_DAY + upper) * day
        return (_LAST_DAY - 1 + upper) * day if tick >= _LAST_DAY * day else tick

    ticks = ends.cast(pa.int32() if in_days else pa.int64()).to_pylist()
    return pa.array([tick and within_time(tick) for tick in ticks], ends.type).to_pylist()
