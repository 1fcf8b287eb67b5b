"""Two tables, or two parts of one, cut alike and counted as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlaudit.counting.columns import ColumnOptions, Columns, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError
from sqlaudit.profiles.dictionaries import with_dictionaries
from sqlaudit.profiles.profiling import profile
from sqlaudit.sources.source import Source

_NUMERIC = {"integer", "number"}


class Sides:
    """Two counters with the same items.

    An answer has a group's size in both, then the first one's answer, then the second one's.
    """

    def __init__(self, first: Counter, second: Counter) -> None:
        self.counters, self.items = (first, second), first.items
        self.budget = min(first.budget, second.budget)
        self.names = ["rows", *(f"first {name}" for name in first.names)]
        self.names += [f"second {name}" for name in second.names]

    @property
    def singles(self) -> np.ndarray:
        return _beside(*(counter.singles for counter in self.counters))

    def narrowed(self, names: Sequence[str]) -> "Sides":
        """With only these tallies on each side."""
        return Sides(*(counter.narrowed(names) for counter in self.counters))

    def count(self, patterns: np.ndarray, fewest: float = 0) -> np.ndarray:
        """In full, whatever `fewest` is."""
        return _beside(*(counter.count(patterns) for counter in self.counters))

    def overlaps(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each part has rows of one side only."""
        (matches, first), (others, second) = (c.overlaps(patterns) for c in self.counters)
        first, second = (
            np.pad(first, [(0, len(second)), (0, 0)]),
            np.pad(second, [(len(first), 0), (0, 0)]),
        )
        return np.vstack([matches, others]), _beside(first, second)


def _beside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hstack([first[:, :1] + second[:, :1], first, second])


def shared_columns(
    source: Source, reference: Source, options: ColumnOptions, used: Mapping[str, str] | None = None
) -> tuple[Columns, Columns]:
    """Both tables' columns, cut alike.

    The reference decides which: a column may be constant here just because a group is missing.
    """
    columns, bins = options.columns, options.bins
    reference = reference.named_like(source)
    wanted = source.find_all(columns) if columns is not None else list(source.types)
    unusable = dict.fromkeys(source.find_all(options.exclude), "excluded")
    unusable |= (used or {}) if columns is None else {}
    for name in reference.types:
        kinds = {reference.kind(name), source.kind(name)} if name in wanted else set()
        if not kinds or (len(kinds) > 1 and kinds != _NUMERIC):
            unusable[name] = "not alike in both tables"
        elif kinds == {"date"} and columns is None:
            unusable[name] = "dates move on between tables"
    named = [name for name in wanted if name in reference.types and name not in unusable]
    if not named:
        raise AuditError(f"{source.name} and {reference.name} have no column to compare.")
    if isinstance(bins, Mapping):
        bins = {name: cuts for name, cuts in bins.items() if source.find(name) in named}
    source, reference = _as_precise(source, reference, named), _as_precise(reference, source, named)
    other = choose_columns(reference, ColumnOptions(columns and named, bins=bins), unusable)
    names = [column.name for column in other.require_any().profiles]
    pairs = list(zip(profile(source, names), other.profiles, strict=True))
    merged = [a.merged(b) if a.kind == "number" else b.merged(a) for a, b in pairs]

    def side(rows: Source, which: int) -> Columns:
        own = zip(merged, pairs, strict=True)
        profiles = [replace(both, expression=pair[which].expression) for both, pair in own]
        return replace(other, source=rows, profiles=profiles)

    return side(with_dictionaries(source, names), 0), side(other.source, 1)


def _as_precise(source: Source, other: Source, names: Sequence[str]) -> Source:
    """Fractions rounded as the other table has them: 0.1 as a REAL is not 0.1 as a DOUBLE."""
    readings = {}
    for name in names:
        own, theirs = source.types[name], other.types[name]
        is_finer = pa.types.is_decimal(own) or (own, theirs) == (pa.float64(), pa.float32())
        if is_finer and pa.types.is_floating(theirs):
            kind = "float" if theirs == pa.float32() else "double"
            readings[name] = source.as_written(sql.cast(sql.column(name), kind)), theirs
    return source.converting(readings)
