"""Which ranks of a top few are settled, and which could be the other way round."""

from dataclasses import dataclass
from itertools import pairwise

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Finding


@dataclass(frozen=True, kw_only=True)
class Ranks(Finding):
    groups: list[str]
    """In order. The last may be the first that the query cuts off."""
    shown: int
    clear: list[bool]
    """Whether each can be told from the next."""


def check(pair: Comparison) -> Finding | None:
    subject, claim = pair.subject, pair.subject.claim
    gaps = [Comparison(pair.case, sides).gap for sides in pairwise(claim.ranks)]
    if not gaps or subject.aggregate.shape == "other":
        return None
    return Ranks(
        groups=[claim.sides[side].label for side in claim.ranks],
        shown=min(len(subject.groups), len(claim.ranks)),
        clear=[not gap.may_be_zero for gap in gaps],
    )
