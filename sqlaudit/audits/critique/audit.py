"""The steps of a critique: check each link of the claim, then the query itself, and score it."""

from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.checks import QUERY_CHECKS, check_claim
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Checked, verdicts_of
from sqlaudit.audits.critique.review import Review
from sqlaudit.audits.critique.score.choice import score_claim
from sqlaudit.audits.critique.settings import Settings
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.audits.critique.summary import summarise, summarise_figure
from sqlaudit.audits.critique.tables import checks_table, evidence_tables
from sqlaudit.results.findings import Findings


def critique(subject: Subject, settings: Settings) -> Findings:
    if subject.stated is None:
        summary = summarise_figure(subject, _check_query(subject, settings, "sound"))
        return Findings("critique", summary, {"checks": checks_table(summary)})
    case = Case(subject, settings)
    judged = _judge(case)
    of_query = _check_query(subject, settings, verdicts_of(*judged.values())[0])
    scored, tables = score_claim(case)
    summary = summarise(case, judged, of_query) | scored
    tables |= evidence_tables(judged) | {"checks": checks_table(summary)}
    return Findings("critique", summary, tables)


def _judge(case: Case) -> dict[Comparison, Checked]:
    pairs = (Comparison(case, sides) for sides in case.subject.claim.links)
    return {pair: check_claim(pair) for pair in pairs}


def _check_query(subject: Subject, settings: Settings, verdict: str) -> Checked:
    def verdict_of(other: Subject) -> str:
        return verdicts_of(*_judge(Case(other, settings)).values())[0]

    review = Review(subject, verdict, verdict_of)
    return {name: check(review) for name, check in QUERY_CHECKS.items()}
