"""The interval of a gap in distinct counts, such as active users or revenue per order.

The things counted, not the rows, are the independent units. One may be on both sides.
"""

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.measuring import Estimates
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.formula import Part
from sqlaudit.sources.source import Source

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


def clustered_error(
    subject: Subject, rows: Source, cells: Estimates, sides: tuple[int, int]
) -> tuple[float, int]:
    """The gap's standard error, from how far each unit moves it, and the degrees of freedom."""
    parts = subject.aggregate.parts
    values = [subject.values[part.argument] for part in parts]
    terms = []
    for side, sign in zip(sides, (1, -1), strict=True):
        [slopes] = cells.slopes[(cells.which == 0) & (cells.side == side)]
        for i, (part, slope) in enumerate(zip(parts, slopes[:-1], strict=True)):
            added = sql.fill(_OF_UNIT[part.how], side=side, x=sql.column(f"v{i}"))
            terms.append(sql.fill("CAST($w AS DOUBLE) * $added", w=sign * slope, added=added))
    counted = [x for x, part in zip(values, parts, strict=True) if part.how == "distinct"]
    chosen = rows.filter(subject.on_sides(*sides)).select(
        sql.named(subject.side.expression, "side"),
        sql.named(sql.fill("COALESCE(NULL, $x)", x=counted), "unit"),
        *(sql.named(x, f"v{i}") for i, x in enumerate(values)),
    )
    squares, units = rows.engine.fetch_row(sql.fill(_PULLS, pull=sql.total(terms), rows=chosen))
    return (float(np.sqrt(squares * units / (units - 1))), units - 1) if units > 1 else (np.inf, 1)


def _unfiltered(part: Part) -> Expr:
    """What `count(DISTINCT CASE WHEN paid THEN customer END)` counts: the customer."""
    value = part.argument
    while isinstance(value, exp.Case) and len(value.args["ifs"]) == 1:
        value = value.args["ifs"][0].args["true"]
    return value
