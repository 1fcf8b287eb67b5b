"""The plans for a guided level, where a few stems are each extended by every item.

The rows of each stem are counted by all their items.
"""

import math

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.plans.lanes import Lanes
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_FEWEST_ATTRIBUTES = 30  # below which looking for stems costs more than it could save
_MOST_PATTERNS = 1_000_000

_SHARES = 4  # of the stems, since DuckDB reads a small table on one thread

_MEMBERS = """
SELECT * FROM $rows AS t, (SELECT * FROM $stems AS s WHERE stem % $shares = $share) AS s WHERE $has
"""
_EXTENDED = """
SELECT start + item AS cell, $totals FROM (
  SELECT stem * $items AS start, UNNEST(items) AS item, $tallies FROM $members AS t
) AS t GROUP BY 1
"""
_PICK = "SELECT position, $tallies FROM $cells AS c JOIN $patterns AS p USING (cell)"

_SUMMED = """
SELECT stem, tally, CAST(SUM(COLUMNS('^lane')) AS BIGINT) FROM (
  SELECT stem, stratum, CAST(SUM(COLUMNS('^lane')) AS BIGINT)
  FROM $members AS m JOIN $lanes AS t ON m.place = t.rowid GROUP BY 1, 2
) AS t JOIN $tallies AS s USING (stem, stratum) GROUP BY 1, 2
"""


class Stems(Plan):
    rows: LocalRows

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return isinstance(rows, LocalRows)

    def cost(self, request: Request) -> float:
        attributes = len(self.items.sizes)
        if attributes < _FEWEST_ATTRIBUTES or len(request.patterns) > _MOST_PATTERNS:
            return math.inf
        stems = request.stems[0]
        shares = request.singles / request.singles[self.items.attribute == 0].sum()
        members = self.rows.count * shares[stems].prod(axis=1).sum()
        finding = attributes * 1.5e6 + self.rows.count * len(stems) * 30
        return finding + self._cost_of_members(request, members)

    def _cost_of_members(self, request: Request, members: float) -> float:
        return members * len(self.items.sizes) * 25

    def count(self, request: Request) -> np.ndarray:
        stems, stem_of, added = request.stems
        wanted = {"position": np.arange(len(added)), "cell": stem_of * len(self.items) + added}
        parts = {
            "items": len(self.items),
            "tallies": [*map(sql.column, self.tallies.names)],
            "totals": self.tallies.of_group(of_rows=True),
        }
        shares = self._members(self.rows.select(self._items()), stems)
        cells = sql.union_all([sql.fill(_EXTENDED, members=some, **parts) for some in shares])
        query = sql.fill(_PICK, cells=cells, patterns=self.local.attach(pa.table(wanted)), **parts)
        return self.placed(self.local.fetch(query), len(added))

    def _items(self) -> Expr:
        """A row's items as a list."""
        own = (
            exp.Add(this=sql.cast(code, "int"), expression=sql.literal(first))
            for code, first in zip(self.rows.codes, self.items.first, strict=True)
        )
        return exp.Array(expressions=[*own]).as_("items", copy=False)

    def _members(self, rows: Expr, stems: np.ndarray) -> list[Expr]:
        """For each share of the stems, a query for the rows beside each `stem` that they have."""
        listing = {"stem": np.arange(len(stems))}
        for i, members in enumerate(stems.T):
            listing |= {f"a{i}": self.items.attribute[members] + 1, f"i{i}": members}
        tests = (f"LIST_EXTRACT(items, a{i}) - i{i} = 0" for i in range(stems.shape[1]))
        parts = {"stems": self.local.keep(pa.table(listing)), "has": sql.fill(" AND ".join(tests))}
        return [
            sql.fill(_MEMBERS, rows=rows, shares=_SHARES, share=i, **parts) for i in range(_SHARES)
        ]


class LaneStems(Stems):
    """Where the tallies are counts, a stem's lanes are summed, and its items need no listing."""

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        return Lanes.suit(rows)

    def _cost_of_members(self, request: Request, members: float) -> float:
        lanes = Lanes.of(self, request)
        return self.share_of(lanes.cost, request) + lanes.count * (
            5e5 + 10 * self.rows.count + 3 * members
        )

    def count(self, request: Request) -> np.ndarray:
        lanes, (stems, stem_of, added) = Lanes.of(self, request), request.stems
        rows = sql.select([sql.fill("rowid AS place"), self._items()], lanes.table.copy())
        members = sql.union_all(self._members(rows, stems))
        tallies = lanes.by_tally({"stem": np.arange(len(stems))})
        found = self.local.fetch(
            sql.fill(_SUMMED, members=members, lanes=lanes.table, tallies=tallies)
        )
        sums = lanes.empty(len(stems))
        lanes.enter(sums, found["stem"].to_numpy(), found)
        return lanes.read(sums, stem_of, added)
