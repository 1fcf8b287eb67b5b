"""Whether the conclusion drawn from a GROUP BY holds: a verdict, a score, and the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique import score, tables
from sqlaudit.audits.critique.evidence import Evidence
from sqlaudit.audits.critique.grouping import aggregates
from sqlaudit.audits.critique.measuring import Estimates, estimate, measure
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.audits.critique.verdict import VERDICTS, Judgement, checks_not_run, judge
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.columns import Bins, Columns, Names
from sqlaudit.counting.items import Items
from sqlaudit.errors import AuditError
from sqlaudit.results.findings import Findings

STRATA = 10
SHARED_ROWS = 0.9
MOST_VALUES = 200


@dataclass(frozen=True)
class Settings:
    filter_by: Names = None
    split_by: Names = None
    max_depth: int | None = 3
    adjust: Names = None
    columns: Names = None
    exclude: Names = None
    bins: Bins = None


def critique(subject: Subject, settings: Settings) -> Findings:
    find = subject.source.find_all
    adjust = find(settings.adjust)
    named = list(dict.fromkeys([*find(settings.filter_by), *find(settings.split_by), *adjust]))
    columns = subject.columns(settings.columns, settings.exclude, settings.bins, named)

    fine = columns.attributes(STRATA)
    held = {attribute.name: [attribute] for attribute in fine}
    chosen = " + ".join(adjust) or None
    if chosen:
        held[chosen] = [attribute for attribute in fine if attribute.name in adjust]
    position = {attribute.name: i for i, attribute in enumerate(fine)}
    sets = [tuple(position[a.name] for a in attributes) for attributes in held.values()]
    cells = estimate(subject, fine, [(), *sets])
    _check_against_query(subject, cells)
    shared = _shared_rows(subject, cells, columns, named)

    links = range(len(subject.claim.sides) - 1)
    names = [None if name in columns.left_out else name for name in held]
    judgements = [judge(subject, cells, higher, names, chosen) for higher in links]
    scored, score_tables = _score(subject, columns, settings, shared)
    summary = _summary(subject, [_comparison(subject, found, held) for found in judgements])
    summary |= columns.summary() | scored | {"table": _table_names(subject), "adjust": adjust}
    summary["options"] = _options(subject, settings)
    summary["notes"] += _notes(subject, settings, scored)
    return Findings(
        "critique", summary, score_tables | tables.verdict_tables(subject, fine, held, judgements)
    )


def _check_against_query(subject: Subject, cells: Estimates) -> None:
    """Nothing is reported unless the sides, as counted here, are the query's own."""
    found = {cells.side[i]: i for i in np.flatnonzero(cells.which == 0)}
    for position, side in enumerate(subject.claim.sides):
        i = found.get(position)
        if i is not None and side.value is not None and np.isclose(cells.size[i], side.size, 1e-6):
            # Engines round halves differently, and MySQL keeps four decimals of a quotient.
            rounding = 2.001 * abs(cells.value[i] - cells.unrounded[i])
            slack = max(np.nan_to_num(rounding), side.precision, 1e-4 * max(abs(side.value), 1))
            if abs(cells.value[i] - side.value) <= slack:
                continue
        raise AuditError(
            f"Cannot reproduce the query's {subject.aggregate.name} for {side.label} from its "
            "rows. If it samples, or its result changes from run to run, save its rows first."
        )


def _shared_rows(
    subject: Subject, cells: Estimates, columns: Columns, named: list[str]
) -> dict[str, float]:
    """For each column, the least share of a side's rows whose value all sides have.

    Leaves out the columns that only name the sides again.
    """
    sides, shares = len(subject.claim.sides), {}
    for which, column in enumerate(list(columns.profiles), start=1):
        mine = cells.which == which
        side, size, item = cells.side[mine], cells.size[mine], cells.patterns[mine, 0]
        everywhere = np.bincount(item)[item] == sides
        shares[column.name] = (np.bincount(side, size * everywhere) / np.bincount(side, size)).min()
        if len(side) == sides and not (columns.named or column.name in named):
            columns.leave_out(column.name, "one value for each group")
    return shares


def _score(
    subject: Subject, columns: Columns, settings: Settings, shared: dict[str, float]
) -> tuple[dict[str, Any], dict]:
    filters, splits = _roles(subject, columns, settings, shared)
    attributes, sides = [*filters, *splits], len(subject.claim.sides)
    rolls_up = not any(p.is_quantile or p.how == "distinct" for p in subject.aggregate.parts)
    most = score.MAX_SETS if rolls_up else score.MAX_HOLISTIC_SETS
    sizes = [len(attribute.values) for attribute in attributes]
    sets = score.attribute_sets(sizes, settings.max_depth, subject.source.rows, sides, most)
    absent = 0.0 if subject.aggregate.shape in ("total", "distinct") else np.nan
    attribute_of = Items(attributes, subject.source.engine).attribute
    cells = measure(subject, attributes, sets)
    refinements, slices = score.refine(cells, sides, attribute_of, len(filters), absent)
    summary = {
        "score": refinements.score,
        "refinements": len(refinements.weight),
        "total_weight": refinements.weight.sum(),
        "filter_by": [attribute.name for attribute in filters],
        "split_by": [attribute.name for attribute in splits],
        "max_depth": settings.max_depth,
        "depth": len(sets[-1]),
    }
    splitting = [tuple(a for a in members if a >= len(filters)) for members in sets]
    return summary, tables.score_tables(subject, attributes, splitting, refinements, slices)


