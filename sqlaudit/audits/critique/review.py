"""What a check of the query itself has to go on."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlaudit.audits.critique.subject import Subject
from sqlaudit.queries.grouping import Grouping


@dataclass(frozen=True)
class Review:
    subject: Subject
    verdict: str
    """What the claim's own checks say; `sound` if the query has nothing to compare."""
    judge: Callable[[Subject], str]

    def reread(self, grouping: Grouping) -> tuple[Subject, str]:
        """Another reading of the query with its own groups, and the same claim's verdict on it."""
        other = self.subject.reread(grouping)
        if self.subject.stated is None:
            return other, "sound"
        return other, self.judge(other) if other.stated else "false"
