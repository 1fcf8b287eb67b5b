"""The plan for a guided level, where a few stems are each extended by every item.

The rows of each stem are counted by all their items.
"""

import math

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import distinct_rows
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql

_FEWEST_ATTRIBUTES = 30  # below which looking for stems costs more than it could save
_MOST_PATTERNS = 1_000_000

_SHARES = 4  # of the stems, since DuckDB reads a small table on one thread

_EXTENDED = """
SELECT start + item AS cell, $totals FROM (
  SELECT start, UNNEST(items) AS item, $tallies
  FROM $rows AS t, (SELECT * FROM $stems AS s WHERE share = $share) AS s WHERE $has
) AS t GROUP BY 1
"""
_PICK = "SELECT position, $tallies FROM $cells AS c JOIN $patterns AS p USING (cell)"


class Stems(Plan):
    rows: LocalRows

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return isinstance(rows, LocalRows)

    def cost(self, request: Request) -> float:
        rows, attributes = self.rows.count, len(self.items.sizes)
        if attributes < _FEWEST_ATTRIBUTES or len(request.patterns) > _MOST_PATTERNS:
            return math.inf
        stems = _split(request.patterns)[0]
        shares = request.singles / request.singles[self.items.attribute == 0].sum()
        each = len(stems) * 30 + shares[stems].prod(axis=1).sum() * attributes * 25
        return attributes * 1.5e6 + rows * each  # each share lists every attribute

    def count(self, request: Request) -> np.ndarray:
        (stems, stem_of, added), items = _split(request.patterns), self.items
        starts = np.arange(len(stems), dtype=np.int64) * len(items)
        listing = {"start": starts, "share": np.arange(len(stems)) % _SHARES}
        for i, members in enumerate(stems.T):
            listing |= {f"a{i}": items.attribute[members] + 1, f"i{i}": members}
        own = (
            exp.Add(this=sql.cast(code, "int"), expression=sql.literal(first))
            for code, first in zip(self.rows.codes, items.first, strict=True)
        )
        wanted = {"position": np.arange(len(added)), "cell": starts[stem_of] + added}
        tests = (f"LIST_EXTRACT(items, a{i}) - i{i} = 0" for i in range(stems.shape[1]))
        parts = {
            "rows": self.rows.select(exp.Array(expressions=[*own]).as_("items", copy=False)),
            "stems": self.local.keep(pa.table(listing)),
            "has": sql.fill(" AND ".join(tests)),
            "tallies": [*map(sql.column, self.tallies.names)],
            "totals": self.tallies.of_group(of_rows=True),
        }
        cells = sql.union_all([sql.fill(_EXTENDED, share=i, **parts) for i in range(_SHARES)])
        query = sql.fill(_PICK, cells=cells, patterns=self.local.attach(pa.table(wanted)), **parts)
        return self.placed(self.local.fetch(query), len(added))


def _split(patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stems, each pattern's stem, and its other item. A pattern takes its commonest part."""
    count, depth = patterns.shape
    parts, which = distinct_rows(np.vstack([np.delete(patterns, i, axis=1) for i in range(depth)]))
    choices = which.reshape(depth, count)
    dropped = np.bincount(which)[choices].argmax(axis=0)
    used, stem_of = np.unique(choices[dropped, np.arange(count)], return_inverse=True)
    return parts[used], stem_of, patterns[np.arange(count), dropped]
