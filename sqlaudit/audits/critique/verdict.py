"""The plain answer for one side against the next, and the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.adjustment import Adjustment
from sqlaudit.audits.critique.closeness import closeness
from sqlaudit.audits.critique.clusters import is_clustered, measure_gap
from sqlaudit.audits.critique.comparison import Gap, Strata, paired_gap
from sqlaudit.audits.critique.measuring import Estimates
from sqlaudit.audits.critique.outliers import Outliers, find_outliers, suspect_values
from sqlaudit.audits.critique.periods import Partial, shorter_period
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.items import Items
from sqlaudit.stats.ties import TIE

VERDICTS = ("false", "reversed", "outliers", "noise", "explained", "depends", "mixed", "holds")

_RESTATES = 0.5  # the share of the outcome's variance past which an attribute may be part of it


@dataclass
class Judgement:
    higher: int
    """The side that is said to be higher than the next."""
    overall: Strata
    gap: Gap
    adjustments: list[Adjustment] = field(default_factory=list)
    effects: dict[str, str] = field(default_factory=dict)
    """What holding each attribute fixed does, where it does anything. The strongest come first."""
    exceptions: dict[str, np.ndarray] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    """The share of the outcome's variance that each attribute accounts for."""
    partial: Partial | None = None
    paired_by: str | None = None
    outliers: Outliers | None = None
    applies: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return self.applies[0]

    def restates(self, adjustment: Adjustment) -> bool:
        """Whether an attribute is so close to the outcome that it may be a consequence of it."""
        return self.shares.get(adjustment.name, 0) > _RESTATES and not adjustment.by_user

    def behind(self, verdict: str) -> list[Adjustment]:
        """The attributes that give a verdict."""
        names = (
            self.exceptions
            if verdict == "mixed"
            else [n for n, e in self.effects.items() if e == verdict]
        )
        known = {adjustment.name: adjustment for adjustment in self.adjustments}
        return [known[name] for name in names]


def _totals_periods(subject: Subject) -> bool:
    return subject.aggregate.shape == "total" and all(s.is_period for s in subject.claim.sides)


def checks_not_run(subject: Subject) -> list[str]:
    """The verdicts that this aggregate cannot get."""
    shape = subject.aggregate.shape
    skipped = set()
    if shape not in ("rate", "quantile"):
        skipped |= {"explained", "depends"} | (set() if _totals_periods(subject) else {"reversed"})
    if shape not in ("rate", "quantile", "total"):
        skipped |= {"mixed"} if is_clustered(subject) else {"noise", "mixed"}
    if not suspect_values(subject):
        skipped.add("outliers")
    return [verdict for verdict in VERDICTS if verdict in skipped]


def judge(
    subject: Subject,
    cells: Estimates,
    items: Items,
    higher: int,
    names: Sequence[str | None],
    chosen: str | None,
) -> Judgement:
    """`cells` has the sides alone, then a set for each name. `chosen` is the user's own set."""
    shape, claim = subject.aggregate.shape, subject.claim
    overall, gap = measure_gap(subject, cells, higher)
    found = Judgement(higher, overall, gap)
    if shape in ("rate", "quantile", "total") and overall.shared[0]:
        found.adjustments = [
            Adjustment(name, Strata.of(cells, which, higher), overall, found.gap, name == chosen)
            for which, name in enumerate(names, start=1)
            if name is not None
        ]
    if abs(found.gap.value) > TIE * np.abs(overall.value).max():
        _hold_fixed(subject, found)
        found.partial = shorter_period(subject, higher, gap) or _lacking(subject, found, items)
        found.outliers = find_outliers(subject, higher, overall, found.gap)
    _pair_up(found, shape == "total", claim.picked_from)

    first, second = (side.value or 0.0 for side in claim.sides[higher : higher + 2])
    holding = {
        "false": first - second <= TIE * max(abs(first), abs(second)),
        "outliers": found.outliers and not found.outliers.hide,
        "noise": found.gap.may_be_zero,
        "mixed": bool(found.exceptions),
    } | dict.fromkeys([*found.effects.values(), found.partial and found.partial.verdict], True)
    found.applies = [verdict for verdict in VERDICTS if holding.get(verdict)] or ["holds"]
    return found


def _pair_up(found: Judgement, is_total: bool, picked_from: int) -> None:
    """Takes the narrowest paired interval, if it is under half as wide as the plain one."""
    widest = found.gap.margin / 2
    for adjustment in found.adjustments:
        paired = paired_gap(adjustment.every, found.gap, is_total, picked_from)
        if paired and paired.margin < widest:
            found.gap, found.paired_by, widest = paired, adjustment.name, paired.margin


def _hold_fixed(subject: Subject, found: Judgement) -> None:
    """Finds the attributes that shift the gap, and those with strata that go against it."""
    is_total = subject.aggregate.shape == "total"
    tried = [adjustment for adjustment in found.adjustments if adjustment.comparable]
    strata = sum(len(adjustment.strata.size) for adjustment in tried)
    shifting = [] if is_total else [a for a in tried if a.counts(len(tried))]
    against = [(a, rows) for a in tried if (rows := a.exceptions(strata, is_total)).any()]
    if not is_total:
        found.shares = {a.name: a.variance_share for a in tried}
        telling = [a for a in shifting if a.share_left <= 0.5] + [a for a, _ in against]
        unsure = [a.name for a in telling if not found.restates(a)]
        for name, share in closeness(subject, found.higher, unsure).items():
            found.shares[name] = max(found.shares[name], share)
    shifting.sort(key=lambda a: (-round(a.shift, 4), a.name))
    against.sort(key=lambda pair: (-pair[0].every.size[pair[1]].sum(), pair[0].name))
    found.effects = {a.name: _effect(a, found.restates(a)) for a in shifting}
    found.exceptions = {a.name: rows for a, rows in against if not found.restates(a)}


def _lacking(subject: Subject, found: Judgement, items: Items) -> Partial | None:
    """An attribute such as the month, on whose shared values two periods' totals change order."""
    if not (_totals_periods(subject) and found.gap.value > 0):
        return None
    partial = [a for a in found.adjustments if a.is_partial and a.strata.size.size]
    flipping = [a for a in partial if a.strata.gaps.sum() < 0]
    if not flipping:
        return None
    widest = max(flipping, key=lambda a: (a.coverage, a.name))
    rows = exp.or_(*map(items.condition, widest.strata.patterns))
    return Partial(widest.name, rows, widest.strata.value.sum(axis=0), "reversed")


def _effect(adjustment: Adjustment, restates: bool) -> str:
    left = adjustment.share_left
    if left < -TIE or (left < 0.5 and adjustment.gap.may_be_zero):
        return "depends" if restates else "reversed" if left < -TIE else "explained"
    return "halves" if left <= 0.5 else "narrows"
