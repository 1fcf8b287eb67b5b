"""The interval of a gap in distinct counts, such as active users or revenue per order.

The things counted, not the rows, are the independent units. One may be on both sides.
"""

from dataclasses import replace

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.comparison import Gap, Strata, critical, raw_gap
from sqlaudit.audits.critique.measuring import Estimates, estimate
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.formula import Part

_PULLS = """
SELECT SUM(z * z) AS squares, COUNT(*) AS n
FROM (SELECT $pull AS z FROM $rows AS t WHERE unit IS NOT NULL GROUP BY unit) AS t
"""
_OF_UNIT = {
    "distinct": "MAX(CASE WHEN side = $side AND $x IS NOT NULL THEN 1 ELSE 0 END)",
    "count": "SUM(CASE WHEN side = $side AND $x IS NOT NULL THEN 1 ELSE 0 END)",
    "sum": "SUM(CASE WHEN side = $side AND $x IS NOT NULL THEN CAST($x AS DOUBLE) ELSE 0 END)",
}


def is_clustered(subject: Subject) -> bool:
    """Whether the aggregate is made of sums, counts, and distinct counts of one thing."""
    parts = subject.aggregate.parts
    counted = {_unfiltered(part) for part in parts if part.how == "distinct"}
    return len(counted) == 1 and all(part.how in _OF_UNIT for part in parts)


def measure_gap(subject: Subject, cells: Estimates, higher: int) -> tuple[Strata, Gap]:
    """A side and the next one down, and their gap. `cells` starts with the sides alone."""
    overall, picked_from = Strata.of(cells, 0, higher), subject.claim.picked_from
    gap = raw_gap(overall, subject.aggregate.shape, picked_from)
    if not (is_clustered(subject) and overall.shared[0]):
        return overall, gap
    squares, units = _pulls(subject, cells, higher)
    error = np.sqrt(squares * units / (units - 1)) if units > 1 else np.inf
    return overall, Gap(gap.value, float(error), critical(picked_from, max(units - 1, 1)))


def gap_among(subject: Subject, higher: int, rows: Expr) -> tuple[Strata, Gap]:
    """The same on the rows that meet a condition."""
    fewer = replace(subject, source=subject.pair(higher).filter(rows))
    return measure_gap(fewer, estimate(fewer, [], [()]), higher)


def _pulls(subject: Subject, cells: Estimates, higher: int) -> tuple[float, int]:
    """The sum of the squares of how far each unit moves the gap, and the number of units."""
    parts = subject.aggregate.parts
    values = [subject.values[part.argument] for part in parts]
    terms = []
    for side, sign in ((higher, 1), (higher + 1, -1)):
        [slopes] = cells.slopes[(cells.which == 0) & (cells.side == side)]
        for i, (part, slope) in enumerate(zip(parts, slopes, strict=True)):
            added = sql.fill(_OF_UNIT[part.how], side=side, x=sql.column(f"v{i}"))
            terms.append(sql.fill("CAST($w AS DOUBLE) * $added", w=sign * slope, added=added))
    counted = [x for x, part in zip(values, parts, strict=True) if part.how == "distinct"]
    rows = subject.pair(higher).select(
        sql.named(subject.side.expression, "side"),
        sql.named(_first(counted), "unit"),
        *(sql.named(x, f"v{i}") for i, x in enumerate(values)),
    )
    squares, units = subject.source.engine.fetch_row(
        sql.fill(_PULLS, pull=sql.total(terms), rows=rows)
    )
    return float(squares or 0), int(units)


def _first(values: list[Expr]) -> Expr:
    first, *others = (value.copy() for value in values)
    return exp.Coalesce(this=first, expressions=others) if others else first


def _unfiltered(part: Part) -> Expr:
    """What `count(DISTINCT CASE WHEN paid THEN customer END)` counts: the customer."""
    value = part.argument
    while isinstance(value, exp.Case) and len(value.args["ifs"]) == 1:
        value = value.args["ifs"][0].args["true"]
    return value
