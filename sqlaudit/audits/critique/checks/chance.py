"""Whether a gap of this size could be chance."""

import math

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import NOT_RUN, PASSED, Finding


def check(pair: Comparison) -> Finding:
    if math.isnan(pair.gap.error):
        return NOT_RUN
    return Finding("noise") if pair.gap.may_be_zero else PASSED
