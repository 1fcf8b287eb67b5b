"""What the plans share that group by whole attribute sets, with each cell's codes in one key."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import NO_ITEM
from sqlaudit.counting.packing import WORD_BITS
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import LimitError

_PICK = """
SELECT p.position, $tallies
FROM $cells AS c JOIN $patterns AS p ON c.wanted = p.wanted AND c.part = p.part
"""


class Grouping(Plan):
    @abstractmethod
    def cost_of_sets(self, sets: int) -> float: ...

    @abstractmethod
    def query(self, sets: Sequence[AttributeSet]) -> tuple[Expr, np.ndarray]:
        """The sets' cells, and the bit at which each member starts in its set's keys.

        A cell has `wanted`, the position of its set; `part`, its key; and the tallies.
        """

    def cost(self, request: Request) -> float:
        return self.cost_of_sets(len(request.sets[0]))

    def layout(self, sets: Sequence[AttributeSet]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sets padded with -1, each member's mask, and its shift in a key of just its set."""
        width = max(1, *map(len, sets))
        members = np.array([(*given, *[-1] * (width - len(given))) for given in sets])
        bits = np.append(self.items.bits, 0)[members]
        if bits.sum(axis=1).max() > WORD_BITS:
            raise LimitError(f"Groups of {width} conditions are too wide. Lower max_depth.")
        return members, 2**bits - 1, bits.sum(axis=1, keepdims=True) - bits.cumsum(axis=1)

    def cells(self, sets: Sequence[AttributeSet]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each cell that occurs, in order: its set's position, its pattern and its tallies."""
        query, shifts = self.query(sets)
        found = self.local.fetch(query.order_by("wanted", "part", copy=False))
        which, keys = found["wanted"].to_numpy(), found["part"].to_numpy()
        members, masks, _ = self.layout(sets)
        first = np.append(self.items.first, NO_ITEM)[members]
        patterns = np.empty((len(which), shifts.shape[1]), dtype=np.int32)
        for i in range(shifts.shape[1]):
            patterns[:, i] = first[which, i] + (keys >> shifts[which, i] & masks[which, i])
        return which, patterns, self.tallies.read(found)

    def distinct(self, sets: Sequence[AttributeSet]) -> np.ndarray:
        """How many combinations each set has."""
        counted = "SELECT COUNT(*) FROM $cells AS c GROUP BY wanted ORDER BY wanted"
        return self.local.fetch(sql.fill(counted, cells=self.query(sets)[0])).column(0).to_numpy()

    def count(self, request: Request) -> np.ndarray:
        patterns, (sets, which) = request.patterns, request.sets
        query, shifts = self.query([tuple(members) for members in sets.tolist()])
        keys = (self.items.code[patterns] << shifts[which]).sum(axis=1)
        position = np.arange(len(patterns), dtype=np.int32)
        listing = pa.table({"position": position, "wanted": np.int32(which), "part": keys})
        found = self.local.fetch(
            sql.fill(
                _PICK,
                cells=query,
                patterns=self.local.attach(listing),
                tallies=[*map(sql.column, self.tallies.names)],
            )
        )
        return self.placed(found, len(patterns))
