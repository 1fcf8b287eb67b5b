"""Each column's values and how often they occur, in a bounded number of buckets."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Kind, Source

MAX_VALUES = 10_000
FEW_VALUES = 12
SMALL_TABLE = 50_000

ORDERED = ("integer", "number", "date")

Role: TypeAlias = Literal["category", "number", "time", "key", "unit", "text", "constant"]


@dataclass(frozen=True)
class Profile:
    """Buckets in order of value, NULL aside. Where low and high agree, a bucket is one value."""

    name: str
    kind: Kind
    type: pa.DataType
    expression: Expr
    """The column as conditions compare it: NaN is NULL, and text is exact."""
    lows: list[Any]
    highs: list[Any]
    sums: np.ndarray
    """For each bucket, its size and its tallies."""
    null: np.ndarray
    unlisted: float = 0
    """The size of the text values too rare to be among the first MAX_VALUES."""
    not_finite: float = 0
    distinct: int = 0
    """The number of values. Of dates, and of numbers that can be no ids, that of their buckets."""
    examples: list[str] = field(default_factory=list)
    """Some of a text column's values, even where none is common enough to be listed."""
    role: Role = "category"

    @property
    def present(self) -> float:
        """The size of the rows that are not NULL."""
        return float(self.sizes.sum() + self.unlisted)

    @cached_property
    def whole(self) -> bool:
        """Whether it holds whole numbers. pandas makes floats of those that have a NULL."""
        if self.kind not in ("integer", "number") or not self.lows:
            return False
        ends = (*self.lows, *self.highs)
        return self.kind == "integer" or all(abs(x) < 1e18 and x % 1 == 0 for x in ends)

    @property
    def room(self) -> np.ndarray:
        """How many whole numbers each bucket spans."""
        ends = zip(self.lows, self.highs, strict=True)
        return np.array([float(high - low + 1) for low, high in ends])

    def quantile(self, share: float) -> Any:
        """The lower end of the bucket that holds it."""
        return self.lows[np.searchsorted(np.cumsum(self.sizes), share * self.sizes.sum())]

    @property
    def sizes(self) -> np.ndarray:
        return self.sums[:, 0]

    @property
    def is_ordered(self) -> bool:
        return self.kind in ORDERED

    @property
    def is_exact(self) -> bool:
        return self.lows == self.highs

    def merged(self, other: "Profile") -> "Profile":
        """The sizes of this column and of its namesake in another table, together."""
        sizes: dict[tuple, float] = defaultdict(float)
        for profile in (self, other):
            for low, high, size in zip(profile.lows, profile.highs, profile.sizes, strict=True):
                sizes[low, high] += size
        buckets = sorted(sizes)
        return replace(
            self,
            lows=[low for low, _ in buckets],
            highs=[high for _, high in buckets],
            sums=np.array([sizes[bucket] for bucket in buckets]).reshape(-1, 1),
            null=self.null[:1] + other.null[:1],
            unlisted=self.unlisted + other.unlisted,
        )


def comparable(source: Source, name: str) -> Expr:
    """A column with NaN as NULL, and with text that no collation folds."""
    traits, column = source.engine.traits, sql.column(name)
    if source.kind(name) == "text":
        return sql.fill(traits.exact_text, x=column)
    if pa.types.is_floating(source.types[name]):
        return sql.fill(traits.nan_to_null, x=column)
    return column


def text_key(source: Source, name: str) -> Expr:
    """A text column as a grouping key. The cast takes in UUIDs, enums and times."""
    return sql.fill(source.engine.traits.exact_text, x=sql.cast(sql.column(name), "text"))
