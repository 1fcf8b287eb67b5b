"""The steps of a critique: count the strata, check each link of the claim, and score it."""

from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.checks import CLAIM_CHECKS
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.score.choice import score_claim
from sqlaudit.audits.critique.settings import Settings
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.audits.critique.summary import summarise
from sqlaudit.audits.critique.tables import evidence_tables
from sqlaudit.results.findings import Findings


def critique(subject: Subject, settings: Settings) -> Findings:
    case = Case(subject, settings)
    pairs = [Comparison(case, sides) for sides in subject.claim.links]
    judged = {pair: {name: check(pair) for name, check in CLAIM_CHECKS.items()} for pair in pairs}
    scored, score_tables = score_claim(case)
    summary = summarise(case, judged) | scored
    return Findings("critique", summary, score_tables | evidence_tables(judged))
