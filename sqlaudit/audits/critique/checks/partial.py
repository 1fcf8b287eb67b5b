"""Totals of two periods, of which the lower one is unfinished or just shorter."""

import datetime
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.profiles.buckets import read_dates

_DAY = datetime.timedelta(days=1)
_SHORTER = 0.05
_MISSING_ROWS = 20  # a few rows start late and end early by chance

_SPANS = """
SELECT MIN(x) AS a, MAX(x) AS b, COUNT(DISTINCT x) AS n FROM $rows AS t GROUP BY side ORDER BY side
"""


@dataclass(frozen=True, kw_only=True)
class Partial(Finding):
    attribute: str
    shared: np.ndarray
    """The two totals on the part of the higher side that the lower one has too."""
    days: list[float] | None = None
    """For a date, how many days each side covers."""


def check(pair: Comparison) -> Finding | None:
    if pair.subject.aggregate.shape not in ("total", "distinct") or pair.gap.value <= 0:
        return None
    return _shorter(pair) or _lacking(pair)


def _lacking(pair: Comparison) -> Partial | None:
    """An attribute such as the month, on whose shared values two periods' totals change order."""
    flipping = [a for a in pair.adjustments if a.is_partial and a.strata.gaps.sum() < 0]
    if not (flipping and all(group.is_period for group in pair.groups)):
        return None
    widest = max(flipping, key=lambda a: (a.coverage, a.name))
    items = Items(pair.case.attributes, pair.rows.engine)
    query = pair.evidence.plain(exp.or_(*map(items.condition, widest.strata.patterns)))
    return Partial("reversed", query, attribute=widest.name, shared=widest.strata.value.sum(axis=0))


def _shorter(pair: Comparison) -> Partial | None:
    """Cuts the higher side to the lower one's length, if the sides are spans of one date column."""
    subject, gap = pair.subject, pair.gap
    if (name := subject.date) is None:
        return None
    side = sql.indicator(subject.on_sides(pair.sides[1]))
    rows = pair.rows.select(sql.named(sql.column(name), "x"), sql.named(side, "side"))
    found = pair.rows.engine.fetch(sql.fill(_SPANS, rows=rows))
    firsts, lasts = (read_dates(found[i].cast(subject.source.types[name]), False) for i in (0, 1))
    if len(firsts) < 2 or None in firsts or max(firsts) <= min(lasts):
        return None
    # Rows may be dated by the week or month. Its length varies, so the cut falls between two dates.
    step = max((lasts[0] - firsts[0]) / max(found["n"][0].as_py() - 1, 1) // _DAY, 1)
    ends, slack = _ends(firsts, lasts, step * _DAY), step // 2 * _DAY
    long, short = (end - start for start, end in ends)
    missing = 1 - short / long if long else 0
    if missing < _SHORTER or missing * pair.groups[1].size < _MISSING_ROWS:
        return None
    # A later period lacks its end, and an earlier one its start.
    start, end = ends[0]
    later = firsts[1] > firsts[0]
    cut = (start + short - slack, ends[1][0]) if later else (start, end - short - slack)
    kept = sql.fill("$x < $a OR $x >= $b", x=sql.column(name), a=cut[0], b=cut[1])
    rest, left = pair.among(kept)
    vanishes = left.value <= gap.value / 2 and left.may_be_zero
    verdict = "reversed" if left.value < 0 else "explained" if vanishes else "passed"
    query, days = pair.evidence.plain(kept), [long / _DAY, short / _DAY]
    return Partial(verdict, query, attribute=name, shared=rest.value[0], days=days)


def _ends(firsts: list, lasts: list, step: datetime.timedelta) -> list[tuple]:
    """Each side's start and the moment after its end, in whole days unless they are few."""
    spans = list(zip(firsts, lasts, strict=True))
    if not isinstance(firsts[0], datetime.datetime):
        return [(first, last + step) for first, last in spans]
    if max(last - first for first, last in spans) < 3 * _DAY:
        return spans
    midnight = {"hour": 0, "minute": 0, "second": 0, "microsecond": 0}
    return [(first.replace(**midnight), last.replace(**midnight) + step) for first, last in spans]
