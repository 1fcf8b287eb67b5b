"""The verbs `fit` and `flag`: from sources to a model, and to findings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from sqlaudit.audits.flags import column_table, crossfit, gating
from sqlaudit.audits.flags.checker import Checker, Wording
from sqlaudit.audits.flags.choosing import candidates, choose_readings, lasting_rules, with_strays
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.fitted import Fitted, edge_table
from sqlaudit.audits.flags.fitting import Settings, find_graph, fit_scorer
from sqlaudit.audits.flags.scored import Scored, check_key, count_repeats
from sqlaudit.counting.columns import Names
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError, listed
from sqlaudit.profiles.profiling import profile
from sqlaudit.profiles.readings import summarise_readings
from sqlaudit.results.findings import Findings
from sqlaudit.rules import Rules, declare_rules, learn_rules
from sqlaudit.sources.source import Source
from sqlaudit.threads import in_background

_FITTED_ROWS = 40_000
_FOLDED_ROWS = 30_000
_SUSPECT_ROWS = 200_000
_SAMPLED_CELLS = 4_000_000  # wide tables are sampled more thinly


@dataclass
class Request:
    """What `flag` is asked for, whichever model judges."""

    wording: Wording
    key: Sequence[str]
    hidden: Sequence[str]
    """Excluded columns, which are in no output unless they are the key."""
    all_cells: bool
    tolerance: float | None
    rules: Sequence[str]
    find_table: Callable[[str], Source]

    def __post_init__(self) -> None:
        share = self.tolerance
        if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise AuditError(f"tolerance is a share of the rows, from 0 to 1; not {share!r}.")

    def declared(self, source: Source, hidden: Sequence[str], saved: Sequence[str] = ()) -> Rules:
        rules = declare_rules(dict.fromkeys([*saved, *self.rules]), source, self.find_table)
        named = {name for rule in rules for name in rule.columns}
        if leaked := named & {*hidden} - {*self.key}:
            raise AuditError(f"A rule names {listed(sorted(leaked))}, which is excluded.")
        return rules


# The matrices are small, and one thread gives the same sums on every machine.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit(
    source: Source, settings: Settings, columns: Names, exclude: Names, key: Sequence[str] = ()
) -> Fitted:
    names, left_out = candidates(source, columns, exclude, key)
    size = _sample_size(_FITTED_ROWS, settings, names)
    sample = with_strays(source).sample(names, size, settings.seed)
    readings, unusable = choose_readings(
        source, sample, source.find_all(columns), True, settings.time
    )
    if not readings:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(unusable.items())[:4])
        raise AuditError(
            f"{source.name} has no column to model ({reasons}). Name some in `columns`."
        )
    if len(sample) < (needed := settings.rows_needed(len(readings))):
        raise AuditError(
            f"{source.name} has {source.rows:,} rows, too few to flag anything at alpha "
            f"{settings.alpha:g}. That takes {needed:,}: give more rows, or a larger alpha."
        )
    rules = Rules() if settings.method == "cqr" else lasting_rules(sample, unusable)
    training = sample.slice(0, settings.training_rows(len(sample), len(readings)))
    graph = find_graph(training, readings, settings, rules, source.types)
    scorer = fit_scorer(sample, readings, settings, graph, rules, rules.suspect_rows(sample).mean())
    summary = {
        "table": source.name,
        "rows": source.rows,
        "sampled_rows": len(sample),
        "columns": list(readings),
        **settings.shown(),
        **_about_columns(source, names),
        "rules": list(settings.rules),
        "left_out": left_out | unusable,
        "notes": source.notes,
    }
    usual = gating.remember(source, sample, scorer, rules, settings.time, settings.every)
    return Fitted(scorer, rules.saved(), usual, summary)


@threadpool_limits.wrap(limits=1, user_api="blas")
def flag(source: Source, model: Fitted, request: Request) -> Findings:
    """A batch against a reference. It fails if too many rows are flagged, or a column changed."""
    scorer, fitted = model.scorer, model.summary
    excluded = {name.casefold() for name, why in fitted["left_out"].items() if why == "excluded"}
    hidden = [name for name in source.types if name.casefold() in excluded] + [*request.hidden]
    batch = gating.receive(model, source)
    found = {name: batch.names[name] for name in batch.sample.column_names}
    if found.keys() >= {*scorer.inputs}:
        checker = model.checker(request.wording, found, request.all_cells)
        declared = request.declared(source, hidden, fitted.get("rules", ()))
        if scorer.clusters:
            checker.shift = scorer.clusters.shift(Rows.read(scorer.columns, batch.sample))
        judged = source
    else:  # it has no rows or lacks a column, which the gate will say
        checker, declared = Checker([], [], Rules(), request.wording), Rules()
        judged = source.filter(sql.fill("1 = 0"))
    repeats = count_repeats(source, request.key)
    shown_key = [] if repeats else request.key
    scored = Scored(judged, checker, found, declared, shown_key, {*hidden} - {*request.key})
    entries, verdict = gating.judge(
        model, batch, scored, request.tolerance, request.wording.fault, request.key, repeats
    )
    known = {name.casefold() for name in [*scorer.inputs, *fitted["left_out"], *request.key]}
    unknown = [name for name in source.types if name.casefold() not in known]
    summary = {
        "reference": fitted["table"],
        "reference_rows": fitted["rows"],
        **{name: fitted[name] for name in ("alpha", "method", "structure", "seed")},
        **scored.totals,
        "expected_rows": round(fitted["alpha"] * source.rows, 1),
        **verdict,
        "roles": fitted.get("roles", {}),
        "left_out": fitted["left_out"]
        | {name: "excluded" if name in hidden else "not in the model" for name in unknown},
    }
    return _findings(source, scored, summary, entries, scorer.edges)


@threadpool_limits.wrap(limits=1, user_api="blas")
def flag_itself(source: Source, settings: Settings, columns: Names, request: Request) -> Findings:
    """A table against itself. It fails if more than a share `tolerance` of rows hold a suspect."""
    check_key(source.require_rows(), request.key)
    names, left_out = candidates(source, columns, request.hidden, request.key)
    size = _sample_size(_SUSPECT_ROWS, settings, names)
    sample = with_strays(source).sample(names, size, settings.seed)
    declared = request.declared(source, request.hidden)
    learning = in_background(learn_rules, sample)
    sample = sample.slice(0, _sample_size(_FOLDED_ROWS, settings, names))
    readings, unusable = choose_readings(source, sample, source.find_all(columns), for_later=False)
    rules = learning.result()
    scorers = crossfit.cross_fit(sample, readings, settings, rules, source.types)
    checker = Checker(names, scorers, rules, request.wording, request.all_cells)
    found = {name: name for name in names}
    scored = Scored(source, checker, found, declared, request.key, request.hidden)
    totals, tallies = scored.totals, scored.tallies()
    entries = {name: tallies.get(name, gating.NO_FLAGS) for name in names}
    if scorers:
        figures = column_table.describe(scorers[0].columns, sample)
        entries |= {name: figures[name] | entries[name] for name in readings}
    widespread = source.rows * max((fault["share"] for fault in rules.column_faults), default=0)
    summary = {
        "reference": None,
        **settings.shown(),
        **_about_columns(source, names),
        **totals,
        "folds": len(scorers),
        "expected_rows": round(settings.alpha * source.rows, 1) if scorers else 0,
        "tolerance": request.tolerance or 0,
        "column_faults": rules.column_faults,
        "passed": totals["suspect_rows"] + widespread <= (request.tolerance or 0) * source.rows,
        "left_out": left_out | unusable,
    }
    if readings and not scorers:
        summary["rows_needed"] = crossfit.rows_needed(settings, len(readings))
    return _findings(source, scored, summary, entries, scorers[0].edges if scorers else [])


def _sample_size(usual: int, settings: Settings, names: Sequence[str]) -> int:
    return max(min(usual, _SAMPLED_CELLS // len(names)), 3 * settings.rows_needed(len(names)))


def _about_columns(source: Source, names: Sequence[str]) -> dict[str, Any]:
    columns = profile(source, names)
    not_finite = {column.name: int(column.not_finite) for column in columns if column.not_finite}
    roles = {column.name: column.role for column in columns}
    return {"roles": roles, "not_finite": not_finite}


def _findings(
    source: Source,
    scored: Scored,
    summary: dict[str, Any],
    entries: Mapping[str, dict[str, Any]],
    edges: Sequence[tuple[str, str]],
) -> Findings:
    columns = [{"column_name": name, **entry} for name, entry in entries.items()]
    columns.sort(key=lambda c: (not c.get("fault"), -c["suspects"], -c["causes"], c["column_name"]))
    tables: dict[str, Any] = {
        "rows": scored.rows(),
        "cells": scored.cells(),
        "columns": pa.Table.from_pylist(columns, column_table.COLUMNS),
        "edges": edge_table(edges),
        "rules": scored.rule_table(),
    }
    head = {"table": source.name, "rows": source.rows, "key": scored.key}
    head |= {"repair_query": scored.repair_query()}
    head |= {"from": source.from_sql, "dialect": source.engine.traits.dialect}
    read = {"notes": source.notes, "readings": summarise_readings(source)}
    return Findings("flag", head | summary | read, tables)
