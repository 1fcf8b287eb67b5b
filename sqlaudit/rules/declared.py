"""Rules that only a table's owner knows: predicates, look-ups and references to another table.

Each is bound to the rows that it was declared for. A batch brings what the engine computed for it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.rules import majority, terms
from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.values import MISSING, Columns
from sqlaudit.sources.queries import parse_expression
from sqlaudit.sources.source import Source

_NAME = r"""(?:"[^"]+"|`[^`]+`|[^"`'(),=<>]+?)"""
_NAMES = rf"{_NAME}(?:\s*,\s*{_NAME})*"
_LOOKUP = re.compile(rf"({_NAMES})\s*->\s*({_NAMES})")
_REFERENCE = re.compile(rf"""({_NAME})\s+in\s+([^\s(].*)\.("[^"]+"|`[^`]+`|[^."`)]+)""", re.I)


@dataclass(frozen=True)
class Declared(Rule):
    """A row breaks it if `computed` is among the `offending` texts."""

    declared = firm = True

    text: str  # as the user wrote it
    named: tuple[str, ...]
    computed: Expr
    offending: dict[str, dict[str, Any]]  # with the facts of each
    condition: Expr
    standing: Expr  # the predicate, which also holds for rows to come
    readings: dict[str, Expr]  # of the source that it was declared for

    @property
    def columns(self) -> tuple[str, ...]:
        return self.named

    @property
    def input(self) -> str:
        """The name that `computed` has in a batch."""
        return f"rule {self.text} for {self.named[0]}"

    @property
    def blamable(self) -> tuple[str, ...]:
        return self.named if self.kind == "predicate" else self.named[:1]

    def holds(self, source: Source) -> Expr:
        return self.over(source, self.standing)

    def violated(self, source: Source) -> Expr:
        return self.over(source, self.condition)

    def over(self, source: Source, tree: Expr) -> Expr:
        """One of its expressions, for the same rows with fewer columns converted."""
        return terms.written(
            tree, {n: x for n, x in self.readings.items() if n not in source.readings}
        )

    def broken(self, batch: Columns) -> np.ndarray:
        return batch[self.input].positions(list(self.offending)) != MISSING

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        found = batch[self.input].positions(list(self.offending))
        all_facts = list(self.offending.values())
        for row in rows.tolist():
            facts = all_facts[found[row]]
            expected = facts["usual"] if facts.get("clear") else None
            yield [
                Suspect(row, name, self.kind, expected, self._others(name), facts)
                for name in self.blamable
            ]

    def _others(self, name: str) -> tuple[str, ...]:
        return tuple(other for other in self.named if other != name)


class Predicate(Declared):
    kind = "predicate"


class DeclaredLookup(Declared):
    kind = "lookup"


class Reference(Declared):
    kind = "reference"


def declare(text: str, source: Source, find_table: Callable[[str], Source]) -> list[Declared]:
    if not isinstance(text, str):
        raise AuditError(f"A rule is text, such as 'end_date >= start_date'; not {text!r}.")
    if parts := _LOOKUP.fullmatch(text.strip()):
        keys, dependents = (_names(source, side) for side in parts.groups())
        return [_lookup(text, source, keys, dependent) for dependent in dependents]
    if parts := _REFERENCE.fullmatch(text.strip()):
        other = find_table(parts[2].strip("'"))
        [name], [key] = _names(source, parts[1]), _names(other, parts[3])
        return [_reference(text, source, name, other, key)]
    return [_predicate(text, source)]


def _names(source: Source, text: str) -> list[str]:
    names = re.findall(r'"[^"]+"|`[^`]+`|[^,\s][^,]*', text)
    return [source.find(name.strip().strip('"`')) for name in names]


def _predicate(text: str, source: Source) -> Predicate:
    tree = parse_expression(text, source.engine.traits.dialect)
    if tree is None or not tree.find(exp.Column):
        raise AuditError(
            f"Cannot read the rule {text!r}. Give a condition on the columns, a look-up such as "
            "'zip -> city', or a reference such as 'customer_id in customers.id'."
        )
    names = [source.find(column.name) for column in tree.find_all(exp.Column, bfs=False)]
    holds = source.expression(text)
    type_ = source.type_of(holds)
    is_test = isinstance(tree.unnest(), exp.Predicate | exp.Connector | exp.Not)
    if not (is_test or pa.types.is_boolean(type_) or pa.types.is_null(type_)):
        raise AuditError(f"The rule {text!r} is not true or false. Compare it with something.")
    broken = sql.fill("NOT $holds", holds=holds)
    named = tuple(dict.fromkeys(names))
    return Predicate(
        text, named, sql.indicator(broken), {"1": {"rule": text}}, broken, holds, source.readings
    )


def _lookup(text: str, source: Source, keys: list[str], dependent: str) -> DeclaredLookup:
    pair = majority.pair(source, keys, dependent)
    found = majority.minorities(source, keys, dependent)
    broken = majority.listed(list(found), pair, majority.outvoted(source, keys, dependent))
    standing = terms.negated(majority.outvoted(terms.as_named(source), keys, dependent))
    return DeclaredLookup(text, (dependent, *keys), pair, found, broken, standing, source.readings)


def _reference(text: str, source: Source, name: str, other: Source, key: str) -> Reference:
    numeric = {source.kind(name), other.kind(key)} <= {"integer", "number"}
    read = terms.cell if numeric or source.kind(name) == other.kind(key) != "text" else terms.text
    written = terms.text(source, name)
    ours: Expr = source.select(sql.named(read(source, name), "k"), sql.named(written, "written"))
    theirs: Expr = other.select(sql.named(read(other, key), "k"))
    engine = source.engine
    if other.engine is not engine:
        engine = source.local
        ours = engine.attach(source.engine.fetch(ours.distinct()))
        theirs = engine.attach(other.engine.fetch(theirs.distinct()))
    orphans = sql.fill(_ORPHANS, ours=ours, theirs=theirs)
    if other.engine is source.engine:
        first = orphans.order_by(sql.column("written")).limit(majority.MOST_OFFENDERS)
        found = engine.fetch(first).column(0).to_pylist()
        among = exp.In(this=sql.operand(written.copy()), query=exp.Subquery(this=orphans))
    else:
        found = engine.fetch(orphans).column(0).to_pylist()
        among = sql.fill("$x IN ($all)", x=written, all=[sql.literal(x) for x in sorted(found)])
    keys = terms.as_named(other).filter(sql.fill("$key IS NOT NULL", key=sql.column(key)))
    listing = exp.Subquery(this=keys.select(read(other, key)))
    standing = exp.In(this=sql.operand(read(source, name)), query=listing)
    offending = {text: {"table": other.name, "key": key} for text in found}
    broken = majority.listed(found, written, among)
    return Reference(text, (name,), written, offending, broken, standing, source.readings)


_ORPHANS = """
SELECT DISTINCT a."written" FROM $ours AS a
LEFT JOIN (SELECT DISTINCT "k" FROM $theirs AS t) AS b ON a."k" = b."k"
WHERE b."k" IS NULL AND a."k" IS NOT NULL
"""
