"""A few patterns' tallies for each value of a key that is too fine to be an attribute."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.counting.items import NO_ITEM, Items
from sqlaudit.counting.matching import match_key, read_matches
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.sources.source import Source


def matching(items: Items, pattern: np.ndarray) -> Expr:
    """A pattern's rows by their codes, so the condition is never NULL."""
    return sql.all_of(
        sql.fill("$x = $y", x=items.attributes[items.attribute[i]].portable_code, y=items.code[i])
        for i in pattern[pattern != NO_ITEM]
    )


@dataclass(frozen=True)
class Parts:
    """The rows, split by which patterns they match and by a key."""

    matches: np.ndarray
    """For each pattern, whether each part is in it."""
    sums: np.ndarray
    keys: np.ndarray
    """The position of each part's key in `labels`, or their number for NULL."""
    labels: pa.Array
    """The keys, in order."""

    @classmethod
    def of(
        cls,
        source: Source,
        items: Items,
        patterns: np.ndarray,
        tallies: Sequence[Tally],
        key: Expr | None = None,
    ) -> "Parts":
        bits = match_key(items, patterns, items.attributes)
        heads = {"bits": bits, "k": sql.literal(0) if key is None else key}
        counted = Tallies(tallies, source.weight)
        rows = source.select(*map(sql.named, heads.values(), heads), *counted.of_row())
        columns = [*map(sql.column, heads), *counted.of_group()]
        found = source.engine.fetch(sql.select(columns, rows, group_by=map(sql.column, heads)))
        matches = read_matches(found["bits"], len(patterns))
        labels = found["k"].drop_null().unique().sort()
        keys = pc.index_in(found["k"], labels).fill_null(len(labels)).to_numpy()
        return cls(matches, counted.read(found), keys, labels)

    def by_key(self, values: np.ndarray) -> np.ndarray:
        """The sum of the parts' values for each label."""
        return np.bincount(self.keys, values, len(self.labels) + 1)[:-1]

    def sums_by_key(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The tallies of some parts for each label, and last for NULL."""
        keys, count = self.keys[among], len(self.labels) + 1
        return np.column_stack([np.bincount(keys, x, count) for x in self.sums[among].T])
