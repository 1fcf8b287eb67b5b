"""The two ways to score a label, each with an exact search for the best one."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from sqlaudit.audits.label.candidates import Candidates
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import NO_ITEM
from sqlaudit.counting.rows import code_column
from sqlaudit.engines import sql
from sqlaudit.errors import LimitError
from sqlaudit.stats.ties import TIE

MAX_PATTERNS = 20_000_000

_ERRORS = ("max_error", "mean_error", "std_error", "mean_q_error", "max_q_error")
_WITNESSES = 8


class RowErrors:
    """The error over distinct rows, which stay in their engine. The least maximum wins."""

    def __init__(self, counter: Counter, shares: np.ndarray) -> None:
        self._counter, self._shares = counter, shares
        self._rows = counter.combinations()
        self._codes = [code_column(a) for a in range(len(counter.items.attributes))]
        self._scores: dict[AttributeSet, _Score] = {}

    def needs(self) -> tuple[np.ndarray, float]:
        """What each attribute is worth, and what a set needs in all to do better than none.

        It must raise the estimate of the worst row, and an attribute can at most take its own share
        out of that product. In a wide table the product is so small that few sets could matter.
        """
        rows, counts, errors = self._score(())
        worth = -np.log(np.maximum(self._shares[rows[0]], 1e-300))
        least = counts[0] - errors["max_error"] * (1 - TIE / 1000)
        if least <= 0:
            return worth, -math.inf
        return worth, worth.sum() + math.log(least / self._counter.source.size)

    def best(self, candidates: Candidates) -> AttributeSet:
        """A few rows bound each candidate's error from below.

        Only the most promising candidate is scored on all rows. Its worst rows then tighten the
        other bounds, until it is the most promising one with its true error.
        """
        errors, exact = np.zeros(len(candidates)), np.zeros(len(candidates), dtype=bool)
        while not exact[best := candidates.least(errors)]:
            rows, counts, scored = self._score(candidates[best])
            errors[best], exact[best] = scored["max_error"], True
            running = ~exact & (errors <= errors[exact].min() * (1 + TIE) + TIE)
            for sets, start in zip(candidates.levels, candidates.starts, strict=False):
                if sets.shape[1] and len(
                    some := np.flatnonzero(running[start : start + len(sets)])
                ):
                    bound = self._errors_at(sets[some], rows, counts)
                    errors[start + some] = np.maximum(errors[start + some], bound)
        return candidates[best]

    def _errors_at(self, sets: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Each set's largest error on these rows."""
        rows, counts = (some[: max(1, 100_000 // len(sets))] for some in (rows, counts))
        patterns = rows[:, sets]
        stored = self._counter.count(patterns.reshape(-1, sets.shape[1]))[:, 0]
        others = self._shares[rows].prod(axis=1)[:, None] / self._shares[patterns].prod(axis=2)
        return np.abs(stored.reshape(others.shape) * others - counts[:, None]).max(axis=0)

    def _estimates(self, members: AttributeSet) -> sql.Expr:
        items = self._counter.items
        keys = [self._codes[a].copy() for a in members]
        estimate: sql.Expr = sql.cast(sql.literal(self._counter.source.size), "double")
        if members:
            stored = exp.Sum(this=sql.column("s0"))
            estimate = exp.Window(this=stored, partition_by=keys, over="OVER")
        for a, code in enumerate(self._codes):
            if a not in members:
                shares = enumerate(self._shares[items.attribute == a].tolist())
                ifs = [exp.If(this=sql.literal(i), true=sql.literal(share)) for i, share in shares]
                share = sql.cast(exp.Case(this=code.copy(), ifs=ifs), "double")
                estimate = exp.Mul(this=estimate, expression=share)
        columns = [*(code.copy() for code in self._codes), sql.column("s0")]
        return sql.select([*columns, estimate.as_("e", copy=False)], self._rows.query.copy())

    def _score(self, members: AttributeSet) -> "_Score":
        if members not in self._scores:
            rows = self._rows.engine.traits.apart(self._estimates(members))
            query = sql.fill(_WORST, codes=self._codes, rows=rows, n=_WITNESSES)
            *codes, counts, most, mean, square, mean_q, most_q = (
                values.cast("double").to_numpy()
                for values in self._rows.engine.fetch(query).columns
            )
            spread = math.sqrt(max(square[0] - mean[0] ** 2, 0))
            errors = map(float, (most[0], mean[0], spread, mean_q[0], most_q[0]))
            patterns = np.column_stack(codes).astype(int) + self._counter.items.first
            self._scores[members] = _Score(
                patterns, counts, dict(zip(_ERRORS, errors, strict=True))
            )
        return self._scores[members]

    def errors(self, members: AttributeSet) -> dict[str, float]:
        return self._score(members).errors


class _Score(NamedTuple):
    """A label's worst rows with their counts, and its errors over all rows."""

    rows: np.ndarray
    counts: np.ndarray
    errors: dict[str, float]


_WORST = """
WITH scored AS (
  SELECT $codes, "s0", e, miss, CASE WHEN f > "s0" THEN f / "s0" ELSE "s0" / f END AS q FROM (
    SELECT $codes, "s0", e, ABS(e - "s0") AS miss, CASE WHEN e < 1 THEN 1 ELSE e END AS f
    FROM $rows AS t
  ) AS t
)
SELECT $codes, "s0", miss, a, b, c, d
FROM (SELECT * FROM scored ORDER BY miss DESC, e, $codes LIMIT $n) AS worst CROSS JOIN (
  SELECT AVG(miss) AS a, AVG(miss * miss) AS b, AVG(q) AS c, MAX(q) AS d FROM scored
) AS whole ORDER BY miss DESC, e, $codes
"""


class GroupErrors:
    """The error over the patterns of two or three conditions. The least mean wins."""

    def __init__(self, counter: Counter, shares: np.ndarray) -> None:
        items, rows = counter.items, counter.source.size
        sizes = items.sizes.tolist()
        sets = [s for length in (2, 3) for s in combinations(range(len(sizes)), length)]
        possible = sum(min(math.prod(sizes[a] for a in s), counter.source.rows) for s in sets)
        if possible > MAX_PATTERNS:
            raise LimitError(
                f"The objective 'groups' would score up to {possible:,} patterns, past the limit "
                f"of {MAX_PATTERNS:,}. Name fewer columns, or use the objective 'rows'."
            )
        cells = counter.cells(sets)
        patterns = np.full((len(cells.which), 3), NO_ITEM)
        patterns[:, : cells.patterns.shape[1]] = cells.patterns
        self._counts, self._which = cells.sums[:, 0], cells.which
        self._sets = np.array([(*s, -1)[:3] for s in sets], dtype=int).reshape(-1, 3)
        self._width = len(sizes)

        # An estimate depends only on which of a pattern's attributes the label has.
        parts = np.append(shares, 1)[patterns]
        self._independent = rows * parts.prod(axis=1)
        is_pair = patterns[:, 2] == NO_ITEM
        keys = patterns[is_pair, 0] * len(items) + patterns[is_pair, 1]
        order = np.argsort(keys)
        self._from_pair = {}
        for i, j in combinations(range(3), 2):
            wanted = patterns[:, i] * len(items) + patterns[:, j]
            found = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
            estimates = self._counts[is_pair][found] * parts[:, 3 - i - j]
            self._from_pair[i, j] = np.where(
                patterns[:, j] == NO_ITEM, self._independent, estimates
            )

    def needs(self) -> tuple[np.ndarray, float]:
        """Any set may do better than none."""
        return np.zeros(self._width), 0

    def _summed_errors(self, estimates: np.ndarray) -> np.ndarray:
        return np.bincount(self._which, np.abs(estimates - self._counts), len(self._sets))

    def best(self, candidates: Candidates) -> AttributeSet:
        """A label's gain over independence is a sum over its pairs and its triples."""
        base = self._summed_errors(self._independent)
        pair_gain = np.zeros((self._width + 1,) * 2)
        unexplained = base.copy()
        for (i, j), estimates in self._from_pair.items():
            gain = base - self._summed_errors(estimates)
            np.add.at(pair_gain, (self._sets[:, i], self._sets[:, j]), gain)
            unexplained -= gain
        triple_gain = np.zeros((self._width + 1,) * 3)
        triple_gain[tuple(self._sets.T)] = unexplained
        errors = []
        for sets in candidates.levels:
            total = np.full(len(sets), base.sum())
            for length, gains in ((2, pair_gain), (3, triple_gain)):
                for part in combinations(sets.T, length):
                    total -= gains[part]
            errors.append(total / max(len(self._counts), 1))
        return candidates[candidates.least(np.concatenate(errors))]

    def errors(self, members: AttributeSet) -> dict[str, float]:
        if not len(self._counts):
            return dict(zip(_ERRORS, (0.0, 0.0, 0.0, 1.0, 1.0), strict=True))
        held = np.isin(self._sets, members)[self._which]
        estimates = self._independent
        for (i, j), from_pair in self._from_pair.items():
            estimates = np.where(held[:, i] & held[:, j], from_pair, estimates)
        estimates = np.where(held.all(axis=1), self._counts, estimates)
        errors, ratios = np.abs(estimates - self._counts), np.maximum(estimates, 1) / self._counts
        q_errors = np.maximum(ratios, 1 / ratios)
        values = (errors.max(), errors.mean(), errors.std(), q_errors.mean(), q_errors.max())
        return dict(zip(_ERRORS, map(float, values), strict=True))


OBJECTIVES: dict[str, type[RowErrors | GroupErrors]] = {"rows": RowErrors, "groups": GroupErrors}
