"""A condition that an aggregate carries within it, by FILTER or CASE, and that WHERE could hold."""

from sqlglot import exp

from sqlaudit.engines.sql import Expr
from sqlaudit.queries.aggregate import Aggregate
from sqlaudit.queries.conditions import guarded
from sqlaudit.queries.formula import part_column


def common_filter(aggregate: Aggregate) -> tuple[Expr | None, Expr]:
    """The condition that all its parts share, if any, and the values that they then aggregate."""
    used = set(aggregate.exact.find_all(exp.Column))
    parts = [part for i, part in enumerate(aggregate.parts) if part_column(i) in used]
    split = [guarded(part.argument, part.how == "sum") for part in parts]
    conditions = {condition for condition, _ in split}
    if len(conditions) != 1 or None in conditions:
        return None, aggregate.written
    return conditions.pop(), exp.Tuple(expressions=[value.copy() for _, value in split])


def unfiltered(value: Expr) -> Expr:
    """What `count(DISTINCT CASE WHEN paid THEN customer END)` counts: the customer."""
    condition, inner = guarded(value, is_added=False)
    return value if condition is None else unfiltered(inner)
