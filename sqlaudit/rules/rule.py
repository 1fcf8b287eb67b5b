"""What every kind of rule does: learn, check, and say which cell is at fault."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.values import Columns, Values
from sqlaudit.sources.source import Source

MOST_BROKEN = 0.03  # the share of rows that may break a learned rule
WIDESPREAD = 0.05  # a fault in more of a column's cells is the column's


class Suspect(NamedTuple):
    row: int  # its position in the batch
    column: str
    kind: str
    expected: str | None  # the right value, where that is clear
    context: tuple[str, ...]  # the other columns that it was judged by
    facts: dict[str, Any]  # what the wording of its kind needs
    guess: str | None = None  # the right value, if this is the cell at fault


class Rule(ABC):
    """A kind is a dataclass of plain JSON values. No row affects another's verdict."""

    kind: ClassVar[str]
    saved_as: ClassVar[tuple[str, ...]]
    """The name of each field in a saved model. Like `kind`, these never change."""
    declared: ClassVar[bool] = False
    firm: ClassVar[bool] = False
    """Whether a cell stays a suspect though another rule confirms it."""
    routine: ClassVar[bool] = False
    """Whether nearly any column meets it, so that it is worth listing only when broken."""

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        return iter(())

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    def blamable(self) -> tuple[str, ...]:
        return self.columns

    @abstractmethod
    def broken(self, batch: Columns) -> np.ndarray:
        """Whether each row breaks it."""

    @abstractmethod
    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        """For each of these broken rows, the cells that may be at fault, the likeliest first."""

    @abstractmethod
    def holds(self, source: Source) -> Expr | None:
        """SQL that is false in the rows that break it, as a CHECK constraint is."""

    def predicate(self, source: Source) -> Expr | None:
        """That SQL, unless there is nothing to check, or the columns now have other types."""
        with suppress(terms.OtherType):
            return self.holds(source)
        return None

    def violated(self, source: Source) -> Expr:
        """True in the rows that break it, and fit to stand inside an aggregate."""

        def safe(node: Expr) -> Expr:
            """NaN is NULL; and what arrives as text may be a UUID, which refuses other text."""
            if not isinstance(node, exp.Column):
                return node
            if pa.types.is_floating(source.types[node.name]):
                return sql.fill(source.engine.traits.nan_to_null, x=node)
            return sql.cast(node, "text") if source.kind(node.name) == "text" else node

        if (predicate := self.predicate(source)) is None:
            return sql.fill("1 = 0")
        return sql.fill("NOT $holds", holds=predicate.transform(safe))

    def confirms(self, batch: Columns, column: str) -> np.ndarray:
        """The rows in which it settles that one of its columns, and the value is right."""
        return np.zeros(batch.rows, bool)


class ValueRule(Rule):
    """A rule of one column, which judges each distinct value on its own."""

    column: str
    widespread: dict[str, Any] | None
    """Set if the fault is the column's, and so one finding: its `share` and `examples`."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @abstractmethod
    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        """By position among the levels: the right value of each faulty one, and the facts."""

    def broken(self, batch: Columns) -> np.ndarray:
        column = batch[self.column]
        return np.isin(column.codes, [] if self.widespread else list(self.faults(column)))

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        column = Values(batch[self.column].array.take(rows))
        faults = self.faults(column)
        for row, code in zip(rows.tolist(), column.codes.tolist(), strict=True):
            expected, facts = faults[code]
            yield [Suspect(row, self.column, self.kind, expected, (), facts)]

    def repaired(self, source: Source, cell: Expr) -> Expr:
        """The cell without the widespread fault."""
        return cell


def spread_of(column: Values, faulty: np.ndarray) -> dict[str, Any] | None:
    """`ValueRule.widespread`, given which levels are faulty."""
    cells = int(column.counts[faulty].sum())
    if cells < max(20, WIDESPREAD * column.counts.sum()):
        return None
    texts = zip(column.levels.filter(faulty).to_pylist(), column.counts[faulty], strict=True)
    ranked = sorted(texts, key=lambda pair: (-pair[1], len(pair[0]), pair[0]))
    return {"share": cells / len(column.codes), "examples": [text for text, _ in ranked[:3]]}
