"""An aggregate as parts that can be counted for any group, and a formula that combines them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.queries.calls import CALLS, each_call, split, value_of

How: TypeAlias = Literal["sum", "count", "min", "max", "distinct", "continuous", "discrete"]

_PLAIN: dict[type, How] = {exp.Sum: "sum", exp.Min: "min", exp.Max: "max"}
_ROUNDINGS = (exp.Round, exp.Floor, exp.Ceil, exp.Trunc)
_SUPPORTED = "Use avg, sum, count, min, max, median or a percentile, or a formula of these."


@dataclass(frozen=True)
class Part:
    """One aggregate of one value per row. Rows whose value is NULL take no part."""

    how: How
    argument: Expr
    share: float = 0.5
    """For a quantile, the share of rows below it."""

    @property
    def is_quantile(self) -> bool:
        return self.how in ("continuous", "discrete")

    @property
    def is_additive(self) -> bool:
        return self.how in ("sum", "count")


def part_column(position: int) -> exp.Column:
    return sql.column(f"p{position}")


def to_formula(aggregate: Expr, parts: list[Part]) -> Expr:
    """The aggregate for DuckDB, over the columns of `parts`, to which it adds those it needs."""

    def column(part: Part) -> Expr:
        if part not in parts:
            parts.append(part)
        return part_column(parts.index(part))

    def over_parts(call: Expr) -> Expr:
        first, *count = map(column, _parts(call))
        return exp.Paren(this=exp.Div(this=first, expression=count[0])) if count else first

    formula = each_call(aggregate, over_parts)
    names = {part_column(position) for position in range(len(parts))}
    for node in reversed(list(formula.walk())):
        if isinstance(node, exp.Column) and node not in names:
            raise AuditError(f"{node.name} is used outside an aggregate. {_SUPPORTED}")
        if isinstance(node, exp.Cast):  # the parts are doubles, so only its rounding matters
            places = _decimal_places(node)
            value = exp.Paren(this=node.this)
            kept = value if places is None else exp.Round(this=value, decimals=sql.literal(places))
            formula = _swap(formula, node, kept)
    return formula


def unrounded(aggregate: Expr) -> Expr:
    """The aggregate without its rounding, safe to compute for any few rows."""
    tree = each_call(aggregate, _zero_if_filtered_away)
    outside = tree.walk(prune=lambda node: isinstance(node, CALLS))
    for node in reversed(list(outside)):
        rounds = isinstance(node, exp.Cast) and _decimal_places(node) is not None
        if rounds or isinstance(node, _ROUNDINGS):
            tree = _swap(tree, node, sql.operand(node.this) if node.parent else node.this)
        elif isinstance(node, exp.Div | exp.IntDiv | exp.SafeDivide):
            divisor = node.expression
            if divisor.find(exp.AggFunc) and not isinstance(divisor, exp.Nullif):
                divisor = exp.Nullif(this=divisor.unnest(), expression=sql.literal(0))
            divided = exp.Div(this=sql.operand(node.this), expression=sql.operand(divisor))
            is_call = isinstance(node, exp.SafeDivide)
            tree = _swap(tree, node, exp.Paren(this=divided) if is_call else divided)
    return tree


def divisors(aggregate: Expr) -> list[Expr]:
    """What an aggregate is per, outermost first: the rows of a mean, the base of a ratio."""
    found = []
    for node in aggregate.walk(prune=lambda node: isinstance(node, CALLS)):
        if isinstance(node, exp.Div) and node.expression.find(exp.AggFunc):
            divisor = node.expression
            found.append((divisor.this if isinstance(divisor, exp.Nullif) else divisor).copy())
        elif isinstance(node, CALLS) and isinstance(split(node)[0], exp.Avg):
            found.append(exp.Count(this=_parts(node)[0].argument))
    return found


def evaluate(local: DuckDB, formulas: list[Expr], parts: np.ndarray) -> np.ndarray:
    """Each formula for each row of parts. NaN stands for NULL, and for what is not finite."""
    columns = {
        part_column(i).name: pa.array(values, from_pandas=True) for i, values in enumerate(parts.T)
    }
    values = [sql.named(sql.cast(formula, "double"), f"f{i}") for i, formula in enumerate(formulas)]
    table = local.attach(pa.table({"position": np.arange(len(parts)), **columns}))
    found = local.fetch(sql.select([sql.column("position"), *values], table))
    results = np.empty((len(formulas), len(parts)))
    results[:, found["position"].to_numpy()] = [values.to_numpy() for values in found.columns[1:]]
    return np.where(np.isfinite(results), results, np.nan)


def _swap(tree: Expr, node: Expr, replacement: Expr) -> Expr:
    if node is tree:
        return replacement.pop()
    node.replace(replacement)
    return tree


def _decimal_places(cast: exp.Cast) -> int | None:
    if cast.to.is_type(*exp.DataType.INTEGER_TYPES):
        return 0
    sizes = cast.to.expressions
    return int(sizes[1].name) if len(sizes) == 2 else None


def _zero_if_filtered_away(call: Expr) -> Expr:
    """A sum over the rows that meet a condition is NULL where none does, and stands for 0."""
    function, condition = split(call)
    if isinstance(function, exp.Sum) and (condition or _can_skip_rows(function.this)):
        return exp.Coalesce(this=call, expressions=[sql.literal(0)])
    return call


def _can_skip_rows(value: Expr) -> bool:
    return any(not case.args.get("default") for case in value.find_all(exp.Case)) or bool(
        value.find(exp.Null)
    )


def _parts(call: Expr) -> list[Part]:
    """One part, or a mean's sum and count."""
    function, value = split(call)[0], value_of(call)
    distinct = isinstance(function.this, exp.Distinct)
    if isinstance(function, exp.Count | exp.CountIf) and not value.find(exp.Distinct):
        return [Part("distinct" if distinct else "count", value)]
    if isinstance(function, exp.Avg) and not distinct:
        return [Part("sum", value), Part("count", value)]
    if type(function) in _PLAIN and not distinct and not function.args.get("count"):
        return [Part(_PLAIN[type(function)], value)]
    if not distinct and (quantile := _quantile(function)):
        return [Part(quantile[0], value, quantile[1])]
    raise AuditError(f"{function.sql('duckdb')} cannot be computed for sub-groups. {_SUPPORTED}")


def _quantile(function: Expr) -> tuple[How, float] | None:
    share = function.args.get("quantile") or function.expression
    descending = False
    if isinstance(function, exp.WithinGroup):
        descending = bool(function.expression.expressions[0].args.get("desc"))
        function, share = function.this, function.this.this
    if isinstance(function, exp.Median):
        return "continuous", 0.5
    if share is None or not share.is_number:
        return None
    below = float(share.to_py())
    if type(function) in (exp.PercentileCont, exp.Quantile):
        return "continuous", 1 - below if descending else below
    if isinstance(function, exp.PercentileDisc) and not descending:
        return "discrete", below
    return None
