"""Near-exact look-ups between two columns, such as zip code to city."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import majority, terms
from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.spellings import are_near
from sqlaudit.rules.values import MISSING, Columns, Values
from sqlaudit.sources.source import Source

BETTER_THAN_GUESSING = 10
MIN_EVIDENCE = 20  # rows that guessing gets wrong
MIN_AGREEING = 5
LONE = 100  # a rival value is alone if it has one row, or one for this many that agree
MAX_PER_COLUMN = 4
SCREENED_PAIRS = 4_000
MOST_LISTED = 200  # keys in a predicate


@dataclass(frozen=True)
class Lookup(Rule):
    """`support[i]` rows with `keys[i]` in the determinant have `values[i]` in the dependent.

    Only keys whose rows leave no doubt are listed. Rows with one of the values in `unless`, by
    column, are exempt. If it is not `strict`, keys often have a second value, so a lone one is no
    fault: it confirms cells, and accuses none.
    """

    kind = "lookup"
    saved_as = ("from", "to", "keys", "values", "support", "unless", "strict")

    determinant: str
    dependent: str
    keys: list[str]
    values: list[str]
    support: list[int]
    unless: dict[str, list[str]] = field(default_factory=dict)
    strict: bool = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.determinant, self.dependent, *self.unless

    @property
    def blamable(self) -> tuple[str, ...]:
        return self.columns[:2]

    @classmethod
    def learn(cls, sample: Columns) -> Iterator["Lookup"]:
        """For each column, the few look-ups that settle it for the most rows."""
        repeated = {name: x.counts[x.counts >= MIN_AGREEING].sum() for name, x in sample.items()}
        names = [name for name, x in sample.items() if repeated[name] and len(x.levels) > 1]
        names.sort(key=lambda name: (-repeated[name], len(sample[name].levels), name))
        codes = np.array([sample[name].codes for name in names]).T.copy()
        commonest = np.array([sample[name].counts.argmax() for name in names])
        found = dict.fromkeys(names, 0)
        for key in (name for name in names if _is_key(sample[name])):
            for i in np.flatnonzero(_promising(sample[key].codes, codes, commonest)):
                wanted = names[i] != key and found[names[i]] < MAX_PER_COLUMN
                if wanted and (entries := _entries(sample[key], sample[names[i]])):
                    found[names[i]] += 1
                    yield _judged(
                        _with_exemptions(cls(key, names[i], *entries), sample, names), sample
                    )

    def entries(self, batch: Columns) -> np.ndarray:
        """The position of each row's key, or `MISSING` if it is not listed or the row is exempt."""
        entries = batch[self.determinant].positions(self._arrays[0])
        for column, values in self.unless.items():
            entries[batch[column].positions(values) != MISSING] = MISSING
        return entries

    def broken(self, batch: Columns) -> np.ndarray:
        """Whether each row has a listed key, and another value than its own or none."""
        return self._verdicts(batch)[1] if self.strict else np.zeros(batch.rows, bool)

    def _verdicts(self, batch: Columns) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have their key's value, and those that do not."""
        entries, wanted = self.entries(batch), self._arrays[1]
        same = batch[self.dependent].positions(wanted.levels) == wanted.codes[entries]
        return (entries != MISSING) & same, (entries != MISSING) & ~same

    @cached_property
    def _arrays(self) -> tuple[pa.Array, Values]:
        return pa.array(self.keys, pa.string()), Values(pa.array(self.values, pa.string()))

    def confirms(self, batch: Columns, column: str) -> np.ndarray:
        if column != self.dependent:
            return super().confirms(batch, column)
        return self._verdicts(batch)[0]

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        entries, key, column = self.entries(batch), self.determinant, self.dependent
        for row in rows.tolist():
            at = entries[row]
            facts = {"key": self.keys[at], "usual": self.values[at], "rows": self.support[at]}
            yield [
                Suspect(row, column, self.kind, self.values[at], (key,), facts),
                Suspect(row, key, self.kind, None, (column,), facts | {"is_key": True}),
            ]

    @property
    def _scans(self) -> bool:
        """Whether its keys are too many to list, so that its SQL reads the table."""
        return self.strict and len(self.keys) > MOST_LISTED

    def holds(self, source: Source) -> Expr | None:
        if not self.strict:
            return None
        if self._scans:
            outvoted = majority.outvoted(terms.as_named(source), [self.determinant], self.dependent)
            return self._excusing(source, terms.negated(outvoted))
        keys: dict[str, list[str]] = {}
        for key, value in zip(self.keys, self.values, strict=True):
            keys.setdefault(value, []).append(key)
        x = terms.cell(source, self.dependent)
        branches = [
            (
                terms.among(source, self.determinant, some),
                sql.fill("COALESCE($x = $right, FALSE)", x=x, right=right),
            )
            for value, some in keys.items()
            if (right := terms.value(source, self.dependent, value)) is not None
        ]
        return self._excusing(source, terms.case(branches, exp.true()))

    def violated(self, source: Source) -> Expr:
        if not self._scans:
            return super().violated(source)
        parts = source, [self.determinant], self.dependent
        found = list(majority.minorities(*parts))
        outvoted = majority.listed(found, majority.pair(*parts), majority.outvoted(*parts))
        return terms.negated(self._excusing(source, terms.negated(outvoted)))

    def _excusing(self, source: Source, holds: Expr) -> Expr:
        exempt = [terms.among(source, name, values) for name, values in self.unless.items()]
        return terms.unless(exempt, holds)


