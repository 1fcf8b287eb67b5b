"""The verbs `fit` and `flag`: from sources to a model, and to findings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from sqlaudit.audits.batches import gate
from sqlaudit.audits.flags import crossfit
from sqlaudit.audits.flags.checker import DETAILS, Checker, Wording
from sqlaudit.audits.flags.choosing import choose_readings, with_strays
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.fitted import Fitted, edge_table
from sqlaudit.audits.flags.fitting import Settings, find_graph, fit_scorer
from sqlaudit.audits.flags.scored import Scored
from sqlaudit.audits.flags.scorer import VERDICTS
from sqlaudit.counting.columns import Names
from sqlaudit.engines.base import BatchFunction
from sqlaudit.errors import AuditError, LimitError, listed
from sqlaudit.profiles.profiling import profile
from sqlaudit.profiles.readings import summarise_readings
from sqlaudit.results.findings import Findings
from sqlaudit.rules import learn_rules
from sqlaudit.rules.values import Batch
from sqlaudit.sources.source import Source

RETURNED = pa.schema([*VERDICTS, *DETAILS])
MOST_COLUMNS = 1_000
_FITTED_ROWS = 40_000
_SUSPECT_ROWS = 200_000
_GATE_ROWS = 20_000
_SAMPLED_CELLS = 4_000_000  # wide tables are sampled more thinly
_NO_FLAGS = {"flagged_cells": 0, "causes": 0, "suspects": 0}


@dataclass
class Request:
    """What `flag` is asked for, whichever model judges."""

    wording: Wording
    key: Sequence[str]
    hidden: Sequence[str]
    """Excluded columns, which are in no output unless they are the key."""
    all_cells: bool
    tolerance: float | None

    def __post_init__(self) -> None:
        share = self.tolerance
        if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise AuditError(f"tolerance is a share of the rows, from 0 to 1; not {share!r}.")


# The matrices are small, and one thread gives the same sums on every machine.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit(
    source: Source, settings: Settings, columns: Names, exclude: Names, key: Sequence[str] = ()
) -> Fitted:
    names, left_out = _candidates(source, columns, exclude, key)
    size = _sample_size(_FITTED_ROWS, settings, names)
    sample = with_strays(source).sample(names, size, settings.seed)
    readings, unusable = choose_readings(source, sample, source.find_all(columns), for_later=True)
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
    modelled = sample.select(list(readings))
    rules = learn_rules(modelled, ["lookup"] * (settings.method != "cqr"))
    training = sample.slice(0, settings.training_rows(len(sample), len(readings)))
    graph = find_graph(training, readings, settings, rules, source.types)
    suspect_rows = {suspect.row for suspect in rules.suspects(modelled)}
    scorer = fit_scorer(sample, readings, settings, graph, len(suspect_rows) / len(sample))
    summary = {
        "table": source.name,
        "rows": source.rows,
        "sampled_rows": len(sample),
        "columns": list(readings),
        **settings.shown(),
        **_about_columns(source, names),
        "left_out": left_out | unusable,
        "notes": source.notes,
    }
    usual = gate.remember(source, sample, Rows.read(scorer.columns, sample))
    return Fitted(scorer, rules.saved(), usual, summary)


@threadpool_limits.wrap(limits=1, user_api="blas")
def flag(source: Source, model: Fitted, request: Request) -> Findings:
    """A batch against a reference. It fails if too many rows are flagged, or a column changed."""
    scorer, fitted = model.scorer, model.summary
    found = find_inputs(scorer.inputs, source.types, source.name)
    excluded = {name.casefold() for name, why in fitted["left_out"].items() if why == "excluded"}
    hidden = [name for name in source.types if name.casefold() in excluded] + [*request.hidden]
    checker = model.checker(request.wording, request.all_cells)
    scored = Scored(with_strays(source), checker, found, request.key, hidden)
    offered = {name.casefold(): name for name in source.types if source.kind(name) != "other"}
    present = [name for name in gate.watched(model.gate) if name.casefold() in offered]
    watched = {name: offered[name.casefold()] for name in present} | found
    sample = with_strays(source).sample(list(watched.values()), _GATE_ROWS)
    totals = scored.totals()
    entries, verdict = gate.judge(
        model.gate,
        source,
        scorer,
        sample.rename_columns(list(watched)),
        scored.tallies(),
        totals["flagged_rows"],
        request.tolerance,
        fitted["alpha"],
        request.wording.fault,
    )
    known = {name.casefold() for name in [*scorer.inputs, *fitted["left_out"], *request.key]}
    unknown = [name for name in source.types if name.casefold() not in known]
    summary = {
        "reference": fitted["table"],
        "reference_rows": fitted["rows"],
        **{name: fitted[name] for name in ("alpha", "method", "structure", "seed")},
        **totals,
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
    names, left_out = _candidates(source, columns, request.hidden, request.key)
    size = _sample_size(_SUSPECT_ROWS, settings, names)
    sample = with_strays(source).sample(names, size, settings.seed)
    rules = learn_rules(sample)
    sample = sample.slice(0, _sample_size(2 * _FITTED_ROWS // 3, settings, names) * 2)
    readings, unusable = choose_readings(source, sample, source.find_all(columns), for_later=False)
    scorers = crossfit.cross_fit(sample, readings, settings, rules, source.types)
    checker = Checker(names, scorers, rules, request.wording, request.all_cells)
    found = {name: name for name in names}
    scored = Scored(with_strays(source), checker, found, request.key, request.hidden)
    totals, tallies = scored.totals(), scored.tallies()
    entries = {name: tallies.get(name, _NO_FLAGS) for name in names}
    if scorers:
        rows = Rows.read(scorers[0].columns, sample)
        entries |= {name: gate.describe(rows, name) | entries[name] for name in readings}
    summary = {
        "reference": None,
        **settings.shown(),
        **_about_columns(source, names),
        **totals,
        "folds": len(scorers),
        "expected_rows": round(settings.alpha * source.rows, 1) if scorers else 0,
        "tolerance": request.tolerance or 0,
        "passed": totals["suspect_rows"] <= (request.tolerance or 0) * source.rows,
        "left_out": left_out | unusable,
    }
    if readings and not scorers:
        summary["rows_needed"] = crossfit.rows_needed(settings, len(readings))
    return _findings(source, scored, summary, entries, scorers[0].edges if scorers else [])


def row_function(model: Fitted, wording: Wording) -> BatchFunction:
    """The model for a user's query: from one column of whole rows, as structs, to `RETURNED`."""
    checker = model.checker(wording)

    def judge(structs: pa.RecordBatch) -> pa.RecordBatch:
        if not pa.types.is_struct(structs[0].type):
            raise AuditError("flag takes a model's name and a table's alias: flag('name', t).")
        row = pick_inputs(checker.inputs, pa.RecordBatch.from_struct_array(structs[0]))
        parts = [*checker.verdicts(row).columns, *checker.details(row).columns]
        return pa.record_batch(parts, RETURNED)

    return judge


