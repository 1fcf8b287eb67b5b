"""Values that stand for a missing one: -999, N/A, 1900-01-01."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import ValueRule, spread_of
from sqlaudit.rules.values import Columns, Values
from sqlaudit.sources.source import Source

WORDS = ["N/A", "n/a", "N/a", "#N/A", "NULL", "null", "Null", "NaN", "nan", "undefined", "TBD"]
SIGNS = ["NA", "?", "-", "--", ""]  # which are values where the others are as short
NINES = [sign * (10.0**digits - 1) for digits in range(2, 10) for sign in (1, -1)] + [-1.0]
DAYS = ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"]
OPEN_ENDS = ["2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"]


@dataclass(frozen=True)
class Placeholder(ValueRule):
    kind = "placeholder"
    saved_as = ("column", "values", "widespread")
    firm = routine = True

    column: str
    values: list[str]
    widespread: dict[str, Any] | None

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        for name, column in sample.items():
            values = _standing_clear(column) if column.measures else []
            if column.is_text:
                values += WORDS + SIGNS * bool(column.measures or _is_wordy(column))
            # An open end or a blank that many rows have is how the table is meant to be.
            conventions = [value for value in values if not value or value[:10] in OPEN_ENDS]
            if conventions and spread_of(column, _held(column, conventions)):
                values = [value for value in values if value not in conventions]
            if values:
                yield cls(name, values, spread_of(column, _held(column, values)))

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        return {level: (None, {}) for level in np.flatnonzero(_held(column, self.values)).tolist()}

    def holds(self, source: Source) -> Expr:
        return terms.negated(terms.among(source, self.column, self.values))

    def repaired(self, source: Source, cell: Expr) -> Expr:
        return terms.case([(terms.among(source, self.column, self.values), exp.Null())], cell)


def _held(column: Values, values: list[str]) -> np.ndarray:
    return pc.is_in(column.levels, pa.array(values)).to_numpy(False)


def _is_wordy(column: Values) -> bool:
    lengths = pc.utf8_length(column.levels).to_numpy()
    return bool(column.counts[lengths > 2].sum() > column.counts[lengths <= 2].sum())


def _standing_clear(column: Values) -> list[str]:
    """The customary numbers or dates that the column has, with nothing else near them."""
    days = np.array(DAYS + OPEN_ENDS, "datetime64[ms]").astype(float)
    x = column.numbers
    customary = np.isin(x, days if column.measures == "date" else NINES)
    others = x[~customary & np.isfinite(x)]
    if not customary.any() or len(others) < 20:
        return []
    low, high = np.quantile(others, [0.02, 0.98], method="nearest")
    found = []
    for value in np.unique(x[customary]):
        reach = max(low - value, value - high)
        alone = np.abs(others - value).min() > reach / 2
        far = reach > 2 * (high - low) and (column.measures == "date" or reach > 50)
        unsigned = column.measures == "number" and value < -1 and np.mean(others >= 0) > 0.99
        if alone and (far or unsigned):
            found += [column.levels[column.codes[np.argmax(x == value)]].as_py()]
    return found
