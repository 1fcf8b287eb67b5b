"""The test for values that stand clear of the rest of a tail.

With the distances from the median sorted, largest first, the spacings j * ln(d[j] / d[j + 1]) of
a power-law tail are independent and exponential with one mean. So one spacing over the mean of
the next m follows F(2, 2m).
"""

import numpy as np

MOST_EXTREME = 10
YARDSTICK = 30
NEEDED = MOST_EXTREME + YARDSTICK + 1  # the largest distances that the test can look at


def count_extremes(distances: np.ndarray, rows: int, level: float = 0.01) -> int:
    """How many are extreme, of the `NEEDED` largest distances among `rows` values."""
    d = np.asarray(distances, dtype=float)[:NEEDED]
    for k in range(min(MOST_EXTREME, rows // 100, len(d)), 0, -1):
        if d[k - 1] >= extreme_from(d[k:], level, k):
            return k
    return 0


def extreme_from(ordinary: np.ndarray, level: float, count: int = 1) -> float:
    """The distance at which `count` values stand clear of the `ordinary` ones, largest first."""
    d = ordinary[: YARDSTICK + 1]
    if len(d) <= YARDSTICK or d[-1] <= 0:
        return np.inf
    spacings = np.arange(count + 1, count + YARDSTICK + 1) * -np.diff(np.log(d))
    critical = YARDSTICK * (level ** (-1 / YARDSTICK) - 1)  # the upper point of F(2, 2m)
    with np.errstate(over="ignore"):
        significant = d[0] * np.exp(critical * spacings.mean() / count)
    # Ties make any gap look wide, though the next step of a count or a rating is no surprise.
    steps = -np.diff(d, append=0)
    step = 0 if steps.all() else steps[steps > 0].min()
    return float(max(significant, 2 * (d[0] + step)))
