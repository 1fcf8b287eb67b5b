"""How closely numeric attributes follow the columns that the aggregate is computed from.

Ten ranges understate that for a long tail, and so does an outcome that is cut into yes and no.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from sqlglot import exp

from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.tallies import Tally
from sqlaudit.engines import sql

_MOMENTS = ("1", "$x", "$y", "$x * $x", "$y * $y", "$x * $y")


def closeness(subject: Subject, higher: int, names: Sequence[str]) -> dict[str, float]:
    """Each attribute's highest squared correlation with an outcome column, less chance's part."""
    source, aggregate = subject.source, subject.aggregate
    numeric = {name for name in source.types if source.kind(name) in ("integer", "number")}
    bases = subject.behind(aggregate.per) if aggregate.per.find(exp.Sum) else []
    outcomes = numeric & set(subject.behind(aggregate.written)) - {subject.weight, *bases}
    pairs = list(product(numeric.intersection(names), outcomes))
    if not pairs:
        return {}
    tallies = []
    for pair in pairs:
        x, y = (sql.cast(sql.column(name), "double") for name in pair)
        both = sql.all_of(map(sql.is_finite, (x, y)))
        for moment in _MOMENTS:
            term = sql.fill(f"$w * {moment}", w=source.weight or 1, x=x, y=y)
            tallies.append(Tally(sql.indicator(both, term), "sum"))
    sums = Counter(source, [subject.side], tallies).cells([(0,)]).sums[higher : higher + 2, 1:]
    n, x, y, xx, yy, xy = sums.sum(axis=0).reshape(len(pairs), -1).T
    with np.errstate(all="ignore"):
        squared = (n * xy - x * y) ** 2 / ((n * xx - x * x) * (n * yy - y * y))
        shares = np.nan_to_num(1 - (1 - squared) * (n - 1) / (n - 2), posinf=0, neginf=0)
    ranked = sorted(zip(shares.tolist(), pairs, strict=True))
    return {name: share for share, (name, _) in ranked}
