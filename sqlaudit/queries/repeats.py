"""Which calls a join feeds the same row more than once, and whether that looks meant."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import argument_of, calls_in, split, value_of
from sqlaudit.queries.joins import Joins, Leaf, Link
from sqlaudit.queries.nesting import branches
from sqlaudit.queries.probes import Children, End, Survey

Reason = Literal["many_to_many", "tracks", "few_children", "unclear", "price_list"]

FEW_CHILDREN = 10
_ROWS_PER_USE = 20
_PRICE = re.compile(r"(?!.*total).*price", re.IGNORECASE)
_UNMOVED = (exp.Min, exp.Max, exp.AnyValue, exp.LogicalAnd, exp.LogicalOr, exp.ApproxDistinct)


@dataclass(frozen=True)
class Repeat:
    call: Expr
    owners: tuple[Leaf, ...]
    """The rows that it should take once each: the combinations of these leaves' rows."""
    by: Leaf
    reason: Reason
    each: float | None = None
    """For a parent, its mean number of children."""


class Repeats:
    def __init__(self, survey: Survey, ends: Callable[[Link], dict[Leaf, End]]) -> None:
        self._survey, self._ends = survey, ends
        self._children: dict[tuple, Children] = {}

    def find(self, joins: Joins) -> Iterator[Repeat]:
        for call in dict.fromkeys(calls_in(joins.select)):
            function = split(call)[0]
            if isinstance(function, _UNMOVED) or isinstance(function.this, exp.Distinct):
                continue
            if not isinstance(argument_of(call), exp.Distinct):
                yield from self._of(call, joins, joins.resolve(value_of(call)))

    def _of(self, call: Expr, joins: Joins, value: Expr) -> Iterator[Repeat]:
        owners = joins.leaves_of([value])
        if not all(joins.leaves_of([x]) for x in value.find_all(exp.Column)):
            return
        if len(owners) == 1:
            for inner, own in _in_branches(owners[0], value):
                yield from self._of(call, inner, own)
        if len(joins.leaves) < 2 or not all(leaf.stands_alone for leaf in owners):
            return
        if any(_amounts(value)):
            yield from self._walk(call, joins, owners, value)
        elif owners and _is_share(call):  # which may well be meant as a share of the joined rows
            for found in self._walk(call, joins, owners, None):
                if found.reason != "price_list":
                    yield Repeat(call, found.owners, found.by, "unclear", found.each)
        elif found_ := self._of_rows(call, joins):
            yield found_

    def _of_rows(self, call: Expr, joins: Joins) -> Repeat | None:
        """A count of rows is of the largest table's, if a look-up has a few keys twice."""
        if any(len(self._reach(joins, [leaf])) == len(joins.leaves) for leaf in joins.leaves):
            return None
        for link in joins.links:
            (few, small), (many, large) = sorted(self._ends(link).items(), key=lambda x: x[1].rows)
            if small.most > 1 and large.most > 1 and small.rows <= 2 * small.keys < large.rows / 2:
                return Repeat(call, (many,), few, "unclear")
        return None

    def _reach(self, joins: Joins, owners: list[Leaf], both_ways: bool = False) -> list[Leaf]:
        """The leaves of which the owners' rows have at most one row each."""
        found = list(owners)
        for leaf in found:
            for link in (x for x in joins.links if leaf in x.keys):
                ends, other = self._ends(link), link.other(leaf)
                is_single = ends[other].most <= 1 and not (both_ways and ends[leaf].most > 1)
                if is_single and other not in found:
                    found.append(other)
        return found

    def _walk(
        self, call: Expr, joins: Joins, owners: list[Leaf], value: Expr | None
    ) -> Iterator[Repeat]:
        reached = self._reach(joins, owners)
        if not (rest := [leaf for leaf in joins.leaves if leaf not in reached]):
            return
        steps = [(x, a) for x in joins.links for a in x.keys if a in reached and x.other(a) in rest]
        if not steps:
            if many := [leaf for leaf in rest if not _is_one_row(leaf)]:
                is_tied = not many[0].stands_alone or any(many[0] in x for x in joins.ranges)
                yield Repeat(call, tuple(owners), many[0], "unclear" if is_tied else "many_to_many")
            return
        peers = self._reach(joins, owners, both_ways=True)
        for link, parent in steps:
            child = link.other(parent)
            by_range = any({parent, child} <= leaves for leaves in joins.ranges)
            if parent in peers and (self._ends(link)[parent].most <= 1 or by_range):
                break
        else:
            yield Repeat(call, tuple(owners), child, "many_to_many")
            return
        is_counted = isinstance(split(call)[0], exp.Count)
        own = value if owners == [parent] and not is_counted else None
        if (link, parent, own) not in self._children:
            self._children[link, parent, own] = self._survey.children(link, parent, own)
        children = self._children[link, parent, own]
        names = [column.name for column in _amounts(own)] if own else []
        reason = _reason(children, any(map(_PRICE.fullmatch, names)))
        yield Repeat(call, tuple(owners), child, reason, children.each)
        if reason == "price_list":
            yield from self._walk(call, joins, [*owners, child], value)


