"""One side against another: all that a check of a claim has to go on."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from sqlaudit.audits.critique.adjustment import Adjustment
from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.clusters import (
    Candidate,
    UnitGap,
    UnitTotals,
    are_nested,
    gap_by_unit,
)
from sqlaudit.audits.critique.consecutive import Calendar
from sqlaudit.audits.critique.correlation import correlations
from sqlaudit.audits.critique.evidence import Evidence
from sqlaudit.audits.critique.series import usual_swing
from sqlaudit.audits.critique.strata import Strata, paired_gap, raw_gap
from sqlaudit.engines.sql import Expr
from sqlaudit.stats.intervals import Interval
from sqlaudit.stats.ties import LAST_DIGITS, TIE

_FEWEST_TIMES = 5


class Comparison:
    def __init__(self, case: Case, sides: tuple[int, int]) -> None:
        """The first of the `sides` is said to be the higher."""
        self.case, self.subject, self.sides = case, case.subject, sides
        self.groups = [self.subject.claim.sides[side] for side in sides]
        self.evidence = Evidence(self.subject, self.groups)
        self.rows = case.rows_of(*sides)
        self.is_total = self.subject.aggregate.shape == "total"
        self.overall = Strata.of(case.cells, 0, sides)
        self.calendar = self._calendar(case.unit_totals)
        """If the sides follow each other in time."""
        self._by_rows, self.by_units = self._gaps(self.overall, case.unit_totals)
        self.by_unit = next(iter(self.by_units), None)
        self.raw = _settled(self.by_unit.gap if self.by_unit else self._by_rows, self.overall)

        # The narrowest paired interval is taken, if it is under half as wide as the plain one.
        self.gap, self.paired_by = self.raw, None
        for name, strata in ({} if self.by_unit else self._strata).items():
            paired = paired_gap(strata, self.raw, self.is_total)
            if paired and paired.margin < min(self.gap.margin, self.raw.margin / 2):
                self.gap, self.paired_by = paired, name
        # A day or two a side has no spread of days, but the periods before them have.
        swing = (
            usual_swing(self.subject.result.periods, self.groups)
            if case.settings.unit is None
            else None
        )
        self.by_history = bool(
            swing and (swing.margin > self.gap.margin or np.isinf(self.gap.margin))
        )
        if swing and self.by_history:
            self.gap = replace(swing, value=self.gap.value, groups=self.gap.groups)

    def among(self, condition: Expr) -> tuple[Strata, Interval]:
        """The sides and their gap on the rows that meet a condition over the coded rows."""
        estimator, rows = self.case.estimator, self.rows.filter(condition)
        cells = estimator.estimate(rows, [], [()])
        overall = Strata.of(cells, 0, self.sides)
        if not len(overall.size):
            return self.overall.emptied(), Interval(0.0, np.inf)
        totals = cache(lambda unit: UnitTotals.count(estimator, rows, unit, cells))
        by_rows, by_units = self._gaps(overall, totals)
        gap = by_units[0].gap if by_units else by_rows
        if self.paired_by:
            attributes = self.case.sets[self.paired_by][1]
            strata = estimator.estimate(rows, attributes, [tuple(range(len(attributes)))])
            gap = paired_gap(Strata.of(strata, 0, self.sides), gap, self.is_total) or gap
        return overall, _settled(gap, overall)

    def _calendar(self, totals: Callable[[Candidate], UnitTotals]) -> Calendar | None:
        if self.case.clock is None:
            return None
        hours, sums = totals(self.case.clock).of_sides(self.sides)
        # The few rows of two small groups may follow each other by chance.
        if (
            not self.subject.result.periods
            and (sums[:, :, -1] > 0).sum(axis=0).min() < _FEWEST_TIMES
        ):
            return None
        return Calendar.of(hours, sums[:, :, -1])

    def _gaps(
        self, overall: Strata, totals: Callable[[Candidate], UnitTotals]
    ) -> tuple[Interval, list[UnitGap]]:
        """The gap by rows, and by each candidate that is a unit here, the widest interval first."""
        shape, claim = self.subject.aggregate.shape, self.subject.claim
        by_rows = raw_gap(overall, shape, claim.extremes_of if self.sides == (0, 1) else 2)
        if np.isnan(by_rows.error) or not overall.shared[0]:
            return by_rows, []
        calendar = self.calendar and self._calendar(totals)
        found = [
            gap_by_unit(unit, totals(unit), self.sides, overall, by_rows, shape, calendar)
            for unit in self.case.units
            if not self._is_shared(unit)
        ]
        return by_rows, sorted(filter(None, found), key=lambda by: -np.float32(by.gap.margin))

    def _is_shared(self, unit: Candidate) -> bool:
        """Whether the strata show, with no scan, that a candidate is a category of both sides."""
        if unit.kind not in ("nested", "scattered") or unit.name not in self.case.sets:
            return False
        which, [attribute] = self.case.sets[unit.name]
        is_exact = all(value.exact is not None for value in attribute.values)
        return is_exact and not are_nested(Strata.of(self.case.cells, which, self.sides).size)

    @property
    def later(self) -> int | None:
        """Which of the two comes later, if they are periods."""
        keys = [period.key for period in self.subject.result.periods]
        if all(group.key in keys for group in self.groups):
            return int(keys.index(self.groups[1].key) > keys.index(self.groups[0].key))
        return self.calendar.later if self.calendar else None

    @property
    def is_tie(self) -> bool:
        """Whether the gap is no more than rounding error."""
        error = np.nan_to_num(self.raw.error, posinf=0)
        return abs(self.raw.value) <= LAST_DIGITS * np.abs(self.overall.value).max() + TIE * error

    @cached_property
    def _strata(self) -> dict[str, Strata]:
        if self.subject.aggregate.shape == "other" or not self.overall.shared[0]:
            return {}
        case, cells = self.case, self.case.cells
        skipped = {by.unit.name for by in self.by_units if by.unit.kind != "day"}
        if other := case.clock if self.calendar else case.month:
            skipped.add(other.name)
        return {
            name: Strata.of(cells, which, self.sides)
            for name, (which, _) in case.sets.items()
            if name not in skipped or name == case.own_set
            if cells.divides[(cells.which == which) & np.isin(cells.side, self.sides)].all()
        }

    def _adjustment(self, name: str, strata: Strata) -> Adjustment:
        case, by_unit = self.case, self.by_unit
        by_calendar = bool(case.month and name == case.month.name)
        plain = Adjustment(
            name, strata, self.overall, self.raw, self.is_total, name == case.own_set, by_calendar
        )
        if not (by_unit and plain.comparable):
            return plain
        cells = case.unit_cells(by_unit.unit)
        plain.clusters = cells.within(case.sets[name][0], strata, self.sides, self.is_total)
        plain.unit_variance = self.raw.error**2 / (1 / by_unit.each).sum()
        if self.subject.aggregate.shape == "quantile":
            plain.widened = (
                (self.raw.error / self._by_rows.error) ** 2 if self._by_rows.error else 1
            )
        return plain

    @cached_property
    def adjustments(self) -> list[Adjustment]:
        """The gap with each attribute held fixed, and with the user's own set."""
        found = [self._adjustment(name, strata) for name, strata in self._strata.items()]
        tried = [] if self.is_tie else [a for a in found if a.comparable]
        for adjustment in tried:
            adjustment.tried = len(tried), sum(len(a.strata.size) for a in tried)
        telling = {
            a.name: a
            for a in tried
            if (a.shifts and a.share_left <= 0.5) or a.against.any()
            if not (self.is_total or a.restates)
        }
        for name, share in correlations(self.subject, self.sides, telling).items():
            telling[name].variance_share = max(telling[name].variance_share, share)
        return found


def _settled(gap: Interval, overall: Strata) -> Interval:
    """Where nothing varies, rounding error is still no gap."""
    return replace(
        gap, error=float(np.maximum(gap.error, LAST_DIGITS * np.abs(overall.value).max()))
    )
