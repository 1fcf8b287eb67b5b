"""What is critiqued: a query, one of its aggregates, and a claim about its groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from sqlaudit.audits.critique.claims import Claim, Group, read_claim, read_groups
from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.aggregate import Aggregate, choose_aggregate
from sqlaudit.queries.grouping import Grouping
from sqlaudit.sources.resolver import UserQuery
from sqlaudit.sources.source import Source

_MOST_ROWS_KEPT = 2_000_000


@dataclass(frozen=True)
class Subject:
    local: DuckDB
    grouping: Grouping
    aggregate: Aggregate
    weight: str | None
    groups: list[Group]
    """The query's own result."""
    claim: Claim

    @classmethod
    def read(
        cls, user: UserQuery, local: DuckDB, claim: Any, aggregate: str | None, weight: str | None
    ) -> "Subject":
        grouping = Grouping.read(user)
        if weight:
            every_row = Source.of(user.engine, local, _rows(grouping), "The query")
            weight = every_row.find(weight)
            if every_row.weighted(weight).rows < every_row.rows:
                grouping = grouping.where(sql.fill("$w > 0", w=grouping.columns[weight]))
        measured = choose_aggregate(grouping, local, aggregate)
        groups, hidden = read_groups(grouping, measured, weight and grouping.columns[weight])
        stated = read_claim(claim, groups, hidden, measured)
        return cls(local, grouping, measured, weight, groups, stated)

    @cached_property
    def side(self) -> Attribute:
        """Each row's position among the claim's sides."""
        side = sql.column(self.grouping.alias("side"))
        return Attribute(side.name, [Value(i) for i in range(len(self.claim.sides))], side, side)

    @cached_property
    def values(self) -> dict[Expr, Expr]:
        """The column of the source for each value that is aggregated."""
        arguments = dict.fromkeys(part.argument for part in self.aggregate.parts)
        return {x: sql.column(self.grouping.alias(f"x{i}")) for i, x in enumerate(arguments)}

    @cached_property
    def source(self) -> Source:
        """The claim's rows: the query's columns, each row's side, and the values aggregated."""
        grouping, sides, user = self.grouping, self.claim.sides, self.grouping.user
        conditions = [side.condition(grouping) for side in sides]
        branches = [exp.If(this=c.copy(), true=sql.literal(i)) for i, c in enumerate(conditions)]
        own = {self.side.name: exp.Case(ifs=branches)} | {c.name: x for x, c in self.values.items()}
        rows = _rows(grouping, own, exp.or_(*conditions))
        if user.engine is self.local and sum(side.rows for side in sides) <= _MOST_ROWS_KEPT:
            rows = self.local.keep(rows)  # so that the user's joins and filters run once
        source = Source.of(user.engine, self.local, rows, "The query")
        return replace(source, notes=user.notes, weight=self.weight and sql.column(self.weight))

    @cached_property
    def date(self) -> str | None:
        """The one date column that the groups are made from."""
        behind = self.grouping.behind(*(key.expression for key in self.grouping.keys))
        dates = [name for name in behind if self.source.kind(name) == "date"]
        return dates[0] if len(dates) == 1 else None

    @property
    def is_whole(self) -> bool:
        """Whether the claim's rows are all the rows of the query."""
        cuts = map(self.grouping.select.args.get, ("having", "qualify", "limit", "offset"))
        return len(self.groups) == len(self.claim.sides) and not any(cuts)

    def on_sides(self, *sides: int) -> Expr:
        positions = [*map(sql.literal, sides)]
        return sql.fill("$side IN ($positions)", side=self.side.expression, positions=positions)

    def as_written(self, tree: Expr) -> Expr:
        """An expression over the source's columns, as the user's query would put it."""
        meanings = self.grouping.columns | {c.name: x for x, c in self.values.items()}

        def meaning(node: Expr) -> Expr:
            return sql.operand(meanings[node.name].copy()) if isinstance(node, exp.Column) else node

        return tree.transform(meaning)


def _rows(grouping: Grouping, own: dict[str, Expr] | None = None, where: Expr = None) -> Expr:
    columns = (sql.named(x, name) for name, x in (grouping.columns | (own or {})).items())
    return grouping.user.runnable(grouping.rows(*columns, where=where))
