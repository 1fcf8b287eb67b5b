"""Amounts in different units, such as currencies, that are added as if they were in one."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from sqlaudit.audits.critique.checks.rereading import Reading, Reread, changed_verdict, figures
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.audits.critique.review import Review
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import equals
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import Profile
from sqlaudit.profiles.profiling import profile
from sqlaudit.queries.grouping import Output
from sqlaudit.sources.source import Source

_UNIT = re.compile(r"(^|[_. ])(curr?|ccy|units?|uom)($|[_ ])", re.IGNORECASE)
_CURRENCIES = {"USD", "EUR", "GBP", "JPY", "CNY", "INR", "KRW", "IDR", "BRL", "CHF", "CAD", "AUD"}
_NAMED_RATIO, _ANY_RATIO = 10, 50
_FEWEST_ROWS, _LEAST_SHARE = 20, 0.05
_SAME_SPREAD = 0.75
_MOST_LEVELS, _MOST_IN_ALL = 30, 100
_LOG = "CASE WHEN $test AND $x > 0 THEN LN(CAST($x AS DOUBLE)) END"
_MOMENTS = ("COUNT($x)", "AVG($x)", "AVG($x * $x)")


@dataclass(frozen=True, kw_only=True)
class Scales(Reread):
    attribute: str
    level: Any
    """Its commonest value, which the other reading keeps."""
    largest: Any
    smallest: Any
    ratio: float
    """Of the typical amounts of those two."""


class _Level(NamedTuple):
    """Of the logarithm of the amounts, where a column has one value."""

    mean: float
    spread: float
    rows: int
    value: Any


def check(review: Review) -> Finding | None:
    subject, grouping = review.subject, review.subject.grouping
    amounts = [part.argument for part in subject.aggregate.parts if part.how == "sum"]
    if not amounts or subject.aggregate.unit:
        return None
    for column, levels in _levels(subject, amounts[0]):
        if not (ends := _apart(column, levels)):
            continue
        commonest = max(levels, key=lambda level: level.rows).value
        alone = grouping.where(equals(grouping.columns[column.name], commonest))
        written, other = Reading.written(subject), Reading.of(subject, alone)
        is_named = _is_unit(column)
        verdict = None if is_named else changed_verdict(review, written, other)
        if verdict or is_named:
            value = Output(subject.aggregate.name, subject.aggregate.written)
            query = alone.groups(*(output.selected for output in [*grouping.keys, value]))
            return Scales(
                "depends",
                grouping.text(query, pretty=True),
                figures=figures(subject, other),
                verdict=verdict,
                attribute=column.name,
                level=commonest,
                smallest=ends[0].value,
                largest=ends[1].value,
                ratio=math.exp(ends[1].mean - ends[0].mean),
            )
    return None


def _is_currency(column: Profile) -> bool:
    codes = {str(value).upper() for value in column.lows}
    return "currency" in column.name.lower() or bool(codes & _CURRENCIES)


def _is_unit(column: Profile) -> bool:
    return _is_currency(column) or bool(_UNIT.search(column.name))


def _apart(column: Profile, levels: list[_Level]) -> tuple[_Level, _Level] | None:
    """The smallest and largest. The less a column looks like a unit, the more it takes."""
    fewest = 1 if _is_currency(column) else max(_FEWEST_ROWS, _LEAST_SHARE * column.present)
    if not (levels := [level for level in levels if level.rows >= fewest]):
        return None
    low, high = min(levels), max(levels)
    ratio = math.exp(high.mean - low.mean)
    # A unit multiplies every amount, so it leaves their spread in proportion as it was.
    is_alike = min(low.spread, high.spread) >= _SAME_SPREAD * max(low.spread, high.spread)
    is_apart = ratio >= _NAMED_RATIO if _is_unit(column) else ratio >= _ANY_RATIO and is_alike
    return (low, high) if is_apart else None


def _levels(subject: Subject, amount: Expr) -> Iterator[tuple[Profile, list[_Level]]]:
    """For each column of a few values, first those that are plainly units."""
    grouping = subject.grouping
    source, x = _rows(subject, amount)
    own, keys = grouping.behind(amount), grouping.behind(*(k.expression for k in grouping.keys))
    texts = [n for n in grouping.columns if source.kind(n) == "text" and n not in own + keys]
    numbers = [name for name in own if source.kind(name) in ("integer", "number")]
    if not (texts and numbers):
        return
    every = profile(source, [*numbers, *texts])
    few = [c for c in every[len(numbers) :] if 1 < len(c.lows) <= _MOST_LEVELS and not c.unlisted]
    columns = [column for column in few if _is_unit(column)]
    if subject.stated and max(map(_range, every[: len(numbers)])) >= _ANY_RATIO:
        columns += [column for column in few if not _is_unit(column)]
    if not (asked := [(column, y) for column in columns for y in column.lows][:_MOST_IN_ALL]):
        return
    logs = [sql.fill(_LOG, x=x, test=equals(column.expression, y)) for column, y in asked]
    moments = (sql.fill(moment, x=log) for log in logs for moment in _MOMENTS)
    query = source.select(*(sql.named(moment, f"m{i}") for i, moment in enumerate(moments)))
    row = iter(source.engine.fetch_row(query))
    found = [
        (column, _Level(mean, max(square - mean**2, 0) ** 0.5, rows, value))
        for (column, value), rows, mean, square in zip(asked, row, row, row, strict=False)
        if rows
    ]
    for _, same in groupby(found, lambda pair: pair[0].name):
        profiles, levels = zip(*same, strict=True)
        yield profiles[0], list(levels)


def _rows(subject: Subject, amount: Expr) -> tuple[Source, Expr]:
    if subject.stated:
        return subject.source, subject.values[amount]
    grouping, name = subject.grouping, subject.grouping.alias("amount")
    columns = (sql.named(x, n) for n, x in (grouping.columns | {name: amount}).items())
    rows = grouping.user.runnable(grouping.rows(*columns))
    return Source.of(grouping.user.engine, subject.local, rows, "The query"), sql.column(name)


def _range(column: Profile) -> float:
    """How many times larger its large values are than its small ones."""
    if not (positive := [x for x in column.lows if x > 0]):
        return 0.0
    return float(column.quantile(0.975)) / float(max(column.quantile(0.025), positive[0]))
