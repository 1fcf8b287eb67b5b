"""`audit`: every verb that applies to one table."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from sqlglot import exp

from sqlaudit.api.counting import Counting
from sqlaudit.api.critiquing import Critiquing
from sqlaudit.api.flagging import Flagging
from sqlaudit.api.result import Result
from sqlaudit.counting.columns import Bins, Names
from sqlaudit.errors import AuditError, LimitError, find_name
from sqlaudit.results.findings import Findings
from sqlaudit.results.parts import combine

# What to try in turn while a table is too wide for a search.
_DEPTHS = [{"max_depth": depth} for depth in (3, 2, 1)]
_LABELS: list[dict[str, Any]] = [
    {"objective": "groups"},
    {"objective": "groups", "max_size": 10},
    {"attributes": []},
]
_WIDEST_FOR_TRIPLES = 40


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

        def run() -> Findings:
            source = self._source(table, weight)
            other = None if reference is None else self._source(reference)
            known = dict.fromkeys([*source.types, *(other.types if other else ())])
            listed = [exclude] if isinstance(exclude, str) else exclude or ()
            given_exclude = [find_name(name, known) for name in listed]
            keys, excluded = source.find_all(key), [n for n in given_exclude if n in source.types]
            check_key(source, keys)
            shared: dict[str, Any] = {"bins": bins, "weight": weight}
            depths = _DEPTHS[len(source.types) - len(excluded) > _WIDEST_FOR_TRIPLES :]

            parts: list[Findings] = []
            skipped: dict[str, str] = {}

            def attempt(
                name: str, verb: Callable, ways: Sequence[dict], allowed: type[AuditError]
            ) -> None:
                try:
                    parts.append(_within_limits(verb, ways).findings)
                except allowed as error:
                    skipped[name] = str(error)

            if any(given is not None for given in (actual, predicted, score, by)):
                model: dict[str, Any] = {
                    "actual": actual,
                    "predicted": predicted,
                    "score": score,
                    "by": by,
                }
                judge = partial(self.groups, table, **model, **shared, positive=positive)
                attempt("groups", partial(judge, exclude=excluded + keys), depths, LimitError)
            for query in [queries] if isinstance(queries, str) else queries:
                parts.append(self.critique(query).findings)

            # A model's output describes the model, not the people in the table.
            outputs = [source.expression(text) for text in (predicted, score) if text is not None]
            excluded += [output.name for output in outputs if isinstance(output, exp.Column)]
            restating = parts[0].summary.get("restating", {}) if parts else {}
            excluded += [name for name, of in restating.items() if of["restates"] == "predicted"]
            if weight is None:
                unjudged = excluded
                if other:  # the model is of the reference's columns
                    folded = {name.casefold() for name in [*excluded, *given_exclude]}
                    unjudged = [name for name in other.types if name.casefold() in folded]
                flag = partial(self.flag, table, reference=reference, key=keys, exclude=unjudged)
                attempt("flag", flag, [{}], AuditError)
            else:
                skipped["flag"] = "It judges single rows, and these rows are counts."
            shared["exclude"] = excluded + keys
            attempt(
                "gaps", partial(self.gaps, table, reference=reference, **shared), depths, AuditError
            )
            attempt("label", partial(self.label, table, **shared), _LABELS, AuditError)
            if not parts:
                raise AuditError(f"No part of the audit could run. {skipped['flag']}")
            findings = combine(
                parts, {"table": source.name, "rows": source.size, "skipped": skipped}
            )
            # A check that was asked for, and did not run, was not passed.
            if "groups" in skipped or (other and weight is None and "flag" in skipped):
                findings.summary["passed"] = False
            return findings

        return self._run(run)


def _within_limits(verb: Callable[..., Result], ways: Sequence[dict]) -> Result:
    for settings in ways[:-1]:
        try:
            return verb(**settings)
        except LimitError:
            continue
    return verb(**ways[-1])
