"""Numbers or dates that are stored as text, and the words that stray among them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import ValueRule, spread_of
from sqlaudit.rules.values import Columns, Values
from sqlaudit.sources.source import Source

_DRESSED = re.compile(
    r"[$€£]? ?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?)(?: ?[%€]| ?[a-z]{2,}\.?)?"
)


@dataclass(frozen=True)
class Numeral(ValueRule):
    kind = "number"
    saved_as = ("column", "dates", "widespread")

    column: str
    dates: bool
    widespread: dict[str, Any] | None

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        for name, column in sample.items():
            if column.is_text and column.measures:
                words = np.isnan(column.level_numbers)
                yield cls(name, column.measures == "date", spread_of(column, words))

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        if not column.is_text:
            return {}
        words, facts = column.texts(np.isnan(column.level_numbers)), {"dates": self.dates}
        return {i: (None if self.dates else _bare(text), facts) for i, text in words.items()}

    def holds(self, source: Source) -> Expr | None:
        if source.kind(self.column) != "text":
            return None
        read = terms.measure(source, self.column, self.dates)
        return sql.fill("$x IS NULL OR $read IS NOT NULL", x=sql.column(self.column), read=read)


def _bare(text: str) -> str | None:
    """The number in '$1,200' or '12 kg'."""
    dressed = _DRESSED.fullmatch(text.strip())
    return dressed[1].replace(",", "") if dressed else None
