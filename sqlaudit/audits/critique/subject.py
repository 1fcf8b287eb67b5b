"""What is critiqued: a claim, its aggregate, and the rows that it rests on."""

from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from sqlaudit.audits.critique.claims import Claim, read_claim
from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.counting.columns import ColumnOptions, Columns, choose_columns
from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.queries.aggregate import Aggregate, choose_aggregate
from sqlaudit.queries.grouping import Grouping
from sqlaudit.queries.row_columns import columns_behind, joined_twins
from sqlaudit.sources.resolver import UserQuery
from sqlaudit.sources.source import Source

_MOST_ROWS_KEPT = 2_000_000


@dataclass(frozen=True)
class Subject:
    grouping: Grouping
    aggregate: Aggregate
    claim: Claim
    source: Source
    """The claim's rows: the query's columns, each row's side, and the values aggregated."""
    side: Attribute
    values: dict[Expr, Expr]
    """The column of the source for each value that is aggregated."""
    weight: str | None
    is_whole: bool
    """Whether the claim's rows are all the rows of the query."""

    @classmethod
    def read(
        cls, user: UserQuery, local: DuckDB, claim: Any, aggregate: str | None, weight: str | None
    ) -> "Subject":
        grouping = Grouping.read(user)
        every_row = _source(grouping, local, _rows(grouping))
        if not every_row.rows:
            raise AuditError("The query finds no rows to group, so there is nothing to critique.")
        weight = weight and every_row.find(weight)
        units = grouping.columns[weight] if weight else None
        weighted = every_row.weighted(weight)
        if weight and weighted.rows < every_row.rows:
            grouping = grouping.where(sql.fill("$w > 0", w=units))
        measured = choose_aggregate(grouping, local, aggregate)
        stated = read_claim(grouping, measured, units, claim)

        side = sql.column(grouping.alias("side"))
        arguments = dict.fromkeys(part.argument for part in measured.parts)
        values = {x: sql.column(grouping.alias(f"x{i}")) for i, x in enumerate(arguments)}
        conditions = [group.condition(grouping) for group in stated.sides]
        branches = [exp.If(this=c.copy(), true=sql.literal(i)) for i, c in enumerate(conditions)]
        own = {side.name: exp.Case(ifs=branches)} | {c.name: x for x, c in values.items()}
        rows = _rows(grouping, own, exp.or_(*conditions))
        if user.engine is local and every_row.rows <= _MOST_ROWS_KEPT:
            rows = local.keep(rows)  # so that the user's joins and filters run once
        source = _source(grouping, local, rows)
        source = replace(source, weight=sql.column(weight) if weight else None)
        sides = Attribute(side.name, [Value(i) for i in range(len(conditions))], side, side)
        is_whole = source.rows == weighted.rows
        return cls(grouping, measured, stated, source, sides, values, weight, is_whole)

    def pair(self, higher: int) -> Source:
        """The rows of a side and of the next one down."""
        either = sql.fill("$side IN ($a, $b)", side=self.side.expression, a=higher, b=higher + 1)
        return self.source.filter(either)

    def behind(self, expression: Expr, derived: bool = False) -> list[str]:
        return columns_behind(expression, self.grouping.rows(), self.grouping.columns, derived)

    def columns(self, options: ColumnOptions, named: list[str]) -> Columns:
        """The candidate attributes. Those `named` are taken whatever they are."""
        grouping = self.grouping
        twins = joined_twins(grouping.rows(), grouping.columns)
        used = dict.fromkeys(twins, "a copy of a join key")
        used |= dict.fromkeys(self.behind(self.aggregate.written, derived=True), "aggregated")
        for key in grouping.keys:
            used |= dict.fromkeys(self.behind(key.expression), "grouped by")
        types = {name: self.source.types[name] for name in grouping.columns}
        source = replace(self.source, types=types)
        chosen = choose_columns(source, options, used)
        present = {column.name for column in chosen.profiles}
        if missing := [name for name in named if name not in present]:
            added = choose_columns(source, ColumnOptions(missing, bins=options.bins))
            chosen.profiles += added.profiles
            chosen.bins |= added.bins
            chosen.left_out = {k: v for k, v in chosen.left_out.items() if k not in missing}
        for column in list(chosen.profiles):
            if column.unlisted and (column.name in named or chosen.named):
                raise AuditError(f"{column.name!r} has too many values to make sub-groups of.")
            if column.unlisted:
                chosen.leave_out(column.name, "too many values")
        return chosen

    def as_written(self, tree: Expr) -> Expr:
        """An expression over the source's columns, as the user's query would put it."""
        meanings = self.grouping.columns | {c.name: x for x, c in self.values.items()}

        def meaning(node: Expr) -> Expr:
            return sql.operand(meanings[node.name].copy()) if isinstance(node, exp.Column) else node

        return tree.transform(meaning)


def _rows(grouping: Grouping, own: dict[str, Expr] | None = None, where: Expr = None) -> Expr:
    columns = (sql.named(x, name) for name, x in (grouping.columns | (own or {})).items())
    return grouping.user.runnable(grouping.rows(*columns, where=where))


def _source(grouping: Grouping, local: DuckDB, rows: Expr) -> Source:
    source = Source.of(grouping.user.engine, local, rows, "The query")
    return replace(source, notes=grouping.user.notes)
