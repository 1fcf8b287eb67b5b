"""The parts that a regression adds up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sqlaudit.audits.flags.encoded import Rows

Kind = Literal["line", "log", "curve", "levels", "offsets", "product", "slopes", "network", "patch"]

_NETWORK_LEVELS = 10


@dataclass
class Term:
    """Weights on the features of one kind.

    `levels` and `offsets` both give each value of a column its own weight; offsets are for columns
    with too many values for indicators. Only models of format 1 have a `product` of two numbers,
    `slopes` of a number by another column's value, or a `patch` for each combination of two bins.
    """

    kind: Kind
    columns: list[str]
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    layer: np.ndarray = field(default_factory=lambda: np.empty(0))  # a network's hidden weights

    def features(self, rows: Rows) -> np.ndarray:
        if self.kind == "network":
            return np.tanh(self.layer @ network_inputs(rows, self.columns))
        encode = _indicators if self.kind == "levels" else getattr(Rows, self.kind)
        return encode(rows, self.columns[0])

    def __call__(self, rows: Rows) -> np.ndarray:
        """The weights times the features, by the quickest way."""
        first = self.columns[0]
        match self.kind:
            case "line":
                return rows.line(first)[0] * self.weights[0]
            case "levels" | "offsets":
                return self.weights.take(rows.codes(first))
            case "product":
                return rows.line(first)[0] * rows.line(self.columns[1])[0] * self.weights[0]
            case "patch":
                return self.weights.take(rows.keys(self.columns))
            case "slopes":
                return self.weights.take(rows.codes(self.columns[1])) * rows.line(first)[0]
        return self.weights.dot(self.features(rows))


def predict(intercept: float, terms: Sequence[Term], rows: Rows) -> np.ndarray:
    if not terms:
        return np.full(len(rows), intercept)
    total = terms[0](rows) + intercept
    for term in terms[1:]:
        total += term(rows)
    return total


def by_strength(rows: Rows, terms: Sequence[Term]) -> list[str]:
    """The terms' columns, those that move the prediction most first."""
    effects = {name: np.zeros(len(rows)) for term in terms for name in term.columns}
    for term in terms:
        if term.kind != "network":
            effects[term.columns[0]] += term(rows)
    moves = {name: np.abs(effect - effect.mean()).mean() for name, effect in effects.items()}
    return sorted(moves, key=lambda name: -moves[name])


def network_inputs(rows: Rows, names: Sequence[str]) -> np.ndarray:
    inputs = [
        _indicators(rows, name, _NETWORK_LEVELS)
        if rows.columns[name].kind == "text"
        else (rows.log if rows.columns[name].bend else rows.line)(name)
        for name in names
    ]
    return np.vstack([*inputs, np.ones(len(rows))]).clip(-6, 6)


def _indicators(rows: Rows, name: str, most: int | None = None) -> np.ndarray:
    codes = np.arange(len(rows.columns[name].counts))[:most]
    return (rows.codes(name) == codes[:, None]).astype(float)
