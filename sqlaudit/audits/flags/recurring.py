"""Numbers that a category narrows to a few values, as a destination does a flight's distance.

No smooth fit gives those exactly, yet a value that keeps coming with its category is no fault.
"""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.flags.encoded import Rows

_LEAST_ROWS = 3
_MOST_VALUES = 4  # for each category, on average
_COVERED = 0.9


@dataclass
class Recurring:
    column: str
    category: str
    values: np.ndarray  # sorted
    pairs: np.ndarray  # of a code and a value's position, as one number

    @classmethod
    def fit(cls, rows: Rows, name: str, context: list[str]) -> "Recurring | None":
        values = np.unique(rows.values[name][np.isfinite(rows.values[name])])
        for category in context if _LEAST_ROWS * len(values) <= len(rows) else ():
            if rows.columns[category].continuous or not len(values):
                continue
            found = cls(name, category, values, np.empty(0))
            pairs = found._pairs(rows)
            pairs, counts = np.unique(pairs[pairs >= 0], return_counts=True)
            found.pairs = pairs[counts >= _LEAST_ROWS]
            few = len(found.pairs) <= _MOST_VALUES * len(np.unique(found.pairs // len(values)))
            if few and counts[counts >= _LEAST_ROWS].sum() >= _COVERED * counts.sum():
                return found
        return None

    def seen(self, rows: Rows) -> np.ndarray:
        return np.isin(self._pairs(rows), self.pairs)

    def _pairs(self, rows: Rows) -> np.ndarray:
        """-1 where the number is none of the values."""
        numbers = rows.values[self.column]
        places = self.values.searchsorted(numbers).clip(max=len(self.values) - 1)
        pairs = rows.codes(self.category) * len(self.values) + places
        return np.where(self.values[places] == numbers, pairs, -1)
