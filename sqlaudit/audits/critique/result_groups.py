"""The groups of the query's own result."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import Value, equals
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.queries.aggregate import Aggregate
from sqlaudit.queries.grouping import Grouping
from sqlaudit.sources.source import kind_of

MAX_GROUPS = 100_000

_MOST_DATES = 4
_ENDS = (exp.Min, exp.Max)
_PERIOD = re.compile(r"(19|20)\d\d(([-/ ]|, )?[QW]?\d\d?)*([ T].*)?")
_PERIOD_NAME = re.compile(r"year|quarter|month|week|period|da(y|te)|\b(yr?|fy|qtr|moy?)\b|_moy")


@dataclass(frozen=True)
class Group:
    key: tuple
    value: float | None
    size: float
    rows: int
    precision: float
    """How far the engine's own type for the value may have rounded it."""
    span: tuple[datetime, datetime] | None = None
    """For a period, the times of its first and last rows."""
    place: int = 0
    """For a period of one line among several, its place among all the periods."""

    @property
    def labels(self) -> list[str]:
        return [label_of(part) for part in self.key]

    @property
    def label(self) -> str:
        return ", ".join(self.labels)

    @property
    def is_period(self) -> bool:
        """Whether it is a year, a date or text such as 2024-Q1, which sort in order of time."""
        return bool(_PERIOD.fullmatch(self.label))

    def condition(self, grouping: Grouping) -> Expr:
        keys = (key.expression for key in grouping.keys)
        return sql.all_of(map(equals, keys, self.key))


@dataclass(frozen=True)
class QueryResult:
    groups: list[Group]
    """In order of their keys."""
    ranking: list[Group]
    """For the top few by the aggregate: those groups in order, and the first that is cut off."""
    periods: list[Group]
    """In order of time, if the groups are periods."""
    date: str | None
    """The column that they are spans of."""
    lines: list[list[Group]]
    """If the groups are periods split by one more key: the periods of each of its values."""

    def along(self, sides: list[Group]) -> "QueryResult":
        """With the periods of the line that holds all these groups, if there is one."""
        keys = {side.key for side in sides}
        own = (line for line in self.lines if keys <= {group.key for group in line})
        return replace(self, periods=next(own, self.periods))


