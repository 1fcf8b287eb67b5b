"""A user's GROUP BY query taken apart: its rows, its keys and what it selects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.queries.nesting import find_grouped
from sqlaudit.queries.row_columns import columns_behind, over_rows, row_columns
from sqlaudit.sources.resolver import UserQuery


@dataclass(frozen=True)
class Output:
    name: str
    expression: Expr

    @property
    def selected(self) -> Expr:
        """As an item of a SELECT list."""
        if self.name == title(self.expression):
            return self.expression.copy()
        return sql.named(self.expression, self.name)


@dataclass(frozen=True)
class Grouping:
    """One flat SELECT, in which no clause refers to an alias or a position."""

    user: UserQuery
    select: exp.Select
    columns: dict[str, Expr]
    """Each column of the rows before grouping, and how this query refers to it."""
    keys: list[Output]
    outputs: list[Output]

    @classmethod
    def read(cls, user: UserQuery) -> "Grouping":
        standard = user.written.transform(user.engine.traits.standardise)
        select, wrappers = find_grouped(standard)
        user.engine.schema(user.runnable(user.written.unnest()))  # its faults, in its own terms
        columns = row_columns(user, select)
        outputs = _outputs(select, columns)
        aliases = {output.name.casefold(): output.expression for output in reversed(outputs)}
        known = {column.name.casefold() for column in columns.values()}
        unshadowed = {name: value for name, value in aliases.items() if name not in known}
        keys = _keys(select, outputs, unshadowed)

        if where := select.args.get("where"):
            select.set("where", _expand(where, unshadowed))
        settled = [key.expression for key in keys if not isinstance(key.expression, exp.Column)]
        for clause in ("having", "qualify"):
            if select.args.get(clause):
                select.set(clause, _expand(select.args[clause], aliases, settled))
        select.set("order", _order(select, outputs, aliases, settled))
        select.set("group", exp.Group(expressions=[key.expression.copy() for key in keys]))
        select.set("distinct", None)
        for wrapper in wrappers:
            outputs = _absorb(select, outputs, wrapper)
        return cls(user, select, columns, keys, outputs)

    @property
    def figures(self) -> list[Output]:
        """The outputs that come from aggregates."""
        return [output for output in self.outputs if aggregates(output.expression)]

    @property
    def tables(self) -> list[str]:
        """What the query reads, without the folders of files."""
        written, files = self.user.written, self.user.files
        ctes = {cte.alias for cte in written.find_all(exp.CTE)}
        names = dict.fromkeys(table.name for table in written.find_all(exp.Table, bfs=False))
        return [files[n].name if n in files else n for n in names if n and n not in ctes]

    def behind(self, *expressions: Expr, derived: bool = False) -> list[str]:
        """The columns that expressions come from; with `derived`, also those made from these."""
        together = exp.Tuple(expressions=[x.copy() for x in expressions])
        return columns_behind(together, self.rows(), self.columns, derived)

    def rows(self, *columns: Expr, where: Expr | None = None) -> exp.Select:
        """A query for these expressions on the rows before grouping, as the user would write it."""
        return over_rows(self.select, columns).where(where)

    def groups(self, *columns: Expr) -> exp.Select:
        """A query for these expressions on all the groups, before ORDER BY and LIMIT."""
        query = self.select.select(*columns, append=False)
        for clause in ("order", "limit", "offset"):
            query.set(clause, None)
        return query

    def result(self, *values: Expr) -> exp.Select:
        """A query for the keys and these values, on the groups that the user's result has.

        Ties at a LIMIT break by key. What it sorts by is selected too, as Spark requires.
        """
        terms = self.select.args["order"].expressions if self.select.args.get("order") else []
        selected = [*(key.expression for key in self.keys), *values, *(x.this for x in terms)]
        names = [sql.column(self.alias(f"g{i}")) for i in range(len(selected))]
        query = self.groups(*(sql.named(x, n.name) for x, n in zip(selected, names, strict=True)))
        cuts = {name: x.copy() for name in ("limit", "offset") if (x := self.select.args.get(name))}
        if not cuts:
            return query
        for clause, value in cuts.items():
            query.set(clause, value)
        sorted_by = zip(terms, names[len(names) - len(terms) :], strict=True)
        order = [exp.Ordered(**{**term.args, "this": name}) for term, name in sorted_by]
        return query.order_by(*order, *(exp.Ordered(this=x) for x in names[: len(self.keys)]))

    def where(self, condition: Expr) -> "Grouping":
        return replace(self, select=self.select.where(condition))

    def fetch(self, query: Expr) -> pa.Table:
        return self.user.engine.fetch(self.user.runnable(query))

    def types(self, query: exp.Select) -> list[pa.DataType]:
        return self.user.engine.schema(self.user.runnable(query)).types

    def alias(self, name: str) -> str:
        """A name of our own, changed until no column or key of the user's has it."""
        taken = {other.casefold() for other in [*self.columns, *(key.name for key in self.keys)]}
        while name.casefold() in taken:
            name += "_"
        return name

    def text(self, tree: Expr, pretty: bool = False) -> str:
        """A tree as SQL for the user, with files in single quotes as DuckDB's users write them."""
        shown = tree.copy()
        for table in list(shown.find_all(exp.Table)):
            if table.name in self.user.files:
                table.set("this", sql.literal(table.name))
        return self.user.engine.render(shown, pretty)


