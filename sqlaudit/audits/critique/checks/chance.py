"""Whether a gap of this size could be chance."""

import math

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import PASSED, Finding


def check(pair: Comparison) -> Finding:
    if math.isnan(pair.gap.error):
        return Finding("unchecked")
    return Finding("noise") if pair.gap.may_be_zero else PASSED
