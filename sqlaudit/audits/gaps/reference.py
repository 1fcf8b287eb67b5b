"""The groups that a table has too few of, against a reference table."""

import numpy as np

from sqlaudit.counting.columns import MOST_LISTED_VALUES, ColumnOptions
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.sides import Sides, shared_columns
from sqlaudit.counting.walk import check_depth
from sqlaudit.search.criteria import Odds
from sqlaudit.search.finder import Search
from sqlaudit.search.leads import leads, patterns_of
from sqlaudit.search.multiplicity import Chance
from sqlaudit.sources.source import Source
from sqlaudit.stats.ties import ranked

ALPHA = 0.05
DELTA = 0.2

# A group's tallies are its size in both tables, in the table, and in the reference.
_IN_TABLE, _IN_REFERENCE = np.eye(3)[1:]


def under_represented(
    source: Source,
    reference: Source,
    min_size: float,
    max_depth: int | None,
    options: ColumnOptions,
) -> tuple[dict, dict[str, str]]:
    """The groups' columns for the result, and the columns that could not be compared."""
    own, other = shared_columns(source, reference, options)
    depth = check_depth(len(own.profiles), max_depth)
    counter = Sides(
        *(
            Counter(side.source, side.attributes(most_values=MOST_LISTED_VALUES), depth=depth)
            for side in (own, other)
        )
    )
    total = np.array([source.size + reference.size, source.size, reference.size], dtype=float)
    expected = _IN_REFERENCE * source.size / reference.size
    chance = Chance(ALPHA, 1, depth, counter.items.sizes.tolist())
    search = Search(counter, total, expected, min_size, chance)
    check = Odds("share", "share", _IN_TABLE, _IN_REFERENCE, -1, DELTA, relative=True)
    found = leads(search, search.run([check], counter.items.unpooled(), depth))
    sums = np.reshape([lead.found.sums for lead in found], (-1, 3))
    order = ranked(check.excess(sums, total))
    return {
        **counter.items.spell(patterns_of(found)[order]),
        "size": sums[order, 1],
        "expected": sums[order] @ expected,
    }, other.left_out
