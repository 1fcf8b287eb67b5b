"""Products of look-up tables, fitted by iterative proportional fitting.

Each table is keyed by one column or by two. Its entries are observed over expected totals, shrunk
towards 1 by a gamma prior whose strength the data chooses, so a table that tells nothing drops out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.sparse import csc_array
from scipy.special import gammaln

from sqlaudit.audits.flags.encoded import Rows

_STRENGTHS = 0.125 * 4.0 ** np.arange(7)
_SWEEPS = 4
_PAIRED = 4  # the strongest columns are tried in pairs
_MOST_PAIR_KEYS = 2_000


@dataclass
class Factor:
    columns: list[str]
    table: np.ndarray  # keys by outcomes

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.table.take(rows.keys(self.columns), axis=0)


def multiply(base: np.ndarray, factors: Sequence[Factor], rows: Rows) -> np.ndarray:
    product = np.tile(base, (len(rows), 1))
    for factor in factors:
        product *= factor(rows)
    return product


def fit_factors(
    rows: Rows, context: Sequence[str], observed: np.ndarray, *, shares: bool, least_gain: float
) -> list[Factor]:
    """Factors that take the mean of `observed` (rows by outcomes) to its mean given the context.

    With `shares`, each row's outcomes sum to 1. A factor must gain `least_gain` nats a row.
    """
    fitted = np.tile(observed.mean(0), (len(rows), 1))
    needed = 3 + least_gain * len(rows)
    kept: list[_Candidate] = []

    def sweep(candidates: Sequence[_Candidate]) -> None:
        for candidate in candidates:
            candidate.update(fitted)
            if shares:
                np.divide(fitted, (fitted @ np.ones(fitted.shape[1]))[:, None], out=fitted)

    def admit(choices: Sequence[Sequence[str]], needed: float) -> None:
        candidates = [_Candidate(rows, list(columns), observed) for columns in choices]
        gains = {candidate: candidate.weigh(fitted) for candidate in candidates}
        for candidate in sorted(candidates, key=lambda candidate: -gains[candidate]):
            if gains[candidate] > needed and candidate.weigh(fitted) > needed:
                kept.append(candidate)
                sweep([candidate])
        for _ in range(_SWEEPS // 2):
            sweep(kept)

    admit([[name] for name in context], needed)
    strongest = [candidate.factor.columns[0] for candidate in kept[:_PAIRED]]
    pairs = combinations(list(dict.fromkeys([*strongest, *context]))[:_PAIRED], 2)
    admit([pair for pair in pairs if rows.key_count(pair) <= _MOST_PAIR_KEYS], 4 * needed)
    return [candidate.factor for candidate in kept]


class _Candidate:
    """A factor while it is being fitted."""

    def __init__(self, rows: Rows, columns: list[str], observed: np.ndarray) -> None:
        self.keys, self.count = rows.keys(columns), rows.key_count(columns)
        self.observed = self._totals(observed)
        self.factor = Factor(columns, np.ones_like(self.observed))
        self.strength = 1.0

    def weigh(self, fitted: np.ndarray) -> float:
        """Choose the prior's strength, and return the log evidence for adding the factor."""
        expected = self._totals(fitted)
        used = expected > 0
        seen, due, prior = self.observed[used], expected[used], _STRENGTHS[:, None]
        evidence = gammaln(seen + prior) - gammaln(prior) + prior * np.log(prior)
        evidence = (evidence - (seen + prior) * np.log(due + prior) + due).sum(1)
        self.strength = _STRENGTHS[evidence.argmax()]
        return float(evidence.max())

    def update(self, fitted: np.ndarray) -> None:
        old = self.factor.table
        new = (self.observed + self.strength) / (self._totals(fitted) / old + self.strength)
        fitted *= (new / old).take(self.keys, axis=0)
        self.factor.table = new

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """By key. For one outcome, making the sparse matrix would take longer than all its uses."""
        if values.shape[1] == 1:
            return np.bincount(self.keys, values[:, 0], self.count)[:, None]
        return self._by_key @ values

    @cached_property
    def _by_key(self) -> csc_array:
        size = len(self.keys)
        return csc_array((np.ones(size), self.keys, np.arange(size + 1)), (self.count, size))
