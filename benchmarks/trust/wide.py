"""A guided search: is a planted group of three conditions first, in a table too wide for all?"""

import json

import sqlaudit
from benchmarks.speed.tables import planted, wide
from benchmarks.trust.scorecard import Rate


def _is_first(verb, columns, rows, seed):
    table = wide(columns, seed, rows, hole=verb == "gaps")
    with sqlaudit.connect() as db:
        if verb == "gaps":
            result = db.gaps(table, exclude=["y", "p"])
        else:
            result = db.groups(table, actual="y", predicted="p")
        found = result["gaps" if verb == "gaps" else "leads"].pattern[:1]
        assert result.summary["guided_past"] == 2
    return [*map(json.loads, found)] == [dict.fromkeys(planted(columns, seed), "v1")]


def rows(quick):
    columns, size, seeds = (105, 20_000, [0]) if quick else (250, 100_000, range(1, 101))
    for verb in ("groups", "gaps"):
        outcomes = [_is_first(verb, columns, size, seed) for seed in seeds]
        case = f"{verb}: the planted group is first, {size:,} rows of {columns} columns"
        yield Rate.of(case, outcomes, at_least=0.95)