def _roles(
    subject: Subject, columns: Columns, settings: Settings, shared: dict[str, float]
) -> tuple[list[Attribute], list[Attribute]]:
    """The attributes to filter by, and those to split by."""
    attributes = {attribute.name: attribute for attribute in columns.attributes()}
    filter_by, split_by = map(subject.source.find_all, (settings.filter_by, settings.split_by))
    if both := set(filter_by) & set(split_by):
        raise AuditError(f"{min(both)!r} is in both filter_by and split_by. Keep it in one.")
    free = [
        name
        for name, attribute in attributes.items()
        if name not in filter_by + split_by
        and (columns.named or len(attribute.values) <= MOST_VALUES)
    ]
    if settings.filter_by is None:
        filter_by = [name for name in free if shared[name] >= SHARED_ROWS - score.TIE]
    if settings.split_by is None:
        split_by = [name for name in free if shared[name] < SHARED_ROWS - score.TIE]
    return [attributes[name] for name in filter_by], [attributes[name] for name in split_by]


def _comparison(subject: Subject, found: Judgement, held: dict[str, list[Attribute]]) -> dict:
    """One side against the next, with the query that shows the best statement about them."""
    sides = subject.claim.sides[found.higher : found.higher + 2]
    evidence = Evidence(subject, sides)
    behind = {
        verdict: [a.name for a in found.behind(verdict)] for verdict in (*found.applies, "halves")
    }
    attribute = next(iter(behind[found.verdict]), None)
    per_row = found.overall.value[0] / found.overall.size[0]
    is_total = subject.aggregate.shape == "total"
    only_larger = (
        is_total and found.gap.value > 0 and per_row[0] < per_row[1] - score.TIE * abs(per_row[1])
    )
    outliers = found.outliers
    if attribute:
        query = (evidence.strata if found.verdict == "mixed" else evidence.same_mix)(
            held[attribute]
        )
    elif outliers and found.verdict == "outliers":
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
        "only_larger": bool(only_larger),
        "per_row": per_row if is_total else None,
        "outliers": outliers
        and {"rows": outliers.count, "median": outliers.median, "without": outliers.values},
        "better_query": query,
    }


def _summary(subject: Subject, comparisons: Sequence[dict]) -> dict[str, Any]:
    weakest = min(comparisons, key=lambda found: VERDICTS.index(found["verdict"]))
    sides = subject.claim.sides
    return {
        "claim": " > ".join(side.label for side in sides),
        **weakest,
        "passed": weakest["verdict"] == "holds",
        "query": subject.grouping.text(subject.grouping.user.written),
        "keys": [key.name for key in subject.grouping.keys],
        "aggregate": subject.aggregate.name,
        "shape": subject.aggregate.shape,
        "weight": subject.weight,
        "summed": _summed_column(subject),
        "sides": [
            {"group": s.label, "key": s.labels, "value": s.value, "size": s.size} for s in sides
        ],
        "picked_from": subject.claim.picked_from,
        "comparisons": comparisons,
        "not_run": checks_not_run(subject),
        "dropped_values": subject.aggregate.not_finite,
    }


def _summed_column(subject: Subject) -> str | None:
    """The column of whole numbers that a ratio is per, which may well be a count of cases."""
    aggregate = subject.aggregate
    names = subject.behind(aggregate.per) if aggregate.per.find(exp.Sum) else []
    return names[0] if len(names) == 1 and subject.source.kind(names[0]) == "integer" else None


def _options(subject: Subject, settings: Settings) -> dict[str, list[str]]:
    """The options that a command needs to reach the same verdict."""
    several = sum(aggregates(output.expression) for output in subject.grouping.outputs) > 1
    lists = {name: getattr(settings, name) for name in ("adjust", "columns", "exclude")}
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


def _notes(subject: Subject, settings: Settings, scored: dict[str, Any]) -> list[str]:
    notes = list(subject.aggregate.notes)
    if subject.weight and subject.weight not in subject.behind(subject.aggregate.written):
        notes.append(
            f"{subject.aggregate.name} does not use {subject.weight}, and is evaluated as written: "
            "each row counts once in it. The weight only sets sizes and intervals."
        )
    attributes = len(scored["filter_by"]) + len(scored["split_by"])
    if scored["depth"] < min(settings.max_depth or attributes, attributes):
        notes.append(
            f"With {attributes} attributes, the score and counterexamples combine at most "
            f"{scored['depth']} at a time. Exclude some to go deeper; the verdict needs no more."
        )
    return notes
