"""One side against another: all that a check of a claim has to go on."""

from functools import cached_property

import numpy as np

from sqlaudit.audits.critique.adjustment import Adjustment
from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.clusters import clustered_error, is_clustered
from sqlaudit.audits.critique.correlation import correlations
from sqlaudit.audits.critique.evidence import Evidence
from sqlaudit.audits.critique.measuring import Estimates
from sqlaudit.audits.critique.strata import Strata, paired_gap, raw_gap
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source
from sqlaudit.stats.intervals import Interval
from sqlaudit.stats.ties import LAST_DIGITS, TIE


class Comparison:
    def __init__(self, case: Case, sides: tuple[int, int]) -> None:
        """The first of the `sides` is said to be the higher."""
        self.case, self.subject, self.sides = case, case.subject, sides
        self.groups = [self.subject.claim.sides[side] for side in sides]
        self.evidence = Evidence(self.subject, self.groups)
        self.rows = case.rows.filter(self.subject.on_sides(*sides))
        self.is_total = self.subject.aggregate.shape == "total"
        self.overall, self.raw = self._gap(self.rows, case.cells)

        # The narrowest paired interval is taken, if it is under half as wide as the plain one.
        self.gap, self.paired_by = self.raw, None
        for name, strata in self._strata.items():
            paired = paired_gap(strata, self.raw, self.is_total)
            if paired and paired.margin < min(self.gap.margin, self.raw.margin / 2):
                self.gap, self.paired_by = paired, name

    def among(self, condition: Expr) -> tuple[Strata, Interval]:
        """The sides and their gap on the rows that meet a condition."""
        rows = self.rows.filter(condition)
        return self._gap(rows, self.case.estimator.estimate(rows, [], [()]))

    def _gap(self, rows: Source, cells: Estimates) -> tuple[Strata, Interval]:
        subject, overall = self.subject, Strata.of(cells, 0, self.sides)
        gap = raw_gap(overall, subject.aggregate.shape, subject.claim.picked_from)
        if is_clustered(subject) and overall.shared[0]:
            error, freedom = clustered_error(subject, rows, cells, self.sides)
            gap = Interval(gap.value, error, freedom, subject.claim.picked_from)
        return overall, gap

    @property
    def is_tie(self) -> bool:
        """Whether the gap is no more than rounding error."""
        error = np.nan_to_num(self.raw.error, posinf=0)
        return abs(self.raw.value) <= LAST_DIGITS * np.abs(self.overall.value).max() + TIE * error

    @cached_property
    def _strata(self) -> dict[str, Strata]:
        if not (
            self.subject.aggregate.shape in ("rate", "quantile", "total") and self.overall.shared[0]
        ):
            return {}
        sets = self.case.sets.items()
        return {name: Strata.of(self.case.cells, which, self.sides) for name, (which, _) in sets}

    @cached_property
    def adjustments(self) -> list[Adjustment]:
        """The gap with each attribute held fixed, and with the user's own set."""
        found = [
            Adjustment(
                name, strata, self.overall, self.raw, self.is_total, name == self.case.own_set
            )
            for name, strata in self._strata.items()
        ]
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
