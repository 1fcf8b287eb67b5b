"""How far a segment's change between two sides is from that of the other rows.

Sums here are arrays whose last two axes are (numerator, denominator) and (earlier, later).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tally
from sqlaudit.search.breakdown import Parts
from sqlaudit.sources.source import Source

_CLEAR = 3  # standard errors
_MOST_SETS_AHEAD = 300

_SUMMARY = "SELECT SUM(n), SUM(d), MIN(n), MIN(d - n), MAX(ABS(n - FLOOR(n))) FROM t"


def by_side(*values: str) -> list[Tally]:
    """The sums of SQL over the columns of a `Change`, each for the earlier and the later side."""
    terms = (f"CASE WHEN later = {side} THEN {x} ELSE 0 END" for x in values for side in (0, 1))
    return [Tally(sql.fill(term), "sum") for term in terms]


def paired(tallied: np.ndarray) -> np.ndarray:
    """A counter's answer to `by_side`, with an axis for the values and one for the sides."""
    return tallied[..., 1:].reshape(*tallied.shape[:-1], tallied.shape[-1] // 2, 2)


@dataclass(frozen=True)
class Change:
    """Rows drawn at random, with the columns `later` (0 or 1), `n`, `d` and `w`.

    The figure is the sum of n over that of d. For a total it is the sum of n, and d is ABS(n).
    """

    source: Source
    attributes: Sequence[Attribute]
    is_total: bool
    units: Sequence[Expr] = ()

    @cached_property
    def items(self) -> Items:
        return Items(self.attributes, self.source.engine)

    @cached_property
    def counter(self) -> Counter:
        """A warehouse counts ahead as deep as costs little more than the sets that are chosen."""
        width = len(self.attributes)
        depth = 1 + sum(math.comb(width, length) <= _MOST_SETS_AHEAD for length in (2, 3))
        return Counter(self.source, self.attributes, by_side("n", "d"), depth)

    def sums(self, counted: np.ndarray) -> np.ndarray:
        """Of an answer of the `counter`."""
        return paired(counted)

    @cached_property
    def _summary(self) -> list[float]:
        found = self.source.aggregate({"all": sql.fill(_SUMMARY).expressions})["all"]
        return [float(x or 0) for x in found]

    @property
    def centre(self) -> float:
        n, d = self._summary[:2]
        return n / d if d and not self.is_total else 0.0

    @property
    def is_signed(self) -> bool:
        return self._summary[2] < 0

    @property
    def is_share(self) -> bool:
        return not (self.is_signed or self.is_total) and self._summary[3] >= 0

    @property
    def is_whole(self) -> bool:
        return not self._summary[4]

    @property
    def moments(self) -> list[Tally]:
        """The numerator, centred, and the denominator; then their products for each unit of w."""
        n = f"(n - CAST({self.centre!r} AS DOUBLE) * d)"
        return by_side(n, "d", f"{n} * {n} / w", f"{n} * d / w", "d * d / w")

    def spread(self, rate: np.ndarray) -> np.ndarray:
        """How a rate's variance goes with its level, up to a factor."""
        return np.ones_like(rate) if self.is_signed else rate * (1 - rate * self.is_share)

    def rates(self, sums: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, ...]:
        """A segment's earlier and later figure, and the nearest that an even change would give.

        An even change of a rate may be one of points, or of the same share of it or of its lack.
        """
        (n0, n1), (d0, d1) = np.moveaxis(sums, (-2, -1), (0, 1))
        (m0, m1), (e0, e1) = np.moveaxis(rest, (-2, -1), (0, 1))
        if self.is_total:
            return n0, n1, n0 * e1 / e0
        r0, r1, s0, s1 = n0 / d0, n1 / d1, m0 / e0, m1 / e1
        even = [r0 + s1 - s0, np.where(s0 * s1 > 0, r0 * s1 / s0, r0)]
        if self.is_share:
            even.append(1 - (1 - r0) * (1 - s1) / (1 - s0))
        return r0, r1, np.clip(r1, np.fmin.reduce(even), np.fmax.reduce(even))

    def relative(self, sums: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """How far a segment is from an even change, whatever its size."""
        _, after, even = self.rates(sums, rest)
        if self.is_total:
            return (after - even) / (sums[..., 1, 1] + np.abs(even))
        return (after - even) / (1 if self.is_signed else after + even)

    def strength(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Each segment's squared z, up to a factor that all share, so that its parts add up."""
        rest = total - sums
        before, after, even = self.rates(sums, rest)
        both, inside = sums.sum(axis=-1), sums[..., 1, :]
        if self.is_total:
            variance = both[..., 1] * rest[..., 1, 1] / rest[..., 1, 0]
            moved = np.abs(after - before) / both[..., 1]
            others = np.abs(rest[..., 0, 1] - rest[..., 0, 0]) / rest[..., 1, :].sum(axis=-1)
        else:
            variance = self.spread(both[..., 0] / both[..., 1]) * (1 / inside).sum(axis=-1)
            moved, others = np.abs(after - before), np.abs(even - before)
        squared = (after - even) ** 2 / variance * (1 - both[..., 1] / total[1].sum())
        # Where the other rows moved further, it is they that changed.
        return np.nan_to_num(squared * (moved > others), posinf=0)

    def tested(self, patterns: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pattern's t and its degrees of freedom, by the rows or by the noisiest unit."""
        rows = Parts.of(self.source, self.items, patterns, self.moments)
        inside = rows.matches @ rows.sums
        tests = [_RowTest(self, *paired(np.array([x, rows.sums.sum(0) - x]))) for x in inside]
        t, freedom = np.array([test.t for test in tests]), np.full(len(tests), np.inf)
        for unit in self.units if (t > _CLEAR).any() else ():
            parts = Parts.of(self.source, self.items, patterns, self.moments[:4], unit)
            effects, units = np.transpose([x.by_unit(parts, i) for i, x in enumerate(tests)])
            # A test on a few days has little power, so it is kept for days that do differ.
            if np.median(special.chdtrc(units, effects * units)) < 0.25:
                t = np.fmin(t, [x.t for x in tests] / np.sqrt(np.fmax(effects, 1)))
                freedom = np.fmin(freedom, units)
        return t, freedom

    def differs(self, pattern: np.ndarray) -> bool:
        """Whether a segment's rate, over both sides, is clearly not that of the other rows."""
        parts = Parts.of(self.source, self.items, pattern[None], self.moments)
        n, d, nn, nd, dd = paired(parts.sums).sum(axis=-1).T
        variance = (nn - 2 * n / d * nd + (n / d) ** 2 * dd).sum() * (1 / d).sum() / d.sum()
        return bool(np.ptp(n / d) ** 2 > _CLEAR**2 * variance)


@dataclass(frozen=True, kw_only=True)
class Sizes(Change):
    """The total of a rate's denominator, which the rate's counter has too."""

    rate: Change

    @classmethod
    def of(cls, rate: Change) -> "Sizes":
        source = rate.source
        same = [sql.column(name) for name in source.types if name != "n"]
        rows = source.select(*same, sql.named(sql.column("d"), "n"))
        sizes = Source.of(source.engine, source.local, rows, source.name).sized_as(source)
        return cls(sizes, rate.attributes, True, rate.units, rate=rate)

    @property
    def counter(self) -> Counter:
        return self.rate.counter

    def sums(self, counted: np.ndarray) -> np.ndarray:
        return paired(counted)[..., [1, 1], :]


class _RowTest:
    """One segment's excess over an even change, as a sum of what each row adds to it."""

    def __init__(self, change: Change, inside: np.ndarray, outside: np.ndarray) -> None:
        moments = np.array([inside, outside])
        n, d, nn, nd, dd = np.moveaxis(moments, 1, 0)  # each by (inside, outside) and side
        sums = np.stack([n + change.centre * d, d], axis=1)
        before, after, even = change.rates(*sums)
        if change.is_total:
            growth = d[1, 1] / d[1, 0]
            self.offsets, self.slopes = 0 * n, np.outer([1, -even / d[1, 1]], [-growth, 1])
        else:
            rates = sums[:, 0] / d
            ratios = [rates[1, 1] / rates[1, 0], before / rates[1, 0]]
            growth, level = np.where(np.isfinite(ratios) & (not change.is_signed), ratios, 1)
            self.offsets, self.slopes = n / d, np.outer([1, -level], [-growth, 1]) / d
        self.unit_slopes = self.slopes.copy()
        if change.is_total:  # about the later side's own share, or the change would count as noise
            self.unit_slopes[1, 1] = -after / d[1, 1]
        self.squares = np.maximum(nn - 2 * self.offsets * nd + self.offsets**2 * dd, 0)
        if change.is_share and change.is_whole:  # a row may hold many trials
            self.squares = np.maximum(self.squares, d * change.spread(sums[:, 0] / d))
        self.variance = (self.slopes**2 * self.squares).sum()

        # A side's own spread guards against one huge row, and the pooled one against none.
        pooled = self.squares[0].sum()
        if change.is_total:
            pooled *= growth
        else:
            pooled = (pooled * (1 / d[0]).sum() + (after - even) ** 2) / d[0].sum()
        self.t = np.nan_to_num(abs(after - even) / np.sqrt(max(self.variance, pooled)))

    def by_unit(self, parts: Parts, pattern: int) -> tuple[float, float]:
        """The factor by which units widen the variance, and their degrees of freedom."""
        inside, (n, d) = parts.matches[pattern], np.moveaxis(paired(parts.sums), 1, 0)
        where = (~inside).astype(int)
        residuals = n - self.offsets[where] * d
        variance = (parts.by_key((self.unit_slopes[where] * residuals).sum(axis=1)) ** 2).sum()
        sizes = np.array([parts.by_key(side * inside) for side in d.T])
        units = np.nan_to_num(sizes.sum(axis=1) ** 2 / (sizes**2).sum(axis=1), nan=np.inf)
        freedom = (1 / units).sum() ** 2 / (1 / units**2 / np.maximum(units - 1, 0.1)).sum()
        return variance / self.variance * (freedom + 2) / freedom, freedom
