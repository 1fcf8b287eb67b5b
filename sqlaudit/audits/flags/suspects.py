"""Cells that are probably wrong, judged with no clean table to compare with."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.dependencies import Dependency, find_dependencies
from sqlaudit.audits.flags.levels import MISSING, Batch, positions
from sqlaudit.audits.flags.spellings import Spellings, find_spellings
from sqlaudit.audits.flags.tails import Tails, find_tails

TAIL_LEVEL = 0.01  # shared by both tails of all columns


class Suspect(NamedTuple):
    row: int  # its position in the batch
    kind: Literal["dependency", "extreme", "spelling"]
    expected: str | None
    reason: str
    context: tuple[str, ...] = ()  # the other columns that it was judged by


Cells = dict[tuple[str, int], Suspect]


@dataclass(frozen=True)
class Suspects:
    """What a table's own rows say that its cells should look like."""

    dependencies: list[Dependency]
    tails: dict[str, Tails]
    spellings: dict[str, Spellings]

    def check(self, batch: Batch) -> dict[str, list[Suspect]]:
        """The suspects of each column that has any, by row. No row affects another's verdict."""
        cells = dict(self._extreme(batch)) | dict(self._misspelt(batch))
        cells |= self._contradicted(batch, cells)
        found: dict[str, list[Suspect]] = {}
        for (column, _), suspect in sorted(cells.items()):
            found.setdefault(column, []).append(suspect)
        return found

    def _extreme(self, batch: Batch) -> Iterator[tuple[tuple[str, int], Suspect]]:
        for column, tails in self.tails.items():
            for row in np.flatnonzero(tails.extreme(batch[column])).tolist():
                yield (column, row), Suspect(row, "extreme", None, tails.reason)

    def _misspelt(self, batch: Batch) -> Iterator[tuple[tuple[str, int], Suspect]]:
        for column, spellings in self.spellings.items():
            misspelt = spellings.misspelt(batch[column])
            if not misspelt:
                continue
            confirmed = self._confirmed(batch, column)
            for row, common in misspelt.items():
                if not confirmed[row]:
                    yield (column, row), Suspect(row, "spelling", common.expected, common.reason)

    def _confirmed(self, batch: Batch, column: str) -> np.ndarray:
        """Rows in which a look-up expects the very value that the column has."""
        confirmed = np.zeros(batch.num_rows, dtype=bool)
        for dependency in self.dependencies:
            if dependency.dependent == column:
                confirmed |= (dependency.entries(batch) != MISSING) & ~dependency.broken(batch)
        return confirmed

    def _contradicted(self, batch: Batch, others: Cells) -> Cells:
        breaks = []
        for dependency in self.dependencies:
            rows = np.flatnonzero(dependency.broken(batch))
            entries = positions(batch[dependency.determinant].take(rows), dependency.keys)
            breaks += [(dependency, *pair) for pair in zip(rows.tolist(), entries, strict=True)]
        # A wrong key breaks every look-up that starts from it. Blame the cell more often accused.
        accused = Counter([*others, *((found.dependent, row) for found, row, _ in breaks)])
        cells: Cells = {}
        for dependency, row, entry in breaks:
            key, column = dependency.determinant, dependency.dependent
            if accused[column, row] >= accused[key, row]:
                value = dependency.values[entry]
                reason = (
                    f"{dependency.support[entry]:,} other rows with "
                    f"{key} {dependency.keys[entry]!r} have {value!r}"
                )
                cells.setdefault((column, row), Suspect(row, "dependency", value, reason, (key,)))
        return cells


def find_suspects(table: pa.Table) -> Suspects:
    """Learn the rules from a table, or from a random sample of it."""
    names = table.column_names
    level = TAIL_LEVEL / (2 * max(len(names), 1))
    return Suspects(
        find_dependencies(table),
        {name: tails for name in names if (tails := find_tails(table[name], level))},
        {name: spellings for name in names if (spellings := find_spellings(table[name]))},
    )
