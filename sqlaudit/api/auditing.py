"""`audit`: every verb that applies to one table."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlaudit.api.counting import Counting
from sqlaudit.api.critiquing import Critiquing
from sqlaudit.api.flagging import Flagging
from sqlaudit.api.result import Result
from sqlaudit.audits.combined import Combined
from sqlaudit.counting.columns import Bins, Names
from sqlaudit.results.findings import Findings
from sqlaudit.sources.names import one_or_several


class Auditing(Counting, Critiquing, Flagging):
    def audit(
        self,
        table: Any,
        *,
        actual: str | None = None,
        predicted: str | None = None,
        reference: Any = None,
        queries: str | Iterable[str] = (),
        key: Names = None,
        score: str | None = None,
        positive: Any = None,
        by: Names = None,
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> Result:
        """Run `flag`, `gaps` and `label`; `groups` given `predicted`; `critique` on each query.

        A mistake in the arguments is an error. A part that the table does not allow says why in
        `summary["skipped"]`, and the others go on.
        """
        from sqlaudit.audits.flags.scoring import check_key

        model: dict[str, Any] = {"actual": actual, "predicted": predicted, "score": score, "by": by}

        def run() -> Findings:
            source = self._source(table, weight)
            other = None if reference is None else self._source(reference)
            parts = Combined(source, other, key, exclude, bins)
            check_key(source, parts.keys)
            counted: dict[str, Any] = {"table": table, "bins": bins, "weight": weight}
            if any(given is not None for given in model.values()):
                parts.groups(partial(self.groups, **counted, **model, positive=positive))
            for query in one_or_several(queries):
                parts.critique(partial(self.critique, query), self._resolver.query(query))
            parts.leave_out_outputs(predicted, score)
            parts.flag(partial(self.flag, table, reference=reference))
            parts.gaps(partial(self.gaps, **counted, reference=reference))
            parts.label(partial(self.label, **counted))
            return parts.findings()

        return self._run(run)
