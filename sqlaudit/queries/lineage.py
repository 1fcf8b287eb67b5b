"""What each column of a query is in terms of the aggregates that it is computed from."""

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import calls_in, each_call, own_nodes, with_value
from sqlaudit.queries.nesting import branches, is_aggregating, sources

_SERIES = (exp.GenerateSeries, exp.Explode)
"""What makes labels from aggregates, such as a calendar from the first date to the last."""

Lane = tuple[int, ...]
"""The origins that a call stands for: one, or one for each branch of a UNION."""


class Lineage:
    """Of a qualified query. An origin is a SELECT that aggregates, known by its position here."""

    def __init__(self, query: Expr, unions: bool = True) -> None:
        self.origins: list[exp.Select] = []
        self._variants: list[dict[int, Expr]] = []
        self._unions = unions
        self._sources: dict[str, dict[str, Expr]] = {}
        self.columns = self._trace(query)

    def variants(self, call: Expr) -> dict[int, Expr]:
        """A traced call as each of its origins writes it."""
        return self._variants[call.meta["variants"]]

    def lanes(self, traced: Expr) -> list[Lane]:
        return list(dict.fromkeys(tuple(self.variants(call)) for call in calls_in(traced)))

    def of(self, value: Expr) -> Expr:
        """A value of the outermost ORDER BY or WHERE."""
        if isinstance(value, exp.Column) and not value.table and value.name in self.columns:
            return self.columns[value.name]
        if calls_in(value):
            return each_call(value, lambda call: self._called({0: call}))
        return _substituted(value, self._sources)

    def _trace(self, query: Expr) -> dict[str, Expr]:
        first, *others = branches(query)
        if others:
            return self._stacked([self._trace(branch) for branch in [first, *others]])
        if not isinstance(first, exp.Select):
            return {}
        if is_aggregating(first):
            origin = len(self.origins)
            self.origins.append(first)
            return {
                item.alias_or_name: exp.Null()
                if item.find(*_SERIES)
                else each_call(item.unalias(), lambda x: self._called({origin: x}))
                for item in first.expressions
            }
        subqueries = [x for x in sources(first) if isinstance(x, exp.Subquery)]
        self._sources = (
            {} if first.args.get("group") else {x.alias: self._trace(x) for x in subqueries}
        )
        return {
            item.alias_or_name: _substituted(item.unalias(), self._sources)
            for item in first.expressions
        }

    def _called(self, variants: dict[int, Expr]) -> Expr:
        call = next(iter(variants.values())).copy()
        places = [place for other in variants.values() for place in other.meta.get("places", ())]
        call.meta.update(variants=len(self._variants), places=tuple(places))
        self._variants.append(variants)
        return call

    def _stacked(self, parts: list[dict[str, Expr]]) -> dict[str, Expr]:
        """A UNION's column stands for all the branches that compute it as the first one does."""
        columns = {}
        for name, *values in zip(parts[0], *(part.values() for part in parts), strict=False):
            first = next((x for x in values if calls_in(x)), sql.column(name))
            alike = [x for x in values if _form(x) == _form(first)] if self._unions else [first]
            merged = (
                {origin: x for call in calls for origin, x in self.variants(call).items()}
                for calls in zip(*map(calls_in, alike), strict=True)
            )
            columns[name] = each_call(first, lambda _, merged=merged: self._called(next(merged)))  # type: ignore[misc]
        return columns


def _form(traced: Expr) -> Expr:
    return each_call(traced, lambda call: with_value(call, sql.column("x")))


def _substituted(value: Expr, sources: dict[str, dict[str, Expr]]) -> Expr:
    """With each column that comes from aggregates replaced by how it does."""
    holder = exp.Paren(this=value.copy())
    for column in [node for node in own_nodes(holder) if isinstance(node, exp.Column)]:
        inner = sources.get(column.table, {}).get(column.name)
        if inner and calls_in(inner):
            column.replace(inner.copy() if column.parent is holder else sql.operand(inner.copy()))
    return holder.this.pop()
