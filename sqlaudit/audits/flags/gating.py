"""A model's side of the gate: what it remembers of its reference, and its flags as evidence."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.batches import gate
from sqlaudit.audits.batches.history import History
from sqlaudit.audits.flags import column_table, format1_history
from sqlaudit.audits.flags.encoded import Rows, confirmed_cells
from sqlaudit.audits.flags.fitted import Fitted
from sqlaudit.audits.flags.scored import Scored
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.results.findings import plain
from sqlaudit.rules import Rules
from sqlaudit.rules.values import Columns
from sqlaudit.sources.source import Source

NO_FLAGS = {"flagged_cells": 0, "causes": 0, "suspects": 0}


def remember(
    source: Source,
    sample: pa.Table,
    scorer: Scorer,
    rules: Rules,
    time: str | None,
    every: str | None,
) -> dict[str, Any]:
    """JSON values."""
    history = History.of(source, sample, partial(_flagged, scorer, rules), time, every)
    return {"profiles": column_table.describe(scorer.columns, sample), "history": history.saved()}


def receive(model: Fitted, source: Source) -> gate.Batch:
    saved = model.gate.get("history")
    history = History.load(saved) if saved else format1_history.rebuild(model, source)
    return gate.Batch(history, source)


def judge(
    model: Fitted,
    batch: gate.Batch,
    scored: Scored,
    tolerance: float | None,
    word: Callable[[dict[str, Any]], str],
    key: Sequence[str],
    repeats: int,
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Each column's entries in the table `columns`, and the gate's part of the summary.

    `repeats` counts the rows with a bad key.
    """
    scorer, tallies = model.scorer, scored.tallies()
    declared = [rule for rule in scored.rules if rule.declared]
    flags, figures = None, {}
    if scored.totals["scored_rows"]:
        causes = {name: tally["causes"] for name, tally in tallies.items()}
        mark = partial(_flagged, scorer, Rules(r for r in scored.rules if not r.declared))
        flags = gate.Flags(
            scored.totals["flagged_rows"], causes, scorer.boundaries, mark, tolerance
        )
        figures = column_table.compare(scorer.columns, model.gate["profiles"], batch.sample)
    alerts, summary = gate.judge(batch, flags, declared, key, repeats)
    faults = {name: word(plain(alert)) for name, alert in alerts.items()}
    entries = {
        name: {**figures.get(name, {}), **tallies.get(name, NO_FLAGS), "fault": faults.get(name)}
        for name in [*batch.history.holds, *tallies, *faults]
    }
    return entries, summary | {"faults": faults}


def _flagged(scorer: Scorer, rules: Rules, sample: pa.Table) -> np.ndarray:
    cells = Columns(sample)
    rows = Rows.read(scorer.columns, sample, confirmed_cells(rules, cells))
    return (scorer.row_scores(rows) > scorer.threshold) | rules.suspect_rows(cells)
