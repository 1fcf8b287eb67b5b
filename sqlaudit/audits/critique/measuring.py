"""The aggregate, and how uncertain it is, for each side within each combination of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.holistic import Holistic
from sqlaudit.counting.items import NO_ITEM
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tally
from sqlaudit.queries import formula
from sqlaudit.queries.formula import Part
from sqlaudit.queries.slopes import slope
from sqlaudit.sources.source import Source
from sqlaudit.stats.moments import variance_of_sum

_RATIO = "SUM($x) / NULLIF(SUM($n), 0)"
_Heads = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Subgroups:
    """One entry for each side of each combination that occurs."""

    which: np.ndarray
    """The position of its attribute set."""
    side: np.ndarray
    patterns: np.ndarray
    size: np.ndarray
    value: np.ndarray
    """The aggregate as written; NaN for NULL."""


@dataclass(frozen=True)
class Estimates(Subgroups):
    unrounded: np.ndarray
    variance: np.ndarray
    """Of the unrounded value, from the spread of the sub-group's own rows."""
    base: np.ndarray
    """What the value is per: the rows of a mean, the denominator of a ratio."""
    count: np.ndarray
    """How many equally weighted rows would be as precise."""
    slopes: np.ndarray
    """How fast the unrounded value moves with each part."""


class Estimator:
    """Counts an aggregate's parts. Their terms are what a row adds to each, and then its size.

    A sum's term is centred: it has lost a multiple of the term that the sum is per.
    """

    def __init__(self, subject: Subject, rows: Source) -> None:
        self._subject, self._parts = subject, subject.aggregate.parts
        self._size = sql.cast(rows.weight or sql.literal(1), "double")
        self._added = {i: self._adds(p) for i, p in enumerate(self._parts) if p.is_additive}
        self._added[len(self._parts)] = self._size
        self.terms = dict(self._added)
        self._uncentre = np.eye(len(self._parts) + 1)
        for i, (per, centre) in self._centres(rows).items():
            self.terms[i] = sql.fill("$x - $c * $n", x=self._added[i], c=centre, n=self._added[per])
            self._uncentre[i, per] = centre

    def measure(
        self, rows: Source, attributes: Sequence[Attribute], sets: Sequence[AttributeSet]
    ) -> Subgroups:
        heads, parts, _ = self._count(rows, attributes, sets, spread=False)
        [values] = formula.evaluate(rows.local, [self._subject.aggregate.exact], parts[:, :-1])
        return Subgroups(*heads, values)

    def estimate(
        self, rows: Source, attributes: Sequence[Attribute], sets: Sequence[AttributeSet]
    ) -> Estimates:
        """Variances come by the delta method. A total's leaves out that of its number of rows."""
        aggregate = self._subject.aggregate
        heads, parts, products = self._count(rows, attributes, sets, spread=True)
        columns = [*map(formula.part_column, range(parts.shape[1]))]
        slopes = [
            slope(f, column) for f in (aggregate.smooth, aggregate.base) for column in columns
        ]
        formulas = [aggregate.exact, aggregate.smooth, aggregate.base, *slopes]
        exact, smooth, base, *found = formula.evaluate(rows.local, formulas, parts)
        rates, base_rates = np.split(np.nan_to_num(found).T, 2, axis=1)
        if aggregate.shape == "total":
            rates[:, -1] = -np.nan_to_num(smooth) / parts[:, -1]
        with np.errstate(divide="ignore", invalid="ignore"):
            count = base**2 / variance_of_sum(base_rates @ self._uncentre, products)
        count = base if aggregate.shape == "quantile" else count
        variance = variance_of_sum(rates @ self._uncentre, products)
        return Estimates(*heads, exact, smooth, variance, base, count, rates)

    def _count(
        self,
        rows: Source,
        attributes: Sequence[Attribute],
        sets: Sequence[AttributeSet],
        spread: bool,
    ) -> tuple[_Heads, np.ndarray, np.ndarray]:
        """Each sub-group's parts and size and, with `spread`, the sums of its terms' products."""
        subject, terms = self._subject, self.terms if spread else self._added
        attributes = [subject.side, *attributes]
        sets = [(0, *(position + 1 for position in members)) for members in sets]
        tallies: dict[Any, Tally] = {i: Tally(term, "sum") for i, term in terms.items()}
        for i, part in enumerate(self._parts):
            if part.how == "min" or part.how == "max":
                tallies[i] = Tally(subject.values[part.argument], part.how)
            elif part.how == "sum":  # to tell a sum of 0 from a sum of nothing
                tallies["present", i] = Tally(self._adds(Part("count", part.argument)), "sum")
            if spread and self._may_count(part):
                given = {"x": self._added[i], "w": self._size}
                tallies["odd", i] = Tally(sql.fill("$x < 0 OR $x > $w OR $x <> FLOOR($x)", **given))
                tallies["within", i] = Tally(sql.fill("$x - $x * $x / $w", **given), "sum")
        pairs = list(combinations_with_replacement(terms, 2)) if spread else []
        for i, j in pairs:
            product = sql.fill("$a * $b / $w", a=terms[i], b=terms[j], w=self._size)
            tallies[i, j] = Tally(product, "sum")
        del tallies[len(self._parts)]  # a counter always gives the size
        distinct = list(dict.fromkeys(tallies.values()))
        cells = Counter(rows, attributes, distinct).cells(sets)
        sums = {key: cells.sums[:, 1 + distinct.index(tally)] for key, tally in tallies.items()}
        size = sums[len(self._parts)] = cells.sums[:, 0]

        width = len(self._parts) + 1
        parts, products = np.zeros((len(size), width)), np.zeros((len(size) * spread, width, width))
        parts[:, list(terms)] = np.column_stack([sums[i] for i in terms])
        parts = parts @ self._uncentre.T if spread else parts
        for i, j in pairs:
            products[:, i, j] = products[:, j, i] = sums[i, j]
        for i, part in enumerate(self._parts):
            value = subject.values[part.argument]
            if part.how == "sum":
                parts[sums["present", i] == 0, i] = np.nan
            elif part.how == "distinct":
                parts[:, i] = Holistic(rows, attributes, value, by_rank=True).distinct(sets)
            elif part.is_quantile:
                values = Holistic(rows, attributes, sql.cast(value, "double"), by_rank=False)
                asked = sets, part.share, part.how == "continuous"
                if not spread:
                    parts[:, i] = values.quantile(*asked)
                    continue
                parts[:, i], low, high = values.quantile_interval(*asked)
                # The longer arm, since with tied values one arm is often 0.
                reach = np.nan_to_num(np.maximum(high - parts[:, i], parts[:, i] - low))
                products[:, i, i] = (reach / 1.96) ** 2
            else:
                parts[:, i] = sums[i]
            if ("odd", i) in sums and not sums["odd", i].any():  # each case is then 0 or 1
                products[:, i, i] += sums["within", i]

        items = cells.patterns[:, 1:]
        patterns = np.where(items == NO_ITEM, NO_ITEM, items - len(subject.side.values))
        return (cells.which, cells.patterns[:, 0], patterns, size), parts, products

    def _adds(self, part: Part) -> Expr:
        """What a row adds to a sum or a count."""
        x = self._subject.values[part.argument]
        if part.how == "sum":
            return sql.fill("COALESCE(CAST($x AS DOUBLE), 0)", x=x)
        return sql.indicator(sql.fill("$x IS NOT NULL", x=x))

    def _centres(self, rows: Source) -> dict[int, tuple[int, float]]:
        """For each sum, the term that it is per and about how much it has for one of those."""
        aggregate, parts = self._subject.aggregate, self._parts
        bases = [i for i in self._added if formula.part_column(i) in aggregate.base.walk()]
        per = {}
        for i, part in enumerate(parts):
            if part.how == "sum" and aggregate.shape == "total":
                per[i] = len(parts)
            elif part.how == "sum" and i not in bases:
                own = Part("count", part.argument)
                per[i] = parts.index(own) if own in parts else next(iter(bases), len(parts))
        ratios = [
            sql.named(sql.fill(_RATIO, x=self._added[i], n=self._added[j]), f"c{i}")
            for i, j in per.items()
        ]
        found = rows.engine.fetch_row(rows.select(*ratios)) if per else []
        # Few digits, so that a centre does not change with the order of the rows.
        return {i: (per[i], float(f"{c or 0:.8e}")) for i, c in zip(per, found, strict=True)}

    def _may_count(self, part: Part) -> bool:
        """In `sum(won) / sum(played)` weighted by `played`, a row's cases are not all alike."""
        subject = self._subject
        if part.how != "sum" or subject.weight is None:
            return False
        summed = [other.argument for other in self._parts if other.how == "sum"]
        over_weight = any(subject.grouping.behind(x) == [subject.weight] for x in summed)
        return over_weight or subject.aggregate.shape == "total"
