"""What the checks of the query share: another reading of it, held against the one written."""

from dataclasses import dataclass, replace
from typing import Any

from sqlaudit.audits.critique.finding import Finding
from sqlaudit.audits.critique.review import Review
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import LimitError
from sqlaudit.queries.grouping import Grouping
from sqlaudit.queries.qualified import tidied
from sqlaudit.queries.reading import reread

MOVE = 0.01

_GAP_MOVE = 0.1
_MOST_SHOWN = 10
_STANDS = ("holds", "mixed", "local", "unchecked")


@dataclass(frozen=True, kw_only=True)
class Reread(Finding):
    figures: list[dict[str, Any]]
    """Some groups' values as written and in the other reading, first those that show it best."""
    verdict: str | None = None
    """The claim's verdict in the other reading, if that is another one."""


@dataclass(frozen=True)
class Reading:
    grouping: Grouping
    values: dict[tuple, float | None]
    """By group."""

    @classmethod
    def written(cls, subject: Subject) -> "Reading":
        groups = [*subject.groups, *subject.result.ranking]
        return cls(subject.grouping, {group.key: group.value for group in groups})

    @classmethod
    def of(cls, subject: Subject, grouping: Grouping) -> "Reading":
        """Without its LIMIT, which may keep other groups."""
        if weight := grouping.columns.get(subject.weight or ""):
            grouping = grouping.where(sql.fill("$w > 0", w=weight))
        uncut = replace(grouping, select=grouping.select.copy())
        uncut.select.set("limit", None)
        uncut.select.set("offset", None)
        unclaimed = replace(subject, weight=None, stated=None)
        try:
            return cls.written(unclaimed.reread(uncut))
        except LimitError:
            return cls.written(unclaimed.reread(grouping))

    @classmethod
    def of_query(cls, subject: Subject, query: Expr) -> "Reading":
        return cls.of(subject, reread(subject.grouping, query))

    def moves(self, subject: Subject, other: "Reading") -> dict[tuple, float]:
        """By what share of itself each figure of the user's result differs in the other."""
        keys = [group.key for group in subject.groups]
        pairs = {key: (self.values.get(key), other.values.get(key)) for key in keys}
        # A group that the other reading cuts off has no figure to hold against this one.
        shared = {key: pair for key, pair in pairs.items() if key in other.values} or pairs
        return {
            key: 0 if a == b else abs(a - b) / abs(b) if a is not None and b else 1
            for key, (a, b) in shared.items()
        }

    def differs(self, subject: Subject, other: "Reading", by: float = MOVE) -> bool:
        return max(self.moves(subject, other).values()) > by


def changed_verdict(review: Review, before: Reading, after: Reading) -> str | None:
    """The claim is judged again only once a gap has moved. Without one, the figure must."""
    subject = review.subject
    if subject.stated is None:
        return "sound" if before.differs(subject, after) else None
    for link in subject.stated.links:
        ends = [[x.values.get(subject.stated.sides[i].key) for i in link] for x in (before, after)]
        if None in ends[0] + ends[1]:
            return None
        old, new = (high - low for high, low in ends)  # type: ignore[operator]
        if abs(new - old) > _GAP_MOVE * abs(old):
            break
    else:
        return None
    verdict = review.reread(after.grouping)[1]
    is_same = verdict == review.verdict or (verdict in _STANDS and review.verdict in _STANDS)
    return None if is_same else verdict


def figures(subject: Subject, other: Reading) -> list[dict[str, Any]]:
    """The sides of the claim, or else the groups that move most."""
    written = Reading.written(subject)
    moves = written.moves(subject, other)
    groups = sorted((g for g in subject.groups if g.key in moves), key=lambda g: -moves[g.key])
    sides = [side for side in subject.stated.chain if side.key in moves] if subject.stated else []
    if any(moves[side.key] > MOVE for side in sides) or moves[groups[0].key] <= MOVE:
        groups = [*sides, *(group for group in groups if group not in sides)]
    return [
        {"group": g.label, "written": g.value, "other": other.values.get(g.key), "size": g.size}
        for g in groups[:_MOST_SHOWN]
    ]


def text_of(subject: Subject, query: Expr) -> str:
    return subject.grouping.text(tidied(query), pretty=True)
