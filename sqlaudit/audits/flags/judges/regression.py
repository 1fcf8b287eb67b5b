"""A robust regression that grows from straight lines to curves and beyond while that pays.

Every fit is a ridge regression, whose leave-one-out residuals come free: they are the held-out
loss that chooses among fits, so no rows are set aside for it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import NULL
from sqlaudit.audits.flags.judges import network
from sqlaudit.audits.flags.judges.factors import Factor
from sqlaudit.audits.flags.judges.summands import Term, by_strength, network_inputs, predict

MOST_LEVELS = 48  # a column with more gets shrunk offsets in place of indicators
_MOST_GROUPINGS = 4  # of those, so many are tried
_MOST_CURVES = 6
_NETWORK_COLUMNS = 6
_SCREENED_ROWS = 1_000
_RIDGE = {"line": 1e-7, "log": 1e-7, "levels": 1e-4, "network": 0.01, "curve": 0.1}
_LEAST_GAIN = 0.01  # nats a row


class Fit(NamedTuple):
    intercept: float
    terms: list[Term]
    doubt: list[Factor]  # how much wider the residuals are for a level that has few rows
    residuals: np.ndarray  # each from a fit without its row, and divided by that doubt
    weights: np.ndarray  # of the rows; small for those that look wrong
    loss: float


def quantile(values: np.ndarray, share: float) -> float:
    """As NumPy's, without the interpolation that takes most of its time on a few thousand rows."""
    place = round(share * (len(values) - 1))
    return float(np.partition(values, place)[place])


def held_out_loss(residuals: np.ndarray, floor: float) -> float:
    """Nats a row under a t distribution, which a few wrong cells do not sway."""
    scale = max(quantile(np.abs(residuals), 0.8) / 1.5, floor)
    return float(np.log(scale) + 2.5 * np.log1p((residuals / scale) ** 2 / 4).mean())


def fit_lines(rows: Rows, context: list[str], target: np.ndarray, floor: float, logs: bool) -> Fit:
    """With `logs`, skewed columns enter by their logarithm. No scale is taken below `floor`."""
    terms, many = [], []
    centred = target - np.median(target)
    remoteness = np.abs(centred) / max(_scale(centred), floor)
    for name in context:
        column = rows.columns[name]
        if column.kind != "text":
            terms.append(Term("log" if logs and column.bend else "line", [name]))
            remoteness = np.maximum(remoteness, np.abs(terms[-1].features(rows)[0]))
        if len(column.counts) > MOST_LEVELS:
            many.append(name)
        elif column.levels or column.counts[NULL]:
            terms.append(Term("levels", [name]))
    weights = 1 / np.maximum(1, remoteness / 8) ** 2
    choices = [[*terms, Term("offsets", [name])] for name in many[:_MOST_GROUPINGS]] or [terms]
    return min((_solve(rows, c, target, floor, weights) for c in choices), key=lambda f: f.loss)


