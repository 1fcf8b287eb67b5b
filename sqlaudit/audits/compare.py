"""Feature selections compared in pairs, each pair at one number of features."""

from collections import Counter
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import betainc

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, LimitError, listed
from sqlaudit.results.findings import Findings
from sqlaudit.sources.source import Source
from sqlaudit.stats.ties import TIE

MAX_ROWS = 1_000_000  # of scores, and of pairs

_WIN = f"""CAST(CASE
  WHEN ABS($ours - $theirs) <= {TIE} * GREATEST(ABS($ours), ABS($theirs)) THEN 0.5
  WHEN $ours > $theirs THEN 1 WHEN $ours < $theirs THEN 0 END AS DOUBLE)"""

# Rounded, so that equal means tie whatever the order of the sum.
_OVERALL = """
SELECT entrant, ROUND(AVG(tscore_wins), 12) AS tscore_wins,
  ROUND(AVG(fscore_wins), 12) AS fscore_wins,
  RANK() OVER (ORDER BY ROUND(AVG(tscore_wins), 12) DESC) AS place,
  COUNT(*) AS tasks, MAX(sets) AS sets, ROUND(AVG(best_wins), 12) AS best_wins,
  RANK() OVER (ORDER BY ROUND(AVG(best_wins), 12) DESC) AS best_place
FROM $ranking AS ranking GROUP BY entrant ORDER BY place, entrant
"""


def compare(
    source: Source, graph: Any = None, target: str | None = None, features: str = "features"
) -> Findings:
    """`graph` is a DiGraph, a list of edges, or a Source with a `cause` and an `effect`."""
    if (graph is None) != (target is None):
        raise AuditError("To compute Fscore, give both the true graph and the target.")
    unknown: list[str] = []
    scores = _read_scores(source, None if graph is None else source.find(features))
    if target is not None:
        from sqlaudit.audits.fscore import fscores

        if isinstance(graph, Source):
            ends = {end: sql.column(graph.find(end)) for end in ("cause", "effect")}
            graph = [tuple(row.values()) for row in _fetch(graph, ends).to_pylist()]
        values, unknown = fscores(scores["features"].to_pylist(), graph, target)
        scores = scores.drop_columns("fscore").append_column("fscore", pa.array(values))
    scores = scores.select(["task", "entrant", "n_features", "tscore", "fscore"])
    scores = scores.sort_by([(name, "ascending") for name in scores.column_names[:3]])

    local = source.local
    view = local.attach(scores)
    pairs = local.fetch(
        sql.fill(
            _template("compare_pairs"),
            scores=view,
            tscore_win=_win("a.tscore_read", "b.tscore_read"),
            fscore_win=_win("a.fscore_read", "b.fscore_read"),
            best_win=_win("m.best", "m.opponent_best"),
        )
    )
    ranking = local.fetch(
        sql.fill(_template("compare_ranking"), scores=view, pairs=local.attach(pairs))
    )
    overall = local.fetch(sql.fill(_OVERALL, ranking=local.attach(ranking)))

    tasks: dict[Any, list[dict]] = {}
    for row in ranking.to_pylist():
        tasks.setdefault(row["task"], []).append(row)
    correlations = pa.Table.from_pylist(
        [{"task": task, **_correlation(rows)} for task, rows in tasks.items()],
        pa.schema([scores.field("task"), ("correlation", pa.float64()), ("p_value", pa.float64())]),
    )
    summary = {
        "table": source.name,
        "tasks": len(tasks),
        "entrants": overall.num_rows,
        **_correlation(overall.to_pylist()),
        "target": target,
        "not_in_graph": unknown,
        "all_nested": [task for task, rows in tasks.items() if all(x["sets"] > 1 for x in rows)],
        "notes": list(source.notes),
    }
    tables = {"ranking": ranking, "pairs": pairs, "standings": overall}
    return Findings("compare", summary, {**tables, "correlations": correlations, "scores": scores})


