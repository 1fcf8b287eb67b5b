"""How closely numeric attributes follow the columns that the aggregate is computed from.

Ten ranges understate that for a long tail, and so does an outcome that is cut into yes and no.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.subject import Subject
from sqlaudit.engines import sql
from sqlaudit.profiles.profiling import profile

_CENTRED = "CASE WHEN $known THEN $x - $centre END"
_MOMENTS = """SELECT SUM(CASE WHEN $x IS NOT NULL THEN "w" END), SUM("w" * $x), SUM("w" * $y),
SUM("w" * $x * $x), SUM("w" * $y * $y), SUM("w" * $x * $y)"""


def correlations(
    subject: Subject, sides: tuple[int, int], names: Iterable[str]
) -> dict[str, float]:
    """Each attribute's highest squared correlation with an outcome column, less chance's part."""
    source, aggregate = subject.source.filter(subject.on_sides(*sides)), subject.aggregate
    numeric = {name for name in source.types if source.kind(name) in ("integer", "number")}
    bases = subject.grouping.behind(aggregate.per) if aggregate.per.find(exp.Sum) else []
    outcomes = numeric & set(subject.grouping.behind(subject.outcome)) - {subject.weight, *bases}
    pairs = list(product(numeric.intersection(names), outcomes))
    if not pairs:
        return {}
    row, moments = [sql.named(sql.cast(source.weight or sql.literal(1), "double"), "w")], []
    for i, pair in enumerate(pairs):
        x, y = (sql.cast(sql.column(name), "double") for name in pair)
        known = sql.all_of(map(sql.is_finite, (x, y)))
        slots = {"x": sql.column(f"x{i}"), "y": sql.column(f"y{i}")}
        for name, value, column in zip(pair, (x, y), slots.values(), strict=True):
            centred = sql.fill(_CENTRED, known=known, x=value, centre=_centre(subject, name))
            row.append(sql.named(centred, column.name))
        moments += sql.fill(_MOMENTS, **slots).expressions
    totals = (sql.named(moment, f"m{i}") for i, moment in enumerate(moments))
    rows = source.engine.traits.opaque(source.select(*row))
    sums = source.engine.fetch_row(sql.select(totals, rows))
    n, x, y, xx, yy, xy = np.array(sums, dtype=float).reshape(len(pairs), -1).T
    with np.errstate(all="ignore"):
        squared = (n * xy - x * y) ** 2 / ((n * xx - x * x) * (n * yy - y * y))
        shares = np.nan_to_num(1 - (1 - squared) * (n - 1) / (n - 2), posinf=0, neginf=0)
    ranked = sorted(zip(shares.tolist(), pairs, strict=True))
    return {name: share for share, (name, _) in ranked}


def _centre(subject: Subject, name: str) -> float:
    """About the median, which keeps the moments precise."""
    [column] = profile(subject.source, [name])
    median = float(column.quantile(0.5)) if column.lows else 0.0
    return median if np.isfinite(median) else 0.0
