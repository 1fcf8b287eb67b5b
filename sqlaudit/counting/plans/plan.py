"""What every plan offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlaudit.counting.items import Items
from sqlaudit.counting.rows import Rows


@dataclass(frozen=True)
class Request:
    """Patterns of one length, of two or more items."""

    items: Items
    patterns: np.ndarray

    @property
    def depth(self) -> int:
        return self.patterns.shape[1]

    @cached_property
    def sets(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct attribute sets, and which one each pattern is over."""
        attributes = self.items.attribute[self.patterns]
        keys = np.zeros(len(attributes), dtype=np.int64)
        for members in attributes.T:
            if keys.max() > 2**40:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * len(self.items.attributes) + members
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return attributes[firsts], which


class Plan(ABC):
    def __init__(self, rows: Rows, depth: int) -> None:
        """`depth` is how far a walk will go, so that work can serve several levels."""
        self.rows, self.depth = rows, depth
        self.local, self.items, self.tallies = rows.local, rows.items, rows.tallies

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return True

    @abstractmethod
    def cost(self, request: Request) -> float:
        """In nanoseconds, as measured on one core."""

    @abstractmethod
    def count(self, request: Request) -> np.ndarray:
        """The tallies of each pattern, those with no rows too."""
