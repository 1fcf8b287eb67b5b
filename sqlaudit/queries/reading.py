"""Reads any query whose result comes from aggregates, by the plainest way that fits it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.queries.calls import calls_in, marked, title, windows_in
from sqlaudit.queries.grouping import Grouping, Output, has_subtotals
from sqlaudit.queries.nesting import find_grouped, is_aggregating, regular
from sqlaudit.queries.pivots import unpivoted, without_pivot
from sqlaudit.queries.qualified import qualified
from sqlaudit.queries.tracing import Tracer
from sqlaudit.sources.resolver import UserQuery


def read_grouping(user: UserQuery, aggregate: str | None = None, claim: Any = None) -> Grouping:
    if user.written.find(exp.TableSample):
        raise AuditError("A sample may differ each time it is read. Critique the query without it.")
    whole = without_pivot(user.written.transform(user.engine.traits.standardise))
    if isinstance(whole, exp.Query):  # its faults, in its own terms
        user.engine.schema(user.runnable(whole.unnest()))
    return _read(user, marked(whole.transform(regular)), aggregate, claim)


def reread(grouping: Grouping, query: Expr) -> Grouping:
    """Another reading of the same question."""
    other = _read(grouping.user, query, *grouping.asked)
    if len(grouping.figures) == len(other.figures) == 1:  # whose title may be made from its SQL
        return replace(other, outputs=[replace(other.figures[0], name=grouping.figures[0].name)])
    return other


def _read(user: UserQuery, whole: Expr, aggregate: str | None, claim: Any) -> Grouping:
    grouping = _folded(user, whole.copy())
    if not grouping and whole.find(exp.AggFunc):
        query = qualified(user, whole)
        grouping = _traced(user, query, aggregate) or next(_inner(user, query), None)
    if not grouping and whole.find(exp.Group):
        raise AuditError("The query selects no aggregate. Add one, such as avg(price) or count(*).")
    if not grouping:
        raise AuditError(
            "critique needs a query with a GROUP BY or an aggregate, "
            "such as SELECT region, avg(price) FROM sales GROUP BY region."
        )
    return replace(unpivoted(grouping, aggregate, claim), whole=whole, asked=(aggregate, claim))


def _folded(user: UserQuery, whole: Expr) -> Grouping | None:
    """One SELECT that means the same, with no more than the user wrote."""
    if not (found := find_grouped(whole)):
        return None
    select, wrappers = found
    counts_subtotals = any(x.args.get("limit") or windows_in(x) for x in [select, *wrappers])
    if has_subtotals(select) and counts_subtotals:
        return None
    inner = grouping = Grouping.of(user, select)
    for wrapper in wrappers:
        if not (outer := grouping.inside(wrapper)):
            return None
        grouping = outer
    if grouping.figures:
        return grouping
    clauses = filter(None, map(grouping.select.args.get, ("order", "having", "qualify")))
    shown = {output.expression: output for output in inner.figures}
    order = grouping.select.args.get("order")
    used = [term.this for term in order.expressions] if order else []
    used = [x for x in used if calls_in(x)] + [x for part in clauses for x in calls_in(part)]
    outputs = [shown.get(x) or Output(title(x), x.copy()) for x in dict.fromkeys(used)]
    reading = grouping.reading | {"unshown": True}
    return replace(grouping, outputs=outputs or inner.figures, reading=reading)


def _traced(user: UserQuery, query: Expr, aggregate: str | None) -> Grouping | None:
    """To all the SELECTs that the figure is made by, or else to the first of them."""
    try:
        if grouping := Tracer(user, query.copy(), aggregate, alone=False).read():
            grouping.types(grouping.groups(*(x.expression for x in grouping.keys), exp.Null()))
    except LimitError:
        raise
    except AuditError:
        return Tracer(user, query.copy(), aggregate, alone=True).read()
    return grouping


def _inner(user: UserQuery, query: Expr) -> Iterator[Grouping]:
    """The subqueries that can stand alone: those with groups, and those that the result shows."""
    for select in filter(is_aggregating, query.find_all(exp.Select)):
        if select.args.get("group") or not select.find_ancestor(exp.Where, exp.Join):
            with suppress(AuditError):  # it refers to the query around it
                user.engine.schema(user.runnable(select))
                if grouping := _folded(user, select.copy()):
                    yield replace(grouping, reading=grouping.reading | {"inner": True})
