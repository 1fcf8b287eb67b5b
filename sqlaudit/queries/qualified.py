"""A user's query as one plain tree: no CTEs, stars or USING, and each column names its table."""

import re
from itertools import count
from pathlib import Path

import pyarrow as pa
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.queries.calls import title
from sqlaudit.queries.nesting import branches
from sqlaudit.sources.files.paths import looks_like_path
from sqlaudit.sources.queries import tables_of
from sqlaudit.sources.resolver import UserQuery

_NAMING = ("this", "db", "catalog")


def qualified(user: UserQuery, query: Expr) -> Expr:
    """A copy of the query, of which any subquery in a FROM can run by itself."""
    tree = _without_ctes(query.copy().unnest())
    for item in getattr(branches(tree)[0], "expressions", ()):
        if not isinstance(item, exp.Alias | exp.Column | exp.Star):
            item.replace(sql.named(item, title(item)))
    dialect = _dialect(user)

    def normal(name: exp.Identifier) -> str:
        return dialect.normalize_identifier(name.copy()).name

    # sqlglot would take a path for a name, and wants every table named to the same depth.
    tables = [table for table, _ in tables_of(tree)]
    originals = {f"table{i}": _bare(table) for i, table in enumerate(tables)}
    schemas = {table: schema_of(user, table) for table in set(originals.values())}
    for table, name in zip(tables, originals, strict=True):
        _rename(table, sql.table(name), table.args.get("alias") or _alias(user, table))
    for column in tree.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    stored = [sql.identifier(name) for schema in schemas.values() for name in schema.names]
    spelled = {normal(x): x.copy() for x in [*stored, *tree.find_all(exp.Identifier)]}
    spelled |= {normal(x.args["alias"]): x.args["alias"].copy() for x in tree.find_all(exp.Alias)}
    columns: dict = {
        normal(sql.identifier(name)): {
            normal(sql.identifier(column)): "unknown" for column in schemas[table].names
        }
        for name, table in originals.items()
    }
    for own in tree.find_all(exp.Coalesce):
        own.meta["is_written"] = True
    try:
        tree = qualify(
            tree,
            dialect,
            schema=MappingSchema(columns, dialect=dialect, normalize=False),
            validate_qualify_columns=False,
            quote_identifiers=False,
        )
    except SqlglotError as error:
        raise AuditError(f"Cannot tell where the query's columns come from: {error}") from None
    for shared in list(tree.find_all(exp.Coalesce)):  # a column of USING is its first table's
        sides = {join.side for join in shared.parent_select.args.get("joins") or ()}
        if not shared.meta.get("is_written") and not sides & {"RIGHT", "FULL"}:
            shared.replace(shared.this)
    for name in list(tree.find_all(exp.Identifier)):
        if name.name in spelled and not isinstance(name.parent, exp.Table):
            name.replace(spelled[name.name].copy())
    for table in list(tree.find_all(exp.Table)):
        if original := originals.get(table.name.lower()):
            _rename(table, original, table.args["alias"])
    return tree


def schema_of(user: UserQuery, table: Expr) -> pa.Schema:
    return user.engine.schema(user.runnable(sql.select([exp.Star()], _bare(table))))


def _dialect(user: UserQuery) -> Dialect:
    """MySQL tells tables apart by their case, but not columns."""
    dialect = Dialect.get_or_raise(user.engine.traits.dialect)
    if dialect.normalization_strategy is NormalizationStrategy.CASE_SENSITIVE:
        dialect.normalization_strategy = NormalizationStrategy.CASE_INSENSITIVE
    return dialect


def _bare(table: exp.Table) -> exp.Table:
    return exp.Table(**{part: table.args[part].copy() for part in _NAMING if table.args.get(part)})


def _alias(user: UserQuery, table: exp.Table) -> exp.TableAlias:
    name = ".".join(part.name for part in table.parts)
    if name in user.files and looks_like_path(name):
        return exp.TableAlias(this=sql.identifier(Path(name).name.split(".")[0]))
    return exp.TableAlias(this=table.this.copy())


def _rename(table: exp.Table, like: exp.Table, alias: exp.TableAlias) -> None:
    for part in _NAMING:
        table.set(part, like.args.get(part) and like.args[part].copy())
    table.set("alias", alias)


def _without_ctes(tree: Expr) -> Expr:
    """Each use of a CTE gets a subquery of its own. A recursive one takes its WITH along."""
    for clause in reversed(list(tree.find_all(exp.With))):
        holder = clause.parent
        while clause.expressions:
            cte = clause.expressions[0].pop()
            body, alias = cte.this, cte.args["alias"]
            if clause.recursive and _uses(cte, cte.alias):
                body = sql.select([exp.Star()], exp.Table(this=alias.this.copy()))
                body.set("with_", exp.With(expressions=[cte], recursive=True))
            for table in _uses(holder, cte.alias):
                own = table.args.get("alias") or exp.TableAlias(this=alias.this.copy())
                own.set("columns", own.columns or [name.copy() for name in alias.columns])
                table.replace(exp.Subquery(this=body.copy(), alias=own))
        clause.pop()
    return tree


def _uses(tree: Expr, name: str) -> list[exp.Table]:
    tables = tree.find_all(exp.Table)
    return [table for table in tables if not table.db and table.name.casefold() == name.casefold()]


def unused_name(tree: Expr, name: str) -> str:
    taken = {other.name.casefold() for other in tree.root().find_all(exp.Identifier)}
    return next(x for n in count(1) if (x := f"{name}{n if n > 1 else ''}").casefold() not in taken)


def carry(value: Expr, select: exp.Select, name: str, to: exp.Select | None = None) -> Expr:
    """Passes a value up from a SELECT as the column `name`, and gives it as `to` would write it.

    Without `to`, it becomes a column of the whole query. A UNION's other branches give NULL.
    """
    while select is not to:
        query: Expr = select
        while isinstance(query.parent, exp.SetOperation | exp.Subquery):
            query = query.parent
        for branch in branches(query):
            if name not in branch.named_selects:
                branch.append("expressions", sql.named(exp.Null(), name))
        select.expressions[select.named_selects.index(name)].set("this", value.copy())
        if not query.parent:
            return sql.column(name)
        value = exp.Column(this=sql.identifier(name), table=query.args["alias"].this.copy())
        select = query.parent_select
    return value


def tidied(tree: Expr) -> Expr:
    """For showing: without the columns that nothing reads, and the aliases that say nothing."""
    tree = tree.copy()
    for subquery in tree.find_all(exp.Subquery):
        inner, outer = subquery.this, subquery.parent_select
        if isinstance(inner, exp.Select) and subquery.alias and outer and not inner.is_star:
            own = {x.name for x in inner.find_all(exp.Column) if not x.table}
            read = {x.name for x in outer.find_all(exp.Column) if x.table in (subquery.alias, "")}
            kept = [x for x in inner.expressions if x.alias_or_name in read | own]
            if kept and not (inner.args.get("distinct") or inner.args.get("group")):
                inner.set("expressions", kept)
    for alias in list(tree.find_all(exp.Alias)):
        is_title = alias.parent is tree and not re.fullmatch(r"\w+", alias.alias)
        is_read = any(x.name == alias.alias for x in tree.find_all(exp.Column))
        is_idle = isinstance(alias.this, exp.Column) or (is_title and not is_read)
        if is_idle and title(alias.this) == alias.alias:
            alias.replace(alias.this)
    for table in tree.find_all(exp.Table):
        if table.alias == table.name and not table.alias_column_names:
            table.set("alias", None)
    return tree
