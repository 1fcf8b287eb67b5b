"""The aggregate, and how uncertain it is, for each side within each combination of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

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

_STEP = 1e-6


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
    units: np.ndarray
    """How many equally weighted rows would be as precise."""
    slopes: np.ndarray
    """How fast the unrounded value moves with each of its parts."""


def measure(
    subject: Subject, attributes: Sequence[Attribute], sets: Sequence[AttributeSet]
) -> Subgroups:
    counted = _Counted(subject, attributes, sets, spread=False)
    [values] = formula.evaluate(subject.source.local, [subject.aggregate.exact], counted.parts)
    return Subgroups(*counted.heads, values)


def estimate(
    subject: Subject, attributes: Sequence[Attribute], sets: Sequence[AttributeSet]
) -> Estimates:
    """Variances come by the delta method, with the formula's slopes found by nudging each part."""
    counted = _Counted(subject, attributes, sets, spread=True)
    parts, products, aggregate = counted.parts, counted.products, subject.aggregate
    count = parts.shape[1]
    spread = np.sqrt(np.einsum("cii->ci", products))
    steps = _STEP * np.fmax(np.abs(parts), spread)
    nudged = [parts + steps * (np.arange(count) == i) for i in range(count)]
    formulas = [aggregate.exact, aggregate.smooth, aggregate.base]
    results = formula.evaluate(subject.source.local, formulas, np.vstack([parts, *nudged]))
    exact, smooth, base = results.reshape(3, count + 1, -1)

    def slopes(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values[1:] - values[0]).T / steps, posinf=0, neginf=0)

    def variance(rates: np.ndarray) -> np.ndarray:
        return np.maximum(np.einsum("ci,cij,cj->c", rates, products, rates), 0)

    with np.errstate(divide="ignore", invalid="ignore"):
        units = base[0] if aggregate.shape == "quantile" else base[0] ** 2 / variance(slopes(base))
        rates = slopes(smooth)
        figures = exact[0], smooth[0], variance(rates), base[0], units, rates
    return Estimates(*counted.heads, *figures)


class _Counted:
    """The parts of each sub-group and, with `spread`, the sums of their products per unit."""

    def __init__(
        self,
        subject: Subject,
        attributes: Sequence[Attribute],
        sets: Sequence[AttributeSet],
        spread: bool,
    ) -> None:
        self._subject = subject
        self._attributes = [subject.side, *attributes]
        self._sets = [(0, *(position + 1 for position in members)) for members in sets]
        parts = subject.aggregate.parts
        additive = [i for i, part in enumerate(parts) if part.is_additive and spread]
        pairs = {
            (i, j): self._product(parts[i], parts[j])
            for i, j in combinations_with_replacement(additive, 2)
        }
        counts = {i: self._not_a_count(parts[i]) for i in additive if self._may_count(parts[i])}
        own = [tally for part in parts for tally in self._tallies(part)]
        tallies = list(dict.fromkeys([*own, *pairs.values(), *counts.values()]))
        cells = Counter(subject.source, self._attributes, tallies).cells(self._sets)
        self._sums = dict(zip(tallies, cells.sums.T[1:], strict=True))

        items = cells.patterns[:, 1:]
        patterns = np.where(items == NO_ITEM, NO_ITEM, items - len(subject.side.values))
        self.heads = cells.which, cells.patterns[:, 0], patterns, cells.sums[:, 0]
        self.products = np.zeros((len(patterns) * spread, len(parts), len(parts)))
        self.parts = np.column_stack([self._part(i, part, spread) for i, part in enumerate(parts)])
        for (i, j), tally in pairs.items():
            self.products[:, i, j] = self.products[:, j, i] = self._sums[tally]
        for i, tally in counts.items():
            if not self._sums[tally].any():  # each unit is 0 or 1, and so is its square
                self.products[:, i, i] = np.nan_to_num(self.parts[:, i])

    def _added(self, part: Part) -> Expr:
        """What a row adds to a sum or a count."""
        x = self._subject.values[part.argument]
        present = sql.indicator(sql.fill("$x IS NOT NULL", x=x))
        return sql.cast(x, "double") if part.how == "sum" else present

    def _tallies(self, part: Part) -> list[Tally]:
        if part.how == "min" or part.how == "max":
            return [Tally(self._subject.values[part.argument], part.how)]
        if part.how == "sum":  # the count tells a sum of 0 from a sum of nothing
            return [Tally(self._added(part), "sum"), *self._tallies(Part("count", part.argument))]
        return [Tally(self._added(part), "sum")] if part.how == "count" else []

    def _product(self, a: Part, b: Part) -> Tally:
        weight = self._subject.source.weight
        product = "$a * $b" if weight is None else "$a * $b / CAST($w AS DOUBLE)"
        return Tally(sql.fill(product, a=self._added(a), b=self._added(b), w=weight), "sum")

    def _may_count(self, part: Part) -> bool:
        """In `sum(won) / sum(played)` weighted by `played`, a row's units are not all alike."""
        subject = self._subject
        summed = [other.argument for other in subject.aggregate.parts if other.how == "sum"]
        over_weight = any(subject.behind(x) == [subject.weight] for x in summed)
        return part.how == "sum" and (
            over_weight or (subject.aggregate.shape == "total" and subject.weight is not None)
        )

    def _not_a_count(self, part: Part) -> Tally:
        odd = "$x < 0 OR $x > $w OR $x <> FLOOR($x)"
        return Tally(sql.fill(odd, x=self._added(part), w=self._subject.source.weight))

    def _part(self, position: int, part: Part, spread: bool) -> np.ndarray:
        if tallies := self._tallies(part):
            first, *present = (self._sums[tally] for tally in tallies)
            return np.where(present[0] > 0, first, np.nan) if present else first
        value = self._subject.values[part.argument]
        value = sql.cast(value, "double") if part.is_quantile else value
        rows = Holistic(self._subject.source, self._attributes, value, not part.is_quantile)
        if not part.is_quantile:
            return rows.distinct(self._sets)
        if not spread:
            return rows.quantile(self._sets, part.share, part.how == "continuous")
        middle, low, high = rows.quantile_interval(self._sets, part.share, part.how == "continuous")
        # The longer arm, since with tied values one arm is often 0.
        reach = np.nan_to_num(np.maximum(high - middle, middle - low))
        self.products[:, position, position] = (reach / 1.96) ** 2
        return middle
