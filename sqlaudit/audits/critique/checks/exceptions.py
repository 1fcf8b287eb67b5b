"""Whether sizeable strata of an attribute clearly go the other way."""

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import PASSED, Finding


def check(pair: Comparison) -> Finding | None:
    against = [adjustment for adjustment in pair.adjustments if adjustment.exceptions.any()]
    if not against:
        return PASSED if pair.adjustments else None
    against.sort(key=lambda a: (-a.every.size[a.exceptions].sum(), a.name))
    query = pair.evidence.strata(pair.case.sets[against[0].name][1])
    return Finding("mixed", query, attributes={"mixed": [a.name for a in against]})
