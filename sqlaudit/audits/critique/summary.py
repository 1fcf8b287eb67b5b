"""The summary of a critique: all that its text needs, besides the tables."""

from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.claims import MOST_SIDES
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import VERDICTS, Checked, verdicts_of
from sqlaudit.audits.critique.result_groups import Group
from sqlaudit.audits.critique.series import describe_series
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.stats.ties import TIE


def summarise(case: Case, judged: dict[Comparison, Checked], of_query: Checked) -> dict[str, Any]:
    """The weakest link of the claim gives the verdict, and its figures stand at the top level."""
    subject, settings, claim = case.subject, case.settings, case.subject.claim
    weakest = min(judged, key=lambda pair: VERDICTS.index(verdicts_of(judged[pair])[0]))
    top = _comparison(weakest, of_query | judged[weakest])
    compared = [claim.sides[side] for side in sorted({s for link in claim.links for s in link})]
    chosen, unit = settings.options, settings.unit
    lists = {"adjust": settings.adjust, "columns": chosen.columns, "exclude": chosen.exclude}
    return {
        "claim": claim.text,
        **top,
        "passed": top["verdict"] == "holds",
        "kind": claim.kind,
        "is_share": case.is_share(),
        "smallest": min(side.size for side in claim.sides),
        "picked_from": 0 if claim.is_given else claim.extremes_of,
        "comparisons": [_comparison(pair, findings) for pair, findings in judged.items()],
        "series": describe_series(claim.periods, subject.result.periods, weakest.groups),
        **case.columns.summary(),
        **_query(subject, compared),
        "summed": _summed_column(subject),
        "options": {  # that a command needs to reach the same verdict
            "aggregate": [subject.aggregate.name] * (len(subject.grouping.figures) > 1),
            "weight": [subject.weight] if subject.weight else [],
            "unit": [unit] if isinstance(unit, str) else ["none"] * (unit is False),
            **{option: subject.source.find_all(names) for option, names in lists.items()},
        },
    }


def summarise_figure(subject: Subject, of_query: Checked) -> dict[str, Any]:
    """For a query with nothing to compare."""
    query = _query(subject, subject.groups[:MOST_SIDES])
    found = _conclusion(of_query, query["query"])
    if found["verdict"] == "holds":
        found |= {"verdict": "sound", "applies": ["sound"]}
    return {
        **dict.fromkeys(["claim", "score", "gap", "low", "high"]),
        **found,
        "passed": found["verdict"] == "sound",
        "comparisons": [],
        **query,
        "notes": subject.grouping.user.notes,
    }


def _query(subject: Subject, sides: list[Group]) -> dict[str, Any]:
    grouping, aggregate = subject.grouping, subject.aggregate
    return {
        "table": ", ".join(grouping.tables) or "the query",
        "query": grouping.text(grouping.user.written),
        "keys": [key.name for key in grouping.keys],
        "groups": len(subject.groups),
        "aggregate": aggregate.name,
        "aggregates": [output.name for output in grouping.figures]
        + grouping.reading.get("elsewhere", []),
        "reading": grouping.reading | {"stands_for": aggregate.stands_for},
        "measured_in": aggregate.unit,
        "passed_over": aggregate.passed_over,
        "truncates": aggregate.truncates,
        "dropped_values": aggregate.not_finite,
        "weight": subject.weight,
        "ignores_weight": subject.weight not in (None, *grouping.behind(aggregate.written)),
        "sides": [
            {"group": s.label, "key": s.labels, "value": s.value, "size": s.size} for s in sides
        ],
    }


def _comparison(pair: Comparison, findings: Checked) -> dict[str, Any]:
    gap, per_row = pair.gap, pair.overall.value[0] / pair.overall.size[0]
    lower_per_row = per_row[0] < per_row[1] - TIE * abs(per_row[1])
    by_unit, parts = pair.by_unit, pair.subject.aggregate.parts
    adds_rows = pair.is_total and all(part.is_additive for part in parts)
    only_larger = bool(adds_rows and gap.value > 0 and lower_per_row)
    query = pair.evidence.plain(per_row=only_larger)
    if pair.subject.claim.periods:  # a trend's evidence is the whole series
        query = pair.subject.grouping.text(pair.subject.grouping.user.written)
    return {
        "higher": pair.groups[0].label,
        "lower": pair.groups[1].label,
        **_conclusion(findings, query),
        "gap": gap.value,
        "low": gap.low if np.isfinite(gap.error) else None,
        "high": gap.high if np.isfinite(gap.error) else None,
        "extremes_of": gap.groups,
        "unit": by_unit
        and {"column": by_unit.unit.name, "kind": by_unit.unit.kind, "count": by_unit.count},
        "later": None if pair.later is None else pair.groups[pair.later].label,
        "by_history": pair.by_history,
        "paired_by": pair.paired_by,
        "only_larger": only_larger,
        "per_row": per_row if adds_rows else None,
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
