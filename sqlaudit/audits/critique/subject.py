"""What is critiqued: a query, one of its aggregates, and a claim about its groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from sqlaudit.audits.critique.claims import Claim, read_claim
from sqlaudit.audits.critique.result_groups import Group, QueryResult, read_result
from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.readings import interpret
from sqlaudit.queries.aggregate import Aggregate, choose_aggregate
from sqlaudit.queries.filters import common_filter, unfiltered
from sqlaudit.queries.grouping import Grouping
from sqlaudit.queries.reading import read_grouping
from sqlaudit.sources.resolver import UserQuery
from sqlaudit.sources.source import Source

_MOST_ROWS_KEPT = 2_000_000


@dataclass(frozen=True)
class Subject:
    local: DuckDB
    grouping: Grouping
    aggregate: Aggregate
    weight: str | None
    counted: Expr | None
    """The condition for the rows that the aggregate counts, if it carries one within it."""
    result: QueryResult
    stated: Claim | None
    """None if the query has nothing to compare."""

    @classmethod
    def read(
        cls, user: UserQuery, local: DuckDB, claim: Any, aggregate: str | None, weight: str | None
    ) -> "Subject":
        grouping = read_grouping(user, aggregate, claim)
        if weight:
            every_row = Source.of(user.engine, local, _rows(grouping), "The query")
            weight = every_row.find(weight)
            if every_row.weighted(weight).rows < every_row.rows:
                grouping = grouping.where(sql.fill("$w > 0", w=grouping.columns[weight]))
        measured = choose_aggregate(grouping, local, aggregate)
        counted = common_filter(measured)[0]
        while True:
            result = read_result(grouping, measured, weight and grouping.columns[weight], counted)
            stated = read_claim(claim, result, measured.name)
            if counted is None or stated is None or all(side.size for side in stated.sides):
                result = result.along(stated.sides) if stated else result
                return cls(local, grouping, measured, weight, counted, result, stated)
            counted = None  # which would leave a side with no rows

    def reread(self, grouping: Grouping) -> "Subject":
        """The same aggregate and claim on another reading of the query.

        The claim is None if that reading lacks one of its groups.
        """
        aggregate = choose_aggregate(grouping, self.local, self.aggregate.name)
        counted = self.counted and common_filter(aggregate)[0]
        result = read_result(
            grouping, aggregate, self.weight and grouping.columns[self.weight], counted
        )
        known = {g.key: g for g in [*result.ranking, *result.groups] if g.value is not None}
        claim = self.stated
        if claim and claim.ranks:  # which are no part of the verdict
            claim = replace(claim, sides=claim.chain, ranks=[])
        if claim and all(known.get(g.key) and known[g.key].size for g in claim.sides):
            periods = [known[g.key] for g in claim.periods if g.key in known]
            claim = replace(claim, sides=[known[g.key] for g in claim.sides], periods=periods)
            result = result.along(claim.sides)
        else:
            claim = None
        return Subject(self.local, grouping, aggregate, self.weight, counted, result, claim)

    @property
    def groups(self) -> list[Group]:
        return self.result.groups

    @property
    def claim(self) -> Claim:
        assert self.stated is not None
        return self.stated

    @cached_property
    def outcome(self) -> Expr:
        """What is aggregated, without the condition `counted`."""
        return common_filter(self.aggregate)[1] if self.counted else self.aggregate.written

    @cached_property
    def side(self) -> Attribute:
        """Each row's position among the claim's sides."""
        side = sql.column(self.grouping.alias("side"))
        return Attribute(side.name, [Value(i) for i in range(len(self.claim.sides))], side, side)

    @cached_property
    def values(self) -> dict[Expr, Expr]:
        """The column of the source for each value that is aggregated."""
        parts = self.aggregate.parts
        things = (unfiltered(part.argument) for part in parts if part.how == "distinct")
        arguments = dict.fromkeys([*(part.argument for part in parts), *things])
        return {x: sql.column(self.grouping.alias(f"x{i}")) for i, x in enumerate(arguments)}

    @cached_property
    def source(self) -> Source:
        """The claim's rows: the query's columns, each row's side, and the values aggregated."""
        grouping, sides, user = self.grouping, self.claim.sides, self.grouping.user
        conditions = [side.condition(grouping) for side in sides]
        branches = [exp.If(this=c.copy(), true=sql.literal(i)) for i, c in enumerate(conditions)]
        own = {self.side.name: exp.Case(ifs=branches)} | {c.name: x for x, c in self.values.items()}
        rows = _rows(grouping, own, sql.all_of(filter(None, [exp.or_(*conditions), self.counted])))
        if user.engine is self.local and sum(side.rows for side in sides) <= _MOST_ROWS_KEPT:
            rows = self.local.keep(rows)  # so that the user's joins and filters run once
        source = Source.of(user.engine, self.local, rows, "The query")
        hidden = {name: source.types[name] for name in own}
        types = {name: source.types[name] for name in grouping.columns}
        source = interpret(replace(source, types=types, notes=user.notes))
        weight = sql.column(self.weight) if self.weight else None
        return replace(source, types=source.types | hidden, weight=weight)

    def on_sides(self, *sides: int) -> Expr:
        positions = [*map(sql.literal, sides)]
        return sql.fill("$side IN ($positions)", side=self.side.expression, positions=positions)

    def as_written(self, tree: Expr) -> Expr:
        """An expression over the source's columns, as the user's query would put it."""
        meanings = self.grouping.columns | {c.name: x for x, c in self.values.items()}

        def meaning(node: Expr) -> Expr:
            return sql.operand(meanings[node.name].copy()) if isinstance(node, exp.Column) else node

        return self.source.as_written(tree).transform(meaning)


def _rows(grouping: Grouping, own: dict[str, Expr] | None = None, where: Expr = None) -> Expr:
    columns = (sql.named(x, name) for name, x in (grouping.columns | (own or {})).items())
    return grouping.user.runnable(grouping.rows(*columns, where=where))
