"""A claim's rows gathered by unit, for variances that allow for a unit's rows being alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.consecutive import Calendar
from sqlaudit.audits.critique.measuring import Estimates, Estimator, extended
from sqlaudit.audits.critique.strata import Strata
from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import as_keys
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tally
from sqlaudit.profiles.units import FEWEST_UNITS, Unit
from sqlaudit.sources.source import Source
from sqlaudit.stats.clusters import Clusters, jackknifed, mean_gap, ratio_gap, total_gap
from sqlaudit.stats.intervals import Interval

# Past so many, units share a number. A few units together are a unit too, so no variance is lost.
_MOST_UNITS = 1_048_573
_MOST_IN_STRATA = 2039
_NESTED = 0.9

_RANK = "CASE WHEN $x IS NOT NULL THEN DENSE_RANK() OVER (ORDER BY $x) END"


@dataclass(frozen=True)
class Candidate(Unit):
    """Its key is a whole number from 0 up, in the coded rows."""

    required: bool = False
    """Whether it is a unit however few there are: the user says so, or the query counts them."""
    has_nulls: bool = True
    by_hour: bool = False
    """Whether the key is still the hour of the day's rows."""

    @property
    def grouping_key(self) -> Expr:
        return sql.fill("FLOOR($x / 24e0)", x=self.key) if self.by_hour else self.key


