"""The published judge: conformalised quantile regression (CQR) with LightGBM."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from sqlaudit.audits.flags.calibration import margin
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.judges import Expectation

THRESHOLD = 1.0  # the score of a value on the edge of its interval

ROUNDS = 100
_ROWS_BEYOND = 80
SETTINGS = {
    "objective": "quantile",
    "num_leaves": 10,
    "min_data_in_leaf": 10,
    "learning_rate": 0.1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass
class QuantileJudge:
    """Categories are regressed as integer codes, as in the paper."""

    column: str
    context: list[str]
    trees: list[str]  # the lower and the upper regressor, as LightGBM text
    margin: float = 0.0
    half_width: float = 1.0

    @classmethod
    def fit(
        cls, training: Rows, held_out: Rows, name: str, context: list[str], level: Fraction
    ) -> "QuantileJudge | None":
        import lightgbm

        training = training.take(np.isfinite(training.values[name]))
        if not len(training):
            return None
        data = lightgbm.Dataset(_features(training, context), training.values[name])
        trees = [
            lightgbm.train(SETTINGS | {"alpha": side}, data, ROUNDS).model_to_string()
            for side in sides(level, len(training))
        ]
        judge = cls(name, context, trees)
        _, low, high = judge.expect(held_out, THRESHOLD)
        values = held_out.values[name]
        excess = np.where(np.isfinite(values), np.maximum(low - values, values - high), -np.inf)
        found = margin(excess, level)
        judge.margin = found if np.isfinite(found) else 0.0
        typical = float(np.mean(high - low)) / 2 + judge.margin
        judge.half_width = max(typical, training.columns[name].spread / 100)
        return judge

    def scores(self, rows: Rows) -> np.ndarray:
        _, low, high = self.expect(rows, THRESHOLD)
        values = rows.values[self.column]
        scores = THRESHOLD + np.maximum(low - values, values - high) / self.half_width
        return np.where(np.isfinite(values), scores, 0)

    def expect(self, rows: Rows, threshold: float) -> Expectation:
        features = _features(rows, self.context)
        low, high = (booster.predict(features, num_threads=1) for booster in self._boosters)
        middle, column = (low + high) / 2, rows.columns[self.column]
        if column.kind == "text":
            middle = middle.round().clip(0, len(column.levels) - 1)
        return Expectation(middle, low - self.margin, high + self.margin)

    @cached_property
    def _boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.trees]


def sides(level: Fraction, rows: int) -> tuple[float, float]:
    """The quantiles to fit. Trees learn little from the few rows beyond an extreme one, so on a
    small table these stop short, and the margin makes up the difference."""
    quantile = max(float(level) / 2, min(0.1, _ROWS_BEYOND / rows))
    return quantile, 1 - quantile


def _features(rows: Rows, context: list[str]) -> np.ndarray:
    return np.column_stack([rows.values[name] for name in context] or [np.zeros(len(rows))])