def _template(name: str) -> str:
    return files("sqlaudit.sql").joinpath(f"{name}.sql").read_text("utf-8")


def _win(ours: str, theirs: str) -> Expr:
    return sql.fill(_WIN, ours=sql.fill(ours), theirs=sql.fill(theirs))


def _correlation(entrants: list[dict]) -> dict[str, float | None]:
    """Pearson's r between the two shares of wins, and its two-sided p-value."""
    shares = np.array([[row["tscore_wins"], row["fscore_wins"]] for row in entrants], dtype=float)
    if not (np.ptp(shares, axis=0) > 0).all():
        return {"correlation": None, "p_value": None}
    r, freedom = float(np.corrcoef(shares.T)[0, 1]), len(shares) - 2
    return {
        "correlation": r,
        "p_value": float(betainc(freedom / 2, 0.5, 1 - r * r)) if freedom else 1.0,
    }


def _fetch(source: Source, columns: dict[str, Expr]) -> pa.Table:
    if source.rows > MAX_ROWS:
        raise LimitError(f"compare takes at most {MAX_ROWS:,} rows. Compare fewer tasks at once.")
    return source.engine.fetch(source.select(*(sql.named(x, name) for name, x in columns.items())))


def _read_scores(source: Source, features: str | None) -> pa.Table:
    present = {name.casefold() for name in source.types}
    if absent := [name for name in ("entrant", "n_features", "tscore") if name not in present]:
        raise AuditError(
            f"{source.name} has no column {listed(absent, 'or')}. It has {listed(source.types)}; "
            "to rename one, pass a SELECT with an alias."
        )
    columns: dict[str, Expr] = {}
    for name in ("task", "entrant", "n_features", "tscore", "fscore"):
        if name not in present or (name == "fscore" and features):
            continue
        found = source.find(name)
        columns[name] = sql.column(found)
        if name in ("task", "entrant"):
            if pa.types.is_dictionary(source.types[found]):
                columns[name] = sql.cast(columns[name], "text")
        elif source.kind(found) in ("integer", "number"):
            columns[name] = sql.cast(columns[name], "double")
        else:
            raise AuditError(f"The column {found!r} must hold numbers. Correct its other values.")
    scores = _fetch(source, columns | ({"features": sql.column(features)} if features else {}))
    _check(scores.to_pylist())
    for name, kind in (("task", pa.string()), ("fscore", pa.float64())):
        if name not in columns:
            scores = scores.append_column(name, pa.nulls(scores.num_rows, kind))
    return scores


def _check(rows: list[dict]) -> None:
    def within(task: Any) -> str:
        return "" if task is None else f" in task {task!r}"

    for row in rows:
        for name, value in row.items():
            if value is None or (isinstance(value, float) and not np.isfinite(value)):
                whose = "A row" if row["entrant"] is None else f"A row of {row['entrant']!r}"
                raise AuditError(
                    f"{whose}{within(row.get('task'))} has no {name}. Fill it in or drop the row."
                )
    sets = Counter((row.get("task"), row["entrant"], row["n_features"]) for row in rows)
    for (task, entrant, size), count in sets.items():
        if count > 1 or size < 0:
            fault = f"{count} rows with" if count > 1 else "an impossible size,"
            raise AuditError(
                f"{entrant!r}{within(task)} has {fault} {size:g} features. "
                "Give one row for each task, entrant and number of features."
            )
    entrants = Counter(task for task, _ in {key[:2] for key in sets})
    for task, entrant, _ in sets:
        if entrants[task] == 1:
            raise AuditError(
                f"{entrant!r} is the only entrant{within(task)}. A comparison needs at least two."
            )
    if sum(count * (count - 1) // 2 for count in entrants.values()) > MAX_ROWS:
        raise LimitError(f"compare makes at most {MAX_ROWS:,} pairs. Compare fewer entrants.")
