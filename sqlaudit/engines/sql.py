"""Building blocks for SQL trees, in which users' names and values stay data."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache, reduce
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp

Expr: TypeAlias = Any  # a sqlglot node; its class hierarchy differs between releases

LARGEST_DOUBLE = 1.7976931348623157e308


def column(name: str) -> exp.Column:
    return exp.Column(this=identifier(name))


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def table(name: str, schema: str | None = None, catalog: str | None = None) -> exp.Table:
    return exp.table_(*(identifier(part) if part else None for part in (name, schema, catalog)))  # type: ignore[arg-type]


def named(expression: Expr, name: str) -> exp.Alias:
    """`expression AS name`, on a copy, so that one expression can serve many queries."""
    return exp.Alias(this=expression.copy(), alias=identifier(name))


def literal(value: Any) -> Expr:
    """A Python value as SQL that every engine reads back exactly."""
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float):
        if not math.isfinite(value):
            text = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
            return cast(exp.Literal.string(text), "double")
        # Without an exponent the digits are a DECIMAL, which may not round to the same double.
        text = repr(value)
        return exp.Literal.number(text if len(text) < 10 or "e" in text else text + "e0")
    if isinstance(value, Decimal):
        return exp.Literal.number(format(value, "f"))
    if isinstance(value, datetime.datetime):
        kind = "timestamptz" if value.tzinfo else "timestamp"
        if getattr(value, "nanosecond", 0):  # only DuckDB gives such values
            kind += "_ns"
        return cast(exp.Literal.string(value.isoformat(" ")), kind)
    if isinstance(value, datetime.date):
        return cast(exp.Literal.string(value.isoformat()), "date")
    if value is None or isinstance(value, bool | int):
        return exp.convert(value)
    return exp.Literal.string(str(value))


def special_float(node: Expr) -> float | None:
    """The value of a NaN or infinite `literal`, for engines that spell those otherwise."""
    is_special = isinstance(node, exp.Cast) and node.name in ("NaN", "Infinity", "-Infinity")
    return (
        float(node.name) if is_special and node.this.is_string and node.is_type("double") else None
    )


def is_timestamp_literal(node: Expr) -> bool:
    is_cast = isinstance(node, exp.Cast) and node.this.is_string
    return is_cast and node.is_type("timestamp", "timestamptz")


def as_one_text(values: Sequence[Expr]) -> Expr:
    """Values with a bar between them, for engines that can hash only text."""
    whole, *texts = (fill("COALESCE(CAST($x AS TEXT), '')", x=value) for value in values)
    for text in texts:
        whole = exp.DPipe(this=exp.DPipe(this=whole, expression=literal("|")), expression=text)
    return whole


def name_parts(name: str) -> list[str]:
    """`schema."my table"` as its one to three parts; none if it cannot be a table's name."""
    part = r""""[^"]+"|`[^`]+`|[\w$ -]+"""
    if not re.fullmatch(rf"({part})(\.({part})){{0,2}}", name):
        return []
    return [found.strip('"`') for found in re.findall(part, name)]


def without_semicolons(text: str, dialect: str) -> str:
    """A statement that can stand in parentheses."""
    tokens = sqlglot.tokenize(text, dialect) if ";" in text else []
    words = [token for token in tokens if token.token_type != sqlglot.TokenType.SEMICOLON]
    return text[words[0].start : words[-1].end + 1] if len(words) < len(tokens) else text


def cast(expression: Expr, to: str) -> exp.Cast:
    return exp.Cast(this=expression.copy(), to=_type(to).copy())


@cache
def _type(name: str) -> exp.DataType:
    return exp.DataType.build(name, "duckdb" if name.endswith("_ns") else None, udt=True)


