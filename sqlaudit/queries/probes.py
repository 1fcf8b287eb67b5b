"""Measures from the rows what a query takes for granted: its keys, matches and NULLs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.roles import is_named_id
from sqlaudit.queries.joins import Leaf, Link
from sqlaudit.sources.resolver import UserQuery
from sqlaudit.sources.source import Kind, kind_of

Answer = Callable[[], list[int]]

_MOST_IDS = 4
_MOST_AMOUNTS = 12
_MOST_PARENTS = 2000
_OF_AN_END = (
    "SUM($own)",
    "SUM(CASE WHEN $known AND $other > 0 THEN $own END)",
    "COUNT(CASE WHEN $known AND $own > 0 THEN 1 END)",
    "COUNT(CASE WHEN $known AND $own > 0 AND $other > 0 THEN 1 END)",
    "MAX(CASE WHEN $known AND $other > 0 THEN $own END)",
)


@dataclass(frozen=True)
class End:
    """One side of a link, within its own filters."""

    rows: int
    matched_rows: int
    keys: int
    matched_keys: int
    most: int
    """The most rows that share a key which the other side has."""


@dataclass(frozen=True)
class Children:
    """For some of a link's parents: a value, their number of children, and the children's sums."""

    parents: int
    each: float
    """The mean number of children of a parent that has any."""
    value: np.ndarray
    count: np.ndarray
    sums: np.ndarray


class Survey:
    """Collects questions. The first answer that is needed asks them all, in one statement."""

    def __init__(self, user: UserQuery) -> None:
        self._user = user
        self._answers: dict[Expr, list[int] | None] = {}
        self._kinds: dict[Expr, dict[str, Kind]] = {}

    def ask(self, counts: exp.Select) -> Answer:
        """`counts` gives one row."""
        self._answers.setdefault(counts, None)

        def answer() -> list[int]:
            return self._answers[counts] or self._run()[counts]

        return answer

    def _run(self) -> dict[Expr, Any]:
        asked = [counts for counts, answer in self._answers.items() if answer is None]
        parts = []
        for i, counts in enumerate(asked):
            named = (sql.named(x, f"q{i}_{j}") for j, x in enumerate(counts.expressions))
            parts.append(counts.select(*named, append=False).subquery(f"q{i}"))
        query = sql.select([exp.Star()], parts[0])
        query.set("joins", [exp.Join(this=part, kind="CROSS") for part in parts[1:]])
        row = iter(self._user.engine.fetch_row(self._user.runnable(query)))
        for counts in asked:
            self._answers[counts] = [int(next(row) or 0) for _ in counts.expressions]
        return self._answers

    def kinds(self, leaf: Leaf) -> dict[str, Kind]:
        if (query := leaf.select(exp.Star(), filtered=False)) not in self._kinds:
            schema = self._user.engine.schema(self._user.runnable(query))
            self._kinds[query] = {column.name: kind_of(column.type) for column in schema}
        return self._kinds[query]

    def ends(self, link: Link) -> Callable[[], dict[Leaf, End]]:
        a, b = link.keys
        keys = [sql.column(f"k{i}") for i in range(len(link.keys[a]))]
        sides = [sql.column("a"), sql.column("b")]
        both = [
            leaf.select(
                *(sql.named(x, key.name) for x, key in zip(link.keys[leaf], keys, strict=True)),
                *(sql.named(sql.literal(int(leaf is x)), n) for x, n in ((a, "a"), (b, "b"))),
            )
            for leaf in (a, b)
        ]
        sums = [sql.named(exp.Sum(this=side.copy()), side.name) for side in sides]
        by_key = sql.select([*keys, *sums], sql.union_all(both), group_by=[k.copy() for k in keys])
        known = sql.all_of(sql.fill("$x IS NOT NULL", x=key) for key in keys)
        counts = [
            sql.fill(template, own=own, other=other, known=known)
            for own, other in (sides, sides[::-1])
            for template in _OF_AN_END
        ]
        answer, width = self.ask(sql.select(counts, by_key)), len(_OF_AN_END)
        return lambda: {a: End(*answer()[:width]), b: End(*answer()[width:])}

    def ids(self, leaf: Leaf) -> Callable[[], tuple[int, dict[str, int]]]:
        """A table's rows, and the number of values of each column that may identify them."""
        kinds = self.kinds(leaf)
        names = [name for i, name in enumerate(kinds) if i == 0 or is_named_id(name)]
        names = [name for name in names if kinds[name] in ("integer", "text")][:_MOST_IDS]
        if not names:
            return lambda: (0, {})
        counts = [sql.fill("COUNT(DISTINCT $x)", x=leaf.column(name)) for name in names]
        answer = self.ask(leaf.select(sql.fill("COUNT(*)"), *counts))
        return lambda: (answer()[0], dict(zip(names, answer()[1:], strict=True)))

    def whole_rows(self, leaf: Leaf) -> Answer:
        """How many different rows a table has, and how many different numbers of copies."""
        columns = [leaf.column(name) for name in self.comparable(leaf)]
        copies = leaf.select(sql.named(sql.fill("COUNT(*)"), "copies")).group_by(*columns)
        counts = [sql.fill("COUNT(*)"), sql.fill("COUNT(DISTINCT $x)", x=sql.column("copies"))]
        return self.ask(sql.select(counts, copies))

    def comparable(self, leaf: Leaf) -> list[str]:
        """PostgreSQL cannot tell whether two JSON values are equal."""
        is_able = self._user.engine.traits.dialect == "duckdb"
        return [name for name, kind in self.kinds(leaf).items() if is_able or kind != "other"]

    def children(self, link: Link, parent: Leaf, value: Expr | None) -> Children:
        """Of the whole tables, since a filter hides how often a row is used."""
        child, kinds = link.other(parent), self.kinds(link.other(parent))
        amounts = [n for n in kinds if kinds[n] in ("integer", "number") and not is_named_id(n)]
        sums = [sql.fill("SUM(CAST($x AS DOUBLE))", x=child.column(n)) for n in amounts]
        totals = [sql.fill("COUNT(*)"), *sums[: _MOST_AMOUNTS if value else 0]]
        values = [*link.keys[child], *totals]
        named = [sql.named(x, f"c{i}") for i, x in enumerate(values)]
        by_key = child.select(*named, filtered=False).group_by(*link.keys[child])
        columns = [exp.column(x.alias, "children", quoted=True) for x in named]
        keys, (count, *sums) = columns[: -len(totals)], columns[-len(totals) :]
        on = (sql.fill("$a = $b", a=a, b=b) for a, b in zip(link.keys[parent], keys, strict=True))
        overall = [sql.fill(f"{x} OVER ()", n=count) for x in ("COUNT(*)", "SUM($n)")]
        selected = [*overall, value or sql.literal(0), count, *sums]
        doubles = (sql.named(sql.cast(x, "double"), f"x{i}") for i, x in enumerate(selected))
        query = parent.select(*doubles, filtered=False)
        query = query.join(by_key.subquery(sql.identifier("children")), on=sql.all_of(on))
        query = query.order_by(*keys).limit(_MOST_PARENTS)
        found = self._user.engine.fetch(self._user.runnable(query))
        parents, rows, own, counts, *added = (np.array(x.to_pylist(), float) for x in found.columns)
        each = rows[0] / parents[0] if len(parents) else 1.0
        return Children(int(parents[:1].sum()), each, own, counts, np.array(added))
