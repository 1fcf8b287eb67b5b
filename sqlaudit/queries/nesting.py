"""Finds the SELECT that aggregates, inside the CTEs and outer SELECTs that pass its result on."""

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import calls_in


def regular(query: Expr) -> Expr:
    """One spelling for what SQL lets a user say in several. For `transform`."""
    if isinstance(query, exp.Subquery) and isinstance(query.this, exp.Query):
        clauses = {k: query.args.pop(k) for k in ("order", "limit", "offset") if query.args.get(k)}
        if clauses:  # which follow the parentheses
            inner = exp.Subquery(this=query.this)
            query.set("this", exp.Select(expressions=[exp.Star()], **clauses).from_(inner))
    if isinstance(query, exp.Select) and query.args.get("from_"):
        first, joins = query.args["from_"].this, query.args.get("joins") or []
        if isinstance(first, exp.Subquery) and first.this.args.get("joins") and not first.alias:
            first = first if isinstance(first.this, exp.Select) else first.replace(first.this)
        # In `FROM a JOIN b SELECT` and `FROM (a JOIN b)`, the first table holds the joins.
        query.set("joins", [*(first.args.pop("joins", None) or ()), *joins])
        for position, table in enumerate(sources(query) if query.args["joins"] else [], start=1):
            is_query = isinstance(table, exp.Subquery) and isinstance(table.this, exp.Query)
            if is_query and not table.alias:
                table.set("alias", exp.TableAlias(this=sql.identifier(f"subquery{position}")))
    return query


def sources(select: exp.Select) -> list[Expr]:
    """The tables and subqueries whose columns its rows have."""
    joins = [join for join in select.args.get("joins") or () if join.kind not in ("SEMI", "ANTI")]
    return [clause.this for clause in [select.args.get("from_"), *joins] if clause]


def branches(query: Expr) -> list[Expr]:
    """What a UNION stacks; any other query is its own only branch."""
    query = query.unnest()
    return branches(query.left) + branches(query.right) if type(query) is exp.Union else [query]


def is_aggregating(query: Expr) -> bool:
    return isinstance(query, exp.Select) and bool(sources(query) and calls_in(query))


def find_grouped(whole: Expr) -> tuple[exp.Select, list[exp.Select]] | None:
    """That SELECT, given the CTEs that it can see, and those around it, innermost first.

    None unless each of those reads it alone.
    """
    wrappers: list[exp.Select] = []
    ctes: list[exp.CTE] = []
    recursive = any(clause.recursive for clause in whole.find_all(exp.With))
    query = whole
    while query and isinstance(query := query.unnest(), exp.Select):
        ctes += query.ctes
        if (distinct := query.args.get("distinct")) and distinct.args.get("on"):
            return None
        if is_aggregating(query):
            query.set("with_", exp.With(expressions=ctes, recursive=recursive) if ctes else None)
            return query, wrappers
        wrappers.insert(0, query)
        query, ctes = _only_source(query, ctes)
    return None


def _only_source(select: exp.Select, ctes: list[exp.CTE]) -> tuple[Expr, list[exp.CTE]]:
    """The one thing that a SELECT reads, unless it renames columns, and the CTEs before it."""
    source = select.args["from_"].this if select.args.get("from_") else None
    if not source or source.alias_column_names or select.args.get("joins"):
        return None, ctes
    for position, cte in reversed(list(enumerate(ctes))):
        if isinstance(source, exp.Table) and source.name.casefold() == cte.alias.casefold():
            return None if cte.alias_column_names else cte.this, ctes[:position]
    return source, ctes
