"""The summary of a critique: all that its text needs, besides the tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.evidence import Evidence
from sqlaudit.audits.critique.settings import Settings
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.audits.critique.verdict import VERDICTS, Judgement, checks_not_run
from sqlaudit.counting.attributes import Attribute
from sqlaudit.queries.grouping import aggregates
from sqlaudit.stats.ties import TIE


def summarise(
    subject: Subject,
    settings: Settings,
    judgements: Sequence[Judgement],
    held: dict[str, list[Attribute]],
    scored: dict[str, Any],
) -> dict[str, Any]:
    """The weakest link of the claim gives the verdict, and its figures stand at the top level."""
    comparisons = [_comparison(subject, found, held) for found in judgements]
    weakest = min(comparisons, key=lambda found: VERDICTS.index(found["verdict"]))
    sides, grouping = subject.claim.sides, subject.grouping
    return {
        "claim": " > ".join(side.label for side in sides),
        **weakest,
        "passed": weakest["verdict"] == "holds",
        "query": grouping.text(grouping.user.written),
        "keys": [key.name for key in grouping.keys],
        "aggregate": subject.aggregate.name,
        "aggregates": [o.name for o in grouping.outputs if aggregates(o.expression)],
        "weight": subject.weight,
        "ignores_weight": _ignores_weight(subject),
        "summed": _summed_column(subject),
        "sides": [
            {"group": s.label, "key": s.labels, "value": s.value, "size": s.size} for s in sides
        ],
        "picked_from": subject.claim.picked_from,
        "comparisons": comparisons,
        "not_run": [v for v in checks_not_run(subject) if v not in weakest["applies"]],
        "dropped_values": subject.aggregate.not_finite,
        **scored,
        "table": _table_names(subject),
        "options": _options(subject, settings),
        "notes": [*scored["notes"], *_notes(subject, settings, scored)],
    }


def _comparison(subject: Subject, found: Judgement, held: dict[str, list[Attribute]]) -> dict:
    """One side against the next, with the query that shows the best statement about them."""
    sides = subject.claim.sides[found.higher : found.higher + 2]
    evidence = Evidence(subject, sides)
    behind = {
        verdict: [a.name for a in found.behind(verdict)] for verdict in (*found.applies, "halves")
    }
    attribute = next(iter(behind[found.verdict]), None)
    outliers, partial = found.outliers, found.partial
    per_row = found.overall.value[0] / found.overall.size[0]
    is_total = subject.aggregate.shape == "total"
    only_larger = (
        is_total
        and not partial
        and found.gap.value > 0
        and per_row[0] < per_row[1] - TIE * abs(per_row[1])
    )
    if attribute:
        query = (evidence.strata if found.verdict == "mixed" else evidence.same_mix)(
            held[attribute]
        )
    elif partial and found.verdict == partial.verdict:
        query = evidence.plain(partial.rows)
    elif outliers and found.verdict == ("noise" if outliers.hide else "outliers"):
        query = evidence.plain(outliers.ordinary)
    else:
        query = evidence.per_row() if only_larger else evidence.plain()
    return {
        "higher": sides[0].label,
        "lower": sides[1].label,
        "verdict": found.verdict,
        "applies": found.applies,
        "attribute": attribute,
        "attributes": {verdict: names for verdict, names in behind.items() if names},
        "gap": found.gap.value,
        "low": found.gap.low if np.isfinite(found.gap.error) else None,
        "high": found.gap.high if np.isfinite(found.gap.error) else None,
        "partial": partial
        and {"attribute": partial.attribute, "shared": partial.values, "days": partial.spans},
        "paired_by": found.paired_by,
        "only_larger": bool(only_larger),
        "per_row": per_row if is_total else None,
        "outliers": outliers
        and {
            "rows": outliers.count,
            "median": outliers.median,
            "without": outliers.values,
            "hide": outliers.hide,
        },
        "better_query": query,
    }


def _summed_column(subject: Subject) -> str | None:
    """The column of whole numbers that a ratio is per, which may well be a count of cases."""
    aggregate = subject.aggregate
    names = subject.behind(aggregate.per) if aggregate.per.find(exp.Sum) else []
    return names[0] if len(names) == 1 and subject.source.kind(names[0]) == "integer" else None


def _options(subject: Subject, settings: Settings) -> dict[str, list[str]]:
    """The options that a command needs to reach the same verdict."""
    several = sum(aggregates(output.expression) for output in subject.grouping.outputs) > 1
    chosen = settings.options
    lists = {"adjust": settings.adjust, "columns": chosen.columns, "exclude": chosen.exclude}
    return {
        "aggregate": [subject.aggregate.name] * several,
        "weight": [subject.weight] if subject.weight else [],
        **{option: subject.source.find_all(names) for option, names in lists.items()},
    }


def _table_names(subject: Subject) -> str:
    user = subject.grouping.user
    ctes = {cte.alias for cte in user.written.find_all(exp.CTE)}
    names = [
        table.name
        for table in user.written.find_all(exp.Table, bfs=False)
        if table.name not in ctes
    ]
    shown = (user.files[name].name if name in user.files else name for name in names if name)
    return ", ".join(dict.fromkeys(shown)) or "the query"


def _ignores_weight(subject: Subject) -> bool:
    return subject.weight not in (None, *subject.behind(subject.aggregate.written))


def _notes(subject: Subject, settings: Settings, scored: dict[str, Any]) -> list[str]:
    notes = list(subject.aggregate.notes)
    if _ignores_weight(subject):
        notes.append(
            f"{subject.aggregate.name} does not use {subject.weight}, and is evaluated as written: "
            "the weight only sets sizes and intervals. A weighted mean of x is "
            f"sum(x * {subject.weight}) / sum({subject.weight})."
        )
    attributes = len(scored["filter_by"]) + len(scored["split_by"])
    if scored["depth"] < min(settings.max_depth or attributes, attributes):
        notes.append(
            f"With {attributes} attributes, the score and counterexamples combine at most "
            f"{scored['depth']} at a time. Exclude some to go deeper; the verdict needs no more."
        )
    return notes
