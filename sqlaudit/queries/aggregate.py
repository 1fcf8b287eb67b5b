"""Picks the aggregate that a claim is about, and settles what it means on its engine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, find_name
from sqlaudit.queries import formula
from sqlaudit.queries.calls import CALLS, argument_of, calls_in, each_call, places, title
from sqlaudit.queries.durations import DATES, as_numbers
from sqlaudit.queries.formula import Part
from sqlaudit.queries.grouping import Grouping, Output
from sqlaudit.sources.source import kind_of

Shape: TypeAlias = Literal["rate", "total", "quantile", "other"]


@dataclass(frozen=True)
class Aggregate:
    """`written` and `per` are in the user's terms; the formulas are over the parts."""

    name: str
    written: Expr
    parts: list[Part]
    shape: Shape
    """A rate is the same, and a total doubles, when every row is there twice."""
    per: Expr
    """What a rate or a quantile is taken over, which weights the groups that make it up."""
    exact: Expr
    smooth: Expr
    """The formula without rounding."""
    base: Expr
    """The formula of `per`."""
    not_finite: int
    """How many NaN and infinite values are dropped."""
    truncates: bool
    """Whether the engine divides whole numbers in it."""
    unit: str | None
    """What dates or durations in it are counted in."""
    places: set[int]
    """The calls of the user's query that it is made from."""
    stands_for: str | None = None
    """The column that was computed from it, and that could not be critiqued itself."""
    passed_over: tuple[str, ...] = ()
    """The errors that the aggregates before it gave."""

    @property
    def is_date(self) -> bool:
        return self.unit == DATES


def choose_aggregate(grouping: Grouping, local: DuckDB, name: str | None) -> Aggregate:
    """The one named, else the one ordered by, else the first that is not just a count.

    A count that is ordered by gives way too, unless the query keeps only its top few.
    """
    offered = grouping.figures
    if name is not None:
        shown = [output.expression for output in offered]
        known = {x.name: x for y in offered for x in _behind(y) if x.expression not in shown}
        spelled = {grouping.text(output.expression): output for output in offered}
        known |= {output.name: output for output in offered} | {
            text: output for text, output in spelled.items() if text.casefold() == name.casefold()
        }
        return _first_readable(grouping, local, [known[find_name(name, known, "aggregate")]])
    order = grouping.select.args.get("order")
    ranked = [term.this.unnest() for term in order.expressions] if order else []
    ordered = [output for term in ranked for output in offered if output.expression == term]
    plainness = {output: _plainness(output.expression, offered) for output in offered}
    keys = [key.expression for key in grouping.keys]
    for output in offered:  # such as the mean of a key, which is that key
        plainness[output] += 3 * all(argument_of(x) in keys for x in calls_in(output.expression))
    if ordered and (grouping.select.args.get("limit") or not plainness[ordered[0]]):
        return _first_readable(grouping, local, ordered[:1], offered)
    preferred = sorted(dict.fromkeys([*ordered, *offered]), key=plainness.__getitem__)
    chosen = _first_readable(grouping, local, preferred)
    while chosen.is_date and (preferred := [x for x in preferred[1:] if x.name != chosen.name]):
        with suppress(AuditError):  # the latest date beside a figure is seldom the point
            if not (other := _first_readable(grouping, local, preferred)).is_date:
                return other
    return chosen


def _first_readable(
    grouping: Grouping, local: DuckDB, outputs: list[Output], otherwise: Sequence[Output] = ()
) -> Aggregate:
    """If none of them can be computed for sub-groups, then an aggregate behind one."""
    shown = {output.expression: output for output in reversed(grouping.figures)}
    tries: dict[Output, str | None] = dict.fromkeys(outputs)
    for output in outputs:
        for part in _behind(output):
            tries.setdefault(shown.get(part.expression, part), output.name)
    refusals: list[AuditError] = []
    for output in [*tries, *otherwise]:
        try:
            aggregate = _read(grouping, local, output)
        except AuditError as refusal:
            refusals.append(refusal)
            continue
        stands_for = tries.get(output)
        passed_over = () if stands_for else tuple(dict.fromkeys(map(str, refusals)))
        return replace(aggregate, stands_for=stands_for, passed_over=passed_over)
    raise refusals[0]