def label_of(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return repr(value) if value in ("", "NULL") or value != value.strip() else value
    return str(Value(value).shown)


def read_result(
    grouping: Grouping, aggregate: Aggregate, weight: Expr | None, counted: Expr | None
) -> QueryResult:
    """A group's size is that of its rows that meet the condition `counted`."""
    size = sql.literal(1) if weight is None else sql.cast(weight, "double")
    size = sql.fill("SUM($n)", n=size if counted is None else sql.indicator(counted, size))
    dates, top = _dates(grouping), _top(grouping, aggregate)
    if top:
        grouping = replace(grouping, select=grouping.select.limit(top + 1))
    values = [aggregate.written, size, sql.fill("COUNT(*)")]
    values += [sql.cast(end(this=x.copy()), "text") for x in dates.values() for end in _ENDS]
    query, width = grouping.result(*values), len(grouping.keys)
    found = grouping.fetch(query if query.args.get("limit") else query.limit(MAX_GROUPS + 1))
    _check(grouping, found)
    type_ = found.schema.types[width]
    precision = 10.0**-type_.scale if pa.types.is_decimal(type_) and type_.scale else 0.0
    columns = [column.to_pylist() for column in found.columns]
    results, sizes, rows, *ends = columns[width : width + len(values)]
    groups = [
        Group(tuple(key), _number(value), _whole(size or 0), count, precision)
        for *key, value, size, count in zip(*columns[:width], results, sizes, rows, strict=True)
    ]
    ranking = [group for group in groups if group.value is not None] if top else []
    groups = groups[:top]
    times = dict(zip(dates, zip(ends[::2], ends[1::2], strict=True), strict=True))
    date, periods = _periods(grouping, groups, times)
    lines = [] if periods or width < 2 else _lines(grouping, groups, times)
    return QueryResult(_by_key(groups), ranking, periods, date, lines)


def _check(grouping: Grouping, found: pa.Table) -> None:
    if found.num_rows > MAX_GROUPS:
        raise LimitError(
            f"The query has over {MAX_GROUPS:,} groups, which is the limit. "
            "Narrow it with WHERE, HAVING or LIMIT."
        )
    if not found.num_rows:
        raise AuditError("The query's result has no rows, so there is nothing to critique.")
    for key, key_type in zip(grouping.keys, found.schema.types, strict=False):
        if kind_of(key_type) == "other":
            raise AuditError(f"Cannot name groups by {key.name}, a {key_type}. Cast it to text.")


def _top(grouping: Grouping, aggregate: Aggregate) -> int | None:
    """How many groups the query keeps, if it keeps the highest or lowest by the aggregate."""
    order, limit, offset = map(grouping.select.args.get, ("order", "limit", "offset"))
    if not (order and limit) or offset:
        return None
    count = limit.args.get("count") or limit.expression
    own = [output.expression for output in grouping.figures if output.name == aggregate.name]
    is_top = order.expressions[0].this.unnest() in own and count and count.is_int
    return int(count.name) if is_top and not limit.find(exp.LimitOptions) else None


def _dates(grouping: Grouping) -> dict[str, Expr]:
    """The columns that the groups may be spans of, first those that the keys are made from."""
    keys = [key.expression for key in grouping.keys]
    selected = (sql.named(x, f"x{i}") for i, x in enumerate(grouping.columns.values()))
    kinds = dict(
        zip(grouping.columns, map(kind_of, grouping.types(grouping.rows(*selected))), strict=True)
    )
    computed = grouping.behind(*(key for key in keys if not isinstance(key, exp.Column)))
    names = [n for n in grouping.behind(*keys) if kinds[n] == "date"]
    texts = {n: sql.cast(grouping.columns[n], "text") for n in computed if kinds[n] == "text"}
    is_dated = names or _named_periods(grouping)
    names = [
        *dict.fromkeys([*names, *texts, *(n for n in kinds if kinds[n] == "date" and is_dated)])
    ]
    return {name: texts.get(name) or grouping.columns[name] for name in names[:_MOST_DATES]}


def _named_periods(grouping: Grouping) -> bool:
    return all(_PERIOD_NAME.search(key.name.lower()) for key in grouping.keys)


def _periods(
    grouping: Grouping, groups: list[Group], ends: dict[str, tuple[list, list]]
) -> tuple[str | None, list[Group]]:
    """The groups are periods if they follow each other in a date column, or are named as such."""
    known = [i for i, g in enumerate(groups) if g.value is not None and None not in g.key]
    followed = {}
    for name, (firsts, lasts) in ends.items():
        try:
            spans = sorted(((_moment(firsts[i]), _moment(lasts[i])), i) for i in known)
        except ValueError:
            continue
        if len(spans) > 1 and all(a[1] < b[0] for (a, _), (b, _) in pairwise(spans)):
            followed[name] = spans
    if followed:
        # A calendar's week_start is one moment, and cannot show that a week is unfinished.
        name = max(followed, key=lambda name: _fill_the_time([span for span, _ in followed[name]]))
        return name, [replace(groups[i], span=span) for span, i in followed[name]]
    periods = _by_key([groups[i] for i in known])
    # A number such as 2001 may be anything.
    spelled = all(len(g.key) == 1 and not g.label.isdigit() for g in periods)
    are_periods = all(g.is_period for g in periods) and (spelled or _named_periods(grouping))
    return None, periods if are_periods else []


def _fill_the_time(spans: list[tuple[datetime, datetime]]) -> bool:
    covered = sum((last - first for first, last in spans), timedelta())
    return covered > (spans[-1][1] - spans[0][0]) / 2


def _lines(
    grouping: Grouping, groups: list[Group], ends: dict[str, tuple[list, list]]
) -> list[list[Group]]:
    """A period's span is that of all its groups, since a small one starts late by chance."""
    for split in reversed(range(len(grouping.keys))):
        members: dict[tuple, list[int]] = {}
        for i, group in enumerate(groups):
            if group.value is not None:
                members.setdefault(group.key[:split] + group.key[split + 1 :], []).append(i)
        pooled = [replace(groups[own[0]], key=key) for key, own in members.items()]
        pooled_ends = {
            name: (
                [min(firsts[i] or "" for i in own) for own in members.values()],
                [max(lasts[i] or "" for i in own) for own in members.values()],
            )
            for name, (firsts, lasts) in ends.items()
        }
        if len(periods := _periods(grouping, pooled, pooled_ends)[1]) > 2:
            lines: dict[Any, list[Group]] = {}
            for place, period in enumerate(periods):
                for group in _by_key([groups[i] for i in members[period.key]]):
                    dated = replace(group, span=period.span, place=place)
                    lines.setdefault(group.key[split], []).append(dated)
            return list(lines.values())
    return []


def _moment(text: str | None) -> datetime:
    if not re.match(r"\d{4}-", text or ""):
        raise ValueError(text)
    return datetime.fromisoformat(str(text)[:19])


def _by_key(groups: list[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: [(part is None, part) for part in group.key])


def _number(value: Any) -> float | None:
    return float(value) if value is not None and abs(value) <= sql.LARGEST_DOUBLE else None


def _whole(size: float) -> float:
    return int(size) if size == int(size) else float(size)
