"""NOTEARS (Zheng et al., 2018) and DAGMA (Bello et al., 2022).

Both regress every column on all others at once, under a smooth penalty that is zero only for a
DAG. They share everything here but that penalty. Hinge features make the regressions non-linear.
"""

from collections.abc import Callable

import networkx as nx
import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize

from sqlaudit.graphs.constraints import Constraints, Pair
from sqlaudit.graphs.features import Features
from sqlaudit.graphs.parents import ALL, ParentSearch

SPARSITY = 0.1
CYCLE_PRICES = (0.1, 1, 10, 100, 1e3, 1e4, 1e5)
STEPS = 300
MIN_WEIGHT = 0.01
MAX_SCALE = 30
OUT_OF_BOUNDS = 1e8

# From the squared weight of each edge to the penalty and its gradient.
Acyclicity = Callable[[np.ndarray], tuple[float, np.ndarray]]


def trace_exponential(squares: np.ndarray) -> tuple[float, np.ndarray]:
    """NOTEARS: the weight of all closed walks."""
    walks = expm(squares)
    return np.trace(walks) - len(squares), walks.T


def log_determinant(squares: np.ndarray) -> tuple[float, np.ndarray]:
    """DAGMA: a barrier, which is defined only while I - squares is an M-matrix."""
    matrix = np.eye(len(squares)) - squares
    sign, size = np.linalg.slogdet(matrix)
    if sign <= 0 or (inverse := np.linalg.inv(matrix)).min() < -1e-9:
        return np.inf, squares
    return -size, inverse.T


def continuous_search(features: Features, rules: Constraints, acyclicity: Acyclicity) -> list[Pair]:
    weights = _edge_weights(features, rules.allowed, acyclicity)
    ranked = sorted(np.argwhere(weights > MIN_WEIGHT).tolist(), key=lambda p: -weights[*p].round(6))
    graph = rules.acyclic([(cause, effect) for cause, effect in ranked])
    # No one threshold on weights suits every kind of column, so BIC picks among the ancestors.
    edges = []
    for effect in graph:
        causes = [i for i in sorted(nx.ancestors(graph, effect)) if rules.allowed[i, effect]]
        search = ParentSearch(features, effect, causes, rules.required_causes(effect))
        edges += [(cause, effect) for cause in search.parents(ALL)]
    return edges


def _edge_weights(features: Features, allowed: np.ndarray, acyclicity: Acyclicity) -> np.ndarray:
    owner = np.zeros((len(features.correlation), len(allowed)))
    for column, (own, bends) in enumerate(zip(features.own, features.bends, strict=True)):
        owner[own, column] = owner[bends, column] = 1
    targets = sum(map(len, features.own))  # these features come first
    free = owner @ allowed @ owner[:targets].T > 0
    if not free.any():
        return np.zeros(allowed.shape)

    # Least squares reads direction from the columns' variances, so numbers keep their own scale,
    # up to a limit that stops one column in large units from drowning the rest.
    smallest = features.spread.min(where=features.spread > 0, initial=np.inf)
    scale = owner @ np.clip(features.spread / smallest, 1, MAX_SCALE)
    covariance = features.correlation * np.outer(scale, scale)

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefficients = np.zeros(free.shape)
        coefficients[free] = values
        return coefficients, owner.T @ coefficients**2 @ owner[:targets]

    def objective(values: np.ndarray, price: float) -> tuple[float, np.ndarray]:
        coefficients, squares = unpack(values)
        with np.errstate(all="ignore"):
            cycles, cycles_slope = acyclicity(squares)
        if not price * cycles < OUT_OF_BOUNDS:
            return OUT_OF_BOUNDS, np.zeros_like(values)
        errors = coefficients - np.eye(*free.shape)
        slope = covariance @ errors
        norms = np.sqrt(squares + 1e-5)  # a group lasso, smoothed at zero
        loss = (errors * slope).sum() / 2 + SPARSITY * norms.sum() + price * cycles
        shrink = owner @ (SPARSITY / norms + 2 * price * cycles_slope) @ owner[:targets].T
        return loss, (slope + shrink * coefficients)[free]

    values = np.zeros(free.sum())
    for price in CYCLE_PRICES:
        options = {"maxiter": STEPS, "ftol": 1e-7, "maxls": 50}
        values = minimize(objective, values, (price,), "L-BFGS-B", jac=True, options=options).x
    return np.sqrt(unpack(values)[1])