def _behind(output: Output) -> list[Output]:
    """The ratios of aggregates within an output, and then its calls."""

    def is_plain(node: Expr) -> bool:
        others = _outside_calls(node, exp.Window, exp.Column, exp.Subquery)
        return node is not output.expression and isinstance(node, exp.Div) and not others

    ratios = [x for x in output.expression.walk(bfs=False) if is_plain(x) and calls_in(x)]
    return [Output(title(x), x.copy()) for x in [*ratios, *calls_in(output.expression)]]


def _plainness(tree: Expr, beside: list[Output]) -> int:
    """2 for a count of all rows; 1 for other counts, and for a part of a rate beside it; else 0."""
    call = tree.this if isinstance(tree, exp.Filter) else tree
    if isinstance(call, exp.Count):
        return 1 if tree.find(exp.Where, exp.If, exp.Distinct) else 2
    mean = exp.Avg(this=call.this.copy()) if isinstance(call, exp.Sum) else None
    for other in (output.expression for output in beside if output.expression != tree):
        is_rate = other.find(exp.Div) and not other.find(exp.Window, exp.Subquery)  # nor a share
        if any(node == mean or (node == tree and is_rate) for node in other.walk()):
            return 1
    if isinstance(call, exp.Sum) and isinstance(case := call.this, exp.Case):
        results = [branch.args["true"] for branch in case.args["ifs"]]
        return all(x.is_int and x.name in "01" for x in [*results, case.args.get("default")] if x)
    return isinstance(call, exp.CountIf)


def _read(grouping: Grouping, local: DuckDB, output: Output) -> Aggregate:
    if not output.is_whole:
        raise _across_groups(output.name)
    written = _with_constants(grouping, _unformatted(output.expression).copy(), output.name)
    formula.to_formula(written, [])  # refuses what has no parts, before any work on the rows
    types = _argument_types(grouping, written)
    written, not_finite = _without_non_finite(grouping, written, types)
    written, unit = as_numbers(grouping, written, types)
    truncating = _with_truncation(grouping, written, output.name)

    parts: list[Part] = []
    exact = formula.to_formula(truncating, parts)
    unrounded = formula.unrounded(written)
    smooth = formula.to_formula(unrounded, parts)
    divisors = formula.divisors(unrounded)
    bases = [formula.to_formula(divisor, parts) for divisor in divisors]
    degree, *degrees = _degrees(local, [smooth, *bases], len(parts))
    shape = _shape(parts, degree)
    if shape == "rate" and 1 in degrees:
        per = divisors[degrees.index(1)]
    else:
        per = exp.Count(this=parts[0].argument.copy() if shape == "quantile" else exp.Star())
    base = formula.to_formula(per, parts)
    return Aggregate(
        output.name,
        written,
        parts,
        shape,
        per,
        exact,
        smooth,
        base,
        not_finite,
        truncating != written,
        unit,
        places(output.expression),
    )


def _unformatted(tree: Expr) -> Expr:
    """The number in text such as `round(rate, 1) || '%'`."""
    to_text = isinstance(tree, exp.Cast) and tree.to.is_type(*exp.DataType.TEXT_TYPES)
    if to_text or isinstance(tree, exp.DPipe | exp.Concat | exp.Paren):
        inner = [part for part in tree.iter_expressions() if calls_in(part)]
        if len(inner) == 1:
            return _unformatted(inner[0])
    return tree


def _outside_calls(tree: Expr, *kinds: type) -> list[Expr]:
    nodes = tree.walk(prune=lambda node: isinstance(node, (*CALLS, exp.Window, exp.Subquery)))
    return [node for node in nodes if isinstance(node, kinds)]


