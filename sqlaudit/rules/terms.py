"""The pieces of SQL that rules are written in, for a table whatever its columns' types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import as_type
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import text_key
from sqlaudit.sources.source import Source


class OtherType(Exception):
    """A rule was learned from a column of another type."""


def cell(source: Source, name: str) -> Expr:
    """A column that compares exactly: text by its characters, whatever the collation."""
    if source.types[name] in (pa.string(), pa.large_string()):
        return sql.fill(source.engine.traits.exact_text, x=sql.column(name))
    return text(source, name) if source.kind(name) == "text" else sql.column(name)


def text(source: Source, name: str) -> Expr:
    """A column of any type as exact text. What arrives as text may be stored as a UUID."""
    return text_key(source, name)


def number(source: Source, name: str) -> Expr:
    """A column of numbers, which may be stored as text."""
    if source.kind(name) == "text":
        return sql.fill(source.engine.traits.try_number, x=sql.column(name))
    if source.kind(name) not in ("integer", "number"):
        raise OtherType
    return sql.column(name)


def dates(source: Source, *names: str) -> list[Expr]:
    """Columns of dates, to compare. ISO text sorts as its dates do, once stray words are gone."""
    kinds = {source.kind(name) for name in names}
    if not kinds <= {"date", "text"}:
        raise OtherType
    if kinds == {"date"}:
        return [sql.column(name) for name in names]
    # Written from a date and from text, only the day is sure to look the same.
    shown = "$x" if len(kinds) == 1 else "SUBSTRING($x, 1, 10)"
    template = f"CASE WHEN $x LIKE '____-__-__%' THEN {shown} END"
    return [sql.fill(template, x=text(source, name)) for name in names]


def measure(source: Source, name: str, is_date: bool) -> Expr:
    return dates(source, name)[0] if is_date else number(source, name)


def figure(value: float) -> Expr:
    return sql.literal(int(value) if value.is_integer() and abs(value) < 1e15 else value)


def value(source: Source, name: str, written: str | None) -> Expr | None:
    """A literal of the column's type, or None if the text is no such value."""
    try:
        return sql.literal(None if written is None else as_type(written, source.types[name]))
    except (ValueError, ArithmeticError):
        return None


def among(source: Source, name: str, texts: Iterable[str]) -> Expr:
    literals = [x for written in texts if (x := value(source, name, written)) is not None]
    return sql.fill(
        "$x IN ($values)" if literals else "1 = 0", x=cell(source, name), values=literals
    )


def is_set(source: Source, name: str) -> Expr:
    unset = {"boolean": False, "integer": 0, "number": 0}.get(source.kind(name))
    template = "$x IS NOT NULL" if unset is None else "COALESCE($x, $unset) <> $unset"
    return sql.fill(template, x=sql.column(name), unset=unset)


def negated(condition: Expr) -> Expr:
    if isinstance(condition, exp.In):
        return exp.Not(this=condition)
    return sql.fill("NOT $condition", condition=condition)


def matches(source: Source, name: str, pattern: str) -> Expr:
    return sql.fill("REGEXP_MATCHES($x, $pattern)", x=text(source, name), pattern=pattern)


def case(branches: Iterable[tuple[Expr, Expr]], otherwise: Expr | None, of: Expr = None) -> Expr:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise) if ifs else otherwise


def unless(exempt: Sequence[Expr], holds: Expr) -> Expr:
    """With OR, a NULL among the exemptions would excuse a row too."""
    return case([(exp.or_(*exempt), exp.true())] if exempt else [], holds)


def written(tree: Expr, readings: Mapping[str, Expr]) -> Expr:
    """An expression over the stored columns. Its subqueries read them for themselves."""

    def reading(node: Expr) -> Expr:
        is_read = isinstance(node, exp.Column) and node.name in readings and not node.parent_select
        return sql.operand(readings[node.name].copy()) if is_read else node

    return tree.transform(reading)


def as_named(source: Source) -> Source:
    """The source under the name that its user knows, for SQL that is shown and not run."""
    return replace(source, relation=exp.Table(this=exp.Var(this=source.from_sql)))


def wide(source: Source, name: str) -> Expr:
    """A column of numbers in a type whose sums neither overflow nor lose a cent."""
    type_ = source.types[name]
    if pa.types.is_integer(type_) and type_ != pa.int64():
        return sql.cast(sql.column(name), "bigint")
    return sql.cast(sql.column(name), "double") if type_ == pa.float32() else number(source, name)
