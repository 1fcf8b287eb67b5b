"""Conditions taken apart."""

from sqlglot import exp

from sqlaudit.engines.sql import Expr


def conjuncts(condition: Expr | None) -> list[Expr]:
    """The nodes that must all be true."""
    if condition is None:
        return []
    inner = condition.this if isinstance(condition, exp.Where | exp.Paren) else None
    if isinstance(condition, exp.And):
        return conjuncts(condition.left) + conjuncts(condition.right)
    return conjuncts(inner) if inner else [condition]


def guarded(value: Expr, is_added: bool) -> tuple[Expr | None, Expr]:
    """The condition without which a row's value counts for nothing, and the value with it."""
    value = value.unnest()
    if isinstance(value, exp.If):
        branch, otherwise = value, value.args.get("false")
    elif isinstance(value, exp.Case) and len(value.args["ifs"]) == 1 and value.this is None:
        branch, otherwise = value.args["ifs"][0], value.args.get("default")
    else:
        return None, value
    is_zero = otherwise is not None and otherwise.is_number and not otherwise.to_py()
    if otherwise is None or isinstance(otherwise, exp.Null) or (is_zero and is_added):
        return branch.this.unnest(), branch.args["true"]
    return None, value