def pick_inputs(inputs: Sequence[str], row: Batch) -> Batch:
    found = find_inputs(inputs, row.column_names, "the row")
    return row.select(list(found.values())).rename_columns(list(found))


def find_inputs(inputs: Sequence[str], offered: Iterable[str], owner: str) -> dict[str, str]:
    """The offered name for each column that the model reads, which may differ in case."""
    names = list(offered)
    folded = {name.casefold(): name for name in names}
    if missing := [name for name in inputs if name.casefold() not in folded]:
        raise AuditError(
            f"The model needs {listed(missing)}, which {owner} lacks. "
            "Add what is missing, or fit the model with it in `exclude`."
        )
    return {name: name if name in names else folded[name.casefold()] for name in inputs}


def _candidates(
    source: Source, columns: Names, exclude: Names, key: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns to look at, and the reasons for those that the user ruled out."""
    named, keys = source.find_all(columns), {name.casefold() for name in key}
    left_out = dict.fromkeys(source.find_all(exclude), "excluded")
    left_out |= {n: "the key" for n in source.types if n.casefold() in keys and n not in named}
    left_out |= {n: "not asked for" for n in source.types if named and n not in [*named, *left_out]}
    left_out |= {n: "unsupported type" for n in source.types if source.kind(n) == "other"}
    names = [name for name in source.types if name not in left_out]
    if not names:
        raise AuditError(f"No column of {source.name} is left to check. Exclude fewer.")
    if len(names) > MOST_COLUMNS:
        raise LimitError(
            f"{source.name} has {len(names):,} columns, and a model takes at most "
            f"{MOST_COLUMNS:,}. Choose some with `columns` or `exclude`."
        )
    return names, left_out


def _sample_size(usual: int, settings: Settings, names: Sequence[str]) -> int:
    return max(min(usual, _SAMPLED_CELLS // len(names)), 2 * settings.rows_needed(len(names)))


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
        "columns": pa.Table.from_pylist(columns, gate.COLUMNS),
        "edges": edge_table(edges),
    }
    head = {"table": source.name, "rows": source.rows, "key": scored.key}
    head |= {"from": source.from_sql, "dialect": source.engine.traits.dialect}
    return Findings(
        "flag",
        head | summary | {"notes": source.notes, "readings": summarise_readings(source)},
        tables,
    )
