"""The queries that let a user see a finding for themselves, in their own terms and dialect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from sqlaudit.audits.critique.result_groups import Group
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import Attribute
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.formula import unrounded
from sqlaudit.queries.grouping import Output

_WIDTH = 76
_CLAUSE = re.compile(r" *(SELECT|FROM|WHERE|GROUP BY|HAVING|ORDER BY|([A-Z]+ )*JOIN|\) AS \w+$)")

_SAME_MIX = """
SELECT $keys, SUM($value * $mix) / SUM($mix) AS $value_name FROM (
  SELECT $keys, $value, SUM($base) OVER (PARTITION BY $strata) AS $mix_name,
    COUNT(*) OVER (PARTITION BY $strata) AS $sides_name
  FROM $cells AS cells WHERE $value IS NOT NULL AND $base > 0
) AS mixed
WHERE $sides = 2 GROUP BY $keys
"""


@dataclass(frozen=True)
class Evidence:
    """Queries on the rows of some sides."""

    subject: Subject
    sides: Sequence[Group]

    @cached_property
    def among(self) -> Expr | None:
        """The condition for the rows that count; None if the query has no other rows."""
        conditions = [
            x
            for x in (
                self._sides,
                self.subject.counted and sql.operand(self.subject.counted.copy()),
            )
            if x
        ]
        return sql.all_of(conditions) if conditions else None

    @property
    def _sides(self) -> Expr | None:
        subject = self.subject
        cuts = map(subject.grouping.select.args.get, ("having", "qualify", "limit", "offset"))
        if len(self.sides) == len(subject.groups) and not any(cuts):
            return None
        values = [side.key[0] for side in self.sides]
        [key, *others] = subject.grouping.keys
        if not others and None not in values:
            return sql.fill("$x IN ($values)", x=key.expression, values=[*map(sql.literal, values)])
        return exp.Paren(this=exp.or_(*(side.condition(subject.grouping) for side in self.sides)))

    @cached_property
    def _value(self) -> Output:
        return Output(self.subject.aggregate.name, self.subject.aggregate.written)

    @cached_property
    def _unrounded(self) -> Output:
        return Output(self._value.name, unrounded(self._value.expression))

    @cached_property
    def _size(self) -> Output:
        grouping, weight = self.subject.grouping, self.subject.weight
        total = (
            exp.Sum(this=grouping.columns[weight].copy()) if weight else exp.Count(this=exp.Star())
        )
        return Output(self._free("size"), total)

    def _free(self, name: str) -> str:
        return self.subject.grouping.alias(name + "_" * (name == self._value.name.casefold()))

    def _grouped(
        self, values: list[Output], by: Sequence[Output] = (), where: Expr = None
    ) -> exp.Select:
        grouping = self.subject.grouping
        keys = [*by, *grouping.keys]
        query = grouping.rows(*(item.selected for item in [*keys, *values]), where=self.among)
        return query.where(where).group_by(*map(sql.literal, range(1, len(keys) + 1)))

    def _text(self, query: Expr) -> str:
        """A clause to a line, where that fits."""
        text = self.subject.grouping.text(query)
        if "\n" in text:  # inside a string, where it must stay as it is
            return text
        first, *rest = self.subject.grouping.text(query, pretty=True).split("\n")
        lines = [first]
        for line in rest:
            tight = lines[-1].endswith("(") or line.lstrip().startswith(")")
            joined = lines[-1] + " " * (not tight) + line.lstrip()
            if _CLAUSE.match(line) or len(joined) > _WIDTH:
                lines.append(line)
            else:
                lines[-1] = joined
        return "\n".join(lines)

    def plain(self, where: Expr = None, per_row: bool = False) -> str:
        """The aggregate for each side, on the rows that meet a condition over the source."""
        each = sql.fill("$x / $n", x=self._unrounded.expression, n=self._size.expression)
        values = [self._value, self._size, *[Output(self._free("per_row"), each)] * per_row]
        return self._text(self._grouped(values, where=where and self.subject.as_written(where)))

    def segment(self, where: Expr) -> str:
        """The same without the query's rounding, which may leave nothing of a few rows' value."""
        condition = self.subject.as_written(where)
        return self._text(self._grouped([self._unrounded, self._size], where=condition))

    def around_condition(self) -> list[str]:
        """The text of `plain` on one line, before and after a condition that includes `among`."""
        grouping, marker = self.subject.grouping, sql.column(self._free("sqlaudit_condition"))
        query = self._grouped([self._value, self._size])
        query.set("where", grouping.rows(where=marker).args["where"])
        return grouping.text(query).rsplit(grouping.text(marker), 1)

    def strata(self, attributes: Sequence[Attribute]) -> str:
        """The aggregate for each side, in each stratum."""
        query = self._grouped([self._unrounded, self._size], [*map(self._stratum, attributes)])
        return self._text(query.order_by(*query.args["group"].expressions))

    def same_mix(self, attributes: Sequence[Attribute]) -> str:
        """Each side's aggregate over the strata that have both, weighted alike."""
        strata, per = [*map(self._stratum, attributes)], self.subject.aggregate.per
        names = {role: self._free(role) for role in ("value", "base", "mix", "sides")}
        values = [Output(names["value"], self._unrounded.expression), Output(names["base"], per)]
        cells = self._grouped(values, strata)
        shown = _refer_to(cells, [*strata, *self.subject.grouping.keys])
        query = sql.fill(
            _SAME_MIX,
            cells=cells,
            strata=shown[: len(strata)],
            keys=shown[len(strata) :],
            value_name=sql.identifier(self._free("same_mix")),
            **{role: sql.column(name) for role, name in names.items()},
            **{f"{role}_name": sql.identifier(names[role]) for role in ("mix", "sides")},
        )
        return self._text(query)

    def _stratum(self, attribute: Attribute) -> Output:
        written = self.subject.as_written
        if not any(value.is_range for value in attribute.values):
            return Output(attribute.name, written(attribute.expression))
        branches = [
            exp.If(this=written(_up_to_end(attribute, code)), true=sql.literal(str(value.shown)))
            for code, value in enumerate(attribute.values)
            if value.shown is not None
        ]
        return Output(self._free(f"{attribute.name}_range"), exp.Case(ifs=branches))


def _refer_to(query: exp.Select, outputs: Sequence[Output]) -> list[Expr]:
    """The first columns of a subquery, which is given distinct names for them where needed."""
    taken: set[str] = set()
    for item, output in zip(list(query.expressions), outputs, strict=False):
        name = output.name
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        if name != output.name or not isinstance(item, exp.Column | exp.Alias):
            item.replace(sql.named(output.expression, name))
    items = query.expressions[: len(outputs)]
    return [exp.Column(this=(item.args.get("alias") or item.this).copy()) for item in items]


def _up_to_end(attribute: Attribute, code: int) -> Expr:
    """Among the branches of a CASE, in order, a range needs only its upper end."""
    condition = attribute.condition(code)
    return condition.right if isinstance(condition, exp.And) else condition
