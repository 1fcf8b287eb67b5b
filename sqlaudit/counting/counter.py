"""The one counter: these tallies, for these attribute sets or patterns, by the cheapest plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import NO_ITEM, Items, stack
from sqlaudit.counting.matching import match_key, read_matches
from sqlaudit.counting.plans.direct import Direct
from sqlaudit.counting.plans.plan import Request
from sqlaudit.counting.plans.planner import Planner
from sqlaudit.counting.rows import LocalRows, Rows, read_rows
from sqlaudit.counting.walk import BUDGET_CANDIDATES, BUDGET_OF_SUMS
from sqlaudit.engines.base import Relation
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.sources.source import Source

_MANY_PATTERNS = 20_000
_MANY_SETS = 1000
_FEW_CELLS = 100
_FEW_PARTS = 2000
_SAMPLED = 10  # one row in so many
_WITNESSES = (4, 20)  # rows for each combination allowed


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
        tallies: Mapping[str, Tally] | Sequence[Tally] = (),
        depth: int = 1,
    ) -> None:
        """`depth` is how far a walk will go, so that one scan can serve several levels."""
        self.source = source
        self.items = Items(attributes, source.engine, source.as_written)
        if not isinstance(tallies, Mapping):
            tallies = {f"tally {i}": tally for i, tally in enumerate(tallies, 1)}
        self.names = ["rows", *tallies]
        """What each column of an answer holds."""
        self._given = tallies
        self._tallies = Tallies(list(tallies.values()), source.weight)
        self._shown: slice | list[int] = slice(None)
        self._pairs = np.zeros(0, dtype=np.int64), np.zeros((0, len(self.names)))
        self._varied: dict[int, LocalRows] = {}
        self._depth = min(depth, len(attributes))

    @cached_property
    def _rows(self) -> Rows:
        return read_rows(self.source, self.items, self._tallies)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self._rows, self._depth)

    @cached_property
    def singles(self) -> np.ndarray:
        """The tallies of every item."""
        cells = self.cells([(attribute,) for attribute in range(len(self.items.attributes))])
        sums = self._tallies.empty(len(self.items))[:, self._shown]
        sums[cells.patterns[:, 0]] = cells.sums
        return sums

    @property
    def budget(self) -> int:
        """How many candidates a level may have before a walk is guided. Sums are slow to count."""
        are_bits = all(tally.how == "rows" for tally in self._given.values())
        return BUDGET_CANDIDATES if are_bits and self.source.weight is None else BUDGET_OF_SUMS

    def narrowed(self, names: Sequence[str] | int) -> "Counter":
        """A counter of the same rows with only these tallies, or with the first so many."""
        names = self.names[1 : names + 1] if isinstance(names, int) else list(names)
        if names == self.names[1:]:
            return self
        kept = {name: self._given[name] for name in names}
        fewer = Counter(self.source, self.items.attributes, kept, self._depth)
        positions = [self.names.index(name) for name in fewer.names]
        fewer.singles = self.singles[:, positions]
        if isinstance(self._rows, LocalRows):
            fewer._rows = self._rows.keeping(positions, fewer._tallies)
        else:  # its blocks are here already, with every tally
            fewer._rows, fewer._planner, fewer._tallies = self._rows, self._planner, self._tallies
            fewer._shown = np.arange(len(self._tallies.names))[self._shown][positions].tolist()
        return fewer

    def count(self, patterns: np.ndarray, fewest: float = 0) -> np.ndarray:
        """The tallies of one level's patterns, those with no rows too.

        A pattern with under `fewest` rows in the first tally may be given zeros throughout.
        """
        if patterns.shape[1] == 1 or not len(patterns):
            return self.singles[patterns[:, 0]]
        if fewest and self._pays(patterns, 1, lambda x: x >= fewest) and self._first_tally:
            request = Request(self.items, patterns, self.singles[:, 1])
            enough = self._first_tally.for_patterns(request).count(request)[:, 0] >= fewest
            sums = self._tallies.empty(len(patterns))
            sums[enough] = self.count(patterns[enough])
            return sums
        if patterns.shape[1] == 2 and len(patterns) >= _MANY_PATTERNS:
            return self._count_pairs(patterns)
        return self._planned(patterns)

    def sizes_up_to(self, patterns: np.ndarray, enough: float) -> np.ndarray:
        """Each pattern's size, or at least `enough` where a part of the rows shows that many."""
        sizes, rows = np.zeros(len(patterns)), self._rows
        if self._pays(patterns, 0, lambda x: x / _SAMPLED < 1.5 * enough):
            assert isinstance(rows, LocalRows)
            request = Request(self.items, patterns, self.singles[:, 0])
            sample = Planner(rows.sample(_SAMPLED), patterns.shape[1])
            sizes = sample.for_patterns(request).count(request)[:, 0]
        unsure = sizes < enough
        sizes[unsure] = self.count(patterns[unsure])[:, 0]
        return sizes

    def _planned(self, patterns: np.ndarray) -> np.ndarray:
        request = Request(self.items, patterns, self.singles[:, 0])
        return self._planner.for_patterns(request).count(request)[:, self._shown]

    def _count_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Remembered, since a walk and the tests of association ask for nearly the same ones."""
        keys = pairs[:, 0].astype(np.int64) * len(self.items) + pairs[:, 1]
        known, sums = self._pairs
        if (new := ~np.isin(keys, known)).any():
            known = np.append(known, keys[new])
            order = np.argsort(known, kind="stable")
            sums = np.vstack([sums, self._planned(pairs[new])])
            known, sums = self._pairs = known[order], sums[order]
        return sums[np.searchsorted(known, keys)]

    def _pays(
        self, patterns: np.ndarray, tally: int, is_left: Callable[[np.ndarray], np.ndarray]
    ) -> bool:
        """Whether a first count on few rows should save half the work.

        `is_left` tells which patterns it would not settle, from the tally that is expected of them.
        """
        if len(patterns) < _MANY_PATTERNS or not isinstance(self._rows, LocalRows):
            return False
        total = self.singles[self.items.attribute == 0, tally].sum()
        expected = total * (self.singles[:, tally] / max(total, 1))[patterns].prod(axis=1)
        if not len(left := patterns[is_left(expected)]):
            return True
        some, every = (Request(self.items, x, self.singles[:, 0]) for x in (left, patterns))
        return self._planner.cost(some) < self._planner.cost(every) / 2

    @cached_property
    def _first_tally(self) -> Planner | None:
        """Plans for its rows alone, such as a model's errors, if they are few."""
        rows, count = self._rows, int(self.singles[self.items.attribute == 0, 1].sum())
        if isinstance(rows, LocalRows) and self._tallies.are_bits and 0 < 4 * count < rows.count:
            return Planner(rows.among(1, count), self._depth)
        return None

    def cells(self, sets: Sequence[AttributeSet]) -> Cells:
        """Every combination that occurs. A set lists attributes by position, in rising order."""
        if len(sets) >= _MANY_SETS and (cells := self._as_patterns(sets)):
            return cells
        fit = np.array([self.items.fit_a_key(members) for members in sets], dtype=bool)
        parts = [self._unpacked(i, sets[i]) for i in np.flatnonzero(~fit).tolist()]
        if packed := [members for members, fits in zip(sets, fit, strict=True) if fits]:
            which, patterns, sums = self._planner.for_sets(packed).cells(packed)
            if not parts:
                return Cells(which, patterns, sums[:, self._shown])
            parts.append(Cells(np.flatnonzero(fit)[which], patterns, sums))
        parts.append(Cells(np.zeros(0, int), stack([]), self._tallies.empty(0)))
        which = np.concatenate([part.which for part in parts])
        order = np.argsort(which, kind="stable")
        sums = np.vstack([part.sums for part in parts])[order][:, self._shown]
        return Cells(which[order], stack([part.patterns for part in parts])[order], sums)

    def _as_patterns(self, sets: Sequence[AttributeSet]) -> Cells | None:
        """Many sets of one length and few cells, whose patterns any plan can count."""
        if len(set(map(len, sets))) > 1 or len(sets[0]) < 2:
            return None
        members = np.array(sets)
        sizes = self.items.sizes[members]
        if sizes.prod(axis=1, dtype=float).sum() > len(sets) * _FEW_CELLS:
            return None
        counts = sizes.prod(axis=1)
        which = np.repeat(np.arange(len(sets)), counts)
        place = np.arange(len(which)) - (np.cumsum(counts) - counts)[which]
        strides = counts[:, None] // sizes.cumprod(axis=1)
        patterns = (
            self.items.first[members][which] + place[:, None] // strides[which] % sizes[which]
        )
        sums = self.count(patterns)
        occur = sums[:, 0] > 0
        return Cells(which[occur], patterns[occur].astype(np.int32), sums[occur])

    def _unpacked(self, position: int, members: AttributeSet) -> Cells:
        found = self.source.local.fetch(self._rows.grouped(members))
        codes = np.column_stack([values.to_numpy() for values in found.columns[: len(members)]])
        order = np.lexsort(codes.T[::-1])
        patterns = codes[order] + self.items.first[list(members)]
        return Cells(np.full(len(codes), position), patterns, self._tallies.read(found)[order])

    def distinct(self, sets: Sequence[AttributeSet]) -> np.ndarray:
        """How many combinations occur in each set."""
        if not all(map(self.items.fit_a_key, sets)):
            return np.bincount(self.cells(sets).which, minlength=len(sets))
        return self._planner.for_sets(sets).distinct(sets)

    def surely_over(self, sets: Sequence[AttributeSet], combinations: int) -> np.ndarray:
        """Whether a few rows show that each set has more combinations. Most sets that do, do."""
        if not (isinstance(self._rows, LocalRows) and all(map(self.items.fit_a_key, sets))):
            return self.distinct(sets) > combinations if sets else np.zeros(0, dtype=bool)
        over, most = np.zeros(len(sets), dtype=bool), _WITNESSES[-1] * combinations
        if most not in self._varied:
            self._varied[most] = self._rows.varied(most, self.singles[:, 0])
        for times in _WITNESSES:
            if left := [sets[position] for position in np.flatnonzero(~over).tolist()]:
                plan = Direct(self._varied[most].head(times * combinations), 1)
                over[~over] = plan.distinct(left) > combinations
        return over

    def combinations(self) -> Relation:
        """Each distinct row's codes c0, c1, ... and tallies s0, s1, ..., left where they are."""
        return self._rows.combinations()

    def overlaps(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Splits the rows by which of at most MOST_PATTERNS they match.

        Gives, for each part, the patterns that it matches and its tallies. Parts may match alike.
        """
        members = np.unique(self.items.attribute[patterns[patterns != NO_ITEM]]).tolist()
        if self.items.sizes[members].prod(dtype=float) <= _FEW_PARTS:  # a block may have them
            cells = self.cells([tuple(members)])
            has = (patterns[..., None] == cells.patterns[:, None, None]).any(axis=-1)
            return (has | (patterns == NO_ITEM)).all(axis=-1), cells.sums
        key = match_key(self.items, patterns, self._rows.attributes)
        found = self._rows.grouped_by(key).sort_by("k")
        return read_matches(found["k"], len(patterns)).T, self._tallies.read(found)[:, self._shown]
