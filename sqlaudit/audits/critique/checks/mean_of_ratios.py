"""A mean of ratios, in which a small denominator counts as much as a large one."""

from sqlaudit.audits.critique.checks.rereading import (
    Reading,
    Reread,
    changed_verdict,
    figures,
    text_of,
)
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.audits.critique.review import Review
from sqlaudit.errors import AuditError
from sqlaudit.queries.ratios import as_ratios_of_sums


def check(review: Review) -> Finding | None:
    subject = review.subject
    try:
        if not (query := as_ratios_of_sums(subject.grouping.plain, subject.aggregate.places)):
            return None
        written, pooled = Reading.written(subject), Reading.of_query(subject, query)
        verdict = changed_verdict(review, written, pooled)
    except AuditError:
        return None
    if not (verdict or written.differs(subject, pooled)):
        return Finding()
    outcome = "depends" if verdict else "passed"
    return Reread(
        outcome, text_of(subject, query), figures=figures(subject, pooled), verdict=verdict
    )
