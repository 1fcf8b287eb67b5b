"""Whether `critique` takes other people's queries, and finds their miscounts and no others."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Number

import sqlaudit
from benchmarks.trust import _workloads as workloads
from benchmarks.trust import _wrong_queries as wrong
from benchmarks.trust.scorecard import Rate

QUICKLY = {"max_depth": 1}


@dataclass(frozen=True)
class Judged:
    name: str
    has_groups: bool
    verdict: str | None = None
    """None if it was refused."""
    is_own: bool = False
    """Whether the figures judged are in the query's result, where that shows them."""
    is_shown: bool = False


def judge(name: str, db: sqlaudit.Database, query: str, if_grouped: bool = False) -> Judged | None:
    """None if the engine cannot run the query. Anything but an AuditError is a crash."""
    try:
        result = db.sql(query)
    except sqlaudit.AuditError:
        return None
    has_groups = len(result) > 1 and bool(re.search(r"(?i)group\s+by", query))
    if if_grouped and not has_groups:
        return None
    try:
        found = db.critique(query, **QUICKLY)
    except sqlaudit.AuditError:
        return Judged(name, has_groups)
    summary = found.summary
    assert str(found)
    if any(summary["reading"].get(key) for key in ("stands_for", "unshown", "inner")):
        return Judged(name, has_groups, summary["verdict"], is_own=True)
    shown = [x for x in result.to_numpy().ravel() if isinstance(x, Number)]
    sides = summary["sides"][: len(result)]
    is_own = summary["measured_in"] or all(
        side["value"] is None or any(_close(side["value"], x) for x in shown) for side in sides
    )
    return Judged(name, has_groups, summary["verdict"], bool(is_own), is_shown=True)


def _close(a, b) -> bool:
    return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-4)


def figures(db: sqlaudit.Database, query: str) -> dict:
    """The column `v`, by the column before it."""
    frame = db.sql(query).rename(columns=str.lower)
    keys = frame.iloc[:, 0] if frame.columns[0] != "v" else [None]
    return dict(zip(keys, map(float, frame["v"]), strict=True))


def is_caught(db: sqlaudit.Database, case: wrong.Wrong) -> bool:
    summary = db.critique(case.query, **QUICKLY).summary
    queries = [row["query"] for row in summary["checks"] if row["outcome"] == case.verdict]
    if not queries or ("miscounted" in summary["applies"]) != (case.verdict == "miscounted"):
        return False
    corrected, true = figures(db, queries[0]), figures(db, case.twin)
    return corrected.keys() == true.keys() and all(_close(corrected[x], true[x]) for x in true)


def _pairs(db: sqlaudit.Database, cases: list, right: list) -> tuple[list[bool], list]:
    twins = dict.fromkeys([*(case.twin for case in cases), *right])
    return [is_caught(db, case) for case in cases], [judge(x[:60], db, x) for x in twins]


def _alarms(case: str, judged: list) -> Rate:
    ran = [x for x in judged if x and x.verdict]
    names = [x.name for x in ran if x.verdict == "miscounted"]
    return Rate(f"{case}: `miscounted`", len(names), len(ran), at_most=0.02, note=", ".join(names))


def _taken(case: str, judged: list, at_least: float) -> Rate:
    grouped = [x for x in judged if x and x.has_groups]
    missed = [x.name for x in grouped if not x.is_own]
    behind = sum(x.is_own and not x.is_shown for x in grouped)
    note = f"{behind} on an aggregate behind the result. Not: {', '.join(missed) or 'none'}"
    case = f"{case} with two groups or more: a verdict on the query's own figures"
    return Rate(case, len(grouped) - len(missed), len(grouped), at_least=at_least, note=note)


def rows(quick: bool) -> Iterator[Rate]:
    step, tpch, tpcds = 3 if quick else 1, *map(workloads.tpc_folder, ("tpch", "tpcds"))
    with sqlaudit.connect() as db:
        for name, table in wrong.shop(seed=0 if quick else 1).items():
            db.register(name, table)
        caught, right = _pairs(db, wrong.SHOP[::step], wrong.SHOP_RIGHT[::step])
    if tpch and not quick:
        with workloads.tpc_database(tpch) as db:
            more = _pairs(db, wrong.TPCH, wrong.TPCH_RIGHT)
        caught, right = caught + more[0], right + more[1]
        right += [judge(*query) for query in workloads.tpc_queries(tpch)]
    case = "Wrong queries: the verdict, and a corrected query that gives the true figure"
    yield Rate.of(case, caught, at_least=1)
    yield _alarms("Their twins, lookalikes and TPC-H's own queries", right)
    if tpcds and not quick:
        judged = [judge(*query, if_grouped=True) for query in workloads.tpc_queries(tpcds)]
        yield _taken("TPC-DS queries", judged, 0.85)
    if workloads.has_reference_queries() and not quick:
        judged = [judge(*query) for query in workloads.reference_queries()]
        yield _alarms("sql-eval's reference queries", judged)
        yield _taken("sql-eval's reference queries", judged, 0.95)
