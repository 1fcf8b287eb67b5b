"""A condition that an aggregate carries within it, by FILTER or CASE, and that WHERE could hold."""

from sqlglot import exp

from sqlaudit.engines.sql import Expr
from sqlaudit.queries.aggregate import Aggregate
from sqlaudit.queries.formula import Part, part_column


def common_filter(aggregate: Aggregate) -> tuple[Expr | None, Expr]:
    """The condition that all its parts share, if any, and the values that they then aggregate."""
    used = set(aggregate.exact.find_all(exp.Column))
    split = [_split(part) for i, part in enumerate(aggregate.parts) if part_column(i) in used]
    conditions = {condition for condition, _ in split}
    if len(conditions) != 1 or None in conditions:
        return None, aggregate.written
    return conditions.pop(), exp.Tuple(expressions=[value.copy() for _, value in split])


def unfiltered(value: Expr) -> Expr:
    """What `count(DISTINCT CASE WHEN paid THEN customer END)` counts: the customer."""
    condition, inner = _split(Part("distinct", value))
    return value if condition is None else unfiltered(inner)


def _split(part: Part) -> tuple[Expr | None, Expr]:
    value = part.argument.unnest()
    if isinstance(value, exp.If):
        branch, otherwise = value, value.args.get("false")
    elif isinstance(value, exp.Case) and len(value.args["ifs"]) == 1 and value.this is None:
        branch, otherwise = value.args["ifs"][0], value.args.get("default")
    else:
        return None, value
    is_zero = otherwise is not None and otherwise.is_number and not otherwise.to_py()
    if otherwise is None or isinstance(otherwise, exp.Null) or (is_zero and part.how == "sum"):
        return branch.this.unnest(), branch.args["true"]
    return None, value
