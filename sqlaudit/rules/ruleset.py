"""The rules of a table together: which cells they accuse, and which they confirm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import fields
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import repairs, terms
from sqlaudit.rules.declared import Declared, declare
from sqlaudit.rules.encodings import Encoding
from sqlaudit.rules.formats import Shape
from sqlaudit.rules.lookups import Lookup
from sqlaudit.rules.nulls import NullTogether
from sqlaudit.rules.numerals import Numeral
from sqlaudit.rules.orders import Order
from sqlaudit.rules.placeholders import Placeholder
from sqlaudit.rules.products import Product
from sqlaudit.rules.ranges import Range
from sqlaudit.rules.rule import Rule, Suspect, ValueRule
from sqlaudit.rules.spellings import Spelling
from sqlaudit.rules.suffixes import Suffix
from sqlaudit.rules.sums import Sum
from sqlaudit.rules.values import Batch, Columns
from sqlaudit.sources.source import Source

# Where several accuse one cell, the first that has its right value gives the reason.
_KINDS: list[type[Rule]] = [
    Encoding,
    Lookup,
    Sum,
    Product,
    Placeholder,
    Suffix,
    Numeral,
    Spelling,
    Shape,
    Range,
    Order,
    NullTogether,
]
KINDS = {kind.kind: kind for kind in _KINDS}
RULES = pa.schema(
    {"rule": pa.string(), "kind": pa.string(), "declared": pa.bool_(), "violations": pa.int64()}
)
_COUNT = "COUNT(CASE WHEN $x THEN 1 END)"


class Rules(list[Rule]):
    def suspect_rows(self, batch: Batch | Columns) -> np.ndarray:
        """Whether each row has a suspect, which is far quicker to tell than which cell it is."""
        columns = Columns.of(batch)
        found = (rows for _, rows, _ in self._breaks(columns))
        return sum(found, np.zeros(columns.rows, bool))

    def suspects(self, batch: Batch | Columns) -> list[Suspect]:
        """The cells that are probably wrong, by row."""
        columns = Columns.of(batch)
        breaks = defaultdict(list)
        for rule, rows, cleared in self._breaks(columns):
            for cells in rule.accuse(columns, np.flatnonzero(rows)):
                row = cells[0].row
                breaks[row].append([cell for cell in cells if not cleared[cell.column][row]])
        return [cell for row in sorted(breaks) for cell in _blame(breaks[row])]

    def _breaks(self, batch: Columns) -> Iterator[tuple[Rule, np.ndarray, dict[str, np.ndarray]]]:
        """Each broken rule, its rows that have a cell to blame, and the cells that are cleared."""
        confirmed = cache(partial(self.confirmed, batch))
        for rule in sorted(self, key=lambda rule: not rule.declared):
            if (rows := rule.broken(batch)).any():
                cleared = {name: confirmed(name) & (not rule.firm) for name in rule.blamable}
                yield rule, rows & ~np.all(list(cleared.values()), axis=0), cleared

    def confirmed(self, batch: Batch | Columns, column: str) -> np.ndarray:
        """The rows in which a rule settles that column's value, and the value is right."""
        columns = Columns.of(batch)
        found = (rule.confirms(columns, column) for rule in self if column in rule.blamable)
        return sum(found, np.zeros(columns.rows, bool))

    def computed(self, source: Source) -> dict[str, Expr]:
        """By name, what a batch must hold for the declared rules, beside the table's columns."""
        return {
            rule.input: rule.over(source, rule.computed)
            for rule in self
            if isinstance(rule, Declared)
        }

    @property
    def column_faults(self) -> list[dict[str, Any]]:
        """The faults that are a whole column's, one for each such column."""
        return [
            {"column": rule.column, "kind": rule.kind, **(rule.widespread or {})}
            for rule in self._widespread()
        ]

    def _widespread(self) -> list[ValueRule]:
        found: dict[str, ValueRule] = {}
        for rule in self:
            if isinstance(rule, ValueRule) and rule.widespread:
                found.setdefault(rule.column, rule)
        return list(found.values())

    def table(self, source: Source) -> pa.Table:
        """Each rule as SQL, with the rows that break it: the declared, and then the most broken."""
        shown = [(rule, x) for rule in self if (x := rule.predicate(source)) is not None]
        counts = source.aggregate(
            {
                str(i): [sql.fill(_COUNT, x=rule.violated(source))]
                for i, (rule, _) in enumerate(shown)
            }
        )
        records = [
            (
                source.engine.render(terms.written(x, source.readings)),
                rule.kind,
                rule.declared,
                count,
            )
            for (rule, x), [count] in zip(shown, counts.values(), strict=True)
            if count or not rule.routine
        ]
        records.sort(key=lambda record: (not record[2], -record[3]))
        return pa.Table.from_pylist(
            [dict(zip(RULES.names, r, strict=True)) for r in records], RULES
        )

    def repair_query(self, source: Source, rows: Batch) -> str | None:
        """The table with the column-wide faults, and the suspects among these rows, put right."""
        return repairs.repair_query(source, Columns(rows), self.suspects(rows), self._widespread())

    def saved(self) -> list[dict[str, Any]]:
        """The learned rules. Declared ones are bound to their rows, so their text is what lasts."""
        return [
            {"kind": rule.kind} | dict(zip(rule.saved_as, _parts(rule), strict=True))
            for rule in self
            if not rule.declared
        ]

    @classmethod
    def load(cls, saved: list[dict[str, Any]]) -> "Rules":
        kinds = ((KINDS[parts["kind"]], parts) for parts in saved)
        return cls(kind(*(parts[name] for name in kind.saved_as)) for kind, parts in kinds)


def learn_rules(sample: Batch, kinds: Collection[str] = KINDS) -> Rules:
    """The rules of a table, from all of it or a random sample."""
    columns = Columns(sample)
    return Rules(rule for kind in KINDS if kind in kinds for rule in KINDS[kind].learn(columns))


def declare_rules(
    texts: str | Iterable[str], source: Source, find_table: Callable[[str], Source]
) -> Rules:
    """A user's rules, for these rows."""
    given = [texts] if isinstance(texts, str) else texts
    return Rules(rule for text in given for rule in declare(text, source, find_table))


def _parts(rule: Any) -> list[Any]:
    return [getattr(rule, field.name) for field in fields(rule)]


def _blame(breaks: list[list[Suspect]]) -> Iterator[Suspect]:
    """A few cells that account for all of a row's broken rules: first the one that most share."""
    while breaks:
        shared = Counter(cell.column for cells in breaks for cell in cells)
        # A declared predicate names its columns in no order of guilt.
        likeliest = Counter(cells[0].column for cells in breaks if cells[0].kind != "predicate")
        first = max(shared, key=lambda name: (shared[name], likeliest[name]))
        said = [cell for cells in breaks for cell in cells if cell.column == first]
        own = [{cell.column for cell in cells} for cells in breaks]
        # Another cell may account for the same breaks just as well, and then neither is repaired.
        rivals = set.intersection(*(names for names in own if first in names)) - {first}
        agreed = [c for c in said if c.guess and sum(c.guess == other.guess for other in said) > 1]
        repaired = [cell for cell in said if cell.expected is not None]
        if any(likeliest[name] == likeliest[first] for name in rivals):
            yield said[0]._replace(expected=None)
        elif repaired:
            yield repaired[0]
        elif agreed and not rivals:
            yield agreed[0]._replace(expected=agreed[0].guess)
        else:
            yield min(said, key=lambda cell: len(cell.context))
        breaks = [cells for cells, names in zip(breaks, own, strict=True) if first not in names]
