"""The checks. A new one is a file here, a line below, and its wording in report/sections/."""

from collections.abc import Callable

from sqlaudit.audits.critique.checks import chance, exceptions, mix, order, outliers, partial
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Finding

CLAIM_CHECKS: dict[str, Callable[[Comparison], Finding | None]] = {
    "order": order.check,
    "mix": mix.check,
    "partial": partial.check,
    "outliers": outliers.check,
    "chance": chance.check,
    "exceptions": exceptions.check,
}
"""Of two that give one verdict, the earlier explains it."""
