"""The groups that a table has too few of, against a reference table."""

from dataclasses import replace

import numpy as np

from sqlaudit.counting.columns import MOST_LISTED_VALUES, ColumnOptions, Columns, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.walk import check_depth
from sqlaudit.errors import AuditError
from sqlaudit.profiles.profiling import profile
from sqlaudit.search.chance import Chance
from sqlaudit.search.checks import Odds
from sqlaudit.search.finder import Search
from sqlaudit.search.leads import leads
from sqlaudit.sources.source import Source

ALPHA = 0.05
DELTA = 0.2

# A group's tallies are its size in both tables, in the table, and in the reference.
_IN_TABLE, _IN_REFERENCE = np.eye(3)[1:]


class _Both:
    """Two counters with the same items, as one."""

    def __init__(self, table: Counter, reference: Counter) -> None:
        self._counters = table, reference
        self.items = table.items

    def count(self, patterns: np.ndarray) -> np.ndarray:
        own, other = (counter.count(patterns) for counter in self._counters)
        return np.hstack([own + other, own, other])

    def overlaps(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (matches, own), (others, other) = (c.overlaps(patterns) for c in self._counters)
        return np.vstack([matches, others]), np.vstack([own * [1, 1, 0], other * [1, 0, 1]])


def under_represented(
    source: Source,
    reference: Source,
    min_size: float,
    max_depth: int | None,
    options: ColumnOptions,
) -> tuple[dict, dict[str, str]]:
    """The groups' columns for the result, and the columns that could not be compared."""
    own, other = _shared_columns(source, reference, options)
    depth = check_depth(len(own.profiles), max_depth)
    counter = _Both(
        *(
            Counter(side.source, side.attributes(most_values=MOST_LISTED_VALUES), depth=depth)
            for side in (own, other)
        )
    )
    total = np.array([source.size + reference.size, source.size, reference.size], dtype=float)
    expected = _IN_REFERENCE * source.size / reference.size
    chance = Chance(ALPHA, 1, depth, counter.items.sizes.tolist())
    search = Search(counter, total, expected, min_size, chance, np.zeros(len(counter.items), bool))
    check = Odds("share", "share", _IN_TABLE, _IN_REFERENCE, -1, DELTA, relative=True)
    [found] = search.run([check], counter.items.unpooled(), depth)
    found = leads(search, found)
    return {
        **counter.items.spell(found.patterns),
        "size": found.sums[:, 1],
        "expected": found.sums @ expected,
    }, other.left_out


def _shared_columns(
    source: Source, reference: Source, options: ColumnOptions
) -> tuple[Columns, Columns]:
    """Both tables' columns, cut alike. The reference decides: a column may be constant here
    just because a group is missing.
    """
    columns, bins = options.columns, options.bins
    numeric, reference = {"integer", "number"}, reference.named_like(source)
    wanted = source.find_all(columns) if columns is not None else list(source.types)
    unusable = dict.fromkeys(source.find_all(options.exclude), "excluded")
    for name in reference.types:
        kinds = {reference.kind(name), source.kind(name)} if name in wanted else set()
        if not kinds or (len(kinds) > 1 and kinds != numeric):
            unusable[name] = "not alike in both tables"
        elif kinds == {"date"} and columns is None:
            unusable[name] = "dates move on between tables"
    named = [name for name in wanted if name in reference.types and name not in unusable]
    if not named:
        raise AuditError(f"{source.name} and {reference.name} have no column to compare.")
    if isinstance(bins, dict):
        bins = {name: cuts for name, cuts in bins.items() if source.find(name) in named}
    shared = ColumnOptions(None if columns is None else named, bins=bins)
    other = choose_columns(reference, shared, unusable)
    names = [column.name for column in other.require_any().profiles]
    pairs = list(zip(profile(source, names), other.profiles, strict=True))
    merged = [a.merged(b) if a.kind == "number" else b.merged(a) for a, b in pairs]
    own, other = (
        replace(
            other,
            source=side,
            profiles=[
                replace(both, expression=pair[i].expression)
                for both, pair in zip(merged, pairs, strict=True)
            ],
        )
        for i, side in enumerate((source, other.source))
    )
    return own, other
