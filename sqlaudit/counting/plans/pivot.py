"""The plan for wide tables: group by all but one of a pattern's items, and sum flags for that one.

Several items' counters lie side by side in one integer, a lane, so one SUM counts them all.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.counting.items import distinct_rows
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.rows import LocalRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_LANE_BITS = 63
_BLOCK_CELLS = 2560  # over all strata, of which there are about as many as tallies
_BLOCKS_PER_QUERY = 16
_LANES_PER_QUERY = 80  # more would not fit the processor's cache
_MOST_LANE_CELLS = 60_000_000  # of eight bytes each
_MOST_TALLIES = 4

# A cell's key has a digit for each attribute of its block, and a lowest one for its stratum: the
# tallies that its rows add to. Its digits for one set of attributes make the key of a prefix.
_ROLL_UP = """
SELECT start + $digits AS prefix, tally, CAST(SUM(COLUMNS('^lane')) AS BIGINT)
FROM (SELECT CAST(COLUMNS(*) AS BIGINT) FROM $cells AS c) AS c
JOIN $sets AS s ON c.block = s.block AND cell % $strata = stratum GROUP BY 1, 2
"""
_STRATUM = "LIST_POSITION(CAST($strata AS INT[]), $bits) - 1"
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
            lane, used = (lane, used) if used + width <= _LANE_BITS else (lane + 1, 0)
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
        sets = self._turned(request.sets[0], np.arange(len(self.items.sizes)))
        blocks = len(self._blocks(sets[:, :-1])[0])
        summed = blocks * lanes * (1 - 1 / request.depth)
        building = 0 if self._table else len(self.items) * (300_000 + 10 * rows)
        return self.share_of(building, request) + blocks * 4e6 + summed * (300_000 + 4 * rows)

    def _runs(self, depth: int) -> np.ndarray:
        """Numbers runs of attributes, so that a block of `depth` - 1 runs has few enough cells."""
        groups, cells = [], math.inf
        for size in self.items.sizes.tolist():
            is_new = (cells * size) ** (depth - 1) * len(self.tallies.names) > _BLOCK_CELLS
            groups.append(is_new)
            cells = size if is_new else cells * size
        return np.cumsum(groups) - 1

    def _turned(self, rows: np.ndarray, attribute: np.ndarray) -> np.ndarray:
        """Patterns or sets, with the first member put last where the others lie in the upper half.

        Of three attributes two lie in one half, so half as many blocks will do.
        """
        if rows.shape[1] < 3:
            return rows
        runs = self._runs(rows.shape[1])
        is_upper = (runs > runs[-1] // 2)[attribute][rows[:, 1]]
        return np.where(is_upper, np.roll(rows.T, -1, axis=0), rows.T).T

    def _blocks(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which attributes each block has, and the block of each set. Neighbours share lanes."""
        runs = self._runs(sets.shape[1] + 1)
        own = runs[sets]
        # Two attributes of one run need no block of their own, since it has one with a neighbour.
        own[:, 1:] ^= own[:, 1:] == own[:, :-1]
        blocks, block_of = distinct_rows(np.sort(own, axis=1)[:, ::-1])
        return (runs == blocks[:, :, None]).any(axis=1), block_of

    def count(self, request: Request) -> np.ndarray:
        patterns = self._turned(request.patterns, self.items.attribute)
        lanes, last = _Lanes.of(request.singles), patterns[:, -1]
        self._table = self._table or self._build(lanes)
        prefixes, prefix_of = distinct_rows(patterns[:, :-1])
        needed = np.zeros((lanes.lane[-1] + 1, len(prefixes)), dtype=bool)
        places = lanes.lane[last] * len(prefixes) + prefix_of
        needed.ravel()[places] = True
        found = self._sums(prefixes, needed).reshape(needed.size, -1).take(places, axis=0)
        found >>= lanes.shift[last, None]
        found &= (2**lanes.width - 1)[last, None]
        return found.astype(float)

    def _sums(self, prefixes: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """By lane, prefix and tally, at least for the lanes and prefixes that are needed."""
        sets, set_of = distinct_rows(self.items.attribute[prefixes])
        members, block_of = self._blocks(sets)
        sizes = np.where(members, self.items.sizes, 1)
        strides = len(self._strata) * sizes.cumprod(axis=1) // sizes * members

        lows = strides[block_of[:, None], sets]
        highs = lows * self.items.sizes[sets]
        starts = np.cumsum(highs[:, -1]) - highs[:, -1]
        keys = starts[set_of] + (self.items.code[prefixes] * lows[set_of]).sum(axis=1)
        known, roll_up = pa.array(keys), self._roll_up(block_of, starts, lows, highs)

        sums = np.zeros((*needed.shape, len(self.tallies.names)), dtype=np.int64)
        for cells in self._batches(strides, block_of[set_of], needed):
            found = self.local.fetch(roll_up(cells=cells))
            _, tally, *totals = (values.fill_null(0).to_numpy() for values in found.columns)
            prefix = pc.index_in(found["prefix"], known).fill_null(-1).to_numpy()
            rows = np.flatnonzero(prefix >= 0)
            places = prefix[rows] * sums.shape[2] + tally[rows]
            for name, values in zip(found.column_names[2:], totals, strict=True):
                sums[int(name.removeprefix("lane"))].ravel()[places] = values[rows]
        return sums

    def _batches(
        self, strides: np.ndarray, block_of: np.ndarray, needed: np.ndarray
    ) -> Iterator[Expr]:
        """Queries for the cells of a few blocks each, with the lanes that their prefixes need."""
        lanes, prefixes = np.nonzero(needed)
        wanted = np.zeros((len(strides), len(needed)), dtype=bool)
        wanted[block_of[prefixes], lanes] = True
        for some in np.array_split(range(len(needed)), math.ceil(len(needed) / _LANES_PER_QUERY)):
            blocks = np.flatnonzero(wanted[:, some].any(axis=1))
            for start in range(0, len(blocks), _BLOCKS_PER_QUERY):
                batch = blocks[start : start + _BLOCKS_PER_QUERY]
                yield reduce(
                    _by_name, (self._cells(b, strides[b], some[wanted[b, some]]) for b in batch)
                )

    def _bits(self) -> Expr:
        """A number with a bit for each tally that a row adds to."""
        adds = enumerate(self.rows.adds)
        return sql.total(sql.fill("$add * $bit", add=add, bit=2**i) for i, add in adds)

    @cached_property
    def _strata(self) -> np.ndarray:
        """The values of `_bits` that occur."""
        return np.sort(self.rows.grouped_by(self._bits())["k"].to_numpy())

    def _build(self, lanes: _Lanes) -> exp.Table:
        rows = self.rows
        flags: dict[int, list[Expr]] = {}
        for lane, attribute in distinct_rows(np.c_[lanes.lane, self.items.attribute])[0].tolist():
            own = self.items.attribute == attribute
            ones = np.where(lanes.lane[own] == lane, 1 << lanes.shift[own], 0).tolist()
            flags.setdefault(lane, []).append(
                sql.fill(_FLAG, ones=str(ones), code=rows.codes[attribute])
            )
        stratum = sql.fill(_STRATUM, strata=str(self._strata.tolist()), bits=self._bits())
        columns = [
            *(code.copy() for code in dict.fromkeys(rows.codes)),
            sql.named(stratum, "stratum"),
            *(sql.total(some).as_(f"lane{lane}", copy=False) for lane, some in flags.items()),
        ]
        return self.local.keep(sql.select(columns, rows.table.copy()))

    def _cells(self, block: int, strides: np.ndarray, lanes: np.ndarray) -> Expr:
        """There are hundreds of these, so each is the smallest tree that will do."""
        terms = (
            exp.Mul(this=sql.cast(self.rows.codes[a], "bigint"), expression=sql.literal(strides[a]))
            for a in np.flatnonzero(strides)
        )
        names = sql.literal(f"^lane({'|'.join(map(str, lanes.tolist()))})$")
        columns = [
            sql.total([sql.column("stratum"), *terms]).as_("cell", copy=False),
            sql.literal(block).as_("block", copy=False),
            exp.Sum(this=exp.Columns(this=names)),
        ]
        assert self._table
        return sql.select(columns, sql.table(self._table.name), group_by=[sql.literal(1)])

    def _roll_up(
        self, blocks: np.ndarray, starts: np.ndarray, lows: np.ndarray, highs: np.ndarray
    ) -> Callable[..., Expr]:
        """The statement, but for its cells. A set's digits lie from its `lows` to its `highs`."""
        sets = {"block": blocks, "start": starts}
        for i in range(lows.shape[1]):
            sets |= {f"low{i}": lows[:, i], f"high{i}": highs[:, i]}
        stratum, tally = np.nonzero(self._strata[:, None] >> np.arange(len(self.tallies.names)) & 1)
        listing = {name: np.repeat(values, len(tally)) for name, values in sets.items()}
        listing |= {"stratum": np.tile(stratum, len(blocks)), "tally": np.tile(tally, len(blocks))}
        digits = " + ".join(f"cell % high{i} - cell % low{i}" for i in range(lows.shape[1]))
        # Of a kept table DuckDB would know the range, and set aside room for every possible key.
        table = self.local.attach(pa.table(listing))
        return partial(
            sql.fill, _ROLL_UP, digits=sql.fill(digits), sets=table, strata=len(self._strata)
        )


def _by_name(first: Expr, second: Expr) -> Expr:
    return exp.Union(this=first, expression=second, distinct=False, by_name=True)
