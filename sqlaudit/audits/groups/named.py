"""Every measure for the groups that the user names, whether they stand out or not."""

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups import measures, tables
from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.counting.columns import MOST_LISTED_VALUES, Bins, ColumnOptions, Names, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.search.finder import Found


def named_groups(outcome: Outcome, by: Names, bins: Bins, total: np.ndarray) -> pa.Table:
    """Each value of the `by` columns, and each combination of all of them."""
    columns = choose_columns(outcome.source, ColumnOptions(by, bins=bins))
    attributes = columns.attributes(most_values=MOST_LISTED_VALUES)
    counter = Counter(columns.source, attributes, outcome.quantities.tallies)
    everything = tuple(range(len(attributes)))
    cells = counter.cells(list(dict.fromkeys([*zip(everything), everything])))
    listings = []
    applicable = measures.applicable(outcome.quantities)
    for ratio in dict.fromkeys(ratio for name in applicable for ratio in measures.MEASURES[name]):
        ways = measures.checks(ratio.name, ratio, outcome.quantities, delta=0)
        tests = len(cells.sums) * len(ways)
        worse = [
            np.where(c.is_worse(cells.sums, total), c.p_value(cells.sums, total), 1) for c in ways
        ]
        p_values = np.min(worse, axis=0) * tests
        found = Found(ways[0], cells.patterns, cells.sums, np.ones(len(cells.sums), dtype=bool))
        listings.append(tables.listing(outcome, counter.items, found, total, np.fmin(p_values, 1)))
    return pa.concat_tables(listings).drop_columns(["rate", "excess"])
