"""The best parents of one column among those on offer, by BIC."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy.special import expit

from sqlaudit.graphs.features import Features

RIDGE = 1e-8  # keeps the score of an exact dependency finite
MAX_TERMS = 12
MIN_GAIN = 0.01  # the share of variance that a term must explain, however many rows confirm it
NEWTON_STEPS = 7
ALL = -1  # as a set of columns: every bit is set

Terms = frozenset[int]


class ParentSearch:
    """Forward selection, then backward elimination, with every step remembered.

    A term is one candidate's own features or its bends, so that a straight-line effect pays for
    one coefficient only. A set of columns is an integer with one bit for each.
    """

    def __init__(
        self, features: Features, column: int, candidates: Iterable[int], required: Iterable[int]
    ) -> None:
        terms = [
            (candidate, span)
            for candidate in candidates
            for span in (features.own[candidate], features.bends[candidate])
            if len(span) and len(features.own[column])
        ]
        self._features = features
        self._target = features.own[column]
        self._owners = [owner for owner, _ in terms]
        self._spans = [span for _, span in terms]
        self._fixed = frozenset(self._owners.index(i) for i in required if i in self._owners)
        values = np.unique(features.some_rows[:, self._target].round(6))
        self._is_binary = len(self._target) == 1 and np.sign(values).tolist() == [-1, 1]
        widths = np.array([len(span) for span in self._spans], dtype=int)
        # Terms are padded to one width, so that all are tried in one batch of linear algebra.
        self._real = np.arange(widths.max(initial=0)) < widths[:, None]
        self._padded = np.zeros(self._real.shape, dtype=int)
        self._padded[self._real] = np.concatenate([np.empty(0, int), *self._spans])
        self._across = features.correlation[self._padded[..., None], self._target]
        self._across *= self._real[..., None]
        # The second part is the price of choosing among many columns (extended BIC).
        coefficients = widths * len(self._target)
        self._prices = coefficients * np.log(max(features.rows, 2)) + np.log(len(features.own))
        self._prices = np.maximum(self._prices, MIN_GAIN * features.rows)
        self._additions: dict[Terms, list[int]] = {}
        self._bics: dict[Terms, float] = {}
        self._pruned: dict[Terms, tuple[float, Terms]] = {}
        self._best: dict[int, tuple[float, Terms]] = {}

    @property
    def steps(self) -> int:
        """The regressions tried so far: a measure of work that no clock affects."""
        return len(self._additions)

    def cost(self, offered: int) -> float:
        """The BIC of the best parents; lower is better."""
        return self._search(offered)[0]

    def parents(self, offered: int) -> list[int]:
        return sorted({self._owners[term] for term in self._search(offered)[1]})

    def gains(self, chosen: Terms = frozenset()) -> np.ndarray:
        """By how much each term would lower the BIC."""
        whitened, left = self._regress(chosen)
        explained = (whitened[:, self._padded] * self._real).transpose(1, 2, 0)
        within = _diagonal(self._real.shape[1], 1 + RIDGE) - explained @ explained.mT
        across = self._across - explained @ whitened[:, self._target]
        after = left - across.mT @ np.linalg.solve(within, across)
        return self._features.rows * (_log_det(left) - _log_det(after)) - self._prices

    def strongest(self, count: int) -> list[int]:
        """The candidates that explain most on their own."""
        ranked = (self._owners[term] for term in np.argsort(-self.gains(), kind="stable"))
        return list(dict.fromkeys(ranked))[:count]

    def _search(self, offered: int) -> tuple[float, Terms]:
        if offered not in self._best:
            chosen = self._fixed
            while True:
                for term in self._worth_adding(chosen):
                    if offered >> self._owners[term] & 1:
                        chosen |= {term}
                        break
                else:
                    break
            self._best[offered] = self._prune(chosen)
        return self._best[offered]

    def _worth_adding(self, chosen: Terms) -> list[int]:
        if chosen not in self._additions:
            gains = self.gains(chosen) if len(chosen) < MAX_TERMS else np.empty(0)
            ranked = np.argsort(-gains.round(4), kind="stable")[: np.sum(gains > 0)]
            self._additions[chosen] = [term for term in ranked.tolist() if term not in chosen]
        return self._additions[chosen]

    def _prune(self, chosen: Terms) -> tuple[float, Terms]:
        if chosen not in self._pruned:
            best = self._bic(chosen), chosen
            smaller = [chosen - {term} for term in sorted(chosen - self._fixed)]
            costs = [self._bic(terms) for terms in smaller]
            if costs and min(costs) < best[0]:
                best = self._prune(smaller[int(np.argmin(costs))])
            elif self._is_binary:
                best = best[0] + self._logistic_correction(chosen), chosen
            self._pruned[chosen] = best
        return self._pruned[chosen]

    def _bic(self, chosen: Terms) -> float:
        if chosen not in self._bics:
            used = np.concatenate([*(self._spans[term] for term in sorted(chosen)), self._target])
            factor = np.linalg.cholesky(self._among(used))
            left = 2 * np.log(factor.diagonal()[len(used) - len(self._target) :]).sum()
            self._bics[chosen] = self._features.rows * left + sum(self._prices[t] for t in chosen)
        return self._bics[chosen]

    def _logistic_correction(self, chosen: Terms) -> float:
        """What the BIC of a yes/no column changes by, when it gets its proper likelihood.

        Least squares overrates numbers as its parents, and would make it the effect of its effects.
        """
        features = self._features
        if not any(len(features.bends[self._owners[term]]) for term in chosen):
            return 0.0
        used = np.concatenate([self._spans[term] for term in sorted(chosen)])
        inputs, outcome = features.some_rows[:, used], features.some_rows[:, self._target[0]] > 0
        return features.rows * _overrating(inputs, outcome)

    def _regress(self, chosen: Terms) -> tuple[np.ndarray, np.ndarray]:
        """All features in an orthonormal basis of the chosen, and what they leave of the target."""
        used = np.concatenate([np.empty(0, int), *(self._spans[term] for term in sorted(chosen))])
        factor = np.linalg.cholesky(self._among(used))
        whitened = np.linalg.inv(factor) @ self._features.correlation[used]
        explained = whitened[:, self._target]
        return whitened, _diagonal(len(self._target), 1 + RIDGE) - explained.T @ explained

    def _among(self, used: np.ndarray) -> np.ndarray:
        return self._features.correlation[used[:, None], used] + _diagonal(len(used), RIDGE)


@cache
def _diagonal(size: int, value: float) -> np.ndarray:
    return np.eye(size) * value


def _overrating(inputs: np.ndarray, outcome: np.ndarray) -> float:
    """The deviance per row that least squares claims to explain, less what a logistic fit does."""
    x, share = np.column_stack([np.ones(len(inputs)), inputs]), outcome.mean()
    ridge = 1e-3 * np.eye(x.shape[1])
    residuals = outcome - x @ np.linalg.solve(x.T @ x + ridge, x.T @ outcome)
    claimed = -np.log(residuals.var() / outcome.var() + RIDGE)
    weights = np.zeros(x.shape[1])
    for _ in range(NEWTON_STEPS):
        chance = expit(x @ weights)
        curvature = (x.T * (chance * (1 - chance))) @ x + ridge
        weights += np.linalg.solve(curvature, x.T @ (outcome - chance) - ridge @ weights)
    left = np.logaddexp(0, np.where(outcome, -1, 1) * (x @ weights)).mean()
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    return claimed - 2 * max(entropy - left, 0)


def _log_det(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(matrices)[1]
