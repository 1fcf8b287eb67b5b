"""Each row's items as counters that lie side by side in integers, the lanes.

One SUM of a lane then counts several items. A row's stratum tells which tallies it adds to.
"""

import math
from functools import cached_property

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import distinct_rows
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_BITS = 63
_MOST_CELLS = 60_000_000  # of eight bytes each
_MOST_TALLIES = 4

_STRATUM = "LIST_POSITION(CAST($strata AS INT[]), $bits) - 1"
_FLAG = "LIST_EXTRACT(CAST($ones AS BIGINT[]), CAST($code AS BIGINT) + 1)"


class Lanes:
    def __init__(self, rows: LocalRows, sizes: np.ndarray) -> None:
        """No pattern has more rows than its item, so no counter overflows into the next."""
        self._rows = rows
        places, lane, used = [], 0, 0
        for width in (int(size).bit_length() for size in sizes):
            lane, used = (lane, used) if used + width <= _BITS else (lane + 1, 0)
            places.append((lane, used, width))
            used += width
        self.of_item, self._shift, self._width = np.array(places).T
        self.count = lane + 1

    @classmethod
    def of(cls, plan: Plan, request: Request) -> "Lanes":
        if cls not in plan.shared:
            assert isinstance(plan.rows, LocalRows)
            plan.shared[cls] = cls(plan.rows, request.singles)
        return plan.shared[cls]

    @staticmethod
    def suit(rows: Rows) -> bool:
        few_bits = rows.tallies.are_bits and len(rows.tallies.names) <= _MOST_TALLIES + 1
        return isinstance(rows, LocalRows) and few_bits

    @property
    def cost(self) -> float:
        """Of the table, unless it is there."""
        if self._rows.count * self.count > _MOST_CELLS:
            return math.inf
        return 0 if "table" in vars(self) else len(self.of_item) * (300_000 + 10 * self._rows.count)

    def _bits(self) -> Expr:
        """A number with a bit for each tally that a row adds to."""
        adds = enumerate(self._rows.adds)
        return sql.total(sql.fill("$add * $bit", add=add, bit=2**i) for i, add in adds)

    @cached_property
    def strata(self) -> np.ndarray:
        """The values of `_bits` that occur."""
        return np.sort(self._rows.grouped_by(self._bits())["k"].to_numpy())

    def by_tally(self, listing: dict[str, np.ndarray]) -> exp.Table:
        """Each row of a listing beside each `stratum`, and each `tally` that this adds to."""
        stratum, tally = np.nonzero(self.strata[:, None] >> np.arange(len(self._rows.adds)) & 1)
        rows, pairs = np.indices((pa.table(listing).num_rows, len(tally))).reshape(2, -1)
        columns = {name: values[rows] for name, values in listing.items()}
        columns |= {"stratum": stratum[pairs], "tally": tally[pairs]}
        # Of a kept table DuckDB would know the range, and set aside room for every possible key.
        return self._rows.local.attach(pa.table(columns))

    @cached_property
    def table(self) -> exp.Table:
        """The rows' codes, their `stratum`, and lane0, lane1, ..."""
        rows, attribute_of = self._rows, self._rows.items.attribute
        flags: dict[int, list[Expr]] = {}
        for lane, attribute in distinct_rows(np.c_[self.of_item, attribute_of])[0].tolist():
            own = attribute_of == attribute
            ones = np.where(self.of_item[own] == lane, 1 << self._shift[own], 0).tolist()
            flags.setdefault(lane, []).append(
                sql.fill(_FLAG, ones=str(ones), code=rows.codes[attribute])
            )
        stratum = sql.fill(_STRATUM, strata=str(self.strata.tolist()), bits=self._bits())
        columns = [
            *(code.copy() for code in dict.fromkeys(rows.codes)),
            sql.named(stratum, "stratum"),
            *(sql.total(some).as_(f"lane{lane}", copy=False) for lane, some in flags.items()),
        ]
        return rows.local.keep(sql.select(columns, rows.table.copy()))

    def empty(self, groups: int) -> np.ndarray:
        """Sums by lane, group and tally."""
        return np.zeros((self.count, groups, len(self._rows.adds)), dtype=np.int64)

    def enter(self, sums: np.ndarray, groups: np.ndarray, found: pa.Table) -> None:
        """Enters the lanes of each row under its group, unless that is -1, and its `tally`."""
        rows = np.flatnonzero(groups >= 0)
        places = groups[rows] * sums.shape[2] + found["tally"].to_numpy()[rows]
        for name in (name for name in found.column_names if name.startswith("lane")):
            values = found[name].fill_null(0).to_numpy()
            sums[int(name.removeprefix("lane"))].ravel()[places] = values[rows]

    def read(self, sums: np.ndarray, groups: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The tallies of an item in each of some groups."""
        places = self.of_item[items] * sums.shape[1] + groups
        found = sums.reshape(-1, sums.shape[2]).take(places, axis=0)
        found >>= self._shift[items, None]
        found &= (2**self._width - 1)[items, None]
        return found.astype(float)
