"""Sides that a query puts in columns, read as the groups that they are."""

import re
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import (
    calls_in,
    each_call,
    only_where,
    split,
    title,
    value_of,
    windows_in,
    with_value,
)
from sqlaudit.queries.conditions import conjuncts, guarded
from sqlaudit.queries.grouping import Grouping, Output


def without_pivot(query: Expr) -> Expr:
    """DuckDB's `PIVOT t ON x USING ... GROUP BY g` as a GROUP BY of both. For `transform`."""
    if not isinstance(query, exp.Pivot) or query.parent or not query.args.get("group"):
        return query
    on = [x.this if isinstance(x, exp.In) else x for x in query.expressions]
    keys = [*query.args["group"].expressions, *on]
    values = query.args.get("using") or [exp.Count(this=exp.Star())]
    listed = [x.copy() for x in query.expressions if isinstance(x, exp.In)]
    select = sql.select([*keys, *values], query.this, group_by=[key.copy() for key in keys])
    select.set("with_", query.args.get("with_"))
    return select.where(*listed)


def unpivoted(grouping: Grouping, aggregate: str | None, claim: Any) -> Grouping:
    """With a group for each such column, if the claim names them or there are no other groups."""
    if any(map(grouping.select.args.get, ("having", "qualify", "limit", "offset"))):
        return grouping
    text = claim if isinstance(claim, str) else " ".join(map(str, claim)) if _is_list(claim) else ""
    for value, conditions in _sides(grouping).items():
        named = [x for x in conditions if re.search(rf"(?i)(?<!\w){re.escape(x)}(?!\w)", text)]
        is_meant = named or not (grouping.keys or aggregate or claim)
        if len(conditions) < 2 or not is_meant or _overlap(grouping, conditions):
            continue
        cases = [exp.If(this=test, true=sql.literal(name)) for name, test in conditions.items()]
        key = Output("column", exp.Case(ifs=cases).copy())
        select = grouping.select.where(exp.or_(*conditions.values()))
        select.set("group", exp.Group(expressions=[key.expression.copy()]))
        select.set("order", None)
        for call in calls_in(value):
            call.meta.pop("title", None)
        reading = grouping.reading | {"pooled": [key.name for key in grouping.keys]}
        outputs = [Output(title(value), value)]
        return replace(grouping, select=select, keys=[key], outputs=outputs, reading=reading)
    return grouping


def _is_list(claim: Any) -> bool:
    return isinstance(claim, list | tuple)


def _sides(grouping: Grouping) -> dict[Expr, dict[str, Expr]]:
    """For each formula, the columns that compute it and the condition for each one's rows."""
    sides: dict[Expr, dict[str, Expr]] = {}
    for output in grouping.figures:
        tests = [_tests(call)[0] for call in calls_in(output.expression)]
        shared = [test for test in tests[0] if all(test in other for other in tests)]
        if not shared or windows_in(output.expression):
            continue

        def without(call: Expr, shared: list[Expr] = shared) -> Expr:
            own, value = _tests(call)
            rest = [test for test in own if test not in shared]
            return with_value(call, only_where(sql.all_of(rest), value) if rest else value)

        value = each_call(output.expression, without)
        for first in (x for x in sides if x == value):
            for call, twin in zip(calls_in(first), calls_in(value), strict=True):
                call.meta["places"] = (*call.meta.get("places", ()), *twin.meta.get("places", ()))
        sides.setdefault(value, {})[output.name] = sql.all_of(shared)
    return sides


def _tests(call: Expr) -> tuple[list[Expr], Expr]:
    """What a row must meet to take part in a call, and its value if it does."""
    tests: list[Expr] = []
    value, adds = value_of(call), isinstance(split(call)[0], exp.Sum)
    while (found := guarded(value, adds))[0]:
        tests, value = tests + conjuncts(found[0]), found[1]
    return tests, value


def _overlap(grouping: Grouping, conditions: dict[str, Expr]) -> bool:
    """As the steps of a funnel do, which are no groups."""
    several = sql.fill("$n > 1", n=sql.total(map(sql.indicator, conditions.values())))
    return bool(grouping.fetch(grouping.rows(sql.literal(1), where=several).limit(1)).num_rows)
