"""Rows that are counted twice or not at all: by a join, a second load, or a test of NULL."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqlaudit.audits.critique.checks.rereading import (
    Reading,
    changed_verdict,
    figures,
    text_of,
)
from sqlaudit.audits.critique.finding import NOT_RUN, Finding
from sqlaudit.audits.critique.review import Review
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.queries.aggregate import choose_aggregate
from sqlaudit.queries.calls import places
from sqlaudit.queries.faults import Fault, Faults

_OUTCOMES = ("miscounted", "depends", "passed")


@dataclass(frozen=True, kw_only=True)
class Miscounts(Finding):
    faults: list[dict[str, Any]]
    """Each one's kind, outcome and facts, the gravest first."""
    aggregate: str
    """The column whose figures these are."""
    figures: list[dict[str, Any]]
    """As written, and with all the faults corrected."""


def check(review: Review) -> Finding | None:
    try:
        return _check(review)
    except AuditError:
        return NOT_RUN if review.subject.stated else Finding("unchecked")


def _check(review: Review) -> Finding:
    subject = review.subject
    faults = Faults(subject.grouping, subject.aggregate.places).find()
    found = _corrected(review, faults)
    if found.outcome == "miscounted" or subject.grouping.asked[0]:
        return found
    repeats = [fault for fault in faults if fault.kind == "repeats" and fault.is_clear]
    for output in subject.grouping.figures:  # a column beside the one judged is read too
        own = [fault for fault in repeats if fault.places & places(output.expression)]
        if own and output.name != subject.aggregate.name:
            with suppress(AuditError):  # its function is not one that we can compute
                aggregate = choose_aggregate(subject.grouping, subject.local, output.name)
                beside = replace(subject, aggregate=aggregate, stated=None).reread(subject.grouping)
                other = _corrected(replace(review, subject=beside), own)
                return other if other.outcome == "miscounted" else found
    return found


def _corrected(review: Review, faults: list[Fault]) -> Finding:
    """Applies in turn each correction that changes a figure. A doubtful one comes after none."""
    subject = review.subject
    query: Expr = subject.grouping.plain
    reading = Reading.written(subject)
    found: list[dict[str, Any]] = []
    for fault in faults:
        outcomes = [row["outcome"] for row in found]
        if not fault.correct:
            is_own = fault.places & subject.aggregate.places
            found += [{"kind": fault.kind, "outcome": "passed", **fault.facts}] * bool(is_own)
        elif fault.is_clear or "miscounted" not in outcomes:
            fault.correct(candidate := query.copy())
            other = Reading.of_query(subject, candidate)
            if _matters(subject, fault, reading, other):
                found.append(_judged(review, fault, reading, other, "miscounted" in outcomes))
                query, reading = candidate, other
    if not found:
        return Finding()
    found.sort(key=lambda row: _OUTCOMES.index(row["outcome"]))
    is_corrected = query is not subject.grouping.plain
    return Miscounts(
        found[0]["outcome"],
        text_of(subject, query) if is_corrected else None,
        faults=found,
        aggregate=subject.aggregate.name,
        figures=figures(subject, reading) if is_corrected else [],
    )


def _matters(subject: Subject, fault: Fault, before: Reading, after: Reading) -> bool:
    if fault.kind in ("nulls", "unmatched"):
        is_whole = not subject.grouping.select.args.get("limit")
        has_more = is_whole and bool(after.values.keys() - before.values.keys())
        return has_more or before.differs(subject, after, by=1e-9)
    # With one parent in each group, counting the parent's key is a way to count its children.
    counts = all(part.how == "count" for part in subject.aggregate.parts)
    if fault.kind == "repeats" and counts and set(after.values.values()) <= {0, 1}:
        return False
    return before.differs(subject, after, by=1e-9)


def _judged(
    review: Review, fault: Fault, before: Reading, after: Reading, is_decided: bool
) -> dict[str, Any]:
    verdict = None
    if fault.kind in ("nulls", "unmatched"):
        verdict = None if is_decided else changed_verdict(review, before, after)
        is_wrong = verdict is not None
    else:
        is_wrong = before.differs(review.subject, after)
    outcome = "passed" if not is_wrong else "miscounted" if fault.is_clear else "depends"
    return {"kind": fault.kind, "outcome": outcome, "verdict": verdict, **fault.facts}
