"""Numbers that are stored as text, and the words that stray among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.values import MISSING, Columns, Values

MOST_WORDS = 0.1


@dataclass(frozen=True)
class Numeral(Rule):
    kind = "number"
    saved_as = ("column",)

    column: str

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        return (cls(name) for name, x in sample.items() if x.is_text and holds_numbers(x))

    def accuse(self, batch: Columns) -> Iterator[list[Suspect]]:
        for row in np.flatnonzero(_words(batch[self.column])).tolist():
            yield [Suspect(row, self.column, self.kind, None, (), {})]


def holds_numbers(text: Values) -> bool:
    return bool(_words(text).sum() < MOST_WORDS * text.counts.sum())


def _words(text: Values) -> np.ndarray:
    return (text.codes != MISSING) & np.isnan(text.numbers)
