"""Reads a query that goes on to join, filter or stack its groups.

The query itself says which groups it keeps, and what it calls them: its result, with the keys of
the groups carried up, is joined to the rows that they were made from.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.profiles.roles import is_named_id
from sqlaudit.queries.calls import calls_in, each_call, value_of, windows_in, with_value
from sqlaudit.queries.grouping import Grouping, Output, has_subtotals
from sqlaudit.queries.lineage import Lane, Lineage
from sqlaudit.queries.nesting import branches
from sqlaudit.queries.qualified import carry, unused_name
from sqlaudit.sources.resolver import UserQuery

_MOST_GROUPS = 100_000
_CUTS = ("having", "qualify", "order", "limit", "offset")


class Tracer:
    """Takes over a qualified query. With `alone`, a figure is traced to one origin only."""

    def __init__(self, user: UserQuery, query: Expr, wanted: str | None, alone: bool) -> None:
        self.user, self.query = user, query
        self.lineage = lineage = Lineage(query, unions=not alone)
        order = query.args["order"].expressions if query.args.get("order") else []
        self.order = [exp.Ordered(**{**x.args, "this": lineage.of(x.this).copy()}) for x in order]
        self.figures = {name: x for name, x in lineage.columns.items() if calls_in(x)}
        self.is_shown = bool(self.figures)
        self.figures = self.figures or self._hidden_figures()
        self.origins = [self._origin(select) for select in lineage.origins]
        self.target = self._target(wanted)
        lanes = self.lineage.lanes(self.figures[self.target]) if self.target else []
        grouped = [lane for lane in lanes if len(lane) > 1 or self.origins[lane[0]].keys]
        self.lanes = [self._finest(lane) for lane in (grouped or lanes)[: 1 if alone else None]]

    def _hidden_figures(self) -> dict[str, Expr]:
        """The aggregates by which a result that shows none is sorted or filtered."""
        where = self.query.args.get("where")
        used = [term.this for term in self.order] + ([self.lineage.of(where)] if where else [])
        return {call.meta["title"]: call for x in used for call in calls_in(x)}

    def _origin(self, select: exp.Select) -> Grouping:
        uncut = select.copy()
        for clause in _CUTS:
            uncut.set(clause, None)
        return Grouping.of(self.user, uncut)

    def _target(self, wanted: str | None) -> str | None:
        """The figure that decides which rows are read: named, sorted by, or else a ratio."""

        def rank(name: str) -> tuple:
            value = self.figures[name]
            is_ordered = any(term.this == value for term in self.order[:1])
            is_wanted = name.casefold() == str(wanted).casefold()
            return not is_wanted, bool(windows_in(value)), not is_ordered, not value.find(exp.Div)

        return min(self.figures, key=rank, default=None)

    def _finest(self, lane: Lane) -> Lane:
        """Without the branches of a UNION that are subtotals of another."""

        def is_subtotal(coarse: Grouping, fine: Grouping) -> bool:
            keys = [{key.expression for key in x.keys} for x in (coarse, fine)]
            return keys[0] < keys[1] and coarse.rows() == fine.rows()

        every = [self.origins[i] for i in lane]
        return tuple(i for i in lane if not any(is_subtotal(self.origins[i], x) for x in every))

    def read(self) -> Grouping | None:
        if not self.lanes:
            return None
        labels = [
            name
            for name, value in self.lineage.columns.items()
            if not calls_in(value) and not self._is_window(name)
        ]
        marks = [self._carry_keys(lane) for lane in self.lanes]
        hidden = [name for names in marks for name in names]
        for lifted in dict.fromkeys([self._is_top(), False]):
            kept = self._kept(marks, lifted)
            rows = self._fetch(kept([*labels, *hidden], distinct=False).limit(_MOST_GROUPS + 1))
            count = len(rows[hidden[0]])
            if count <= _MOST_GROUPS and (not lifted or _size(rows, hidden) == count):
                break
        if count > _MOST_GROUPS:
            raise LimitError(
                f"The query has over {_MOST_GROUPS:,} groups, which is the limit. "
                "Narrow it with WHERE, HAVING or LIMIT."
            )
        if any(_is_shared(rows, names, hidden) for names in marks):
            raise AuditError("The aggregates of its figure are grouped by different keys.")
        names = _identifying(rows, labels, hidden) or {
            name: title for name, title in self._titles(marks).items() if len(set(rows[name])) > 1
        }
        grouping = self._joined(kept(list(dict.fromkeys([*names, *hidden]))), names, marks, rows)
        return self._finished(grouping, lifted)

    def _is_window(self, name: str) -> bool:
        aliases = [x for x in self.query.find_all(exp.Alias) if x.alias == name]
        return any(windows_in(alias) for alias in aliases)

    def _carry_keys(self, lane: Lane) -> list[str]:
        """Gives the result a column for the origin of each row, and one for each of its keys."""
        names: list[str] = []
        for i in lane:
            select, keys = self.lineage.origins[i], [k.expression for k in self.origins[i].keys]
            origin = sql.literal(i)
            if has_subtotals(select):
                levels = sql.total(exp.Grouping(expressions=[key.copy()]) for key in keys)
                origin = sql.fill("CASE WHEN $levels = 0 THEN $i END", levels=levels, i=i)
            for position, value in enumerate([origin, *keys]):
                if position == len(names):
                    names.append(unused_name(self.query, "key" if position else "origin"))
                carry(value, select, names[position])
        return names

    def _titles(self, marks: list[list[str]]) -> dict[str, str]:
        """Names for groups that the result's own columns do not tell apart."""
        widest = max((self.origins[i].keys for i in self.lanes[0]), key=len)
        return dict(zip(marks[0], ["branch", *(key.name for key in widest)], strict=True))

    def _is_top(self) -> bool:
        """Whether the LIMIT can follow our own grouping, so that the next group is known too."""
        subtotals = any(map(has_subtotals, self.lineage.origins))
        is_cut = self.query.args.get("limit") and not any(
            map(self.query.args.get, ("offset", "distinct"))
        )
        by_figures = self.order and all(self._is_traced(term.this) for term in self.order)
        return bool(is_cut and by_figures and not subtotals and len(self.lanes[0]) == 1)

    def _kept(self, marks: list[list[str]], lifted: bool) -> Any:
        result = self.query.copy()
        if lifted or not any(map(result.args.get, ("limit", "offset", "distinct"))):
            result.set("order", None)
            result.set("limit", None)
        elif isinstance(result, exp.Select):  # so that every statement sees the same groups
            result.order_by(*(sql.column(name) for names in marks for name in names), copy=False)
        traced = sql.all_of(
            sql.fill("$x IN ($lane)", x=sql.column(names[0]), lane=[*map(sql.literal, lane)])
            for names, lane in zip(marks, self.lanes, strict=True)
        )
        if len(marks) > 1 and self.is_shown:  # an outer join may lack a lane, and have a figure
            figure = next(x.args["alias"] for x in result.selects if x.alias == self.target)
            traced = sql.fill("$x IS NOT NULL", x=exp.Column(this=figure.copy()))
        spelled = {item.alias: item.args.get("alias") for item in result.selects}

        def kept(names: Sequence[str], distinct: bool = True) -> exp.Select:
            columns = [exp.Column(this=spelled[name].copy()) for name in names]
            select = sql.select(map(sql.named, columns, names), result.copy(), traced.copy())
            return select.distinct(distinct=distinct)

        return kept

    def _fetch(self, query: exp.Select) -> dict[str, list]:
        """Text in one case, since some engines group it so."""
        found = self.user.engine.fetch(self.user.runnable(query))
        return {
            name: [_comparable(x) for x in values.to_pylist()]
            for name, values in zip(query.named_selects, found.columns, strict=True)
        }

    def _joined(
        self, kept: exp.Select, names: dict[str, str], marks: list[list[str]], rows: dict[str, list]
    ) -> Grouping:
        """Each origin's rows with the labels of their group, stacked if there are several."""
        table = unused_name(self.query, "kept_groups")
        aliases = {name: unused_name(self.query, f"label{i}") for i, name in enumerate(names, 1)}
        hidden = [name for lane in marks for name in lane]
        values = {x.alias: x.this for x in kept.expressions}
        selected = [*(sql.named(values[n], aliases[n]) for n in names), *map(values.get, hidden)]
        kept.set("expressions", [x.copy() for x in selected])  # type: ignore[union-attr]

        def column(name: str) -> Expr:
            return exp.Column(this=sql.identifier(name), table=sql.identifier(table))

        keys = [Output(title, column(aliases[name])) for name, title in names.items()]
        parts = {}
        for lane, (origin, *carried) in zip(self.lanes, marks, strict=True):
            for i in lane:
                tests = [sql.fill("$x = $i", x=column(origin), i=i)] * (set(rows[origin]) != {i})
                for key, name in zip(self.origins[i].keys, carried, strict=False):
                    same = exp.NullSafeEQ if None in rows[name] else exp.EQ
                    value = sql.operand(key.expression.copy())
                    tests.append(same(this=value, expression=column(name)))
                select = self.origins[i].select.where(*tests)
                select.append("joins", exp.Join(this=sql.table(table)))
                parts[i] = replace(self.origins[i], select=select, keys=keys)
        grouping = self._stacked(parts) if len(parts) > 1 else parts.popitem()[1]
        cte = exp.CTE(this=kept, alias=exp.TableAlias(this=sql.identifier(table)))
        grouping.select.set("with_", exp.With(expressions=[cte]))
        return grouping

    def _stacked(self, parts: dict[int, Grouping]) -> Grouping:
        """One table of all their rows: the columns that they share, and each value aggregated."""
        first, *others = (self._types(self.origins[i]) for i in parts)
        shared = [name for name in first if all(x.get(name) == first[name] for x in others)]
        traced = [x for x in self.figures.values() if self._is_traced(x)]
        calls = {self._value_name(call): call for x in traced for call in calls_in(x)}
        selects = []
        for i, part in parts.items():
            columns = [key.expression for key in part.keys]
            columns += [sql.named(part.columns[name], name) for name in shared]
            for name, call in calls.items():
                own = self.lineage.variants(call).get(i)
                columns.append(sql.named(value_of(own) if own else exp.Null(), name))
            selects.append(part.rows(*columns))
        keys = [Output(key.name, sql.column(key.expression.name)) for key in part.keys]
        select = sql.select([], sql.union_all(selects))
        columns_ = {name: sql.column(name) for name in shared}
        return replace(part, select=select, keys=keys, columns=columns_)

    def _types(self, origin: Grouping) -> dict[str, Any]:
        columns = [sql.named(x, f"x{i}") for i, x in enumerate(origin.columns.values())]
        return dict(zip(origin.columns, origin.types(origin.rows(*columns)), strict=True))

    def _value_name(self, call: Expr) -> str:
        return unused_name(self.query, f"value{call.meta['variants'] + 1}")

    def _is_read(self, call: Expr) -> bool:
        return any(set(lane) <= set(self.lineage.variants(call)) for lane in self.lanes)

    def _is_constant(self, call: Expr) -> bool:
        [origin, *others] = self.lineage.variants(call)
        return not (others or self.origins[origin].keys or self._is_read(call))

    def _is_traced(self, value: Expr) -> bool:
        """Whether any part of it is computed from the rows that are read."""
        calls = [call for call in calls_in(value) if not self._is_constant(call)]
        lanes = {tuple(self.lineage.variants(call)) for call in calls if self._is_read(call)}
        return len(lanes) == len(self.lanes)

    def _over_rows(self, value: Expr) -> Expr:
        def written(call: Expr) -> Expr:
            origin = next(iter(self.lineage.variants(call)))
            if self._is_constant(call):  # such as a grand total
                return exp.Subquery(this=self.origins[origin].rows(call))
            if not self._is_read(call):
                return sql.column(call.meta["title"])
            if len(self.lanes) == len(self.lanes[0]) == 1:
                return self.lineage.variants(call)[self.lanes[0][0]].copy()
            return with_value(call, sql.column(self._value_name(call)))

        return each_call(value, written)

    def _finished(self, grouping: Grouping, lifted: bool) -> Grouping:
        outputs = [
            Output(name, self._over_rows(value), is_whole=not windows_in(value))
            for name, value in self.figures.items()
            if self._is_traced(value)
        ]
        terms = [
            exp.Ordered(**{**term.args, "this": self._over_rows(term.this)})
            for term in self.order[: None if lifted else 1]
            if self._is_traced(term.this) and not windows_in(term.this)
        ]
        select, keys = grouping.select, [key.expression.copy() for key in grouping.keys]
        select.set("group", exp.Group(expressions=keys) if keys else None)
        select.set("order", exp.Order(expressions=terms) if terms else None)
        select.set("limit", self.query.args["limit"].copy() if lifted else None)
        stacked = {i for lane in self.lanes for i in lane}
        reading = {
            "unshown": not self.is_shown,
            "subtotals": any(has_subtotals(self.lineage.origins[i]) for i in stacked),
            "branches_left": self._branches_left(),
            "elsewhere": [name for name in self.figures if name not in [x.name for x in outputs]],
        }
        return replace(grouping, outputs=outputs, reading=reading)

    def _branches_left(self) -> bool:
        """Whether the figure comes through a UNION with branches that are not read."""
        lane = self.lanes[0]
        union = self.lineage.origins[lane[0]].find_ancestor(exp.Union)
        while union and isinstance(union.parent, exp.Union):
            union = union.parent
        return bool(union) and len(branches(union)) > len(lane)