def add_bends(rows: Rows, fit: Fit, target: np.ndarray, floor: float) -> Fit:
    """Add curves, then a small network, where each pays."""
    head = rows.take(slice(max(_SCREENED_ROWS, len(rows) // 3)))
    smooth = [name for name in by_strength(head, fit.terms) if rows.columns[name].continuous]
    curves = [Term("curve", [name]) for name in smooth]
    gains = [_gain(head, curve, fit, floor) for curve in curves]
    best = np.argsort(gains)[::-1][:_MOST_CURVES]
    if chosen := [curves[i] for i in best if gains[i] > _LEAST_GAIN]:
        grown = _solve(rows, fit.terms + chosen, target, floor, fit.weights)
        fit = grown if grown.loss < fit.loss - _LEAST_GAIN else fit
    return _add_network(rows, head, fit, target, floor)


def _add_network(rows: Rows, head: Rows, fit: Fit, target: np.ndarray, floor: float) -> Fit:
    names = by_strength(head, fit.terms)[:_NETWORK_COLUMNS]
    if len(names) < 2:
        return fit
    inputs = network_inputs(head, names)
    term = Term("network", names, layer=network.random_layer(inputs))
    if _gain(head, term, fit, floor) < _LEAST_GAIN:
        return fit
    # The network takes over the curves of its columns, which it can bend together.
    others = [t for t in fit.terms if t.kind != "curve" or t.columns[0] not in names]
    left = target[: len(head)] - predict(
        0.0, [t for t in others if t.columns[0] not in names], head
    )
    term.layer = network.train_layer(term.layer, inputs, left, fit.weights[: len(head)])
    grown = _solve(rows, [*others, term], target, floor, fit.weights)
    # Leaving a row out does not undo its part in training the hidden layer.
    optimism = term.layer.size / len(rows)
    if grown.loss + optimism / 2 > fit.loss - 3 * _LEAST_GAIN:
        return fit
    return grown._replace(residuals=grown.residuals * (1 + optimism))


def _gain(head: Rows, term: Term, fit: Fit, floor: float) -> float:
    """About how many nats a row the term would gain, from the residuals that it can explain."""
    root = np.sqrt(fit.weights[: len(head)])
    left = fit.residuals[: len(head)] * root
    lines = [head.line(name) for name in term.columns if head.columns[name].kind != "text"]
    features = np.vstack([np.ones(len(head)), *lines, term.features(head)]) * root
    gram, moments = features @ features.T, features @ left
    gram += np.diag(1e-3 + 1e-9 * gram.diagonal())
    explained = moments @ np.linalg.solve(gram, moments) / max(np.mean(left**2), floor**2)
    return float(explained - len(features) - 6) / len(head)


def _solve(
    rows: Rows, terms: list[Term], target: np.ndarray, floor: float, weights: np.ndarray
) -> Fit:
    """Fit the terms, and again with less weight on far rows until the fit settles.

    Offsets are random effects. They are solved for jointly with the rest, by elimination.
    """
    dense = [term for term in terms if term.kind != "offsets"]
    grouped = [term.columns[0] for term in terms if term.kind == "offsets"]
    blocks = [np.ones((1, len(rows))), *(term.features(rows) for term in dense)]
    sizes = [len(block) for block in blocks]
    ridge = np.repeat([1e-9, *(_RIDGE[term.kind] for term in dense)], sizes)
    design = np.vstack([*blocks, target])
    groups = _Groups(rows, grouped[0], target, weights) if grouped else None
    loss = np.inf
    for _ in range(8):
        root = np.sqrt(weights)
        within = groups.remove(design, weights) if groups else design
        weighted = within * root
        gram = weighted @ weighted.T + (groups.penalty if groups else 0)
        inverse = np.linalg.inv(gram[:-1, :-1] + np.diag(ridge + 1e-11 * gram.diagonal()[:-1]))
        solution = inverse @ gram[:-1, -1]
        if groups or loss == np.inf:
            leverage = np.einsum("ij,ij->j", inverse @ weighted[:-1], weighted[:-1])
        combination = np.append(-solution, 1)
        kept = 1 - leverage - (groups.leverage if groups else 0)
        residuals = combination @ within / np.maximum(kept, 1e-6)
        widths = (1 - groups.leverage) ** -0.5 if groups else 1.0
        residuals /= widths
        before, loss = loss, held_out_loss(residuals, floor) + np.mean(np.log(widths))
        old = weights
        weights = 1 / np.maximum(1, np.abs(residuals) / (3 * max(_scale(residuals), floor))) ** 2
        if groups:
            groups.tune(combination @ design, weights)
        if before - loss < 3 * _LEAST_GAIN or (not groups and np.abs(weights - old).mean() < 0.002):
            break
    intercept, *parts = np.split(solution, np.cumsum(sizes)[:-1])
    fitted = [replace(term, weights=part) for term, part in zip(dense, parts, strict=True)]
    if not groups:
        return Fit(float(intercept[0]), fitted, [], residuals, weights, loss)
    fitted.append(Term("offsets", grouped, groups.means @ combination))
    doubt = Factor(grouped, np.sqrt(1 + 1 / groups.totals)[:, None])
    return Fit(float(intercept[0]), fitted, [doubt], residuals, weights, loss)


class _Groups:
    """The rows by their level of a many-valued column, with means shrunk towards zero."""

    def __init__(self, rows: Rows, name: str, target: np.ndarray, weights: np.ndarray) -> None:
        self.codes, self.count = rows.codes(name), len(rows.columns[name].counts)
        self.tune(target - np.average(target, weights=weights), weights)

    def tune(self, residuals: np.ndarray, weights: np.ndarray) -> None:
        """Shrink by the variance within levels over that between them."""
        sizes = np.bincount(self.codes, weights, self.count)
        means = np.bincount(self.codes, weights * residuals, self.count) / np.maximum(sizes, 1e-300)
        freedom = max(sizes.sum() - np.minimum(sizes, 1).sum(), 1)
        within = weights @ (residuals - means[self.codes]) ** 2 / freedom
        between = weights @ residuals**2 / sizes.sum() - within
        self.shrink = max(within / between, 1e-5) if between > 1e-6 * within else 1e6

    def remove(self, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
        size = len(weights)
        by_level = csc_array((weights, self.codes, np.arange(size + 1)), (self.count, size))
        self.totals = np.bincount(self.codes, weights, self.count) + self.shrink
        self.means = by_level @ design.T / self.totals[:, None]
        self.penalty = self.shrink * self.means.T @ self.means
        self.leverage = weights / self.totals[self.codes]
        return design - self.means.T.take(self.codes, axis=1)


def _scale(residuals: np.ndarray) -> float:
    return quantile(np.abs(residuals), 0.8) / 1.28
