"""The ways in which a query may count other rows than it means to, each with its correction."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries import corrections
from sqlaudit.queries.calls import calls_in, places
from sqlaudit.queries.conditions import conjuncts
from sqlaudit.queries.corrections import pin, pinned
from sqlaudit.queries.grouping import Grouping
from sqlaudit.queries.joins import Joins, Leaf, Link, nested
from sqlaudit.queries.nesting import is_aggregating, sources
from sqlaudit.queries.probes import End, Survey
from sqlaudit.queries.repeats import Repeat, Repeats
from sqlaudit.queries.row_columns import over_rows

_MOST_LOADS = 4
_FEWEST_ROWS = 5
_LOOK_UP, _FULL_LOOK_UP = 0.5, 0.8


@dataclass(frozen=True)
class Fault:
    kind: Literal["duplicates", "nulls", "unmatched", "repeats", "price_list"]
    facts: dict[str, Any]
    correct: Callable[[Expr], None] | None = None
    """Changes a copy of the qualified query."""
    is_clear: bool = True
    """False if the data cannot tell whether it is meant."""
    places: set[int] = field(default_factory=set)
    """The calls that it bears on, if not on all."""


def origins(query: Expr, calls: set[int]) -> list[Joins]:
    """The joins of each SELECT that makes one of the calls, and of the subqueries that it reads."""
    selects = [x for x in query.find_all(exp.Select) if places(x) & calls]
    return [joins for select in selects for joins in nested(Joins(select))]


class Faults:
    """One statement surveys the query. Only what looks wrong in it leads to more."""

    def __init__(self, grouping: Grouping, calls: set[int]) -> None:
        self._grouping, self._survey = grouping, Survey(grouping.user)
        self._joins = origins(grouping.plain, calls)
        self._ends = {x: self._survey.ends(x) for joins in self._joins for x in joins.links}
        tables = [x for joins in self._joins for x in joins.leaves if isinstance(x.node, exp.Table)]
        self._tables = [leaf for leaf in tables if leaf.stands_alone]
        self._ids = {id(leaf.node): self._survey.ids(leaf) for leaf in self._tables}
        self._unknown = [
            (test, self._survey.ask(_unknown_rows(select, test)))
            for joins in self._joins
            for select in joins.selects
            for test in _exclusions(select)
        ]

    def find(self) -> list[Fault]:
        """In the order in which their corrections apply."""
        return [*self._duplicates(), *self._nulls(), *self._unmatched(), *self._repeats()]

    def _ends_of(self, link: Link) -> dict[Leaf, End]:
        if link not in self._ends:  # as another view of the same joins has asked
            self._ends[link] = self._survey.ends(link)
        return self._ends[link]()

    def _duplicates(self) -> Iterator[Fault]:
        suspects = []
        for leaf in self._tables:
            rows, values = self._ids[id(leaf.node)]()
            most = max(values.values(), default=0)
            if max(_FEWEST_ROWS, rows / _MOST_LOADS) <= most < rows:
                key = max(values, key=values.__getitem__)
                suspects.append((leaf, rows, key, most, self._survey.whole_rows(leaf)))
        for leaf, rows, key, most, answer in suspects:
            different, multiples = answer()
            columns, every = self._survey.comparable(leaf), self._survey.kinds(leaf)
            # Rows that repeat by nature do so any number of times.
            if different < rows and most >= 0.99 * different and multiples <= 3 and len(every) > 1:
                facts = {"table": leaf.name, "column": key, "rows": rows - different, "of": rows}
                listed = None if len(columns) == len(every) else columns
                fix = partial(corrections.without_duplicates, columns=listed)
                yield Fault("duplicates", facts, _at(leaf.node, fix))

    def _nulls(self) -> Iterator[Fault]:
        for test, answer in self._unknown:
            if rows := answer()[0]:
                facts = {"condition": self._grouping.text(_as_written(test)), "rows": rows}
                facts["in_list"] = bool(test.find(exp.Query, exp.Null))
                yield Fault("nulls", facts, _at(test, corrections.keeping_nulls))

    def _unmatched(self) -> Iterator[Fault]:
        for joins in self._joins:
            shown = joins.leaves_of(map(joins.resolve, joins.select.expressions))
            for link in (link for link in joins.links if link.is_inner):
                for leaf, own in (ends := self._ends_of(link)).items():
                    look_up = link.other(leaf)
                    beyond = joins.beyond(link, look_up)
                    optional = _sources_to_keep(joins, link, beyond)
                    is_foreign = own.most > 1 >= ends[look_up].most and not leaf.is_optional
                    if not (is_foreign and optional and own.matched_rows < own.rows):
                        continue
                    matched = own.matched_keys / own.keys
                    if min(matched, own.matched_rows / own.rows) < _LOOK_UP:
                        continue  # a join that keeps so little is there to filter
                    is_list = len(self._survey.kinds(look_up)) == len(link.tests)
                    if is_list and look_up not in shown:
                        continue
                    facts = {"table": leaf.name, "other": look_up.name}
                    fix = partial(corrections.keeping_unmatched, optional=optional)
                    yield Fault(
                        "unmatched",
                        facts | {"rows": own.rows - own.matched_rows, "of": own.rows},
                        _at(link.tests[0].parent_select, fix),
                        matched >= _FULL_LOOK_UP or any(x in shown for x in beyond),
                    )

    def _repeats(self) -> Iterator[Fault]:
        finder = Repeats(self._survey, self._ends_of)
        for joins in (x for x in reversed(self._joins) if is_aggregating(x.select)):
            found = list(finder.find(joins))
            wrong = [x for x in found if x.reason != "price_list"]
            for repeat in (x for x in found if x.call not in [y.call for y in wrong]):
                yield Fault("price_list", self._facts(repeat), places=places(repeat.call))
            clear = [x for x in wrong if x.reason != "unclear"]
            if repeats := clear or wrong:
                yield Fault(
                    "repeats",
                    {"calls": [self._facts(x) for x in repeats]},
                    self._once(joins.select, repeats),
                    bool(clear),
                    {place for x in repeats for place in places(x.call)},
                )

    def _facts(self, repeat: Repeat) -> dict[str, Any]:
        return {
            "call": repeat.call.meta.get("title"),
            "table": repeat.owners[-1].name,
            "other": repeat.by.name,
            "reason": repeat.reason,
            "each": repeat.each,
        }

    def _once(self, select: exp.Select, repeats: list[Repeat]) -> Callable[[Expr], None]:
        owners = {pin(leaf.node): leaf for repeat in repeats for leaf in repeat.owners}
        by_call: dict[Expr, list[int]] = defaultdict(list)
        for repeat in repeats:
            by_call[repeat.call.copy()] += [pin(leaf.node) for leaf in repeat.owners]
        keys = {number: self._key(leaf) for number, leaf in owners.items()}
        has_nulls = any(
            leaf.is_optional or leaf.node.find_ancestor(exp.Union) for leaf in owners.values()
        )
        home = pin(select)

        def correct(tree: Expr) -> None:
            own = pinned(tree, home)
            ids = {n: corrections.row_identity(pinned(tree, n), *keys[n], own) for n in owners}
            calls = defaultdict(list)
            for call, numbers in by_call.items():
                calls[tuple(ids[number] for number in numbers)].append(call)
            corrections.once(own, calls, has_nulls)

        return correct

    def _key(self, leaf: Leaf) -> tuple[str | None, str]:
        """A column that is unique, if one is known; and any that can be sorted by."""
        rows, values = self._ids.get(id(leaf.node), lambda: (0, {}))()
        unique = (name for name, count in values.items() if count == rows)
        return next(unique, None), self._survey.comparable(leaf)[0]


def _as_written(test: Expr) -> Expr:
    """Briefly, without the names of tables or the text of a subquery."""
    brief = test.copy()
    for query in list(brief.find_all(exp.Subquery)):
        query.set("this", exp.var("SELECT ..."))
    for column in brief.find_all(exp.Column):
        column.set("table", None)
    if isinstance(brief, exp.Not) and isinstance(listed := brief.this, exp.In):
        listed.set("this", exp.var(f"{listed.this.sql()} NOT"))
        return listed
    return brief


def _at(node: Expr, change: Callable[[Expr], None]) -> Callable[[Expr], None]:
    number = pin(node)
    return lambda tree: change(pinned(tree, number))


def _sources_to_keep(joins: Joins, link: Link, beyond: list[Leaf]) -> list[str]:
    """The sources to LEFT JOIN, if they hold those leaves alone and nothing filters them."""
    select = link.tests[0].parent_select
    sides = {join.side for join in select.args.get("joins") or ()}
    if set(link.keys) <= set(beyond) or sides & {"RIGHT", "FULL"}:
        return []
    if any(x.is_tested or not isinstance(x.node, exp.Table) for x in beyond):
        return []
    names = []
    for source in (x for x in sources(select) if not x.parent.args.get("side")):
        inside = [x in beyond for x in joins.leaves if any(x.node is y for y in source.walk())]
        if any(inside) and not all(inside):
            return []
        names += [source.alias] * any(inside)
    return names


def _exclusions(select: exp.Select) -> Iterator[Expr]:
    """The conditions that leave out some named values, and with them every NULL."""
    clauses = [join.args.get("on") for join in select.args.get("joins") or () if not join.side]
    for call in calls_in(select):
        clauses += [
            node.this for node in call.find_all(exp.If, exp.Where) if node.parent_select is select
        ]
    for test in (x for part in [select.args.get("where"), *clauses] for x in conjuncts(part)):
        inner = test.this.unnest() if isinstance(test, exp.Not) else None
        if isinstance(inner, exp.In) and not isinstance(inner.this, exp.Tuple):
            yield test
        elif pair := test if isinstance(test, exp.NEQ) else isinstance(inner, exp.EQ) and inner:
            constants = [x for x in (pair.left, pair.right) if not x.find(exp.Column, exp.Query)]
            # Whoever leaves out blanks and zeros wants no NULLs either.
            if len(constants) == 1 and constants[0].sql() not in ("''", "0"):
                yield test


def _unknown_rows(select: exp.Select, test: Expr) -> exp.Select:
    """Counts the rows that pass all but the test, and for which that is neither true nor false."""
    number, rows = pin(test), over_rows(select, [sql.fill("COUNT(*)")])
    unknown = sql.fill("($test) IS NULL", test=test)
    if test.find_ancestor(exp.AggFunc, exp.Filter, exp.Select) is not select:
        return rows.where(unknown)
    pinned(rows, number).replace(unknown)
    return rows
