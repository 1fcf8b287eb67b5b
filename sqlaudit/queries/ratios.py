"""Means of ratios, and the ratios of sums that they may be taken for."""

from collections.abc import Iterator

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import argument_of, calls_in, only_where, places, split, value_of
from sqlaudit.queries.conditions import guarded
from sqlaudit.queries.nesting import sources
from sqlaudit.queries.qualified import carry, unused_name

_SUMS = "CAST(SUM($a) AS DOUBLE) / NULLIF(SUM($b), 0)"


def as_ratios_of_sums(query: Expr, calls: set[int]) -> Expr | None:
    """A copy of a qualified query with those means rewritten; None if none is of a ratio."""
    query, changed = query.copy(), False
    for select, call in list(_means(query, calls)):
        if found := _ratio(argument_of(call), select):
            home, *terms = found
            a, b = (
                carry(x, home, unused_name(query, name), select) if home is not select else x
                for x, name in zip(terms, ("numerator", "denominator"), strict=True)
            )
            counts = sql.fill("$x IS NOT NULL", x=value_of(call))
            ratio = sql.fill(_SUMS, a=only_where(counts, a), b=only_where(counts, b))
            for part in calls_in(ratio):
                part.meta["places"] = call.meta["places"]
            call.replace(ratio if isinstance(call.parent, exp.Alias) else exp.Paren(this=ratio))
            changed = True
    return query if changed else None


def _means(query: Expr, calls: set[int]) -> Iterator[tuple[exp.Select, Expr]]:
    for select in query.find_all(exp.Select):
        for call in calls_in(select):
            function = split(call)[0]
            is_mean = isinstance(function, exp.Avg) and not isinstance(function.this, exp.Distinct)
            if is_mean and places(call) & calls:
                yield select, call


def _ratio(value: Expr, select: exp.Select) -> tuple[exp.Select, Expr, Expr] | None:
    """The SELECT in which a value is a quotient, with its numerator and denominator there."""
    value = guarded(value, is_added=False)[1]
    if isinstance(value, exp.Cast | exp.Round):
        return _ratio(value.this, select)
    if isinstance(value, exp.Avg) and not isinstance(value.this, exp.Distinct):
        return select, exp.Sum(this=value.this.copy()), exp.Count(this=value.this.copy())
    if isinstance(value, exp.Div | exp.SafeDivide) and value.expression.find(exp.Column, exp.Star):
        divisor = value.expression.unnest()
        divisor = divisor.this if isinstance(divisor, exp.Nullif) else divisor
        return None if divisor.find(exp.Window, exp.Query) else (select, value.this, divisor)
    if isinstance(value, exp.Mul):
        for factor, rest in ((value.left, value.right), (value.right, value.left)):
            if factor.is_number and (found := _ratio(rest, select)):
                return found[0], sql.fill("$k * $a", k=factor, a=found[1]), found[2]
    if isinstance(value, exp.Column):
        for source in (x for x in sources(select) if x.alias == value.table):
            inner = source.unnest()
            is_select = isinstance(inner, exp.Select) and not inner.args.get("distinct")
            if is_select and value.name in inner.named_selects:
                return _ratio(inner.selects[inner.named_selects.index(value.name)].unalias(), inner)
    return None
