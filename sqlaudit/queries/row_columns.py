"""The columns of a query's rows before grouping, and which of them are computed from which."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.resolver import UserQuery

_ROW_CLAUSES = ("with_", "from_", "joins", "laterals", "where")


def over_rows(select: exp.Select, columns: Sequence[Expr]) -> exp.Select:
    """A query for these expressions on the rows that `select` groups."""
    whole = select.copy()
    clauses = {name: whole.args.get(name) for name in _ROW_CLAUSES}
    return exp.Select(expressions=[column.copy() for column in columns], **clauses)


def row_columns(user: UserQuery, select: exp.Select) -> dict[str, Expr]:
    """Columns go by their own names, and by `table.name` where joined tables share one."""
    rows = user.runnable(over_rows(select, []))
    rows.set("where", None)  # it may use the aliases of the SELECT list

    def names(table: Expr | None = None) -> list[str]:
        star = exp.Star() if table is None else exp.Column(this=exp.Star(), table=table.copy())
        return user.engine.schema(rows.select(star)).names

    tables = list(_joined_tables(rows.args["from_"].this, rows))
    if len(tables) == 1 or None in tables:
        return {name: sql.column(name) for name in names()}
    # ClickHouse puts the table before a name that another table has too.
    found = [(x, name.removeprefix(f"{x.name}.")) for x in tables for name in names(x)]
    shared = Counter(name.casefold() for _, name in found)
    joins = list(rows.find_all(exp.Join))
    natural = any(join.method == "NATURAL" for join in joins)
    using = {key.name.casefold() for join in joins for key in join.args.get("using") or ()}
    columns: dict[str, Expr] = {}
    for table, name in found:
        if natural or shared[name.casefold()] == 1 or name.casefold() in using:
            columns[name] = sql.column(name)
        else:
            columns[f"{table.name}.{name}"] = exp.Column(this=sql.identifier(name), table=table)
    return columns


def _joined_tables(first: Expr, holder: Expr) -> Iterator[Expr]:
    """What each table whose columns the rows have is called; None if it has no name."""
    joins = [join for join in holder.args.get("joins") or () if join.kind not in ("SEMI", "ANTI")]
    for table in [first, *(join.this for join in joins), *(holder.args.get("laterals") or ())]:
        alias = table.args.get("alias")
        if alias and alias.this:
            yield alias.this.copy()
        elif isinstance(table, exp.Subquery) and table.this.args.get("joins"):
            yield from _joined_tables(table.this, table.this) if table.this.name else [None]
        else:
            yield table.this.copy() if isinstance(table.this, exp.Identifier) else None


def columns_behind(
    expression: Expr, rows: exp.Select, columns: dict[str, Expr], derived: bool = False
) -> list[str]:
    """The columns that an expression is computed from, through CTEs and subqueries too."""
    inputs: dict[str, set[str]] = {}
    for alias in rows.find_all(exp.Alias):
        inputs.setdefault(alias.alias.casefold(), set()).update(_names(alias))
    direct = _names(expression)
    related: set[str] = set()
    for _ in inputs:
        related = related.union(*(inputs.get(name, ()) for name in related | direct))
    for _ in inputs if derived else ():
        related |= {name for name, used in inputs.items() if used & (related | direct)}
    used = list(expression.find_all(exp.Column))
    return [
        name
        for name, column in columns.items()
        if column.name.casefold() in related or any(_same(column, other) for other in used)
    ]


def joined_twins(rows: exp.Select, columns: dict[str, Expr]) -> list[str]:
    """The columns that an inner or left join equates with an earlier one."""
    twins = []
    for join in rows.args.get("joins") or ():
        on = join.args.get("on")
        if not on or join.side in ("RIGHT", "FULL"):
            continue
        for test in on.flatten() if isinstance(on, exp.And) else [on.unnest()]:
            ends = [test.left, test.right] if isinstance(test, exp.EQ) else []
            pair = [
                name
                for name, column in columns.items()
                if any(isinstance(end, exp.Column) and _same(column, end) for end in ends)
            ]
            if len(pair) == 2:
                twins.append(pair[1])
    return twins


def _names(tree: Expr) -> set[str]:
    return {column.name.casefold() for column in tree.find_all(exp.Column)}


def _same(a: exp.Column, b: exp.Column) -> bool:
    tables = {a.table.casefold(), b.table.casefold()} - {""}
    return a.name.casefold() == b.name.casefold() and len(tables) < 2