def _reason(children: Children, is_named_price: bool) -> Reason:
    """A total grows with its children; a price is like each of them, or is used many times."""
    value, count, sums = children.value, children.count, children.sums
    known = np.isfinite(value)
    if known.sum() > 1 and value.any():
        if any(np.allclose(value[known], x[known], rtol=0.005) for x in sums):
            return "tracks"
        total = max(_correlation(value, x) for x in [count, *sums])
        mean = max((_correlation(value, x / count) for x in sums), default=0)
        if mean > max(total, 0.8):
            return "price_list"
        if total > max(mean, 0.3):
            return "tracks"
    if children.each < FEW_CHILDREN:
        return "unclear" if is_named_price else "few_children"
    is_small = children.parents <= _ROWS_PER_USE * children.each
    return "price_list" if is_small or is_named_price else "unclear"


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    """0 unless it is four standard errors above that."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < 5 or not (np.ptp(x) and np.ptp(y)):
        return 0.0
    found = float(np.corrcoef(x, y)[0, 1])
    return found if np.arctanh(np.clip(found, 0, 1 - 1e-9)) * (len(x) - 3) ** 0.5 > 4 else 0.0


def _amounts(value: Expr) -> list[exp.Column]:
    """The columns that give a value its size, and do not just choose among constants."""
    nodes = value.walk(
        prune=lambda x: isinstance(x, exp.Predicate) or (x.parent is not None and _is_test(x))
    )
    return [x for x in nodes if isinstance(x, exp.Column) and not _is_test(x)]


def _is_test(node: Expr) -> bool:
    return isinstance(node.parent, exp.If | exp.Case) and node.arg_key == "this"


def _is_share(call: Expr) -> bool:
    return isinstance(split(call)[0], exp.Avg) or bool(call.find_ancestor(exp.Div))


def _is_one_row(leaf: Leaf) -> bool:
    inner = leaf.node.unnest()
    if not isinstance(inner, exp.Select) or inner.args.get("group"):
        return False
    return bool(calls_in(inner)) or not inner.args.get("from_")


def _in_branches(leaf: Leaf, value: Expr) -> Iterator[tuple[Joins, Expr]]:
    """The value in each SELECT whose rows a leaf passes on: by UNION ALL, or with windows."""
    if not isinstance(leaf.node, exp.Subquery):
        return
    parts = branches(leaf.node)
    if any(isinstance(x.parent, exp.Union) and x.parent.args.get("distinct") for x in parts):
        return
    names = parts[0].named_selects if isinstance(parts[0], exp.Select) else []
    for part in parts:
        if not isinstance(part, exp.Select) or calls_in(part) or part.is_star:
            continue
        if any(map(part.args.get, ("group", "distinct", "limit", "with_"))):
            continue
        own = dict(zip(names, (item.unalias() for item in part.selects), strict=False))
        inner = value.transform(
            lambda x, own=own: sql.operand(own[x.name].copy()) if isinstance(x, exp.Column) else x
        )
        if not inner.find(exp.Window):
            yield (joins := Joins(part)), joins.resolve(inner)
