"""`audit`: every verb that applies to one table."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlaudit.api.counting import Counting
from sqlaudit.api.critiquing import Critiquing
from sqlaudit.api.flagging import Flagging
from sqlaudit.api.result import Result
from sqlaudit.audits.plan import Plan
from sqlaudit.counting.attributes import one_or_several
from sqlaudit.counting.columns import Bins, Names
from sqlaudit.results.findings import Findings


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
            plan = Plan(source, other, key, exclude)
            check_key(source, plan.keys)
            counted: dict[str, Any] = {"table": table, "bins": bins, "weight": weight}
            if any(given is not None for given in model.values()):
                plan.groups(partial(self.groups, **counted, **model, positive=positive))
            plan.parts += [self.critique(query).findings for query in one_or_several(queries)]
            plan.leave_out_outputs(predicted, score)
            plan.flag(partial(self.flag, table, reference=reference))
            plan.gaps(partial(self.gaps, **counted, reference=reference))
            plan.label(partial(self.label, **counted))
            return plan.findings()

        return self._run(run)
