"""The test for values that stand clear of the rest of a tail."""

import numpy as np

MOST_EXTREME = 10
YARDSTICK = 30
NEEDED = MOST_EXTREME + YARDSTICK + 1  # the largest distances that the test can look at


def count_extremes(distances: np.ndarray, rows: int, level: float = 0.01) -> int:
    """How many of the largest distances from the median are extreme.

    `distances` are the largest `NEEDED` or more among `rows` values, largest first. In a power-law
    tail the spacings j * ln(d[j] / d[j + 1]) are independent and exponential with one mean, so
    one of them over the mean of the next m follows F(2, 2m). Lighter tails only make the test
    more cautious. The extreme values end at the last spacing that is too wide at `level`, and
    across which the distance at least halves.
    """
    d = np.asarray(distances, dtype=float)[:NEEDED]
    d = d[np.isfinite(d) & (d > 0)]
    spacings = np.arange(1, len(d)) * -np.diff(np.log(d))
    critical = YARDSTICK * (level ** (-1 / YARDSTICK) - 1)  # F(2, 2m) has a closed form
    for k in range(min(MOST_EXTREME, rows // 100, len(spacings) - YARDSTICK), 0, -1):
        if d[k - 1] >= 2 * d[k] and spacings[k - 1] > critical * spacings[k : k + YARDSTICK].mean():
            return k
    return 0
