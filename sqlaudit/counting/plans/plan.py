"""What every plan offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.counting.items import Items, distinct_rows
from sqlaudit.counting.rows import Rows


@dataclass(frozen=True)
class Request:
    """Patterns of one length, of two or more items."""

    items: Items
    patterns: np.ndarray
    singles: np.ndarray
    """The size of every item."""

    @property
    def depth(self) -> int:
        return self.patterns.shape[1]

    @cached_property
    def sets(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct attribute sets, and which one each pattern is over."""
        return distinct_rows(self.items.attribute[self.patterns])

    @cached_property
    def stems(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The stems, each pattern's stem, and its other item. A stem is the commonest part."""
        patterns, every = self.patterns, np.arange(len(self.patterns))
        parts = np.vstack([np.delete(patterns, i, axis=1) for i in range(self.depth)])
        parts, which = distinct_rows(parts)
        choices = which.reshape(self.depth, -1)
        dropped = np.bincount(which)[choices].argmax(axis=0)
        used, stem_of = np.unique(choices[dropped, every], return_inverse=True)
        return parts[used], stem_of, patterns[every, dropped]


class Plan(ABC):
    def __init__(self, rows: Rows, depth: int) -> None:
        """`depth` is how far a walk will go, so that work can serve several levels."""
        self.rows, self.depth = rows, depth
        self.local, self.items, self.tallies = rows.local, rows.items, rows.tallies
        self.shared: dict[type, Any] = {}
        """What a planner's plans build once for all of them."""

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return True

    @abstractmethod
    def cost(self, request: Request) -> float:
        """In nanoseconds, as measured on one core."""

    @abstractmethod
    def count(self, request: Request) -> np.ndarray:
        """The tallies of each pattern, those with no rows too."""

    def share_of(self, cost: float, request: Request) -> float:
        """What a request bears of the cost of something that the levels below will use too."""
        return cost if request.depth >= self.depth else cost / 4

    def placed(self, found: pa.Table, patterns: int) -> np.ndarray:
        """The tallies of so many patterns, from a table of some with their `position`."""
        sums = self.tallies.empty(patterns)
        sums[found["position"].to_numpy()] = self.tallies.read(found)
        return sums
