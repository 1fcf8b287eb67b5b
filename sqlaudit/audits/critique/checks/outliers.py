"""Whether a few extreme rows make most of a gap, or hide one."""

import json
from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import NOT_RUN, PASSED, Finding
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.results.findings import plain
from sqlaudit.sources.source import Source
from sqlaudit.stats import extremes

# Removing k rows moves a gap by at most about sqrt(k) standard errors.
_OUT_OF_REACH = 2.5 * extremes.MOST_EXTREME**0.5
_MANY_ROWS = 100

_FURTHEST = """
SELECT v, w, median, units FROM (
  SELECT v, w, units, (MIN(CASE WHEN 2 * upto >= units THEN v END) OVER ()
    + MIN(CASE WHEN 2 * upto > units THEN v END) OVER ()) / 2 AS median
  FROM (
    SELECT v, w, SUM(w) OVER (ORDER BY v) AS upto, SUM(w) OVER () AS units
    FROM (SELECT v, SUM(w) AS w FROM $rows AS t WHERE v IS NOT NULL GROUP BY v) AS t
  ) AS t
) AS t ORDER BY ABS(v - median) DESC, v LIMIT $limit
"""


@dataclass(frozen=True, kw_only=True)
class Outliers(Finding):
    rows: int
    median: float
    without: np.ndarray
    """The sides' aggregates without them."""
    hide: bool
    """Whether they hide a clear gap, and do not make one."""


def check(pair: Comparison) -> Finding:
    """Looks for extreme rows without which the gap is at most half, or is clear."""
    gap = pair.gap
    if not (values := _suspect_values(pair.subject)):
        return NOT_RUN
    out_of_reach = abs(gap.value) > _OUT_OF_REACH * pair.raw.error
    if pair.is_tie or (out_of_reach and pair.overall.count.min() >= _MANY_ROWS):
        return PASSED
    for value in values:
        if not (found := _extremes(pair.rows, value)):
            continue
        count, median, ordinary = found
        rest, left = pair.among(ordinary)
        halved = left.value / gap.value <= 0.5
        if rest.shared[0] and (halved or (gap.may_be_zero and not left.may_be_zero)):
            return Outliers(
                "outliers" if halved else "noise",
                pair.evidence.plain(ordinary),
                tables={"extremes": _records(pair, ordinary, value, median)},
                rows=count,
                median=median,
                without=rest.value[0],
                hide=not halved,
            )
    return PASSED


def _suspect_values(subject: Subject) -> list[Expr]:
    """The values per unit whose extremes can move the aggregate."""
    values = []
    for part in subject.aggregate.parts:
        columns = subject.grouping.behind(part.argument)
        if part.how in ("sum", "min", "max") and set(columns) - {subject.weight}:
            x = subject.values[part.argument]
            per_unit = "CAST($x AS DOUBLE) / $w" if subject.weight in columns else "$x"
            values.append(sql.fill(per_unit, x=x, w=subject.source.weight))
    return list(dict.fromkeys(values))


def _extremes(source: Source, value: Expr) -> tuple[int, float, Expr] | None:
    """How many values are extreme, the median, and the condition that the other rows meet."""
    weight = sql.cast(source.weight or sql.literal(1), "double")
    rows = source.select(sql.named(sql.cast(value, "double"), "v"), sql.named(weight, "w"))
    furthest = source.engine.fetch(sql.fill(_FURTHEST, rows=rows, limit=extremes.NEEDED))
    if not furthest.num_rows:
        return None
    found, repeats, (median, *_), (units, *_) = (x.to_numpy() for x in furthest.columns)
    found = np.repeat(found, np.ceil(np.minimum(repeats, extremes.NEEDED)).astype(int))
    distances = np.abs(found - median)
    count = extremes.count_extremes(distances, int(units))
    if not count:
        return None
    reach = (distances[count - 1] + distances[count]) / 2
    digits = 1 - int(np.floor(np.log10(reach)))
    limits = [
        sql.fill(test, x=value, edge=float(round(median + sign * reach, digits)))
        for test, sign in (("$x > $edge", -1), ("$x < $edge", 1))
        if (np.sign(found[:count] - median) == sign).any()
    ]
    return (
        count,
        float(median),
        sql.fill("$within OR $x IS NULL", within=sql.all_of(limits), x=value),
    )


def _records(pair: Comparison, ordinary: Expr, value: Expr, median: float) -> list[dict]:
    subject, left_out = pair.subject, pair.case.columns.left_out
    names = [name for name in subject.grouping.columns if left_out.get(name) != "excluded"]
    extreme = sql.fill("$sides AND NOT $x", sides=subject.on_sides(*pair.sides), x=ordinary)
    chosen = [subject.side.expression, sql.cast(value, "double"), *map(sql.column, names)]
    named = (sql.named(x, f"c{i}") for i, x in enumerate(chosen))
    found = subject.source.engine.fetch(subject.source.filter(extreme).select(*named))
    rows = [
        {
            "side": subject.claim.sides[int(side)].label,
            "value": x,
            "record": json.dumps(plain(dict(zip(names, rest, strict=True))), ensure_ascii=False),
        }
        for side, x, *rest in (row.values() for row in found.to_pylist())
    ]
    return sorted(rows, key=lambda row: (-abs(row["value"] - median), str(row)))