def _comparable(value: Any) -> Any:
    if isinstance(value, list | dict):
        return repr(value)
    return value.casefold().rstrip() if isinstance(value, str) else value


def _size(rows: dict[str, list], names: Sequence[str]) -> int:
    return len(set(zip(*(rows[name] for name in names), strict=True)))


def _is_shared(rows: dict[str, list], lane: list[str], every: list[str]) -> bool:
    """Whether a group of one lane goes with several of the others' groups."""
    present = [i for i, origin in enumerate(rows[lane[0]]) if origin is not None]
    own = {name: [rows[name][i] for i in present] for name in every}
    return _size(own, lane) < _size(own, every)


def _identifying(rows: dict[str, list], labels: list[str], keys: list[str]) -> dict[str, str]:
    """The fewest first columns that tell the groups apart; a name, in place of a number."""
    texts = [name for name in labels if all(isinstance(x, str) for x in rows[name])]
    options = [labels[:end] for end in range(1, len(labels) + 1)]
    if labels and all(isinstance(x, int) for x in rows[labels[0]]) and is_named_id(labels[0]):
        options = [texts[:1], texts[:2], *options]
    fitting = (x for x in options if x and _size(rows, x) == _size(rows, [*x, *keys]))
    return {name: name for name in next(fitting, [])}
