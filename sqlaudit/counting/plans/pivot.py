"""The plan for wide tables: group by a pattern's first attributes, and sum flags for its last item.

Several items' counters lie side by side in one integer, a lane, so one SUM counts them all.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.items import distinct_rows
from sqlaudit.counting.packing import WORD_BITS
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_BLOCK_CELLS = 1024
_BLOCKS_PER_QUERY = 16
_LANES_PER_QUERY = 80  # more would not fit the processor's cache
_MOST_LANE_CELLS = 60_000_000  # of eight bytes each
_MOST_TALLIES = 4

# A row's stratum has a bit for each tally that it adds to. DuckDB sets aside room for every
# possible key, so prefixes are numbered within their block.
_BLOCK = """
SELECT prefix + $first AS number, cell % $strata AS stratum, CAST(SUM(COLUMNS($lanes)) AS BIGINT)
FROM (
  SELECT $key * $strata + stratum AS cell, CAST(SUM(COLUMNS($lanes)) AS BIGINT)
  FROM $rows AS t GROUP BY 1
) AS c JOIN $prefixes AS p ON p.first = $first AND p.key = cell // $strata GROUP BY prefix, 2
"""
_FLAG = "LIST_EXTRACT(CAST($ones AS BIGINT[]), CAST($code AS BIGINT) + 1)"


@dataclass(frozen=True)
class _Lanes:
    """For each item, its lane, and the first bit and the width of its counter there."""

    lane: np.ndarray
    shift: np.ndarray
    width: np.ndarray

    @classmethod
    def of(cls, sizes: np.ndarray) -> "_Lanes":
        """No pattern has more rows than its item, so no counter overflows into the next."""
        widths = [int(size).bit_length() for size in sizes]
        places, lane, used = [], 0, 0
        for width in widths:
            lane, used = (lane, used) if used + width <= WORD_BITS else (lane + 1, 0)
            places.append((lane, used, width))
            used += width
        return cls(*np.array(places).T)


class Pivot(Plan):
    rows: LocalRows
    _table: exp.Table | None = None

    @classmethod
    def suits(cls, rows: Rows) -> bool:
        few_bits = rows.tallies.are_bits and len(rows.tallies.names) <= _MOST_TALLIES + 1
        return isinstance(rows, LocalRows) and few_bits

    def cost(self, request: Request) -> float:
        rows, lanes = self.rows.count, _Lanes.of(request.singles).lane[-1] + 1
        if rows * lanes > _MOST_LANE_CELLS:
            return math.inf
        blocks = len(distinct_rows(self._groups(request.depth)[request.sets[0][:, :-1]])[0])
        summed = blocks * lanes / request.depth
        building = 0 if self._table else len(self.items) * (300_000 + 10 * rows)
        return building + blocks * 7e6 + summed * (300_000 + 6 * rows)

    def _groups(self, depth: int) -> np.ndarray:
        """Numbers runs of attributes, so that a block of `depth` - 1 runs has few enough cells."""
        groups, cells = [], math.inf
        for size in self.items.sizes.tolist():
            is_new = (cells * size) ** (depth - 1) > _BLOCK_CELLS
            groups.append(is_new)
            cells = size if is_new else cells * size
        return np.cumsum(groups) - 1

    def count(self, request: Request) -> np.ndarray:
        lanes, last = _Lanes.of(request.singles), request.patterns[:, -1]
        self._table = self._table or self._build(lanes)
        prefixes, prefix_of = distinct_rows(request.patterns[:, :-1])
        groups = self._groups(request.depth)
        blocks, block_of = distinct_rows(groups[self.items.attribute[prefixes]])
        order = np.argsort(block_of, kind="stable")
        prefixes, block_of, prefix_of = (
            prefixes[order],
            block_of[order],
            np.argsort(order)[prefix_of],
        )
        firsts = np.searchsorted(block_of, np.arange(len(blocks) + 1))
        needed = np.zeros((len(blocks), lanes.lane[-1] + 1), dtype=bool)
        needed[block_of[prefix_of], lanes.lane[last]] = True

        packed = np.zeros((len(self.tallies.names), len(prefixes), needed.shape[1]), dtype=np.int64)
        batches = math.ceil(needed.shape[1] / _LANES_PER_QUERY)
        for start in range(0, len(blocks), _BLOCKS_PER_QUERY):
            some = range(start, min(start + _BLOCKS_PER_QUERY, len(blocks)))
            members = {b: np.flatnonzero(np.isin(groups, blocks[b])) for b in some}
            listings = (
                self._listing(firsts[b], members[b], prefixes[firsts[b] : firsts[b + 1]])
                for b in some
            )
            listing = self.local.keep(pa.concat_tables(listings))
            for lanes_now in np.array_split(np.arange(needed.shape[1]), batches):
                wanted = {b: lanes_now[needed[b, lanes_now]] for b in some}
                queries = [
                    self._query(firsts[b], members[b], own, listing)
                    for b, own in wanted.items()
                    if len(own)
                ]
                if queries:
                    self._add(packed, self.local.fetch(reduce(_by_name, queries)))
            self.local.drop(listing.name)

        places = prefix_of * needed.shape[1] + lanes.lane[last]
        shifts, masks = lanes.shift[last], (2**lanes.width - 1)[last]
        return np.array([tally.ravel()[places] >> shifts & masks for tally in packed], float).T

    def _build(self, lanes: _Lanes) -> exp.Table:
        rows = self.rows
        flags: dict[int, list[Expr]] = {}
        for lane, attribute in distinct_rows(np.c_[lanes.lane, self.items.attribute])[0].tolist():
            own = self.items.attribute == attribute
            ones = np.where(lanes.lane[own] == lane, 1 << lanes.shift[own], 0).tolist()
            flags.setdefault(lane, []).append(
                sql.fill(_FLAG, ones=str(ones), code=rows.codes[attribute])
            )
        bits = (sql.fill("$s * $bit", s=add, bit=2**i) for i, add in enumerate(rows.adds[1:]))
        columns = [
            *(code.copy() for code in dict.fromkeys(rows.codes)),
            sql.named(sql.total(bits), "stratum"),
            *(sql.total(some).as_(f"lane{lane}", copy=False) for lane, some in flags.items()),
        ]
        return self.local.keep(sql.select(columns, rows.table.copy()))

    def _listing(self, first: int, attributes: np.ndarray, prefixes: np.ndarray) -> pa.Table:
        """Each of a block's keys beside each of its prefixes that the key's cell lies in."""
        sizes = self.items.sizes[attributes]
        columns = np.searchsorted(attributes, self.items.attribute[prefixes])
        strides = np.cumprod(sizes) // sizes
        keys, numbers = [], []
        sets, which = distinct_rows(columns)
        for position, fixed in enumerate(sets):
            others = np.zeros(1, dtype=np.int64)
            for free in np.setdiff1d(np.arange(len(sizes)), fixed):
                others = np.add.outer(others, np.arange(sizes[free]) * strides[free]).ravel()
            starts = self.items.code[prefixes[which == position]] @ strides[fixed]
            keys.append(np.add.outer(starts, others).ravel())
            numbers.append(np.repeat(np.flatnonzero(which == position), len(others)))
        key = np.concatenate(keys)
        return pa.table(
            {"first": np.full(len(key), first), "key": key, "prefix": np.concatenate(numbers)}
        )

    def _query(self, first: int, attributes: np.ndarray, lanes: np.ndarray, listing: Expr) -> Expr:
        sizes, strata = self.items.sizes[attributes], 2 ** (len(self.tallies.names) - 1)
        kind = "int" if sizes.prod() * strata < 2**31 else "bigint"
        terms = (
            exp.Mul(this=sql.cast(self.rows.codes[a], kind), expression=sql.literal(stride))
            for a, stride in zip(attributes, np.cumprod(sizes) // sizes, strict=True)
        )
        names = f"^lane({'|'.join(map(str, lanes.tolist()))})$"
        parts = {"rows": self._table, "prefixes": listing, "first": first, "strata": strata}
        return sql.fill(_BLOCK, key=sql.total(terms), lanes=names, **parts)

    def _add(self, packed: np.ndarray, found: pa.Table) -> None:
        prefix, stratum, *sums = (values.fill_null(0).to_numpy() for values in found.columns)
        lanes = [int(name.removeprefix("lane")) for name in found.column_names[2:]]
        wide = np.zeros((len(found), packed.shape[2]), dtype=np.int64)
        wide[:, lanes] = np.transpose(sums)
        for bits in np.unique(stratum).tolist():
            for tally in range(len(packed)):
                if (2 * bits + 1) >> tally & 1:
                    packed[tally, prefix[stratum == bits]] += wide[stratum == bits]


def _by_name(first: Expr, second: Expr) -> Expr:
    return exp.Union(this=first, expression=second, distinct=False, by_name=True)
