"""What every kind of rule does: learn, check, and where it can give the right value."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sqlaudit.rules.values import Columns


class Suspect(NamedTuple):
    row: int  # its position in the batch
    column: str
    kind: str
    expected: str | None
    context: tuple[str, ...]  # the other columns that it was judged by
    facts: dict[str, Any]  # what the wording of its kind needs


class Rule(ABC):
    """A kind is a dataclass of plain JSON values. No row affects another's verdict."""

    kind: ClassVar[str]
    saved_as: ClassVar[tuple[str, ...]]
    """The name of each field in a saved model. Like `kind`, these never change."""

    @classmethod
    @abstractmethod
    def learn(cls, sample: Columns) -> Iterator[Self]: ...

    @abstractmethod
    def accuse(self, batch: Columns) -> Iterator[list[Suspect]]:
        """For each row that breaks it, the cells that may be at fault, the likeliest first."""

    def confirms(self, batch: Columns, column: str) -> np.ndarray:
        """The rows in which it settles that column's value, and the value is right."""
        return np.zeros(batch.rows, bool)
