"""Keeps luck out of a search: alpha is shared among all the patterns that could be found."""

from collections.abc import Sequence

import numpy as np

_EXTRA_SHARE = 0.2


class Chance:
    """Webb's layered critical values: an equal part of alpha per check and per depth.

    `values` gives each column's number of conditions, and `extras` its number of further ones,
    such as thresholds. Patterns that use those are so many that they get their own part of alpha.
    """

    def __init__(
        self,
        alpha: float | None,
        checks: int,
        depth: int,
        values: Sequence[int],
        extras: Sequence[int] = (),
    ) -> None:
        self.alpha = alpha
        plain = _possible(values, depth)
        mixed = _possible(np.add(values, extras), depth) - plain if any(extras) else plain
        share = _EXTRA_SHARE if any(extras) else 0
        tests = checks * depth * np.array([plain / (1 - share), mixed / (share or 1)])
        # A longer pattern is never tested more leniently than a shorter one.
        self._tests = np.maximum.accumulate(np.maximum.accumulate(np.fmax(tests, 1), 1), 0)

    def tests(self, depth: int | np.ndarray, extra: bool | np.ndarray = False) -> np.ndarray:
        """What a pattern's p-value is multiplied by."""
        return self._tests[np.asarray(extra, dtype=int), depth]

    def critical(self, depth: int) -> float:
        """The largest raw p-value that can count at a depth."""
        return 1.0 if self.alpha is None else self.alpha / float(self.tests(depth))


def _possible(values: Sequence[int] | np.ndarray, depth: int) -> np.ndarray:
    """The number of patterns of each length, from 0 to `depth`."""
    counts = np.zeros(depth + 1)
    counts[0] = 1
    for choices in values:
        counts[1:] = counts[1:] + choices * counts[:-1]
    return counts
