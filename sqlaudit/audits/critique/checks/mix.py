"""Whether the gap comes from the sides' different mix of an attribute, as in Simpson's paradox."""

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import NOT_RUN, Finding


def check(pair: Comparison) -> Finding:
    if pair.subject.aggregate.shape not in ("rate", "quantile"):
        return NOT_RUN
    shifting = [adjustment for adjustment in pair.adjustments if adjustment.shifts]
    shifting.sort(key=lambda a: (-round(a.shift, 4), a.name))
    attributes = {
        effect: names
        for effect in ("reversed", "explained", "depends", "halves")
        if (names := [a.name for a in shifting if a.effect == effect])
    }
    effect = next(iter(attributes), "halves")
    if effect == "halves":
        return Finding(attributes=attributes)
    query = pair.evidence.same_mix(pair.case.sets[attributes[effect][0]][1])
    return Finding(effect, query, attributes=attributes)
