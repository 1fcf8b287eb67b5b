"""The plan for large tables: a few covering GROUP BYs, rolled up to the sets that are wanted.

A block's cell has its codes packed into one integer, so a roll-up is a GROUP BY on `key & mask`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.cover import AttributeSet, cover, pack
from sqlaudit.counting.items import NO_ITEM, Items
from sqlaudit.counting.rows import EncodedRows, Rows
from sqlaudit.counting.tallies import Tallies
from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import LimitError

KEY_BITS = 62

_BLOCKS_PER_QUERY = 16
_CHEAP_ROLL_UP = 1_000_000  # rows x sets, below which one block beats planning several

_ROLL_UP = """
SELECT w.wanted, c.key & w.mask AS part, $totals
FROM $cells AS c JOIN $sets AS w ON c.block = w.block GROUP BY ALL
"""

_PICK = """
SELECT p.position, $tallies
FROM $rolled AS r JOIN $patterns AS p ON r.wanted = p.wanted AND r.part = p.part
"""


@dataclass(frozen=True)
class _Block:
    shifts: dict[int, int]
    """The bit at which each attribute's code starts."""
    table: exp.Table


class Cubes:
    def __init__(self, local: DuckDB, rows: Rows, items: Items, tallies: Tallies) -> None:
        self._local, self._rows, self._items, self._tallies = local, rows, items, tallies
        self._widths = [int(size - 1).bit_length() for size in items.sizes]
        self._blocks: list[_Block] = []
        self._holding = [0] * len(self._widths)  # for each attribute, a bit per block that has it

    def fits(self, members: AttributeSet) -> bool:
        return sum(self._widths[attribute] for attribute in members) <= KEY_BITS

    def _block_of(self, members: AttributeSet) -> int:
        """The first block that holds a set, or -1."""
        blocks = reduce(and_, (self._holding[a] for a in members), 2 ** len(self._blocks) - 1)
        return (blocks & -blocks).bit_length() - 1

    def scan(self, sets: Sequence[AttributeSet]) -> None:
        """Runs the GROUP BYs that these sets still need."""
        wanted = [members for members in sets if self._block_of(members) < 0]
        rows = self._rows
        cheap = rows.count * len(wanted) < _CHEAP_ROLL_UP or rows.count <= rows.budget
        if cheap and isinstance(rows, EncodedRows):
            planned = pack(wanted, self._widths, KEY_BITS)
        else:
            planned = cover(wanted, rows.spans, rows.budget)
        for start in range(0, len(planned), _BLOCKS_PER_QUERY):
            self._add(planned[start : start + _BLOCKS_PER_QUERY])

    def _add(self, blocks: list[AttributeSet]) -> None:
        queries, layouts = [], []
        for number, members in enumerate(blocks, start=len(self._blocks)):
            if not self.fits(members):
                raise LimitError(
                    f"Groups of {len(members)} conditions are too wide. Lower max_depth."
                )
            shifts, width = {}, 0
            for attribute in reversed(members):
                shifts[attribute] = width
                width += self._widths[attribute]
                self._holding[attribute] |= 1 << number
            block = sql.named(sql.literal(number), "block")
            queries.append(self._rows.packed(shifts).select(block, copy=False))
            layouts.append(shifts)
        table = self._local.keep(sql.union_all(queries))
        self._blocks += [_Block(shifts, table) for shifts in layouts]

    def _roll_up(self, sets: Sequence[AttributeSet]) -> tuple[Expr, np.ndarray]:
        """The query for the sets' cells, and the shift of each member in its set's keys."""
        self.scan(sets)
        numbers = [self._block_of(members) for members in sets]
        shifts = np.zeros((len(sets), max(map(len, sets))), dtype=np.int64)
        masks = []
        for row, (members, number) in enumerate(zip(sets, numbers, strict=True)):
            starts = [self._blocks[number].shifts[attribute] for attribute in members]
            shifts[row, : len(members)] = starts
            widths = (self._widths[attribute] for attribute in members)
            masks.append(sum((2**w - 1) << s for w, s in zip(widths, starts, strict=True)))
        wanted = np.arange(len(sets), dtype=np.int32)
        listing = pa.table(
            {
                "wanted": wanted,
                "block": pa.array(numbers, pa.int32()),
                "mask": pa.array(masks, pa.int64()),
            }
        )
        tables = dict.fromkeys(self._blocks[number].table.name for number in numbers)
        cells = sql.union_all([sql.select([exp.Star()], sql.table(name)) for name in tables])
        rolled = sql.fill(
            _ROLL_UP, cells=cells, sets=self._local.keep(listing), totals=self._tallies.of_group()
        )
        return rolled, shifts

    def cells(self, sets: Sequence[AttributeSet]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each cell that occurs, in order: its set's position, its pattern and its tallies."""
        rolled, shifts = self._roll_up(sets)
        found = self._local.fetch(rolled.order_by("wanted", "part", copy=False))
        which, keys = found["wanted"].to_numpy(), found["part"].to_numpy()
        members = np.full(shifts.shape, -1)
        for row, given in enumerate(sets):
            members[row, : len(given)] = given
        first = np.append(self._items.first, NO_ITEM)[members]
        masks = 2 ** np.append(self._widths, 0).astype(np.int64)[members] - 1
        patterns = np.empty((len(which), shifts.shape[1]), dtype=np.int32)
        for i in range(shifts.shape[1]):
            patterns[:, i] = first[which, i] + (keys >> shifts[which, i] & masks[which, i])
        return which, patterns, self._tallies.read(found)

    def distinct(self, sets: Sequence[AttributeSet]) -> np.ndarray:
        rolled, _ = self._roll_up(sets)
        counted = sql.fill(
            "SELECT COUNT(*) FROM $cells AS c GROUP BY wanted ORDER BY wanted", cells=rolled
        )
        return self._local.fetch(counted).column(0).to_numpy()

    def count(self, patterns: np.ndarray, sets: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The tallies of patterns, of which each is over the attributes `sets[which]`."""
        rolled, shifts = self._roll_up([tuple(members) for members in sets.tolist()])
        keys = (self._items.code[patterns] << shifts[which]).sum(axis=1)
        position = np.arange(len(patterns), dtype=np.int32)
        listing = pa.table({"position": position, "wanted": np.int32(which), "part": keys})
        found = self._local.fetch(
            sql.fill(
                _PICK,
                rolled=rolled,
                patterns=self._local.attach(listing),
                tallies=[*map(sql.column, self._tallies.names)],
            )
        )
        sums = self._tallies.empty(len(patterns))
        sums[found["position"].to_numpy()] = self._tallies.read(found)
        return sums
