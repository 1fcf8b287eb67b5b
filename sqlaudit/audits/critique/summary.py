"""The summary of a critique: all that its text needs, besides the tables."""

from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import VERDICTS, Checked, verdicts_of
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.stats.ties import TIE


def summarise(case: Case, judged: dict[Comparison, Checked]) -> dict[str, Any]:
    """The weakest link of the claim gives the verdict, and its figures stand at the top level."""
    comparisons = [_comparison(pair, findings) for pair, findings in judged.items()]
    weakest = min(comparisons, key=lambda found: VERDICTS.index(found["verdict"]))
    subject, settings = case.subject, case.settings
    sides, grouping, aggregate = subject.claim.sides, subject.grouping, subject.aggregate
    chosen = settings.options
    lists = {"adjust": settings.adjust, "columns": chosen.columns, "exclude": chosen.exclude}
    return {
        "claim": " > ".join(side.label for side in sides),
        **weakest,
        "passed": weakest["verdict"] == "holds",
        "query": grouping.text(grouping.user.written),
        "keys": [key.name for key in grouping.keys],
        "aggregate": aggregate.name,
        "aggregates": [output.name for output in grouping.figures],
        "passed_over": aggregate.passed_over,
        "truncates": aggregate.truncates,
        "dropped_values": aggregate.not_finite,
        "weight": subject.weight,
        "ignores_weight": subject.weight not in (None, *grouping.behind(aggregate.written)),
        "summed": _summed_column(subject),
        "sides": [
            {"group": s.label, "key": s.labels, "value": s.value, "size": s.size} for s in sides
        ],
        "picked_from": subject.claim.picked_from,
        "comparisons": comparisons,
        **case.columns.summary(),
        "table": ", ".join(grouping.tables) or "the query",
        "options": {  # that a command needs to reach the same verdict
            "aggregate": [aggregate.name] * (len(grouping.figures) > 1),
            "weight": [subject.weight] if subject.weight else [],
            **{option: subject.source.find_all(names) for option, names in lists.items()},
        },
    }


def _comparison(pair: Comparison, findings: Checked) -> dict[str, Any]:
    gap, per_row = pair.gap, pair.overall.value[0] / pair.overall.size[0]
    lower_per_row = per_row[0] < per_row[1] - TIE * abs(per_row[1])
    only_larger = bool(pair.is_total and gap.value > 0 and lower_per_row)
    return {
        "higher": pair.groups[0].label,
        "lower": pair.groups[1].label,
        **_conclusion(findings, pair.evidence.plain(per_row=only_larger)),
        "gap": gap.value,
        "low": gap.low if np.isfinite(gap.error) else None,
        "high": gap.high if np.isfinite(gap.error) else None,
        "paired_by": pair.paired_by,
        "only_larger": only_larger,
        "per_row": per_row if pair.is_total else None,
    }


def _conclusion(findings: Checked, plain_query: str) -> dict[str, Any]:
    """The verdict, the check that gives it, and each check's outcome and facts."""
    applies, ran = verdicts_of(findings), {name: f for name, f in findings.items() if f}
    deciding = next((name for name, found in ran.items() if found.outcome == applies[0]), None)
    queries = {name: found.query or plain_query for name, found in ran.items()}
    attributes = {key: names for found in ran.values() for key, names in found.attributes.items()}
    return {
        "verdict": applies[0],
        "applies": applies,
        "check": deciding,
        "checks": [{"check": n, "outcome": f.outcome, "query": queries[n]} for n, f in ran.items()],
        "not_run": [name for name, found in ran.items() if found.outcome == "not run"],
        "attribute": attributes.get(applies[0], [None])[0],
        "attributes": attributes,
        **{name: found and found.facts for name, found in findings.items()},
        "better_query": queries[deciding] if deciding else plain_query,
    }


def _summed_column(subject: Subject) -> str | None:
    """The column of whole numbers that a ratio is per, which may well be a count of cases."""
    per = subject.aggregate.per
    names = subject.grouping.behind(per) if per.find(exp.Sum) else []
    return names[0] if len(names) == 1 and subject.source.kind(names[0]) == "integer" else None
