"""The verbs `fit` and `flag`: from sources to a model, and to findings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from sqlaudit.audits.flags import crossfit, gate
from sqlaudit.audits.flags.cells import DETAILS, by_row, list_cells
from sqlaudit.audits.flags.choosing import choose_readings
from sqlaudit.audits.flags.fitted import Fitted, edge_table
from sqlaudit.audits.flags.fitting import Settings, fit_scorer
from sqlaudit.audits.flags.levels import Batch
from sqlaudit.audits.flags.rows import Rows
from sqlaudit.audits.flags.scorer import VERDICTS, Scorer
from sqlaudit.audits.flags.scoring import Checker, Scored
from sqlaudit.audits.flags.suspects import find_suspects
from sqlaudit.counting.columns import Names
from sqlaudit.engines.base import BatchFunction
from sqlaudit.errors import AuditError, LimitError, listed
from sqlaudit.results.findings import Findings
from sqlaudit.sources.source import Source

RETURNED = pa.schema([*VERDICTS, *DETAILS])
MOST_COLUMNS = 1_000
_FITTED_ROWS = 40_000
_SUSPECT_ROWS = 200_000
_GATE_ROWS = 20_000
_SAMPLED_CELLS = 4_000_000  # wide tables are sampled more thinly
_NO_FLAGS = {"flagged_cells": 0, "causes": 0, "suspects": 0}


# The matrices are small, and one thread gives the same sums on every machine.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit(
    source: Source, settings: Settings, columns: Names, exclude: Names, key: Sequence[str] = ()
) -> Fitted:
    names, left_out = _candidates(source, columns, exclude, key)
    sample = source.sample(names, _sample_size(_FITTED_ROWS, settings, names), settings.seed)
    readings, unusable = choose_readings(sample, source.rows, source.find_all(columns), True)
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
    unused = [name for name in source.types if name not in readings]
    scorer = fit_scorer(sample, readings, settings, unused)
    rows = Rows.read(scorer.columns, sample)
    summary = {
        "table": source.name,
        "rows": source.rows,
        "sampled_rows": len(sample),
        "columns": list(readings),
        **settings.shown(),
        "left_out": left_out | unusable,
        "not_finite": _not_finite(sample),
        "notes": source.notes,
    }
    profiles = {name: gate.Profile.of(rows, name) for name in readings}
    profiles |= {name: gate.Profile.of_unmodelled(sample[name]) for name in unusable}
    return Fitted(scorer, {"profiles": {n: vars(p) for n, p in profiles.items()}}, summary)


@threadpool_limits.wrap(limits=1, user_api="blas")
def flag(
    source: Source, model: Fitted, key: Sequence[str], all_cells: bool, tolerance: float | None
) -> Findings:
    """A batch against a reference. It fails if too many rows are flagged, or a column changed."""
    scorer, fitted = model.scorer, model.summary
    tolerance = (
        min(10 * fitted["alpha"], (1 + fitted["alpha"]) / 2) if tolerance is None else tolerance
    )
    profiles = {name: gate.Profile(**kept) for name, kept in model.gate["profiles"].items()}
    found = find_inputs(scorer, source.types, source.name)
    offered = {name.casefold(): name for name in source.types if source.kind(name) != "other"}
    found = {n: offered[n.casefold()] for n in profiles if n.casefold() in offered} | found
    checker = Checker(scorer.inputs, scorer.verdicts, partial(list_cells, scorer), all_cells)
    scored = Scored(source, checker, found, key)
    totals, tallies = scored.totals(), scored.tallies()
    entries = gate.compare(scorer.columns, profiles, scored.sample(_GATE_ROWS))
    entries = {name: entry | tallies.get(name, _NO_FLAGS) for name, entry in entries.items()}
    if too_many := totals["flagged_rows"] / source.rows > tolerance:
        gate.blame(entries, scorer.boundaries, totals["flagged_rows"] / 5)
    faults = {name: entry["fault"] for name, entry in entries.items() if entry["fault"]}
    known = {name.casefold() for name in [*scorer.inputs, *fitted["left_out"], *key]}
    summary = {
        "reference": fitted["table"],
        "reference_rows": fitted["rows"],
        **{name: fitted[name] for name in ("alpha", "method", "structure", "seed")},
        **totals,
        "expected_rows": round(fitted["alpha"] * source.rows, 1),
        "tolerance": tolerance,
        "faults": faults,
        "passed": not (too_many or faults),
        "left_out": fitted["left_out"]
        | {name: "not in the model" for name in source.types if name.casefold() not in known},
        "notes": source.notes,
    }
    return _findings(source, scored, summary, entries, scorer.edges)


@threadpool_limits.wrap(limits=1, user_api="blas")
def flag_itself(
    source: Source,
    settings: Settings,
    columns: Names,
    exclude: Names,
    key: Sequence[str],
    all_cells: bool,
    tolerance: float | None,
) -> Findings:
    """A table against itself. It fails if more than a share `tolerance` of rows hold a suspect."""
    names, left_out = _candidates(source, columns, exclude, key)
    sample = source.sample(names, _sample_size(_SUSPECT_ROWS, settings, names), settings.seed)
    fitted = sample.slice(0, _sample_size(2 * _FITTED_ROWS // 3, settings, names) * 2)
    readings, unusable = choose_readings(fitted, source.rows, source.find_all(columns), False)
    unused = [name for name in source.types if name not in readings]
    scorers = crossfit.cross_fit(fitted, readings, settings, unused) if readings else []
    check = crossfit.SelfCheck(find_suspects(sample), readings, settings.seed, scorers)
    checker = Checker(names, check.verdicts, check.cells, all_cells)
    scored = Scored(source, checker, {name: name for name in names}, key)
    totals, tallies = scored.totals(), scored.tallies()
    rows = Rows.read(scorers[0].columns, fitted) if scorers else None
    entries = {
        name: (vars(gate.Profile.of(rows, name)) if rows and name in readings else {})
        | tallies.get(name, _NO_FLAGS)
        for name in names
    }
    summary = {
        "reference": None,
        **settings.shown(),
        **totals,
        "folds": len(scorers),
        "expected_rows": round(settings.alpha * source.rows, 1) if scorers else 0,
        "tolerance": tolerance or 0,
        "passed": totals["suspect_rows"] <= (tolerance or 0) * source.rows,
        "left_out": left_out | unusable,
        "notes": source.notes,
    }
    if readings and not scorers:
        summary["rows_needed"] = crossfit.rows_needed(settings, len(readings))
    return _findings(source, scored, summary, entries, _agreed_edges(scorers))


def row_function(model: Fitted) -> BatchFunction:
    """The model for a user's query: from one column of whole rows, as structs, to `RETURNED`."""

    def judge(structs: pa.RecordBatch) -> pa.RecordBatch:
        if not pa.types.is_struct(structs[0].type):
            raise AuditError("flag takes a model's name and a table's alias: flag('name', t).")
        given = pa.RecordBatch.from_struct_array(structs[0])
        batch = model_inputs(model.scorer, given, "the row")
        details = by_row(list_cells(model.scorer, batch), len(batch))
        return pa.record_batch([*model.scorer.verdicts(batch).columns, *details.columns], RETURNED)

    return judge


