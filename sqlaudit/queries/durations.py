"""Aggregates of dates and durations, as numbers in a unit that suits their size."""

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import argument_of, calls_in, each_call, split
from sqlaudit.queries.grouping import Grouping
from sqlaudit.sources.source import kind_of

DATES = "days since 1970"

_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_TIMES = (*exp.DataType.TEMPORAL_TYPES, exp.DataType.Type.INTERVAL)


def as_numbers(
    grouping: Grouping, tree: Expr, types: dict[Expr, pa.DataType]
) -> tuple[Expr, str | None]:
    """The aggregate and its unit. `types` has the type of each value that it aggregates."""
    seconds = {}
    for call in calls_in(tree):
        x = argument_of(call)
        if x not in types or isinstance(split(call)[0], exp.Count):
            continue
        if kind_of(types[x]) == "date":
            seconds[x] = exp.TimeToUnix(this=sql.cast(x, "timestamp"))
        elif pa.types.is_interval(types[x]) or pa.types.is_duration(types[x]):
            seconds[x] = sql.fill(grouping.user.engine.traits.seconds, x=x)
    if not seconds:
        return tree, None

    unit = "days"
    dates = [x for x in seconds if kind_of(types[x]) == "date"]
    if not dates:
        size = sql.fill("AVG(ABS($x))", x=next(iter(seconds.values())))
        usual = grouping.fetch(grouping.rows(size))[0][0].as_py() or 0
        unit = next((name for name, length in _SECONDS.items() if usual >= 2 * length), "seconds")
    extracts = [x for x in tree.find_all(exp.Extract) if calls_in(x)]
    if [x.name.upper() for x in extracts] == ["EPOCH"]:
        unit = "seconds"
    elif extracts:
        return tree, None

    def converted(call: Expr) -> Expr:
        x: Expr = argument_of(call)
        if x in seconds and not isinstance(split(call)[0], exp.Count):
            x.replace(sql.fill("CAST($x AS DOUBLE) / $n", x=seconds[x], n=_SECONDS[unit]))
        return call

    holder = exp.Paren(this=each_call(tree, converted))
    around: list[Expr] = [x for x in holder.find_all(exp.Cast, exp.Extract) if calls_in(x)]
    for node in reversed(around):
        if isinstance(node, exp.Extract):
            node.replace(exp.Paren(this=node.expression))
        elif node.to.is_type(*_TIMES):
            node.replace(exp.Paren(this=node.this))
    number = holder.this.pop()
    is_moment = dates and len(calls_in(number)) == 1
    return number, None if extracts else DATES if is_moment else unit