@dataclass(frozen=True)
class UnitTotals:
    """The sums of each unit's terms on each side. A row with no unit has a negative key."""

    keys: np.ndarray
    side: np.ndarray
    sums: np.ndarray

    @classmethod
    def count(
        cls, estimator: Estimator, rows: Source, unit: Candidate, cells: Estimates
    ) -> "UnitTotals":
        rows, side = estimator.with_shares(rows), estimator.subject.side.expression
        terms = estimator.terms | estimator.below_quantile(cells)
        key = unit.key
        if unit.kind != "day" and rows.engine is not rows.local:
            key = sql.fill("$x % $n", x=key, n=_MOST_UNITS)
        if unit.has_nulls:
            own = _own_number(rows, unit, [side, *terms.values()], _MOST_UNITS)
            key = sql.fill("COALESCE($key, -1 - $own)", key=key, own=own)
        names = {i: sql.column(f"t{i}") for i in terms}
        selected = [sql.named(sql.cast(key, "bigint"), "k"), sql.named(side, "s")]
        selected += [sql.named(term, names[i].name) for i, term in terms.items()]
        totals = [sql.named(sql.fill("SUM($x)", x=x), x.name) for x in names.values()]
        query = "SELECT k, s, $totals FROM $rows AS t GROUP BY k, s"
        found = rows.engine.fetch(sql.fill(query, totals=totals, rows=rows.select(*selected)))
        sums = np.zeros((found.num_rows, cells.slopes.shape[1]))
        for i, column in zip(terms, found.columns[2:], strict=True):
            sums[:, i] = column.cast("float64").to_numpy()
        return cls(found[0].to_numpy(), found[1].to_numpy(), sums)

    def of_sides(self, sides: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The units that either side has, and their sums by unit, side and term."""
        mine = np.isin(self.side, sides)
        keys, which = np.unique(self.keys[mine], return_inverse=True)
        sums = np.zeros((len(keys), 2, self.sums.shape[1]))
        np.add.at(sums, (which, (self.side[mine] == sides[1]).astype(int)), self.sums[mine])
        return keys, sums

    def by_day(self, offset: int) -> "UnitTotals":
        return replace(self, keys=np.where(self.keys < 0, self.keys, (self.keys - offset) // 24))


@dataclass(frozen=True)
class UnitGap:
    unit: Candidate
    count: int
    """How many units the two sides have."""
    each: np.ndarray
    """The same for each side, with the rows that have none."""
    gap: Interval


def gap_by_unit(
    unit: Candidate,
    totals: UnitTotals,
    sides: tuple[int, int],
    overall: Strata,
    by_rows: Interval,
    shape: str,
    calendar: Calendar | None,
) -> UnitGap | None:
    """None if the candidate is no unit for these two sides."""
    calendar = calendar if unit.by_hour else None
    totals = totals.by_day(calendar.offset if calendar else 0) if unit.by_hour else totals
    keys, sums = totals.of_sides(sides)
    pulls, bases = (
        (sums * slopes[0]).sum(axis=2) for slopes in (overall.slopes, overall.base_slopes)
    )
    sizes = sums[:, :, -1]
    present = sizes > 0 if shape == "total" else bases != 0
    if not (unit.required or _is_unit(unit, sizes[keys >= 0], present[keys >= 0], calendar)):
        return None
    seasons = calendar.seasons(keys) if calendar else None
    if shape == "total":
        even = present * overall.size[0] / present.sum(axis=0)
        deviations = pulls + (sizes - even) * overall.value[0] / overall.size[0]
        fixed = bool(calendar and calendar.is_regular)
        gap = total_gap(overall.value[0], deviations, present, fixed, seasons)
    elif shape == "quantile":
        gap = _quantile_gap(by_rows, sums[:, :, 0], bases)
    else:
        gap = mean_gap(by_rows.value, pulls, bases / bases.sum(axis=0), seasons)
    count = int(present[keys >= 0].any(axis=1).sum())
    return UnitGap(unit, count, present.sum(axis=0), replace(gap, groups=by_rows.groups))


def _is_unit(unit: Unit, sizes: np.ndarray, present: np.ndarray, calendar: Calendar | None) -> bool:
    if 2 * present.sum(axis=0).min() < FEWEST_UNITS:
        return False
    if unit.kind == "scattered" and 2 * np.diff(present[:, 0]).sum() < present.sum(axis=0).min():
        return False
    if unit.kind in ("nested", "scattered"):
        return are_nested(sizes)
    return unit.kind == "id" or calendar is not None or sizes.sum() >= 2 * len(sizes)


def are_nested(sizes: np.ndarray) -> bool:
    """Whether nearly all rows have a value that lies on one side only, given each value's sizes."""
    alone = sizes[(sizes == 0).any(axis=1)].sum(axis=0)
    return bool((alone >= _NESTED * sizes.sum(axis=0)).all())


def _quantile_gap(by_rows: Interval, below: np.ndarray, counts: np.ndarray) -> Interval:
    """Units widen a quantile's interval as they widen that of the share of rows below it."""
    shares, by_units = below.sum(axis=0) / counts.sum(axis=0), ratio_gap(below, counts)
    independent = np.sqrt((shares * (1 - shares) / counts.sum(axis=0)).sum())
    wider = by_units.error / independent if independent else 1
    return Interval(by_rows.value, by_rows.error * wider, by_units.freedom)


def _own_number(rows: Source, unit: Unit, order: Sequence[Expr], below: int) -> Expr:
    """For a row with no unit: a number that is as good as random, whatever order the rows have."""
    position = sql.fill("ROW_NUMBER() OVER (PARTITION BY $key)", key=unit.key)
    terms = [exp.Ordered(this=x.copy()) for x in order if x.find(exp.Column)]
    position.set("order", exp.Order(expressions=terms))
    return sql.fill("$hash % $n", hash=rows.engine.row_hash([position], 0), n=below)


class UnitCells:
    """The sums of each unit's terms on each side of each stratum."""

    def __init__(
        self,
        estimator: Estimator,
        rows: Source,
        unit: Candidate,
        attributes: Sequence[Attribute],
        sets: Sequence[AttributeSet],
    ) -> None:
        rows, side, terms = estimator.with_shares(rows), estimator.subject.side, estimator.terms
        key = unit.grouping_key
        if rows.engine is rows.local:
            key = sql.fill(_RANK, x=key)
        key = sql.fill("CAST($x AS BIGINT) % $n", x=key, n=_MOST_IN_STRATA)
        if unit.has_nulls:
            order = [side.key, *terms.values(), *(attribute.key for attribute in attributes)]
            own = _own_number(rows, unit, order, _MOST_IN_STRATA)
            key = sql.fill("COALESCE($key, $own)", key=key, own=own)
        number = sql.column(estimator.subject.grouping.alias("unit"))
        units = Attribute(unit.name, [*map(Value, range(_MOST_IN_STRATA))], number, number)
        tallies = [Tally(term, "sum") for term in terms.values()]
        counter = Counter(extended(rows, {number.name: key}), [units, side, *attributes], tallies)
        self._cells = counter.cells([(0, 1, *(i + 2 for i in members)) for members in sets])
        self._first, self._terms = counter.items.first, list(terms)

    def within(
        self, which: int, strata: Strata, sides: tuple[int, int], is_total: bool
    ) -> "Clusters":
        """Those of one attribute set and two sides."""
        cells = self._cells
        side = cells.patterns[:, 1] - self._first[1]
        mine = (cells.which == which) & np.isin(side, sides)
        items = cells.patterns[mine, 2:]
        items = np.where(items < 0, items, items - self._first[2])
        row = np.searchsorted(as_keys(strata.patterns + 1), as_keys(items + 1))
        cell, sums = (row, (side[mine] == sides[1]).astype(int)), cells.sums[mine]
        pull, base = (
            (sums[:, 1:] * slopes[cell][:, self._terms]).sum(axis=1)
            for slopes in (strata.slopes, strata.base_slopes)
        )
        counts = np.zeros(strata.size.shape)
        np.add.at(counts, cell, 1 if is_total else base != 0)
        if is_total:
            size = strata.size[cell]
            pull += (sums[:, 0] - size / counts[cell]) * strata.value[cell] / size
        whole = np.where(strata.base[cell] > 0, strata.base[cell], np.inf)
        pull = jackknifed(pull, 1 / counts[cell] if is_total else base / whole, counts[cell])
        return Clusters(cells.patterns[mine, 0], cell, pull, base, counts)