def model_inputs(scorer: Scorer, batch: Batch, owner: str) -> Batch:
    found = find_inputs(scorer, batch.column_names, owner)
    return batch.select(list(found.values())).rename_columns(list(found))


def check_tolerance(tolerance: object) -> None:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) <= 1):
        raise AuditError(f"tolerance is a share of the rows, from 0 to 1; not {tolerance!r}.")


def find_inputs(scorer: Scorer, offered: Iterable[str], owner: str) -> dict[str, str]:
    """The offered name for each column that the model reads, which may differ in case."""
    names = list(offered)
    folded = {name.casefold(): name for name in names}
    if missing := [name for name in scorer.inputs if name.casefold() not in folded]:
        raise AuditError(
            f"The model needs {listed(missing)}, which {owner} lacks. "
            "Add what is missing, or fit the model with it in `exclude`."
        )
    return {name: name if name in names else folded[name.casefold()] for name in scorer.inputs}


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


def _not_finite(sample: pa.Table) -> dict[str, int]:
    floats = [field.name for field in sample.schema if pa.types.is_floating(field.type)]
    counts = {name: int(np.sum(~np.isfinite(sample[name].drop_null()))) for name in floats}
    return {name: count for name, count in counts.items() if count}


def _agreed_edges(scorers: Sequence[Scorer]) -> list[tuple[str, str]]:
    """The first fold's edges between columns that most folds link."""
    votes = Counter(frozenset(edge) for scorer in scorers for edge in scorer.edges)
    edges = scorers[0].edges if scorers else []
    return [edge for edge in edges if 2 * votes[frozenset(edge)] > len(scorers)]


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
    return Findings("flag", head | summary, tables)
