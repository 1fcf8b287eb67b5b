"""The one counter: these tallies, for these attribute sets or patterns, by the cheapest plan."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sqlglot import exp

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.bitsets import Bitsets
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.cubes import Cubes
from sqlaudit.counting.items import NO_ITEM, Items, stack
from sqlaudit.counting.rows import EncodedRows, Rows, encode
from sqlaudit.engines import sql
from sqlaudit.engines.base import Relation
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.sources.source import Source

_MOST_SETS_AHEAD = 10_000
_LARGE_TABLE = 300_000


@dataclass(frozen=True)
class Cells:
    """The combinations that occur in some attribute sets, ordered by set and then by code."""

    which: np.ndarray
    """The position of each cell's set among those asked for."""
    patterns: np.ndarray
    """Its items, padded with NO_ITEM. `Items.code` gives an item's code."""
    sums: np.ndarray


class Counter:
    """Every answer has a row per group: its size in units of weight, then the tallies."""

    def __init__(
        self,
        source: Source,
        attributes: Sequence[Attribute],
        tallies: Sequence[Tally] = (),
        depth: int = 1,
    ) -> None:
        """`depth` is how far a walk will go, so that one scan can serve several levels."""
        self.source = source
        self.items = Items(attributes, source.engine, source.as_written)
        self._given = list(tallies)
        self._tallies = Tallies(tallies, source.weight)
        self._depth = min(depth, len(attributes))
        self._bitsets: Bitsets | None = None

    @cached_property
    def _rows(self) -> Rows:
        return encode(self.source, self.items, self._tallies)

    @cached_property
    def _cubes(self) -> Cubes:
        cubes = Cubes(self.source.local, self._rows, self.items, self._tallies)
        if not isinstance(self._rows, EncodedRows):
            cubes.scan(self._sets_ahead(range(len(self.items.attributes))))
        return cubes

    def _sets_ahead(self, attributes: Sequence[int]) -> list[AttributeSet]:
        """The sets of the walk's third level, whose blocks serve the levels above it too."""
        depth = min(self._depth, len(attributes), 3)
        few = depth > 1 and math.comb(len(attributes), depth) < _MOST_SETS_AHEAD
        return list(itertools.combinations(attributes, depth)) if few else []

    @cached_property
    def singles(self) -> np.ndarray:
        """The tallies of every item."""
        cells = self.cells([(attribute,) for attribute in range(len(self.items.attributes))])
        sums = self._tallies.empty(len(self.items))
        sums[cells.patterns[:, 0]] = cells.sums
        return sums

    def narrowed(self, tallies: int) -> "Counter":
        """A counter of the same rows that may keep only the first tallies, to be faster."""
        if tallies == len(self._given) or not isinstance(self._rows, EncodedRows):
            return self
        fewer = Counter(self.source, self.items.attributes, self._given[:tallies], self._depth)
        fewer._rows = replace(self._rows, tallies=fewer._tallies)
        fewer.singles = self.singles[:, : tallies + 1]
        return fewer

    def cells(self, sets: Sequence[AttributeSet]) -> Cells:
        """Every combination that occurs. A set lists attributes by position, in rising order."""
        packed = np.array([self._cubes.fits(members) for members in sets], dtype=bool)
        parts = [
            self._unpacked(position, sets[position])
            for position in np.flatnonzero(~packed).tolist()
        ]
        if len(positions := np.flatnonzero(packed)):
            which, patterns, sums = self._cubes.cells(
                [sets[position] for position in positions.tolist()]
            )
            if not parts:
                return Cells(which, patterns, sums)
            parts.append(Cells(positions[which], patterns, sums))
        if not parts:
            return Cells(np.zeros(0, int), stack([]), self._tallies.empty(0))
        which = np.concatenate([part.which for part in parts])
        order = np.argsort(which, kind="stable")
        patterns = stack([part.patterns for part in parts])
        return Cells(which[order], patterns[order], np.vstack([p.sums for p in parts])[order])

    def at_most(self, sets: Sequence[AttributeSet], combinations: int) -> np.ndarray:
        """Whether no more than so many combinations occur in each set."""
        within = np.ones(len(sets), dtype=bool)
        # Most sets that have too many show it in a few rows.
        local = self._rows.count if isinstance(self._rows, EncodedRows) else 0
        heads = [rows for rows in (6 * combinations, 60 * combinations) if 3 * rows <= local]
        for first in (*heads, None):
            if left := [sets[position] for position in np.flatnonzero(within).tolist()]:
                within[within] = self._distinct(left, first) <= combinations
        return within

    def _distinct(self, sets: Sequence[AttributeSet], first: int | None) -> np.ndarray:
        if all(map(self._cubes.fits, sets)):
            return self._cubes.distinct(sets, first)
        return np.bincount(self.cells(sets).which, minlength=len(sets))

    def combinations(self) -> Relation:
        """Each distinct row's codes c0, c1, ... and tallies s0, s1, ..., left where they are."""
        return self._rows.combinations()

    def _unpacked(self, position: int, members: AttributeSet) -> Cells:
        found = self.source.local.fetch(self._rows.grouped(members))
        codes = np.column_stack([values.to_numpy() for values in found.columns[: len(members)]])
        order = np.lexsort(codes.T[::-1])
        patterns = codes[order] + self.items.first[list(members)]
        return Cells(np.full(len(codes), position), patterns, self._tallies.read(found)[order])

    def count(self, patterns: np.ndarray) -> np.ndarray:
        """The tallies of one level's patterns, those with no rows too."""
        if not len(patterns):
            return self._tallies.empty(0)
        if patterns.shape[1] == 1:
            return self.singles[patterns[:, 0]]
        sets, which = self._attribute_sets(patterns)
        rows = self._rows
        if isinstance(rows, EncodedRows) and self._bitsets_win(rows, patterns, len(sets)):
            self._bitsets = self._bitsets or Bitsets(rows)
            return self._bitsets.count(patterns)
        if patterns.shape[1] == 2 and rows.count > _LARGE_TABLE:
            self._cubes.scan(self._sets_ahead(np.unique(sets).tolist()))
        return self._cubes.count(patterns, sets, which)

    def _attribute_sets(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct attribute sets of some patterns, and which one each pattern is over."""
        attributes = self.items.attribute[patterns]
        keys = np.zeros(len(patterns), dtype=np.int64)
        for members in attributes.T:
            if keys.max() > 2**40:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * len(self.items.attributes) + members
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return attributes[firsts], which

    def _bitsets_win(self, rows: EncodedRows, patterns: np.ndarray, sets: int) -> bool:
        """Compares the two plans' costs, in nanoseconds as measured on two cores."""
        candidates, depth = patterns.shape
        if not (rows.raw and self._tallies.are_bits):
            return False
        # Sorting the rows clusters only the first dozen or so attributes.
        filled = 1 - 0.5 * min(1, 14 / len(self.items.attributes))
        bitsets = candidates * (rows.count / 64) * filled ** (depth - 1) * 20
        if self._bitsets is None:  # the levels below share the cost of building them
            building = rows.count * len(self.items.attributes) * 60
            bitsets += building / (1 if depth >= self._depth else 4)
        cubes = sets * (300_000 + 2 * rows.count + min(rows.count, rows.budget) * 20)
        return bitsets < cubes

    def overlaps(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Splits the rows by which of at most 62 patterns they match.

        Gives, for each part, the patterns that it matches and its tallies.
        """
        bits = (
            exp.If(
                this=self._rows.matches(pattern[pattern != NO_ITEM]),
                true=sql.cast(sql.literal(2**bit), "bigint"),
            )
            for bit, pattern in enumerate(patterns)
        )
        key = sql.total(exp.Case(ifs=[bit], default=sql.literal(0)) for bit in bits)
        found = self.source.local.fetch(self._rows.grouped_by(key).order_by("k"))
        keys = found["k"].cast("int64").to_numpy()
        return (keys[:, None] >> np.arange(len(patterns)) & 1).astype(bool), self._tallies.read(
            found
        )
