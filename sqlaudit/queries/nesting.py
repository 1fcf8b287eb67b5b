"""Finds the SELECT that groups, inside the CTEs and outer SELECTs that pass its result on."""

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError


def find_grouped(whole: Expr) -> tuple[exp.Select, list[exp.Select]]:
    """That SELECT, given the CTEs that it can see, and those around it, innermost first."""
    if whole.find(exp.TableSample):
        raise AuditError("A sample may differ each time it is read. Critique the query without it.")
    wrappers: list[exp.Select] = []
    ctes: list[exp.CTE] = []
    recursive = any(clause.recursive for clause in whole.find_all(exp.With))
    query = whole
    while isinstance(query := _opened(query), exp.Select):
        ctes += query.ctes
        if (distinct := query.args.get("distinct")) and distinct.args.get("on"):
            raise AuditError("DISTINCT ON cannot be critiqued. Give the GROUP BY without it.")
        if query.args.get("group") and query.args.get("from_"):
            query.set("with_", exp.With(expressions=ctes, recursive=recursive) if ctes else None)
            _name_joined_subqueries(query)
            return query, wrappers
        wrappers.insert(0, query)
        query, ctes = _only_source(query, ctes)
    if isinstance(query, exp.SetOperation):
        raise AuditError(
            f"A {query.key.upper()} of results cannot be critiqued. "
            "Combine the rows in a subquery, and GROUP BY outside it."
        )
    if whole.find(exp.Group):
        raise AuditError(
            "The query goes on to join or rename its groups. "
            "Make the GROUP BY its last step, or give the inner query alone."
        )
    raise AuditError(
        "critique needs a query with a GROUP BY, "
        "such as SELECT region, avg(price) FROM sales GROUP BY region."
    )


def _opened(query: Expr) -> Expr:
    """A query without its parentheses. Clauses that follow them get a SELECT of their own."""
    while isinstance(query, exp.Subquery):
        clauses = {k: v for k, v in query.args.items() if v and k not in ("this", "alias")}
        if clauses:
            return exp.Select(
                expressions=[exp.Star()],
                from_=exp.From(this=exp.Subquery(this=query.this)),
                **clauses,
            )
        query = query.this
    if isinstance(query, exp.Select) and query.args.get("from_"):
        first = query.args["from_"].this  # in `FROM a JOIN b SELECT`, it holds the joins
        query.set(
            "joins", [*(first.args.pop("joins", None) or ()), *(query.args.get("joins") or ())]
        )
    return query


def _only_source(select: exp.Select, ctes: list[exp.CTE]) -> tuple[Expr, list[exp.CTE]]:
    """The one thing that a SELECT reads, unless it renames columns, and the CTEs before it."""
    source = select.args["from_"].this if select.args.get("from_") else None
    if not source or source.alias_column_names or select.args.get("joins"):
        return None, ctes
    for position, cte in reversed(list(enumerate(ctes))):
        if isinstance(source, exp.Table) and source.name.casefold() == cte.alias.casefold():
            return None if cte.alias_column_names else cte.this, ctes[:position]
    return source, ctes


def _name_joined_subqueries(select: exp.Select) -> None:
    joins = select.args.get("joins")
    for position, clause in enumerate([select.args["from_"], *joins] if joins else [], start=1):
        table = clause.this
        if (
            isinstance(table, exp.Subquery)
            and isinstance(table.this, exp.Query)
            and not table.alias
        ):
            table.set("alias", exp.TableAlias(this=sql.identifier(f"subquery{position}")))
