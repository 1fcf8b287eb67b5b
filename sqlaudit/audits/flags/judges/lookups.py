"""How models of format 1 judge a column that another settles. Later ones have rules for that."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.judges import Expectation


@dataclass
class LookupJudge:
    column: str
    context: list[str]
    keys: np.ndarray  # sorted
    values: np.ndarray
    unless: dict[str, np.ndarray]
    score: float

    def scores(self, rows: Rows) -> np.ndarray:
        expected = self.expect(rows, 0).value
        return (np.isfinite(expected) & (expected != rows.values[self.column])) * self.score

    def expect(self, rows: Rows, threshold: float) -> Expectation:
        keys = rows.values[self.context[0]]
        entries = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        applies = self.keys[entries] == keys
        for name, exempt in self.unless.items():
            applies &= ~np.isin(rows.values[name], exempt)
        return Expectation(np.where(applies, self.values[entries], np.inf))