def own_nodes(tree: Expr) -> Iterator[Expr]:
    """The nodes of an expression, without those inside its subqueries."""
    return tree.walk(prune=lambda node: node is not tree and isinstance(node, exp.Query))


def aggregates(tree: Expr) -> bool:
    return any(isinstance(node, exp.AggFunc) for node in own_nodes(tree))


def title(expression: Expr) -> str:
    if isinstance(expression, exp.Column):
        return expression.name
    return expression.sql("duckdb", normalize_functions="lower", comments=False)


def _outputs(select: exp.Select, columns: dict[str, Expr]) -> list[Output]:
    known = {column.name.casefold() for column in columns.values()}
    outputs: list[Output] = []
    for item in select.expressions:
        if item.is_star:
            raise AuditError("Name the keys and the aggregate in the SELECT list, in place of *.")
        earlier = {
            o.name.casefold(): o.expression for o in outputs if o.name.casefold() not in known
        }
        expression = _expand(item.unalias(), earlier)
        outputs.append(Output(item.alias or title(expression), expression))
    return outputs


def _keys(select: exp.Select, outputs: list[Output], aliases: dict[str, Expr]) -> list[Output]:
    group = select.args["group"]
    if group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        raise AuditError(
            "ROLLUP, CUBE and GROUPING SETS put a row in several groups, "
            "so they cannot be critiqued. Use a plain GROUP BY."
        )
    given = [
        _expand(_by_position(key, outputs), aliases)
        for item in group.expressions
        for key in (item.expressions if isinstance(item, exp.Tuple) else [item])
    ]
    if not group.expressions:  # GROUP BY ALL
        given = [output.expression for output in outputs if not aggregates(output.expression)]
    names = {output.expression: output.name for output in reversed(outputs)}
    keys = [key for key in dict.fromkeys(given) if key.find(exp.Column)]
    if not keys:
        raise AuditError("The query groups by no column, so it has no groups to compare.")
    return [Output(names.get(key) or title(key), key) for key in keys]


def _by_position(item: Expr, outputs: list[Output]) -> Expr:
    return (
        outputs[int(item.name) - 1].expression
        if isinstance(item, exp.Literal) and item.is_int
        else item
    )


def _order(
    select: exp.Select, outputs: list[Output], aliases: dict[str, Expr], settled: Sequence[Expr]
) -> exp.Order | None:
    terms = []
    for term in select.args["order"].expressions if select.args.get("order") else ():
        if isinstance(term.this, exp.Var):  # ORDER BY ALL
            values = [output.expression for output in outputs]
        elif term.this.is_int:
            values = [_by_position(term.this, outputs)]
        else:
            values = [_expand(term.this, aliases, settled)]
        varying = [value for value in values if value.find(exp.Column, exp.AggFunc)]
        terms += [exp.Ordered(**{**term.args, "this": value.copy()}) for value in varying]
    return exp.Order(expressions=terms) if terms else None


def _expand(tree: Expr, aliases: dict[str, Expr], settled: Sequence[Expr] | None = None) -> Expr:
    """A copy with aliases replaced by what they stand for.

    After grouping (`settled` lists the keys), names inside keys and aggregates are still columns.
    """

    def replace_alias(node: Expr) -> Expr:
        grouped = settled is not None and (
            node in settled
            or (
                isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup)
                and not node.find_ancestor(exp.Window)
            )
        )
        if grouped or isinstance(node, exp.Query):
            return node.copy()  # a new node is not searched
        if isinstance(node, exp.Column) and not node.table and node.name.casefold() in aliases:
            value = aliases[node.name.casefold()].copy()
            return sql.operand(value) if node.parent else value
        return node

    return tree.transform(replace_alias)


def _absorb(select: exp.Select, outputs: list[Output], wrapper: exp.Select) -> list[Output]:
    """Folds an outer SELECT that only picks, filters or sorts the groups into the inner one."""
    narrows = any(wrapper.args.get(clause) for clause in ("where", "limit", "offset"))
    where = wrapper.args.get("where")
    if any(aggregates(item) for item in wrapper.expressions) or wrapper.args.get("qualify"):
        raise AuditError(
            "The outer SELECT aggregates the groups again. Give a query that ends in a GROUP BY."
        )
    if narrows and (select.args.get("limit") or select.args.get("qualify")):
        raise AuditError("The groups are narrowed twice. Give the inner GROUP BY query alone.")
    for part in [*wrapper.expressions, where, wrapper.args.get("order")]:
        for node in list(own_nodes(part)) if part else ():
            if isinstance(node, exp.Column):
                node.set("table", None)
    inner = {output.name.casefold(): output.expression for output in outputs}
    chosen: list[Output] = []
    for item in wrapper.expressions:
        name = item.alias or title(item)
        chosen += outputs if item.is_star else [Output(name, _expand(item.unalias(), inner))]
    if where:
        condition = _expand(where.this, inner)
        if condition.find(exp.Window):
            select.qualify(condition, copy=False)
        else:
            select.having(condition, copy=False)
    aliases = inner | {output.name.casefold(): output.expression for output in chosen}
    if (order := _order(wrapper, chosen, aliases, ())) and not select.args.get("limit"):
        select.set("order", order)
    for clause in ("limit", "offset"):
        select.set(clause, wrapper.args.get(clause) or select.args.get(clause))
    return chosen
