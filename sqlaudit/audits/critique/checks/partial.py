"""Totals of two periods, of which the lower one is unfinished or just shorter."""

from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.profiles.periods import Periods

_WORTH_SAYING = 0.02


@dataclass(frozen=True, kw_only=True)
class Partial(Finding):
    attribute: str
    shared: np.ndarray
    """The two totals on the part of the higher side that the lower one has too."""
    days: list[float] | None = None
    """For a date, how many days each side covers."""


def check(pair: Comparison) -> Finding | None:
    if not pair.is_total or pair.gap.value <= 0:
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
    """Cuts the higher side to the lower one's number of days."""
    calendar, clock = pair.calendar, pair.case.clock
    if not (calendar and clock and (surplus := calendar.surplus())):
        return None
    hours, days = surplus
    rest, left = pair.among(
        sql.fill("$x < $a OR $x >= $b", x=clock.key, a=hours.start, b=hours.stop)
    )
    outcome = "explained" if left.may_be_zero else "reversed" if left.value < 0 else "passed"
    if outcome == "passed" and days[0] - days[1] < _WORTH_SAYING * days[0]:
        return None
    per = 24 if hours.start % 24 == hours.stop % 24 == 0 else 1
    periods = Periods(clock.name, "day" if per == 24 else "hour")
    dropped = periods.within(pair.subject.source, hours.start // per, hours.stop // per - 1)
    query = pair.evidence.plain(sql.fill("NOT $dropped", dropped=dropped))
    return Partial(outcome, query, attribute=clock.name, shared=rest.value[0], days=days)
