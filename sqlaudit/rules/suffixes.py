"""Numbers that are stored with their unit, in several spellings: '12 oz', '12 oz.', '12 ounce'."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import WIDESPREAD, ValueRule
from sqlaudit.rules.values import MISSING, MOST_WORDS, Columns, Values
from sqlaudit.sources.source import Source

_AMOUNT = r"^(?P<number>-?\d+(?:\.\d+)?)(?P<unit> ?%| ?[A-Za-z]{2}[A-Za-z. -]*| [A-Za-z]|)$"
ALIKE = 1.5  # the most that the medians of one unit's spellings differ by


@dataclass(frozen=True)
class Suffix(ValueRule):
    kind = "unit"
    saved_as = ("column", "spellings", "widespread")

    column: str
    spellings: list[str]
    widespread: dict[str, Any]

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        for name, column in sample.items():
            if column.is_text and not column.measures and (found := _spellings(column)):
                examples = list(found.values())
                share = float(np.mean(column.codes != MISSING))
                facts = {"share": share, "examples": examples[:5], "spellings": len(found)}
                yield cls(name, list(found), facts)

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        return {}

    def holds(self, source: Source) -> Expr:
        number = terms.number(source, self.column)
        return sql.fill(
            "$x IS NULL OR $number IS NOT NULL", x=sql.column(self.column), number=number
        )

    def repaired(self, source: Source, cell: Expr) -> Expr:
        if source.kind(self.column) != "text":
            return cell
        for unit in sorted(filter(None, self.spellings), key=len, reverse=True):
            cell = sql.fill("REPLACE($x, $unit, '')", x=cell, unit=unit)
        return sql.fill(source.engine.traits.try_number, x=cell)


def _spellings(column: Values) -> dict[str, str]:
    """Each way that the one unit is written, commonest first, with an example."""
    parts = pc.extract_regex(column.levels, _AMOUNT)
    matched = parts.is_valid().to_numpy(False)
    if column.counts[matched].sum() <= (1 - MOST_WORDS) * column.counts.sum():
        return {}
    parts, counts = parts.filter(matched), column.counts[matched]
    units, numbers = (
        Values(parts.field("unit")),
        parts.field("number").cast(pa.float64()).to_numpy(),
    )
    rows, spelt = np.bincount(units.codes, counts), units.levels.to_pylist()
    order = sorted(range(len(spelt)), key=lambda i: (-rows[i], spelt[i]))
    main = [i for i in order if rows[i] >= WIDESPREAD * rows.sum()]
    medians = [np.median(np.repeat(abs(numbers), counts * (units.codes == i))) for i in main]
    initials = {spelt[i].strip()[:1].lower() for i in main} - {""}
    singular = {spelt[i].removesuffix("s") for i in main}
    if len(singular) < 2 or len(initials) != 1 or max(medians) > ALIKE * min(medians):
        return {}
    texts = column.levels.filter(matched)
    return {
        spelt[i]: min(zip(-counts[own], texts.filter(own).to_pylist(), strict=True))[1]
        for i in order
        for own in [units.codes == i]
        if spelt[i].strip()[:1].lower() in {*initials, ""}
    }
