"""The aggregate, and how uncertain it is, for each side within each combination of values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import NO_ITEM
from sqlaudit.counting.nonadditive import NonAdditive
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tally
from sqlaudit.queries import formula
from sqlaudit.queries.filters import unfiltered
from sqlaudit.queries.formula import Part
from sqlaudit.queries.slopes import slope
from sqlaudit.sources.source import Source
from sqlaudit.stats.moments import variance_of_sum

_RATIO = "SUM($x) / NULLIF(SUM($n), 0)"
_SHARE = """CASE WHEN COUNT($x) OVER (PARTITION BY $side, $thing) = 0 THEN 0e0
ELSE 1e0 / COUNT(*) OVER (PARTITION BY $side, $thing) END"""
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
    """How fast the unrounded value moves with each term."""
    base_slopes: np.ndarray
    parts: np.ndarray
    divides: np.ndarray
    """Whether it has wholly to itself the things that a distinct count counts in it."""


def extended(rows: Source, columns: dict[str, Expr]) -> Source:
    """The same rows with more columns, which may be windows."""
    query = rows.select(exp.Star(), *map(sql.named, columns.values(), columns))
    return replace(Source.of(rows.engine, rows.local, query, rows.name), weight=rows.weight)


class Estimator:
    """Counts an aggregate's parts. Their terms are what a row adds to each, and then its size.

    A sum's term is centred: it has lost a multiple of the term that the sum is per. A
    distinct count's is the row's share of the thing counted, so that it is a sum as well.
    """

    def __init__(self, subject: Subject, rows: Source) -> None:
        self.subject, self._parts = subject, subject.aggregate.parts
        self._size = sql.cast(rows.weight or sql.literal(1), "double")
        self._shares = {
            i: sql.column(subject.grouping.alias(f"share{i}"))
            for i, part in enumerate(self._parts)
            if part.how == "distinct"
        }
        self._added = {i: self._adds(p) for i, p in enumerate(self._parts) if p.is_additive}
        self._added |= self._shares
        self._added[len(self._parts)] = self._size
        self.terms = dict(self._added)
        self._uncentre = np.eye(len(self._parts) + 1)
        for i, (per, centre) in self._centres(self.with_shares(rows)).items():
            self.terms[i] = sql.fill("$x - $c * $n", x=self._added[i], c=centre, n=self._added[per])
            self._uncentre[i, per] = centre

    def with_shares(self, rows: Source) -> Source:
        """The rows with all that the terms read."""
        side, values = self.subject.side.expression, self.subject.values
        shares = {}
        for i, column in self._shares.items():
            x = self._parts[i].argument
            thing = values[unfiltered(x)]
            if rows.kind(thing.name) == "number":
                thing = sql.fill(rows.engine.traits.float_partition, x=thing)
            shares[column.name] = sql.fill(_SHARE, side=side, x=values[x], thing=thing)
        return extended(rows, shares) if shares else rows

    def below_quantile(self, cells: Estimates) -> dict[int, Expr]:
        """For quantiles, a first term that is 1 where a row is at or below its side's first one."""
        if self.subject.aggregate.shape != "quantile":
            return {}
        x, side = self.subject.values[self._parts[0].argument], self.subject.side.expression
        own = np.flatnonzero((cells.which == 0) & np.isfinite(cells.parts[:, 0]))
        ends = [
            exp.If(this=sql.literal(cells.side[i]), true=sql.literal(cells.parts[i, 0]))
            for i in own
        ]
        end = exp.Case(this=side.copy(), ifs=ends)
        return {0: sql.indicator(sql.fill("CAST($x AS DOUBLE) <= $end", x=x, end=end))}

    def as_ratio(self) -> tuple[Expr, Expr | None] | None:
        """What a row adds to the aggregate's numerator and denominator, if it is a ratio of sums.

        A total has no denominator.
        """
        aggregate, count = self.subject.aggregate, len(self._parts)
        if aggregate.shape not in ("rate", "total"):
            return None
        product = sql.fill("$rate * $base", rate=aggregate.smooth, base=aggregate.base)
        sums = [product, aggregate.base] if aggregate.shape == "rate" else [aggregate.smooth]
        slopes = [slope(total, formula.part_column(i)) for total in sums for i in range(count)]
        points = 1e6 * np.sqrt(np.arange(2, 2 * count + 2)).reshape(2, count)
        here, there = formula.evaluate(self.subject.local, slopes, points).round(12).T
        if not np.allclose(here, there, rtol=1e-9, atol=1e-11):
            return None
        numerator, *denominator = (
            sql.total(sql.fill("$k * $x", k=k, x=self._added[i]) for i, k in enumerate(row) if k)
            for row in here.reshape(-1, count)
        )
        return numerator, next(iter(denominator), None)

    def measure(
        self, rows: Source, attributes: Sequence[Attribute], sets: Sequence[AttributeSet]
    ) -> Subgroups:
        heads, parts, *_ = self._count(rows, attributes, sets, spread=False)
        [values] = formula.evaluate(rows.local, [self.subject.aggregate.exact], parts[:, :-1])
        return Subgroups(*heads, values)

    def estimate(
        self, rows: Source, attributes: Sequence[Attribute], sets: Sequence[AttributeSet]
    ) -> Estimates:
        """Variances come by the delta method. A total's leaves out that of its number of rows."""
        aggregate = self.subject.aggregate
        heads, parts, products, divides = self._count(
            self.with_shares(rows), attributes, sets, spread=True
        )
        columns = [*map(formula.part_column, range(parts.shape[1]))]
        slopes = [
            slope(f, column) for f in (aggregate.smooth, aggregate.base) for column in columns
        ]
        formulas = [aggregate.exact, aggregate.smooth, aggregate.base, *slopes]
        exact, smooth, base, *found = formula.evaluate(rows.local, formulas, parts)
        rates, base_rates = np.split(np.nan_to_num(found).T, 2, axis=1)
        if aggregate.shape == "total":
            rates[:, -1] = -np.nan_to_num(smooth) / parts[:, -1]
        rates, base_rates = rates @ self._uncentre, base_rates @ self._uncentre
        with np.errstate(divide="ignore", invalid="ignore"):
            count = base**2 / variance_of_sum(base_rates, products)
        count = base if aggregate.shape == "quantile" else count
        variance = variance_of_sum(rates, products)
        return Estimates(
            *heads, exact, smooth, variance, base, count, rates, base_rates, parts, divides
        )

    def _count(
        self,
        rows: Source,
        attributes: Sequence[Attribute],
        sets: Sequence[AttributeSet],
        spread: bool,
    ) -> tuple[_Heads, np.ndarray, np.ndarray, np.ndarray]:
        """Each sub-group's parts and size and, with `spread`, the sums of its terms' products."""
        subject, terms = self.subject, self.terms
        if not spread:
            terms = {i: term for i, term in self._added.items() if i not in self._shares}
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
        for i, j in (pair for pair in pairs if len(self._parts) not in pair):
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
        for i, j in pairs:  # a term's product with the size, for each unit of size, is the term
            products[:, i, j] = products[:, j, i] = sums.get((i, j), sums[i])
        divides = np.ones(len(size), bool)
        for i, part in enumerate(self._parts):
            value = subject.values[part.argument]
            if part.how == "sum":
                parts[sums["present", i] == 0, i] = np.nan
            elif part.how == "distinct":
                things = NonAdditive(rows, attributes, value).distinct(sets)
                divides &= np.isclose(parts[:, i], things, rtol=1e-9)
                parts[:, i] = things
            elif part.is_quantile:
                values = NonAdditive(rows, attributes, sql.cast(value, "double"))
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
        return (cells.which, cells.patterns[:, 0], patterns, size), parts, products, divides

    def _adds(self, part: Part) -> Expr:
        """What a row adds to a sum or a count."""
        x = self.subject.values[part.argument]
        if part.how == "sum":
            return sql.fill("COALESCE(CAST($x AS DOUBLE), 0)", x=x)
        return sql.indicator(sql.fill("$x IS NOT NULL", x=x))

    def _centres(self, rows: Source) -> dict[int, tuple[int, float]]:
        """For each sum, the term that it is per and about how much it has for one of those."""
        aggregate, parts = self.subject.aggregate, self._parts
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
        subject = self.subject
        if part.how != "sum" or subject.weight is None:
            return False
        summed = [other.argument for other in self._parts if other.how == "sum"]
        over_weight = any(subject.grouping.behind(x) == [subject.weight] for x in summed)
        return over_weight or subject.aggregate.shape == "total"
