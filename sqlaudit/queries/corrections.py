"""Rewrites of a qualified query, each of which gives another reading of it.

Faults are found on one tree and corrected on copies, so nodes are known by a pin that copies keep.
"""

from collections.abc import Sequence

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import calls_in, only_where, value_of, with_value
from sqlaudit.queries.conditions import conjuncts
from sqlaudit.queries.grouping import group_keys
from sqlaudit.queries.nesting import sources
from sqlaudit.queries.qualified import carry, unused_name
from sqlaudit.queries.row_columns import over_rows

_AFTER_ROWS = ("group", "having", "qualify", "order")


def pin(node: Expr) -> int:
    return node.meta.setdefault("pin", id(node))


def pinned(tree: Expr, number: int) -> Expr:
    return next(node for node in tree.walk() if node.meta.get("pin") == number)


def _wrap(source: Expr, *columns: Expr) -> exp.Select:
    """Puts a SELECT of these columns in a table's place."""
    inner = source.copy()
    inner.meta.pop("pin", None)
    select = sql.select(columns, inner)
    wrapper = exp.Subquery(this=select, alias=exp.TableAlias(this=source.args["alias"].this.copy()))
    wrapper.meta.update(source.meta)
    source.replace(wrapper)
    return select


def without_duplicates(table: Expr, columns: Sequence[str] | None) -> None:
    _wrap(table, *(map(sql.column, columns) if columns else [exp.Star()])).distinct(copy=False)


def keeping_nulls(test: Expr) -> None:
    """`test` is `x <> constant` or `NOT x IN (...)`."""
    inner = test.this.unnest() if isinstance(test, exp.Not) else test
    value = inner.this if inner.this.find(exp.Column) else inner.expression
    if isinstance(inner, exp.In):
        inner.set("expressions", [x for x in inner.expressions if not isinstance(x, exp.Null)])
        listing = inner.args.get("query") and inner.args["query"].unnest()
        if isinstance(listing, exp.Select) and not calls_in(listing.selects[0]):
            listing.where(sql.fill("$x IS NOT NULL", x=listing.selects[0].unalias()), copy=False)
    test.replace(sql.fill("($test OR $x IS NULL)", test=test, x=value))


def keeping_unmatched(select: exp.Select, optional: Sequence[str]) -> None:
    """Turns the joins of some sources into LEFT JOINs, after those of the others."""
    joins = select.args["joins"]
    inner = [join for join in joins if not join.side and join.kind not in ("SEMI", "ANTI")]
    tables = {x.alias: x for x in [select.args["from_"].this, *(join.this for join in inner)]}
    tests = [test for join in inner for test in conjuncts(join.args.get("on"))]
    tests += conjuncts(select.args.get("where"))

    def read(test: Expr) -> set[str]:
        return {column.table for column in test.find_all(exp.Column)}

    first, *waiting = [name for name in tables if name not in optional]
    placed, rebuilt = {first}, []
    for names in (waiting, list(optional)):
        while names:
            linking = {
                name: [x for x in tests if {name} < read(x) <= {name, *placed}] for name in names
            }
            name = next((name for name in names if linking[name]), names[0])
            on = linking[name]
            tests = [test for test in tests if test not in on]
            side, kind = ("LEFT" if name in optional else None), (None if on else "CROSS")
            condition = exp.and_(*on) if on else None
            rebuilt.append(exp.Join(this=tables[name], on=condition, side=side, kind=kind))
            placed.add(name)
            names.remove(name)
    select.set("from_", exp.From(this=tables[first]))
    select.set("joins", [*rebuilt, *(x for x in joins if not any(x is y for y in inner))])
    select.set("where", exp.Where(this=exp.and_(*tests)) if tests else None)


def row_identity(source: Expr, key: str | None, any_column: str, select: exp.Select) -> Expr:
    """What tells a source's rows apart in an outer SELECT: its key, or else a number given here."""
    name = unused_name(select, "row_id")
    home, alias = source.parent_select, source.args["alias"].this
    if key is None:
        number = sql.fill("ROW_NUMBER() OVER (ORDER BY $x)", x=sql.column(any_column))
        _wrap(source, exp.Column(this=exp.Star(), table=alias.copy()), sql.named(number, name))
    return carry(
        exp.Column(this=sql.identifier(key or name), table=alias.copy()), home, name, select
    )


def once(select: exp.Select, calls: dict[tuple[Expr, ...], list[Expr]], has_nulls: bool) -> None:
    """Makes some calls take only the first copy, in each group, of the rows that they identify."""
    copies: list[Expr] = []
    for ids, repeated in calls.items():
        number = sql.fill(
            "ROW_NUMBER() OVER (PARTITION BY $by ORDER BY $x)",
            by=list(dict.fromkeys([*ids, *group_keys(select)])),
            x=ids[0],
        )
        if has_nulls:
            missing = sql.all_of(sql.fill("$x IS NULL", x=x) for x in ids)
            number = sql.fill("CASE WHEN $missing THEN 1 ELSE $n END", missing=missing, n=number)
        name = exp.to_identifier(
            unused_name(exp.Tuple(expressions=[select.copy(), *copies]), "nth")
        )
        copies.append(exp.Alias(this=number, alias=name))
        is_first = sql.fill("$x = 1", x=exp.Column(this=name.copy()))
        for call in _with_counts(select, repeated):
            call.replace(with_value(call, only_where(is_first, value_of(call))))

    aliases = {source.alias for source in sources(select)}
    columns: dict[Expr, Expr] = {}
    for part in [*select.expressions, *filter(None, map(select.args.get, _AFTER_ROWS))]:
        for column in [x for x in part.find_all(exp.Column) if _reads(x, select, aliases)]:
            if column not in columns:
                is_taken = any(other.name == column.name for other in columns)
                own = sql.identifier(f"{column.table}_{column.name}") if is_taken else column.this
                columns[column.copy()] = own.copy()
            column.replace(
                exp.Column(this=columns[column].copy(), table=exp.to_identifier("joined"))
            )
    selected = [exp.Alias(this=column, alias=name) for column, name in columns.items()]
    rows = over_rows(select, [*selected, *copies])
    for clause in ("joins", "laterals", "where"):
        select.set(clause, None)
    select.set("from_", exp.From(this=rows.subquery("joined", copy=False)))


def _with_counts(select: exp.Select, repeated: list[Expr]) -> list[Expr]:
    """Those calls wherever they stand, and each count of all rows that one is divided by."""
    found = [call for call in calls_in(select) if call in repeated]
    for ratio in filter(None, [call.find_ancestor(exp.Div) for call in found]):
        counts = [x for x in calls_in(ratio) if not x.find(exp.Column)]
        found += [x for x in counts if not any(x is other for other in found)]
    return found


def _reads(column: exp.Column, select: exp.Select, aliases: set[str]) -> bool:
    scope: Expr = column.parent_select
    while scope is not select and column.table not in {x.alias for x in sources(scope)}:
        scope = scope.parent_select
    return scope is select and column.table in aliases
