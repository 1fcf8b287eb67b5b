"""The judge of a column that another all but settles, as a zip code does a city."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.dependencies import Dependency
from sqlaudit.audits.flags.judges import Expectation
from sqlaudit.audits.flags.rows import Rows

# Most breaks of a look-up in the reference are themselves errors, so clean rows break it less.
_BENEFIT = 4.0


@dataclass
class LookupJudge:
    column: str
    context: list[str]
    keys: np.ndarray  # sorted
    values: np.ndarray
    unless: dict[str, np.ndarray]
    score: float = 1.0

    @classmethod
    def fit(cls, rows: Rows, found: Dependency) -> "LookupJudge":
        def read(name: str, texts: list[str]) -> np.ndarray:
            return rows.columns[name].read(pa.table({name: texts}))

        keys, values = read(found.determinant, found.keys), read(found.dependent, found.values)
        order = np.argsort(keys)
        unless = {name: read(name, texts) for name, texts in found.unless.items()}
        judge = cls(found.dependent, [found.determinant], keys[order], values[order], unless)
        breaks = judge.scores(rows).sum()
        judge.score = _BENEFIT + float(np.log(sum(found.support) / (breaks + 0.5)))
        return judge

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
