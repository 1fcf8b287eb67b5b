"""Every measure for the groups that the user names, whether they stand out or not."""

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups import measures, tables
from sqlaudit.audits.groups.scan import Scan
from sqlaudit.counting.matching import MOST_PATTERNS
from sqlaudit.search.finder import Found
from sqlaudit.stats.distributions import Z_95, normal_tail


def named_groups(scan: Scan, overall_auc: float) -> pa.Table:
    """Each value of the `by` columns, and each combination of all of them."""
    quantities, total = scan.outcome.quantities, scan.total
    cells = scan.counter.cells(list(dict.fromkeys([*zip(scan.named), tuple(scan.named)])))
    patterns, sums, groups = cells.patterns, cells.sums, len(cells.sums)
    effects = scan.effects.of(scan.outcome.loss_check() or scan.checks[0], patterns)
    listings, applicable = [], measures.applicable(quantities)
    for ratio in dict.fromkeys(ratio for name in applicable for ratio in measures.MEASURES[name]):
        ways = measures.checks(ratio.name, ratio, quantities, delta=0)
        worse = [
            np.where(c.is_worse(sums, total), effects.p_value(c, sums, total), 1) for c in ways
        ]
        p_values = np.fmin(np.min(worse, axis=0) * groups * len(ways), 1)
        found = Found(ways[0], patterns, sums, np.ones(groups, dtype=bool))
        listings.append(tables.listing(scan, found, effects, p_values))
    listings = [listing.drop_columns(["rate", "excess"]) for listing in listings]
    if not np.isnan(overall_auc):
        batches = np.split(patterns, range(MOST_PATTERNS, groups, MOST_PATTERNS))
        auc, error = np.vstack([tables.aucs(scan.outcome, scan.parts(x)) for x in batches]).T
        error *= np.sqrt(effects.factor)
        z = np.nan_to_num((overall_auc - auc) / np.where(error > 0, error, np.nan))
        numbers = {"value": auc, "overall": np.full(groups, overall_auc)}
        numbers |= {
            "low": np.clip(auc - Z_95 * error, 0, 1),
            "high": np.clip(auc + Z_95 * error, 0, 1),
        }
        numbers |= {"p_value": np.fmin(normal_tail(z) * groups, 1)}
        shared = {name: listings[0][name] for name in listings[0].column_names}
        shared |= {"measure": pa.repeat("auc", groups)} | tables.nullable(numbers)
        listings.append(pa.table(shared))
    return pa.concat_tables(listings)
