"""The few segments that account for a gap, and whether any gap is left without them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.adjustment import COMPARABLE_SHARE
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import PASSED, Finding
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.items import Items, stack
from sqlaudit.engines import sql
from sqlaudit.profiles.roles import is_named_id
from sqlaudit.search.breakdown import matching
from sqlaudit.search.drivers import Driver, find_drivers

LOCAL_SHARE = 1 / 3

_MOST_OF_GAP = 2 / 3


@dataclass(frozen=True, kw_only=True)
class Drivers(Finding):
    leading: list[int]
    """Which of them widen the gap, or make it local."""
    without: np.ndarray | None
    """The sides' aggregates without those, if the gap is local."""
    is_total: bool
    hidden: int | None
    """Where the whole has no clear gap: the strongest one, if it has a clear gap of its own."""


def check(pair: Comparison) -> Finding | None:
    case, subject = pair.case, pair.subject
    is_in_chain = max(pair.sides) < len(subject.claim.chain)
    if not (
        is_in_chain and (attributes := _attributes(pair)) and (sums := case.estimator.as_ratio())
    ):
        return None
    # The search asks what the later side would be, had it gone as the earlier one.
    later = pair.later or 0
    rows, is_later = case.estimator.with_shares(pair.rows), subject.on_sides(pair.sides[later])
    units = [by.unit.grouping_key for by in pair.by_units]
    if not (drivers := find_drivers(rows, attributes, is_later, *sums, units=units)):
        return PASSED

    sign = np.sign(pair.gap.value) * (1 - 2 * later)
    leading = [driver for driver in drivers if driver.contribution * sign > 0]
    items, query, without = Items(attributes, pair.rows.engine), None, None
    if local := _local(pair, items, leading):
        leading, without = local
        query = pair.evidence.segment(_outside([items.condition(d.pattern) for d in leading]))
    first = int(np.argmax([abs(driver.contribution) for driver in drivers]))
    own = None if pair.gap.low > 0 else pair.among(matching(items, drivers[first].pattern))[1]
    return Drivers(
        "local" if local else "passed",
        query,
        tables={"drivers": _rows(pair, items, drivers, later)},
        leading=[i for i, driver in enumerate(drivers) if any(driver is d for d in leading)],
        without=without,
        is_total=pair.is_total,
        hidden=first if own and not own.may_be_zero else None,
    )


def _local(
    pair: Comparison, items: Items, leading: list[Driver]
) -> tuple[list[Driver], np.ndarray] | None:
    """The fewest drivers that hold few rows and leave no clear gap, and the sides without them."""
    for count in range(1, len(leading) + 1) if pair.gap.low > 0 else ():
        some = leading[:count]
        if sum(sum(driver.size) for driver in some) >= LOCAL_SHARE * pair.overall.size.sum():
            break
        if count == len(leading) or sum(driver.share for driver in some) >= _MOST_OF_GAP:
            rest, left = pair.among(_outside([matching(items, driver.pattern) for driver in some]))
            if not left.low > 0:
                return some, rest.value[0]
    return None


def _attributes(pair: Comparison) -> list[Attribute]:
    """Those that both sides share, and that are neither the outcome nor the time again."""
    case = pair.case
    shared = [
        case.coarse[adjustment.name]
        for adjustment in pair.adjustments
        if adjustment.name in case.coarse and adjustment.coverage >= COMPARABLE_SHARE
        if not adjustment.restates
        if pair.later is None or case.columns.roles[adjustment.name] != "time"
    ]
    # The first of two that pick the same rows is named, and a label says more than its id.
    return sorted(shared, key=lambda attribute: is_named_id(attribute.name.rpartition(".")[2]))


def _outside(conditions: list[exp.Expression]) -> exp.Expression:
    return sql.fill("$any IS NOT TRUE", any=exp.or_(*conditions))


def _rows(
    pair: Comparison, items: Items, drivers: list[Driver], later: int
) -> list[dict[str, Any]]:
    patterns = stack([np.array([driver.pattern]) for driver in drivers])
    texts = pair.case.written(items.attributes).spell(patterns, pair.evidence.among)
    order, sign, rows = [1 - later, later], 1 - 2 * later, []
    conditions = [items.condition(driver.pattern) for driver in drivers]
    for i, driver in enumerate(drivers):
        earlier = [_outside(conditions[:i])] if i else []
        sizes = np.array(driver.size)[order]
        values: list = [driver.numerator[side] for side in order]
        if not pair.is_total:
            bases = [driver.denominator[side] for side in order]
            values = [n / base if base else None for n, base in zip(values, bases, strict=True)]
        rows.append(
            {name: text[i].as_py() for name, text in texts.items()}
            | {
                name: sign * getattr(driver, name)
                for name in ("contribution", "by_rate", "by_size")
            }
            | {"size": sizes.sum(), "share": driver.share if np.isfinite(driver.share) else None}
            | {"query": pair.evidence.segment(sql.all_of([conditions[i], *earlier]))}
            | dict(zip(("higher_value", "lower_value"), values, strict=True))
            | dict(zip(("higher_size", "lower_size"), sizes, strict=True))
        )
    return rows
