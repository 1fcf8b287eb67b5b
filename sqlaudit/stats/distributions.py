"""Tail probabilities of many groups at once. scipy.stats is slow at this, and slow to import."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

NORMAL = NormalDist()
Z_95 = NORMAL.inv_cdf(0.975)

_TERMS = np.arange(32)


def _each(function: Callable[[float], float], values: np.ndarray) -> np.ndarray:
    return np.fromiter(map(function, values.tolist()), float, len(values))


def normal_tail(z: np.ndarray) -> np.ndarray:
    return _each(math.erfc, z / math.sqrt(2)) / 2


def wilson(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The lower and the upper ends of 95% intervals for shares."""
    variance = np.maximum(hits * (trials - hits), 0) / np.where(trials > 0, trials, np.nan)
    spread = Z_95 * np.sqrt(variance + Z_95**2 / 4)
    return np.clip((hits + Z_95**2 / 2 + np.array([-spread, spread])) / (trials + Z_95**2), 0, 1)


def fisher_tail(
    events: np.ndarray, trials: np.ndarray, all_events: float, all_trials: float
) -> np.ndarray:
    """The chance of at least `events` in `trials` draws from the whole; 1 up to the mean."""
    tail = np.ones(len(events))
    above = np.flatnonzero(events * all_trials > trials * all_events)
    # Among many groups, few pairs of counts are distinct. A complex number sorts as a pair.
    pairs, which = np.unique(events[above] + 1j * (trials - events)[above], return_inverse=True)
    hits, misses = pairs.real, pairs.imag
    table = np.maximum([hits, misses, all_events - hits, all_trials - all_events - misses], 0)

    def log_factorial(values: np.ndarray) -> np.ndarray:
        return _each(math.lgamma, values + 1)

    whole = log_factorial(np.array([all_events, all_trials - all_events, all_trials]))
    margins = whole[0] + whole[1] - whole[2]
    margins += log_factorial(table[0] + table[1]) + log_factorial(table[2] + table[3])
    term = np.exp(margins - sum(map(log_factorial, table)))
    total, active = term.copy(), np.flatnonzero(term)
    while len(active):
        a, b, c, d = table[:, active, None]
        steps = np.maximum(b - _TERMS, 0) * np.maximum(c - _TERMS, 0)
        terms = term[active, None] * np.cumprod(
            steps / ((a + _TERMS + 1) * (d + _TERMS + 1)), axis=1
        )
        total[active] += terms.sum(axis=1)
        term[active] = terms[:, -1]
        table[:, active] += np.array([[1], [-1], [-1], [1]]) * len(_TERMS)
        active = active[term[active] > 1e-12 * total[active]]
    tail[above] = np.minimum(total, 1)[which]
    return tail
