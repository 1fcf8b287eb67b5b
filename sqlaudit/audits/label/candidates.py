"""The attribute sets that a label may have. Only the likely winners are counted in full."""

from collections.abc import Callable, Sequence

import numpy as np

from sqlaudit.counting.counter import Counter
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.walk import Level, walk
from sqlaudit.errors import LimitError
from sqlaudit.stats.ties import TIE

MAX_COUNTED_SETS = 500_000

_WAY_OUT = "Lower max_size, or name fewer columns."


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


def within(counter: Counter, max_size: int, worth: np.ndarray, needed: float) -> Candidates:
    """Every set whose label may fit, and whose attributes' `worth` adds up to what is `needed`.

    A label only grows with its set.
    """
    values, levels = counter.items.sizes.astype(float), []

    def fit(sets: list[AttributeSet]) -> np.ndarray:
        return counter.distinct(sets) <= max_size

    def visit(level: Level) -> np.ndarray:
        fits = values[level.patterns].prod(axis=1) <= max_size
        unsure = np.flatnonzero(~fits)
        if len(unsure) > MAX_COUNTED_SETS:
            raise LimitError(
                f"There are {len(unsure):,} sets of {level.depth} attributes to count, past the "
                f"limit of {MAX_COUNTED_SETS:,}. {_WAY_OUT}"
            )
        sets = [*map(tuple, level.patterns[unsure].tolist())]
        fits[unsure] = ~counter.surely_over(sets, max_size)
        # Sets that only seem to fit must not push the next level past the limit.
        if len(unsure := unsure[fits[unsure]]) > MAX_COUNTED_SETS / 20:
            fits[unsure] = fit([*map(tuple, level.patterns[unsure].tolist())])
        parts, parents = worth[level.patterns[fits]], level.parents[fits]
        own = parts.sum(axis=1)
        levels.append(level.patterns[fits][own >= needed])

        # A set can grow only by attributes that each of its parents has room for.
        room = np.bincount(parents.ravel(), parts.ravel())
        fits[fits] = own + (room[parents] - parts).min(axis=1) >= needed
        return fits

    everything = np.arange(len(values))
    walk(everything, everything, len(values), visit, _WAY_OUT)
    return Candidates(levels, fit)
