"""A query that aggregates, taken apart: its rows, its keys and what it selects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.queries.calls import CALLS, calls_in, own_nodes, title, windows_in
from sqlaudit.queries.qualified import qualified
from sqlaudit.queries.row_columns import columns_behind, over_rows, row_columns
from sqlaudit.sources.resolver import UserQuery

_SUBTOTALS = (exp.Rollup, exp.Cube, exp.GroupingSets)


@dataclass(frozen=True)
class Output:
    name: str
    expression: Expr
    is_whole: bool = True
    """False if only the aggregates in it can be computed from the rows."""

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
    reading: dict[str, Any] = field(default_factory=dict)
    """How it departs from the query as written, for the summary."""
    whole: Expr = None
    """The query that it was read from, with its calls marked."""
    asked: tuple[str | None, Any] = None, None
    """The aggregate and the claim that it was read for."""

    @classmethod
    def of(cls, user: UserQuery, select: exp.Select) -> "Grouping":
        """Takes over a SELECT that aggregates. Of several levels of totals, it keeps the finest."""
        reading = {"subtotals": has_subtotals(select)}
        for level in [node for node in own_nodes(select) if isinstance(node, exp.Grouping)]:
            level.replace(sql.literal(0))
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
        by = [key.expression.copy() for key in keys]
        select.set("group", exp.Group(expressions=by) if by else None)
        select.set("distinct", None)
        return cls(user, select, columns, keys, outputs, reading)

    def inside(self, wrapper: exp.Select) -> "Grouping | None":
        """With an outer SELECT folded in, if that only picks, filters or sorts the groups."""
        select, where, order = self.select.copy(), *map(wrapper.args.get, ("where", "order"))
        parts = [x for x in [*wrapper.expressions, where, order] if x]
        is_cut, cuts = (any(map(x.args.get, ("limit", "offset"))) for x in (select, wrapper))
        is_final = is_cut or select.args.get("qualify")
        is_windowed = any(windows_in(output.expression) for output in self.outputs)
        if (
            any(map(wrapper.args.get, ("qualify", "group", "windows")))
            or any(part.find(exp.Query) for part in parts)
            or any(isinstance(x, exp.Star) and any(x.args.values()) for x in wrapper.expressions)
            or (where and (is_final or is_windowed))
            or ((is_final or is_windowed) and any(map(windows_in, parts)))
            or (cuts and is_final)
        ):
            return None
        for column in [node for part in parts for node in part.find_all(exp.Column)]:
            column.set("table", None)
        inner = {output.name.casefold(): output.expression for output in self.outputs}
        chosen: list[Output] = []
        for item in wrapper.expressions:
            named = {x.name.casefold(): x.expression for x in chosen} | inner
            own = Output(item.alias or title(item), _expand(item.unalias(), named))
            chosen += self.outputs if item.is_star else [own]
        aliases = inner | {output.name.casefold(): output.expression for output in chosen}
        if where:
            select.having(_expand(where.this, aliases | inner), copy=False)
        if order and not is_cut:
            select.set("order", _order(wrapper, chosen, aliases, ()))
        for clause in ("limit", "offset") if cuts else ():
            select.set(clause, wrapper.args.get(clause))
        return replace(self, select=select, outputs=chosen)

    @cached_property
    def plain(self) -> Expr:
        """The whole query, qualified."""
        return qualified(self.user, self.whole)

    @property
    def figures(self) -> list[Output]:
        """The outputs that come from aggregates."""
        return [output for output in self.outputs if calls_in(output.expression)]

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
        cuts = {name: x.copy() for name in ("limit", "offset") if (x := self.select.args.get(name))}
        terms = sorting.expressions if cuts and (sorting := self.select.args.get("order")) else []
        selected = [*(key.expression for key in self.keys), *values, *(x.this for x in terms)]
        names = [sql.column(self.alias(f"g{i}")) for i in range(len(selected))]
        query = self.groups(*(sql.named(x, n.name) for x, n in zip(selected, names, strict=True)))
        if not (cuts and self.keys):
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


def has_subtotals(select: exp.Select) -> bool:
    return bool(select.args.get("group") and select.args["group"].find(*_SUBTOTALS))


def group_keys(select: exp.Select) -> list[Expr]:
    """Of a SELECT in a qualified query."""
    outputs = [Output(item.alias_or_name, item.unalias()) for item in select.expressions]
    return [key.expression for key in _keys(select, outputs, {})]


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
        is_named = item.alias and not item.alias.lower().startswith("_col_")  # as sqlglot does
        outputs.append(Output(item.alias if is_named else title(expression), expression))
    return outputs


def _keys(select: exp.Select, outputs: list[Output], aliases: dict[str, Expr]) -> list[Output]:
    if not (group := select.args.get("group")):
        return []
    given = [_expand(_by_position(key, outputs), aliases) for key in _finest(group)]
    if not given and not has_subtotals(select):  # GROUP BY ALL
        values = [output.expression for output in outputs]
        given = [x for x in values if not calls_in(x) and not windows_in(x)]
    names = {output.expression: output.name for output in reversed(outputs)}
    keys = [key for key in dict.fromkeys(given) if key.find(exp.Column)]
    return [Output(names.get(key) or title(key), key) for key in keys]


def _finest(item: Expr) -> list[Expr]:
    if isinstance(item, exp.GroupingSets):
        return max(map(_finest, item.expressions), key=len)
    if isinstance(item, (exp.Group, exp.Tuple, exp.Paren, *_SUBTOTALS)):
        return [key for part in item.iter_expressions() for key in _finest(part)]
    return [item]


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
        is_call = isinstance(node, CALLS) and not node.find_ancestor(exp.Window)
        grouped = settled is not None and (is_call or node in settled)
        if grouped or isinstance(node, exp.Query):
            return node.copy()  # a new node is not searched
        if isinstance(node, exp.Column) and not node.table and node.name.casefold() in aliases:
            value = aliases[node.name.casefold()].copy()
            return sql.operand(value) if node.parent else value
        return node

    return tree.transform(replace_alias)
