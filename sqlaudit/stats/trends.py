"""The slope of a series, with its periods as the units."""

import numpy as np

from sqlaudit.stats.intervals import Interval

_FEWEST_FOR_A_STEP = 6


def slope_of(values: np.ndarray) -> Interval:
    """The change from one period to the next, by least squares. It needs three periods."""
    steps, spare = np.arange(len(values)) - (len(values) - 1) / 2, len(values) - 2
    slope = steps @ (values - values.mean()) / (steps @ steps)
    left = values - values.mean() - slope * steps
    return Interval(float(slope), float(np.sqrt(left @ left / spare / (steps @ steps))), spare)


def single_step(values: np.ndarray) -> int | None:
    """The period at which the series jumps, if two levels describe it far better than a line."""
    if (count := len(values)) < _FEWEST_FOR_A_STEP:
        return None
    centred, before = values - values.mean(), np.arange(1, count)
    by_step = np.cumsum(centred)[:-1] ** 2 * count / (before * (count - before))
    by_line = slope_of(values).value ** 2 * count * (count**2 - 1) / 12
    total = centred @ centred
    return int(by_step.argmax()) + 1 if total - by_step.max() < (total - by_line) / 2 else None
