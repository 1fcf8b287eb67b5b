"""The attribute sets that a label may have. Only the likely winners are counted in full."""

from collections.abc import Callable, Sequence

import numpy as np

from sqlaudit.counting.cover import AttributeSet
from sqlaudit.stats.ties import TIE


class Candidates:
    """Attribute sets by length, in the order that breaks ties: shorter first, then by name."""

    def __init__(
        self, levels: Sequence[np.ndarray], fit: Callable[[list[AttributeSet]], np.ndarray]
    ) -> None:
        self.levels = [np.zeros((1, 0), dtype=int), *levels]
        self.starts = np.cumsum([0, *map(len, self.levels)])
        self._fit = fit
        self._checked = np.arange(len(self)) == 0
        self._too_large = np.zeros(len(self), dtype=bool)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, position: int) -> AttributeSet:
        length = int(np.searchsorted(self.starts, position, side="right")) - 1
        return tuple(self.levels[length][position - self.starts[length]].tolist())

    def least(self, errors: np.ndarray) -> int:
        """The position of the first set that fits and has the least error."""
        while True:
            errors = np.where(self._too_large, np.inf, errors)
            best = int(np.argmax(errors <= errors.min() + TIE * max(errors.min(), 1)))
            if self._checked[best] and self._checked[errors.argmin()]:
                return best
            # The more have proved too large, the more are checked at once.
            order = np.argsort(errors, kind="stable")
            some = np.union1d(order[~self._checked[order]][: 1 + 2 * self._too_large.sum()], best)
            some = some[~self._checked[some]]
            self._too_large[some] = ~self._fit([self[position] for position in some])
            self._checked[some] = True
