"""The plan for large tables: a few covering GROUP BYs, rolled up to the sets that are wanted.

A block's cell has its codes packed into one integer, so a roll-up is a GROUP BY on `key & mask`.
Where rows or sets are few, the sets are counted straight from the rows instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.cover import AttributeSet, cover
from sqlaudit.counting.items import NO_ITEM, Items
from sqlaudit.counting.rows import EncodedRows, Rows
from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import LimitError
from sqlaudit.profiles.tallies import Tallies

KEY_BITS = 62

_BLOCKS_PER_QUERY = 16
_FEW_ROWS = 4000  # no block has so much fewer cells that it pays to roll it up
_CHEAP = 1_000_000  # rows x sets, below which blocks are not worth another statement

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

    def _is_direct(self, sets: Sequence[AttributeSet]) -> bool:
        """Whether to count these sets straight from the rows."""
        rows = self._rows
        few = rows.count <= _FEW_ROWS or rows.count * len(sets) < _CHEAP
        return few and isinstance(rows, EncodedRows)

    def scan(self, sets: Sequence[AttributeSet]) -> None:
        """Runs the GROUP BYs that these sets still need."""
        wanted = [members for members in sets if self._block_of(members) < 0]
        planned = cover(wanted, self._rows.spans, self._rows.budget)
        for start in range(0, len(planned), _BLOCKS_PER_QUERY):
            self._add(planned[start : start + _BLOCKS_PER_QUERY])

    def _add(self, blocks: list[AttributeSet]) -> None:
        starts = self._layout(blocks)[1].tolist()
        layouts = [dict(zip(*pair, strict=False)) for pair in zip(blocks, starts, strict=True)]
        queries = []
        for number, shifts in enumerate(layouts, start=len(self._blocks)):
            for attribute in shifts:
                self._holding[attribute] |= 1 << number
            block = sql.named(sql.literal(number), "block")
            queries.append(self._rows.packed(shifts).select(block, copy=False))
        table = self._local.keep(sql.union_all(queries))
        self._blocks += [_Block(shifts, table) for shifts in layouts]

    def _layout(self, sets: Sequence[AttributeSet]) -> tuple[np.ndarray, np.ndarray]:
        """The sets padded with -1, and the bit at which each member starts in a key of its set."""
        members = _padded(sets)
        widths = np.append(self._widths, 0)[members]
        if widths.sum(axis=1).max() > KEY_BITS:
            raise LimitError(
                f"Groups of {members.shape[1]} conditions are too wide. Lower max_depth."
            )
        return members, widths.sum(axis=1, keepdims=True) - widths.cumsum(axis=1)

    def _roll_up(
        self, sets: Sequence[AttributeSet], first: int | None = None
    ) -> tuple[Expr, np.ndarray]:
        """The query for the sets' cells, and the shift of each member in its set's keys."""
        members, shifts = self._layout(sets)
        if isinstance(self._rows, EncodedRows) and (first or self._is_direct(sets)):
            return self._rows.crossed(members, shifts, first), shifts
        self.scan(sets)
        numbers = [self._block_of(given) for given in sets]
        for row, (given, number) in enumerate(zip(sets, numbers, strict=True)):
            shifts[row, : len(given)] = [self._blocks[number].shifts[a] for a in given]
        listing = {
            "wanted": np.arange(len(sets), dtype=np.int32),
            "block": np.array(numbers, dtype=np.int32),
            "mask": (self._masks(members) << shifts).sum(axis=1),
        }
        tables = dict.fromkeys(self._blocks[number].table.name for number in numbers)
        cells = sql.union_all([sql.select([exp.Star()], sql.table(name)) for name in tables])
        rolled = sql.fill(
            _ROLL_UP,
            cells=cells,
            sets=self._local.keep(pa.table(listing)),
            totals=self._tallies.of_group(),
        )
        return rolled, shifts

    def _masks(self, members: np.ndarray) -> np.ndarray:
        return 2 ** np.append(self._widths, 0).astype(np.int64)[members] - 1

    def cells(self, sets: Sequence[AttributeSet]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each cell that occurs, in order: its set's position, its pattern and its tallies."""
        rolled, shifts = self._roll_up(sets)
        found = self._local.fetch(rolled.order_by("wanted", "part", copy=False))
        which, keys = found["wanted"].to_numpy(), found["part"].to_numpy()
        members = _padded(sets)
        first, masks = np.append(self._items.first, NO_ITEM)[members], self._masks(members)
        patterns = np.empty((len(which), shifts.shape[1]), dtype=np.int32)
        for i in range(shifts.shape[1]):
            patterns[:, i] = first[which, i] + (keys >> shifts[which, i] & masks[which, i])
        return which, patterns, self._tallies.read(found)

    def distinct(self, sets: Sequence[AttributeSet], first: int | None = None) -> np.ndarray:
        """How many combinations each set has; with `first`, in so many of the local rows."""
        rolled, _ = self._roll_up(sets, first)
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


def _padded(sets: Sequence[AttributeSet]) -> np.ndarray:
    width = max(1, *map(len, sets))
    return np.array([(*members, *[-1] * (width - len(members))) for members in sets])
