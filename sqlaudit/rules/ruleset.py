"""The rules of a table together: which cells they accuse, and which they confirm."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from sqlaudit.rules.lookups import Lookup
from sqlaudit.rules.numerals import Numeral
from sqlaudit.rules.ranges import Range
from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.spellings import Spelling
from sqlaudit.rules.values import Batch, Columns

# Where several accuse one cell, the first that has its right value gives the reason.
KINDS: dict[str, type[Rule]] = {kind.kind: kind for kind in (Lookup, Numeral, Spelling, Range)}


class Rules(list[Rule]):
    def suspects(self, batch: Batch) -> list[Suspect]:
        """The cells that are probably wrong, by row."""
        columns = Columns(batch)
        breaks = defaultdict(list)
        for rule in self:
            for cells in rule.accuse(columns):
                breaks[cells[0].row].append(cells)
        accused = {cell.column for row in breaks.values() for cells in row for cell in cells}
        confirmed = {name: self._confirmed(columns, name) for name in accused}
        return [cell for row in sorted(breaks) for cell in _blame(breaks[row], confirmed)]

    def confirmed(self, batch: Batch, column: str) -> np.ndarray:
        """The rows in which a rule settles that column's value, and the value is right."""
        return self._confirmed(Columns(batch), column)

    def _confirmed(self, columns: Columns, name: str) -> np.ndarray:
        return sum((rule.confirms(columns, name) for rule in self), np.zeros(columns.rows, bool))

    def saved(self) -> list[dict[str, Any]]:
        return [
            {"kind": rule.kind} | dict(zip(rule.saved_as, _parts(rule), strict=True))
            for rule in self
        ]

    @classmethod
    def load(cls, saved: list[dict[str, Any]]) -> "Rules":
        kinds = ((KINDS[parts["kind"]], parts) for parts in saved)
        return cls(kind(*(parts[name] for name in kind.saved_as)) for kind, parts in kinds)


def learn_rules(sample: Batch, kinds: Collection[str] = KINDS) -> Rules:
    """The rules of a table, from all of it or a random sample."""
    columns = Columns(sample)
    return Rules(rule for kind in kinds for rule in KINDS[kind].learn(columns))


def _parts(rule: Any) -> list[Any]:
    return [getattr(rule, field.name) for field in fields(rule)]


def _blame(breaks: list[list[Suspect]], confirmed: dict[str, np.ndarray]) -> Iterator[Suspect]:
    """A few cells that account for all of a row's broken rules: first the one that most share."""
    breaks = [[cell for cell in cells if not confirmed[cell.column][cell.row]] for cells in breaks]
    while breaks := [cells for cells in breaks if cells]:
        shared = Counter(cell.column for cells in breaks for cell in cells)
        likeliest = Counter(cells[0].column for cells in breaks)
        name = max(shared, key=lambda n: (shared[n], likeliest[n]))
        said = [cell for cells in breaks for cell in cells if cell.column == name]
        repairs = (cell for cell in said if cell.expected is not None)
        yield next(repairs, min(said, key=lambda cell: len(cell.context)))
        breaks = [cells for cells in breaks if all(cell.column != name for cell in cells)]