def _is_key(column: Values) -> bool:
    """Unrelated rows share a measurement such as 0.25 by coincidence, so it is no key."""
    return column.is_text or column.is_date or not np.any(np.floor(column.numbers) < column.numbers)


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


def _entries(key: Values, value: Values) -> tuple[list[str], list[str], list[int]] | None:
    known = (key.codes != MISSING) & (value.codes != MISSING)
    if not known.any():
        return None
    keys, values, counts = _tally(key.codes[known], value.codes[known])
    _, starts, group = np.unique(keys, return_index=True, return_inverse=True)
    sizes, agreeing = np.add.reduceat(counts, starts), counts[starts]
    # One row of each key only sets the value, so it is no trial of the look-up.
    trials = counts * (1 - 1 / sizes[group])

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
    sure = starts[(agreeing >= MIN_AGREEING) & (strongest <= np.maximum(1, agreeing // LONE))]
    if not len(sure):
        return None
    sure = sure[pc.sort_indices(key.levels.take(keys[sure])).to_numpy()]
    texts = key.levels.take(keys[sure]).to_pylist(), value.levels.take(values[sure]).to_pylist()
    return *texts, counts[sure].tolist()


def _judged(found: Lookup, sample: Columns) -> Lookup:
    """Errors scatter, so few of them give one key the same second value twice."""
    key, value = sample[found.determinant], sample[found.dependent]
    known = (key.codes != MISSING) & (value.codes != MISSING)
    for column, exempt in found.unless.items():
        known &= sample[column].positions(exempt) == MISSING
    keys, _, counts = _tally(key.codes[known], value.codes[known])
    is_rival = np.append(False, keys[1:] == keys[:-1])
    unlisted = ~pc.is_in(key.levels, pa.array(found.keys)).to_numpy(False)
    contested = len(np.unique(keys[is_rival & (counts > 1) & unlisted[keys]]))
    lone = np.sum(is_rival & ((counts == 1) | ~unlisted[keys]))
    # Two counts that are mostly equal, as asked and granted are, differ on purpose.
    is_copy = key.measures == "number" and found.keys == found.values
    # Where few rows share their number, as with a weight, those that do may by coincidence.
    is_measure = key.measures == "number" and 2 * key.counts[unlisted].sum() > key.counts.sum()
    strict = contested <= max(1, lone / 4) and not is_copy
    return replace(found, strict=bool(strict and (key.is_id(found.determinant) or not is_measure)))


def _tally(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of codes that occur and their rows: by key, with its commonest value first."""
    width = values.max(initial=0) + 1
    cells, counts = np.unique(keys.astype(np.int64) * width + values, return_counts=True)
    order = np.lexsort((-counts, cells // width))
    return cells[order] // width, cells[order] % width, counts[order]


def _with_exemptions(found: Lookup, sample: Columns, names: list[str]) -> Lookup:
    """Exempt a group that mostly breaks the look-up, or to which its column does not apply."""
    broken = np.flatnonzero(found.broken(sample))
    blank = sample[found.dependent].codes == MISSING
    unless = {}
    for name in names if len(broken) else ():
        column = sample[name]
        codes = column.codes[broken]
        codes, counts = np.unique(codes[codes != MISSING], return_counts=True)
        sizes, unfilled = column.counts[codes], column.codes[blank & (column.codes != MISSING)]
        blanks = np.bincount(unfilled, minlength=len(column.counts))[codes]
        differs = (counts >= MIN_AGREEING) & (2 * counts > sizes)
        apart = codes[differs | ((blanks >= MIN_EVIDENCE) & (blanks == sizes))]
        if len(apart) and name != found.dependent:
            unless[name] = sorted(column.levels.take(apart).to_pylist())
            broken = broken[~np.isin(column.codes[broken], apart)]
    return replace(found, unless=unless)
