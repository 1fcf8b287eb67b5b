"""The plan for few rows or few sets: many GROUP BYs as one, whose keys are data."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.plans.keyed import Grouping
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_PAIRS_PER_SHARE = 2_000_000  # of a row and a set. Shares run side by side, and fit the cache
_MOST_SHARES = 32

_CROSSED = """
SELECT wanted, $key AS part, $totals
FROM $rows AS t, (SELECT * FROM $sets AS s WHERE wanted % $shares = $share) AS s GROUP BY ALL
"""


class Direct(Grouping):
    rows: LocalRows

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return isinstance(rows, LocalRows)

    def cost_of_sets(self, sets: int) -> float:
        return sets * self.rows.count * 45

    def query(self, sets: Sequence[AttributeSet]) -> tuple[Expr, np.ndarray]:
        members, _, shifts = self.layout(sets)
        listing = {"wanted": np.arange(len(sets), dtype=np.int32)}
        for i, (attributes, starts) in enumerate(zip(members.T, shifts.T, strict=True)):
            listing[f"a{i}"] = np.maximum(attributes, 0) + 1
            listing[f"m{i}"] = (attributes >= 0) << starts
        terms = (sql.fill(f"LIST_EXTRACT(codes, a{i}) * m{i}") for i in range(members.shape[1]))
        codes = exp.Array(expressions=[code.copy() for code in self.rows.codes])
        parts = {
            "key": sql.total(terms),
            "totals": self.tallies.of_group(of_rows=True),
            "rows": self.rows.select(sql.named(sql.cast(codes, "bigint[]"), "codes")),
            "sets": self.local.keep(pa.table(listing)),
        }
        shares = min(len(sets) * self.rows.count // _PAIRS_PER_SHARE + 1, _MOST_SHARES, len(sets))
        crossed = [sql.fill(_CROSSED, shares=shares, share=i, **parts) for i in range(shares)]
        return sql.select([exp.Star()], sql.union_all(crossed)), shifts
