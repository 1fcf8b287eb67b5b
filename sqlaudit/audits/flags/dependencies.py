"""Near-exact look-ups between two columns, such as zip code to city."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.levels import MISSING, Batch, encode, is_text, positions
from sqlaudit.audits.flags.spellings import are_near

MAX_ERROR_RATE = 0.1
BETTER_THAN_GUESSING = 10
MIN_EVIDENCE = 20  # rows that guessing gets wrong
MIN_AGREEING = 5
MIN_AGREEING_SHARE = 0.75
LONE = 100  # a rival value is alone if it has one row, or one for this many that agree
MAX_PER_COLUMN = 4
SCREENED_PAIRS = 4_000


@dataclass(frozen=True)
class Dependency:
    """`support[i]` rows with `keys[i]` in the determinant have `values[i]` in the dependent.

    Only keys whose rows leave no doubt are listed. Rows with one of the values in `unless`, by
    column, are exempt. The fields are plain JSON values.
    """

    determinant: str
    dependent: str
    keys: list[str]
    values: list[str]
    support: list[int]
    unless: dict[str, list[str]] = field(default_factory=dict)

    def entries(self, batch: Batch) -> np.ndarray:
        """The position of each row's key, or `MISSING` if it is not listed or the row is exempt."""
        entries = positions(batch[self.determinant], self.keys)
        for column, values in self.unless.items():
            entries[positions(batch[column], values) != MISSING] = MISSING
        return entries

    def broken(self, batch: Batch) -> np.ndarray:
        """Whether each row has a listed key, and another value than its own or none."""
        entries = self.entries(batch)
        wanted = pa.array(self.values, pa.string()).dictionary_encode()
        found = positions(batch[self.dependent], wanted.dictionary)
        return (entries != MISSING) & (found != wanted.indices.to_numpy()[entries])


class _Column:
    def __init__(self, name: str, values: pa.ChunkedArray) -> None:
        self.name = name
        self.codes, self.levels = encode(values)
        self.counts = np.bincount(self.codes[self.codes != MISSING], minlength=1)
        self.repeated_rows = int(self.counts[self.counts >= MIN_AGREEING].sum())
        # Unrelated rows share a measurement such as 0.25 by coincidence, so it is no key.
        fractions = pc.match_substring_regex(self.levels, r"^-?\d+\.\d")
        self.is_key = is_text(values.type) or not pc.any(fractions).as_py()


def find_dependencies(sample: pa.Table) -> list[Dependency]:
    """For each column, the few look-ups that settle it for the most rows."""
    columns = [_Column(name, sample[name]) for name in sample.column_names]
    columns = [column for column in columns if column.repeated_rows and len(column.levels) > 1]
    if not columns:
        return []
    columns.sort(key=lambda column: (-column.repeated_rows, len(column.levels), column.name))
    codes = np.column_stack([column.codes for column in columns])
    commonest = np.array([column.counts.argmax() for column in columns])
    found: list[list[Dependency]] = [[] for _ in columns]
    for key in (column for column in columns if column.is_key):
        for i in np.flatnonzero(_promising(key.codes, codes, commonest)):
            wanted = columns[i] is not key and len(found[i]) < MAX_PER_COLUMN
            if wanted and (dependency := _look_up(key, columns[i])):
                found[i].append(_with_exemptions(dependency, sample, columns))
    return [dependency for group in found for dependency in group]


def _promising(key: np.ndarray, codes: np.ndarray, commonest: np.ndarray) -> np.ndarray:
    """A quick, lenient screen of all columns at once: do rows that share a key agree?"""
    order = np.argsort(key)
    pairs = np.flatnonzero((key[order[1:]] == key[order[:-1]]) & (key[order[1:]] != MISSING))
    pairs = pairs[:: len(pairs) // SCREENED_PAIRS + 1]
    first, second = codes[order[pairs]], codes[order[pairs + 1]]
    known = (first != MISSING) & (second != MISSING)
    disagree = (known & (first != second)).sum(axis=0)
    uncommon = (known & ((first != commonest) | (second != commonest))).sum(axis=0)
    return disagree < 0.35 * uncommon


def _look_up(key: _Column, value: _Column) -> Dependency | None:
    known = (key.codes != MISSING) & (value.codes != MISSING)
    width = len(value.levels)
    cells, counts = np.unique(
        key.codes[known].astype(np.int64) * width + value.codes[known], return_counts=True
    )
    if not len(cells):
        return None
    order = np.lexsort((-counts, cells // width))  # by key, its commonest value first
    keys, values, counts = cells[order] // width, cells[order] % width, counts[order]
    _, starts, group = np.unique(keys, return_index=True, return_inverse=True)
    sizes, agreeing = np.add.reduceat(counts, starts), counts[starts]
    # One row of each key only sets the value, so it is no trial of the look-up.
    trials = counts * (1 - 1 / sizes[group])
    if (sizes - agreeing).sum() > MAX_ERROR_RATE * (sizes - 1).sum():
        return None

    # A slip of the key's own value is no evidence for the look-up, and none against it.
    rivals = counts.copy()
    rivals[starts] = 0
    few = np.flatnonzero((rivals > 0) & (MIN_AGREEING * rivals <= agreeing[group]))
    few = few[~np.isin(values[few], values[starts[agreeing >= MIN_AGREEING]])]
    meant = values[starts[group[few]]]
    slips = few[are_near(value.levels.take(values[few]), value.levels.take(meant))]
    rivals[slips] = trials[slips] = 0
    misses = round(trials.sum() - np.bincount(values, trials).max(), 6)
    if misses < max(BETTER_THAN_GUESSING * rivals.sum(), MIN_EVIDENCE):
        return None

    strongest = np.maximum(np.maximum.reduceat(rivals, starts), key.counts[keys[starts]] - sizes)
    sure = starts[
        (agreeing >= MIN_AGREEING)
        & (agreeing >= MIN_AGREEING_SHARE * sizes)
        & (strongest <= np.maximum(1, agreeing // LONE))
    ]
    if not len(sure):
        return None
    sure = sure[pc.sort_indices(key.levels.take(keys[sure])).to_numpy()]
    return Dependency(
        key.name,
        value.name,
        key.levels.take(keys[sure]).to_pylist(),
        value.levels.take(values[sure]).to_pylist(),
        counts[sure].tolist(),
    )


def _with_exemptions(found: Dependency, sample: pa.Table, columns: list[_Column]) -> Dependency:
    """Exempt a group that mostly breaks the look-up, or to which its column does not apply."""
    broken = np.flatnonzero(found.broken(sample))
    blank = sample[found.dependent].is_null().to_numpy()
    unless = {}
    for column in columns if len(broken) else ():
        codes = column.codes[broken]
        codes, counts = np.unique(codes[codes != MISSING], return_counts=True)
        sizes, unfilled = column.counts[codes], column.codes[blank & (column.codes != MISSING)]
        blanks = np.bincount(unfilled, minlength=len(column.counts))[codes]
        differs = (counts >= MIN_AGREEING) & (2 * counts > sizes)
        apart = codes[differs | ((blanks >= MIN_EVIDENCE) & (blanks == sizes))]
        if len(apart) and column.name != found.dependent:
            unless[column.name] = sorted(column.levels.take(apart).to_pylist())
            broken = broken[~np.isin(column.codes[broken], apart)]
    return replace(found, unless=unless)
