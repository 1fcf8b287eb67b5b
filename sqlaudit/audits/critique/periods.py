"""Totals of two periods, of which the lower one is unfinished or just shorter."""

import datetime
from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.critique.clusters import gap_among
from sqlaudit.audits.critique.comparison import Gap
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.buckets import read_dates

_DAY = datetime.timedelta(days=1)
_SHORTER = 0.05
_MISSING_ROWS = 20  # a few rows start late and end early by chance

_SPANS = """
SELECT MIN(x) AS a, MAX(x) AS b, COUNT(DISTINCT x) AS n FROM $rows AS t GROUP BY side ORDER BY side
"""


@dataclass(frozen=True)
class Partial:
    """The two totals on the part of the higher side that the lower one has too."""

    attribute: str
    rows: Expr
    values: np.ndarray
    verdict: str | None
    spans: list[float] | None = None
    """For a date, how many days each side covers."""


def shorter_period(subject: Subject, higher: int, gap: Gap) -> Partial | None:
    """Cuts the higher side to the lower one's length, if the sides are spans of one date column."""
    keys = (name for key in subject.grouping.keys for name in subject.behind(key.expression))
    dates = [name for name in dict.fromkeys(keys) if subject.source.kind(name) == "date"]
    if len(dates) != 1 or subject.aggregate.shape not in ("total", "distinct") or gap.value <= 0:
        return None
    [name], side = dates, subject.side.expression
    rows = subject.pair(higher).select(sql.named(sql.column(name), "x"), sql.named(side, "side"))
    found = subject.source.engine.fetch(sql.fill(_SPANS, rows=rows))
    firsts, lasts = (read_dates(found[i].cast(subject.source.types[name]), False) for i in (0, 1))
    if len(firsts) < 2 or None in firsts or max(firsts) <= min(lasts):
        return None
    # Rows may be dated by the week or month. Its length varies, so the cut falls between two dates.
    step = max((lasts[0] - firsts[0]) / max(found["n"][0].as_py() - 1, 1) // _DAY, 1)
    ends, slack = _ends(firsts, lasts, step * _DAY), step // 2 * _DAY
    long, short = (end - start for start, end in ends)
    missing = 1 - short / long if long else 0
    if missing < _SHORTER or missing * subject.claim.sides[higher + 1].size < _MISSING_ROWS:
        return None
    # A later period lacks its end, and an earlier one its start.
    start, end = ends[0]
    later = firsts[1] > firsts[0]
    cut = (start + short - slack, ends[1][0]) if later else (start, end - short - slack)
    kept = sql.fill("$x < $a OR $x >= $b", x=sql.column(name), a=cut[0], b=cut[1])
    rest, left = gap_among(subject, higher, kept)
    vanishes = left.value <= gap.value / 2 and left.may_be_zero
    verdict = "reversed" if left.value < 0 else "explained" if vanishes else None
    return Partial(name, kept, rest.value[0], verdict, [long / _DAY, short / _DAY])


def _ends(firsts: list, lasts: list, step: datetime.timedelta) -> list[tuple]:
    """Each side's start and the moment after its end, in whole days unless they are few."""
    spans = list(zip(firsts, lasts, strict=True))
    if not isinstance(firsts[0], datetime.datetime):
        return [(first, last + step) for first, last in spans]
    if max(last - first for first, last in spans) < 3 * _DAY:
        return spans
    midnight = {"hour": 0, "minute": 0, "second": 0, "microsecond": 0}
    return [(first.replace(**midnight), last.replace(**midnight) + step) for first, last in spans]
