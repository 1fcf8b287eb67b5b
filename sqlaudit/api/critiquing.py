"""The verb that checks the conclusion of a GROUP BY."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlaudit.api.result import Result
from sqlaudit.api.session import Session
from sqlaudit.errors import AuditError
from sqlaudit.results.findings import Findings


class Critiquing(Session):
    def critique(
        self,
        query: str,
        *,
        claim: str | Sequence[Any] | None = None,
        aggregate: str | None = None,
        weight: str | None = None,
        adjust: str | Iterable[str] | None = None,
        filter_by: str | Iterable[str] | None = None,
        split_by: str | Iterable[str] | None = None,
        max_depth: int | None = 3,
        columns: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        bins: int | Mapping[str, Any] | None = None,
    ) -> Result:
        """Does the conclusion drawn from a GROUP BY query hold?

        `claim` lists groups from highest to lowest, as `"A > B"` or `["A", "B"]`; by default it
        is the highest against the lowest. `aggregate` names one of several. `adjust` names
        attributes to hold fixed together, and `weight` a column of row counts.
        """
        from sqlaudit.audits.critique.audit import critique
        from sqlaudit.audits.critique.settings import Settings
        from sqlaudit.audits.critique.subject import Subject

        if not isinstance(query, str):
            raise AuditError(f"critique takes the text of a query, not a {type(query).__name__}.")
        settings = Settings(filter_by, split_by, max_depth, adjust, columns, exclude, bins)

        def audit() -> Findings:
            user, local = self._resolver.query(query), self._workspace.local
            return critique(Subject.read(user, local, claim, aggregate, weight), settings)

        return self._run(audit)
