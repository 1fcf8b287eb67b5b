"""Split conformal calibration, with its ranks computed exactly."""

import math
from fractions import Fraction

import numpy as np


def rank(count: int, level: Fraction) -> int:
    """Which of `count` held-out scores, from the smallest, a new one passes at most `level` of
    the time. It is past `count` when there are too few."""
    return math.ceil((count + 1) * (1 - level))


def rows_needed(level: Fraction) -> int:
    """The fewest held-out scores that can flag anything."""
    return math.ceil(1 / level) - 1


def margin(scores: np.ndarray, level: Fraction) -> float:
    return float(np.sort(scores)[rank(len(scores), level) - 1])
