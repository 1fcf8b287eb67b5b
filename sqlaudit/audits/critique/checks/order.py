"""Whether the query's own result shows the claim."""

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import PASSED, Finding


def check(pair: Comparison) -> Finding:
    higher, lower = (group.value or 0.0 for group in pair.groups)
    return Finding("false") if higher <= lower or pair.is_tie else PASSED
