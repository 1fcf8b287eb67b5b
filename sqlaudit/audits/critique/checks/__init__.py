"""The checks. A new one is a file here, a line below, and its wording in report/sections/."""

from collections.abc import Callable

from sqlaudit.audits.critique.checks import (
    chance,
    drivers,
    exceptions,
    mean_of_ratios,
    miscounts,
    mix,
    order,
    outliers,
    partial,
    ranks,
    scales,
    skipped,
    trend,
)
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Checked, Finding
from sqlaudit.audits.critique.review import Review

QUERY_CHECKS: dict[str, Callable[[Review], Finding | None]] = {
    "miscounts": miscounts.check,
    "scales": scales.check,
    "mean_of_ratios": mean_of_ratios.check,
    "skipped": skipped.check,
}
"""Whether the query counts what it means to. These run even if it has nothing to compare."""

CLAIM_CHECKS: dict[str, Callable[[Comparison], Finding | None]] = {
    "trend": trend.check,
    "order": order.check,
    "mix": mix.check,
    "partial": partial.check,
    "outliers": outliers.check,
    "chance": chance.check,
    "drivers": drivers.check,
    "exceptions": exceptions.check,
    "ranks": ranks.check,
}
"""For each two sides that a claim compares. Of two that give one verdict, the first explains it."""


def check_claim(pair: Comparison) -> Checked:
    """A trend's first and last periods say only where a clear change between them comes from."""
    names = set(CLAIM_CHECKS)
    if pair.subject.claim.periods:
        names = {"trend", "drivers", *(("mix", "exceptions") if pair.gap.low > 0 else ())}
    return {name: check(pair) if name in names else None for name, check in CLAIM_CHECKS.items()}
