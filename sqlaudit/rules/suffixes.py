"""Numbers that are stored with their unit, in several spellings: '12 oz', '12 oz.', '12 ounce'."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import WIDESPREAD, ValueRule
from sqlaudit.rules.values import MISSING, MOST_WORDS, Columns, Values
from sqlaudit.sources.source import Source

_AMOUNT = r"^(?P<number>-?\d+(?:\.\d+)?)(?P<unit> ?%| ?[A-Za-z]{2}[A-Za-z. -]*| [A-Za-z]|)$"
_SYNONYMS = """% percent pct, oz ounce, lb pound, kg kilo kilogram, g gram, mg milligram,
    l litre liter, ml millilitre milliliter, cm centimetre centimeter, m metre meter,
    km kilometre kilometer, mi mile, in inch inche, ft foot feet, sec second, min minute,
    h hr hour, wk week, mo month, yr year, usd dollar, eur euro, pc piece"""
_UNITS = {word: words.split()[0] for words in _SYNONYMS.split(",") for word in words.split()}
ALIKE = 3  # the most that medians may differ by, as 0.05 and 5% are not one scale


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
        bare = cell
        for unit in sorted(filter(None, self.spellings), key=len, reverse=True):
            bare = sql.fill("REPLACE($x, $unit, '')", x=bare, unit=unit)
        number = sql.fill(source.engine.traits.try_number, x=bare)
        # It stays text, so that a value in another unit is not lost.
        return terms.case([(sql.fill("$x IS NULL", x=number), cell)], bare)


def _unit(spelling: str) -> str:
    word = "".join(spelling.lower().replace(".", " ").split()[:1])
    word = word.removesuffix("s") if len(word) > 2 else word
    return _UNITS.get(word, word)


def _spellings(column: Values) -> dict[str, str]:
    """Each way that the one unit is written, commonest first, with an example."""
    matched = column.matching(_AMOUNT)
    texts, counts = column.levels.filter(matched), column.counts[matched]
    if counts.sum() <= (1 - MOST_WORDS) * column.counts.sum():
        return {}
    parts = pc.extract_regex(texts, _AMOUNT)
    suffixes, numbers = Values(parts.field("unit")), abs(Values(parts.field("number")).numbers)
    rows, spelt = np.bincount(suffixes.codes, counts), suffixes.levels.to_pylist()
    order = sorted(range(len(spelt)), key=lambda i: (-rows[i], spelt[i]))
    main = [i for i in order if rows[i] >= WIDESPREAD * rows.sum()]
    units = {_unit(spelt[i]) for i in main} - {""}
    if len(units) != 1 or len({spelt[i].removesuffix("s") for i in main}) < 2:
        return {}
    medians = [np.median(np.repeat(numbers, counts * (suffixes.codes == i))) for i in main]
    if max(medians) > ALIKE * min(medians):
        return {}
    own = {spelt[i]: suffixes.codes == i for i in order if _unit(spelt[i]) in {*units, ""}}
    return {spelling: pc.min(texts.filter(some)).as_py() for spelling, some in own.items()}