def _across_groups(name: str) -> AuditError:
    return AuditError(f"{name} depends on the other groups, so a sub-group has no value for it.")


def _with_constants(grouping: Grouping, tree: Expr, name: str) -> Expr:
    """Windows and subqueries, such as the grand total in a share, become their one value."""
    for node in _outside_calls(tree, exp.Window, exp.Subquery):
        if node is tree or any(map(node.args.get, ("partition_by", "order", "alias"))):
            raise _across_groups(name)
        every_group = grouping.groups(sql.named(node, "x"))
        values = grouping.fetch(sql.select([sql.column("x")], every_group).distinct().limit(2))
        if values.num_rows > 1:
            raise _across_groups(name)
        node.replace(sql.literal(values[0][0].as_py() if values.num_rows else None))
    return tree


def _argument_types(grouping: Grouping, tree: Expr) -> dict[Expr, pa.DataType]:
    values = list(dict.fromkeys(filter(None, map(argument_of, calls_in(tree)))))
    query = grouping.rows(*(sql.named(x, f"x{i}") for i, x in enumerate(values)))
    return dict(zip(values, grouping.types(query), strict=True)) if values else {}


def _without_non_finite(
    grouping: Grouping, tree: Expr, types: dict[Expr, pa.DataType]
) -> tuple[Expr, int]:
    """Guards the values that hold NaN or an infinity, and counts those."""
    floats = [x for x, type_ in types.items() if pa.types.is_floating(type_)]
    if not floats:
        return tree, 0
    odd = "COUNT(CASE WHEN NOT $finite THEN 1 END)"
    counts = [
        sql.named(sql.fill(odd, finite=sql.is_finite(x)), f"x{i}") for i, x in enumerate(floats)
    ]
    found = [column[0].as_py() for column in grouping.fetch(grouping.rows(*counts)).columns]
    dirty = [x for x, count in zip(floats, found, strict=True) if count]

    def guard(call: Expr) -> Expr:
        if (x := argument_of(call)) and x in dirty:
            x.replace(sql.fill("CASE WHEN $finite THEN $x END", finite=sql.is_finite(x), x=x))
        return call

    return each_call(tree, guard), sum(found)


def _with_truncation(grouping: Grouping, tree: Expr, name: str) -> Expr:
    """Spells out the divisions that the engine does in whole numbers, and checks for numbers."""
    tree = exp.Paren(this=tree.copy())
    divisions = _outside_calls(tree, exp.Div, exp.IntDiv)
    nodes = [*divisions, tree, *_outside_calls(tree, *CALLS)]
    probe = grouping.groups(*(sql.named(node, f"x{i}") for i, node in enumerate(nodes)))
    types = grouping.types(probe)
    if any(kind_of(type_) not in ("integer", "number") for type_ in types):
        raise AuditError(f"{name} is not computed from numbers alone.")
    for node, type_ in reversed(list(zip(divisions, types, strict=False))):
        divided = exp.Div(this=node.this, expression=node.expression)
        if pa.types.is_integer(type_) or (
            isinstance(node, exp.IntDiv) and kind_of(type_) == "integer"
        ):
            node.replace(exp.Trunc(this=divided))
    return tree.this.pop()


def _degrees(local: DuckDB, formulas: list[Expr], parts: int) -> list[int | None]:
    """For each formula: 0 if doubling all parts leaves it alone, 1 if that doubles it."""
    point = 1e6 * np.sqrt(np.arange(2, parts + 2))
    once, twice = formula.evaluate(local, formulas, np.array([point, 2 * point])).T
    return [
        0 if np.isclose(b, a, 1e-9, 0) else 1 if np.isclose(b, 2 * a, 1e-9, 0) else None
        for a, b in zip(once, twice, strict=True)
    ]


def _shape(parts: list[Part], degree: int | None) -> Shape:
    if all(part.is_additive or part.how == "distinct" for part in parts) and degree is not None:
        return "total" if degree else "rate"
    return "quantile" if all(part.is_quantile for part in parts) else "other"