def fill(template: str, **parts: Any) -> Expr:
    """Fixed SQL in DuckDB's dialect as a tree, with each `$name` replaced by a part.

    A part is a tree, a list of trees (in a list of columns or arguments), or a Python value.
    Parts are put into the tree, never into text, and keep their precedence. A function whose name
    is in quotes is the engine's own, and is not translated.
    """
    tree = _parsed(template).copy()
    for slot in list(tree.find_all(exp.Placeholder)):
        part = parts[slot.name]
        if isinstance(part, list):
            slot.replace([item.copy() for item in part])
            continue
        part = part.copy() if hasattr(part, "args") else literal(part)
        if isinstance(slot.parent, exp.Table):
            _replace_table(slot.parent, part)
        elif slot is tree:
            return part
        else:
            slot.replace(operand(part) if isinstance(slot.parent, _OPERATORS) else part)
    return tree


def reading(query: Expr, **tables: Expr) -> Expr:
    """The query with these in place of its tables. It takes them over; `fill` would copy them."""
    for slot in list(query.find_all(exp.Table)):
        slot.replace(tables[slot.name].subquery(slot.name, copy=False))
    return query


_OPERATORS = (exp.Binary, exp.Predicate, exp.Not, exp.Neg)


def operand(expression: Expr) -> Expr:
    """An expression in parentheses, where an operator beside it could otherwise bind tighter."""
    return exp.Paren(this=expression) if isinstance(expression, _OPERATORS) else expression


def _replace_table(slot: exp.Table, part: Expr) -> None:
    relation = part if isinstance(part, exp.Table | exp.Subquery) else exp.Subquery(this=part)
    if alias := slot.args.get("alias"):
        relation.set("alias", alias)
    slot.replace(relation)


@cache
def _parsed(template: str) -> Expr:
    tree = sqlglot.parse_one(template, dialect="duckdb")
    for call in tree.find_all(exp.Anonymous):
        call.set("this", call.name)
    for name in tree.find_all(exp.Identifier):
        name.meta.clear()
    return tree


def is_users(name: Expr) -> bool:
    """Whether an identifier is from a user's text, and so knows its line there."""
    return "line" in name.meta


def indicator(condition: Expr, value: Any = 1) -> Expr:
    """`value` where the condition is true; 0 where it is false or NULL."""
    return fill("CASE WHEN $condition THEN $value ELSE 0 END", condition=condition, value=value)


def zero_or_one(boolean: Expr) -> Expr:
    """A boolean as a number, which every engine can group and add. NULL stays NULL."""
    return fill("CASE WHEN $x THEN 1 WHEN NOT $x THEN 0 END", x=boolean)


def is_finite(number: Expr) -> Expr:
    """False for NaN and the infinities, whichever way an engine orders NaN."""
    return fill("$x BETWEEN $low AND $high", x=number, low=-LARGEST_DOUBLE, high=LARGEST_DOUBLE)


def total(terms: Iterable[Expr]) -> Expr:
    """The sum of the terms, which it takes over."""
    return reduce(lambda a, b: exp.Add(this=a, expression=b), list(terms) or [literal(0)])


def all_of(conditions: Iterable[Expr]) -> Expr:
    parts = list(conditions)
    return exp.and_(*parts) if parts else exp.true()


def select(
    columns: Iterable[Expr],
    rows: Expr,
    where: Expr | None = None,
    group_by: Iterable[Expr] = (),
) -> exp.Select:
    """A SELECT from a table or a query. It takes over its parts, without copying them."""
    if not isinstance(rows, exp.Table | exp.Subquery):
        rows = exp.Subquery(this=rows, alias=exp.TableAlias(this=identifier("t")))
    keys = list(group_by)
    return exp.Select(
        expressions=list(columns),
        from_=exp.From(this=rows),
        where=None if where is None else exp.Where(this=where),
        group=exp.Group(expressions=keys) if keys else None,
    )


def union_all(queries: Sequence[Expr]) -> Expr:
    """The queries stacked. It takes them over, without copying them."""
    stacked = queries[0]
    for query in queries[1:]:
        stacked = exp.Union(this=stacked, expression=query, distinct=False)
    return stacked
