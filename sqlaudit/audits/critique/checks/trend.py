"""Whether a series rises or falls as claimed, with its periods as the units."""

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.audits.critique.series import trend
from sqlaudit.stats.ties import LAST_DIGITS


def check(pair: Comparison) -> Finding | None:
    claim = pair.subject.claim
    if not (found := trend(claim.periods)):
        return None
    sign = 1 if claim.kind == "rising" else -1
    rounding = LAST_DIGITS * max(abs(period.value or 0) for period in claim.periods)
    if sign * found["slope"] <= rounding:
        return Finding("false")
    return Finding("noise" if found["low"] <= 0 <= found["high"] else "passed")
