"""The calls of aggregate functions in an expression, and where in the user's query each stands."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

CALLS = (exp.Filter, exp.WithinGroup, exp.AggFunc)

_AROUND = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)


def own_nodes(tree: Expr) -> Iterator[Expr]:
    """The nodes of an expression, without those inside its subqueries."""
    return tree.walk(prune=lambda node: node is not tree and isinstance(node, exp.Query))


def windows_in(tree: Expr) -> list[exp.Window]:
    return [node for node in own_nodes(tree) if isinstance(node, exp.Window)]


def calls_in(tree: Expr) -> list[Expr]:
    """Each with its FILTER. The function of a window is none, though its arguments may be."""

    def is_last(node: Expr) -> bool:
        return _is_call(node) or (node is not tree and isinstance(node, exp.Query))

    return [node for node in tree.walk(bfs=False, prune=is_last) if _is_call(node)]


def _is_call(node: Expr) -> bool:
    if not isinstance(node, CALLS) or isinstance(node, exp.Grouping):
        return False
    while isinstance(node.parent, _AROUND) and node.arg_key == "this":
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def each_call(tree: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """A copy in which each call is replaced by a new tree."""
    holder = exp.Paren(this=tree.copy())
    for call in calls_in(holder):
        call.replace(change(call.copy()))
    return holder.this.pop()


def split(call: Expr) -> tuple[Expr, Expr | None]:
    """The function, and the condition of its FILTER."""
    return (call.this, call.expression.this) if isinstance(call, exp.Filter) else (call, None)


def argument_of(call: Expr) -> Expr | None:
    """The node of a call that holds the value aggregated."""
    function = split(call)[0]
    if isinstance(function, exp.WithinGroup):
        return function.expression.expressions[0].this
    value = function.this
    value = value.this if isinstance(value, exp.Order) else value
    if isinstance(value, exp.Distinct):
        return value.expressions[0] if len(value.expressions) == 1 else value
    return None if value is None or value.is_star else value


def value_of(call: Expr) -> Expr:
    """What a call takes from each row: NULL from those that it skips."""
    function, condition = split(call)
    value = argument_of(call) or sql.literal(1)
    if isinstance(function, exp.CountIf):
        value = only_where(value, sql.literal(1))
    return only_where(condition, value) if condition else value.copy()


def with_value(call: Expr, value: Expr) -> Expr:
    """The same function of another value, in the same place."""
    function = split(call)[0].copy()
    if isinstance(function, exp.CountIf) or not (argument := argument_of(function)):
        function = exp.Count(this=value.copy())
    else:
        argument.replace(value.copy())
    function.meta.update(call.meta)
    return function


def only_where(condition: Expr, value: Expr) -> Expr:
    return exp.Case(ifs=[exp.If(this=condition.copy(), true=value.copy())])


def title(expression: Expr) -> str:
    """What to call an expression that has no alias. A call keeps the user's own spelling."""
    if isinstance(expression, exp.Column):
        return expression.name
    spelled = each_call(
        expression, lambda call: exp.var(x) if (x := call.meta.get("title")) else call
    )
    return spelled.sql("duckdb", normalize_functions="lower", comments=False)


def marked(query: Expr) -> Expr:
    """The query, whose calls now carry their title and place through every copy and rewrite."""
    for place, call in enumerate(query.find_all(*CALLS)):
        call.meta.update(title=title(call), places=call.meta.get("places", (place,)))
    return query


def places(tree: Expr) -> set[int]:
    """Which of the query's calls an expression is made from."""
    return {place for call in calls_in(tree) for place in call.meta.get("places", ())}
