"""One row under the microscope: every cell's verdict, and the reference rows most like it."""

from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.checker import Wording
from sqlaudit.audits.flags.choosing import with_strays
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import read_text
from sqlaudit.audits.flags.fitted import Fitted
from sqlaudit.audits.flags.row_function import find_inputs, pick_inputs
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError
from sqlaudit.results.findings import Findings
from sqlaudit.sources.names import distinct_names
from sqlaudit.sources.source import Source

_SEARCHED_ROWS = 200_000
_NEIGHBOURS = 5


def explain(model: Fitted, row: pa.Table, reference: Source | None, wording: Wording) -> Findings:
    scorer, checker = model.scorer, model.checker(wording, row.column_names, all_cells=True)
    row = pick_inputs(checker.inputs, row)
    order = [("is_cause", "descending"), ("score", "descending"), ("column_name", "ascending")]
    cells = checker.cells(row).drop_columns("row").sort_by(order)
    [verdict] = (
        checker.verdicts(row).select(["flagged", "row_score", "p_value", "novelty"]).to_pylist()
    )
    ranked = cells["column_name"].to_pylist()
    focus = next(name for name in ranked if name in scorer.columns)
    summary = verdict | {
        "table": "one row",
        "reference": model.summary["table"],
        "cause": ranked[0] if verdict["flagged"] else None,
        "column": focus,
        "boundary": scorer.boundaries[focus],
        "values": {name: read_text(row[name])[0].as_py() for name in scorer.inputs},
    }
    tables: dict[str, Any] = {"row_cells": cells}
    if reference:
        tables["neighbours"] = _neighbours(scorer, row, focus, reference)
    return Findings("explain", summary, tables)


def pick_row(source: Source, row: Any, key: list[str]) -> pa.Table:
    """The row with these values in the key's columns; with no key, the row of this number."""
    everything = with_strays(source).select(*map(sql.column, source.types))
    if not key:
        if not (str(row).isdecimal() and 1 <= int(row) <= source.rows):
            raise AuditError(f"Rows are numbered from 1 to {source.rows:,}; there is no {row!r}.")
        return source.engine.fetch(everything.limit(1).offset(int(row) - 1))
    values = list(row) if isinstance(row, list | tuple) else [row]
    if len(values) != len(key):
        raise AuditError(f"The key has {len(key)} columns. Give the row as one value for each.")
    pairs = zip(key, values, strict=True)
    matches = (sql.fill("$k = $v", k=sql.column(name), v=value) for name, value in pairs)
    rows = source.engine.fetch(everything.where(sql.all_of(matches)).limit(2))
    if len(rows) != 1:
        many = "More than one row" if len(rows) else "No row"
        raise AuditError(f"{many} of {source.name} has {row!r} in {', '.join(key)}.")
    return rows


def _neighbours(scorer: Scorer, row: pa.Table, focus: str, reference: Source) -> pa.Table:
    """The reference rows nearest to this one on the column's boundary, whatever their own value."""
    found = find_inputs(scorer.inputs, reference.types, reference.name)
    sample = reference.sample(list(found.values()), _SEARCHED_ROWS).rename_columns(list(found))
    ours, theirs = Rows.read(scorer.columns, row), Rows.read(scorer.columns, sample)
    telling = [name for judge in scorer.judges if judge.column == focus for name in judge.context]
    names = list(dict.fromkeys([*telling, *scorer.boundaries[focus]]))
    distance = np.zeros(len(sample))
    for place, name in enumerate(names, 1):
        column, here, there = scorer.columns[name], ours.values[name], theirs.values[name]
        with np.errstate(invalid="ignore"):
            apart = here != there if column.kind == "text" else abs(here - there) / column.spread
        gaps = np.isnan(here) | np.isnan(there)
        distance += np.where(gaps, np.isnan(here) != np.isnan(there), np.fmin(apart, 1)) / place
    nearest = np.argsort(distance, kind="stable")[:_NEIGHBOURS]
    shown = sample.select([focus, *names]).take(nearest)
    labels = distinct_names([*shown.column_names, "distance"])
    return shown.append_column(labels[-1], [distance[nearest].round(4)])
