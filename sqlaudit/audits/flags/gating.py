"""A model's side of the gate: what it remembers of its reference, and its flags as evidence."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.batches import gate
from sqlaudit.audits.batches.history import History
from sqlaudit.audits.flags import column_table, format1_history
from sqlaudit.audits.flags.fitted import Fitted
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.results.findings import plain
from sqlaudit.rules import Rule
from sqlaudit.sources.source import Source

NO_FLAGS = {"flagged_cells": 0, "causes": 0, "suspects": 0}


def remember(
    source: Source, sample: pa.Table, scorer: Scorer, time: str | None, every: str | None
) -> dict[str, Any]:
    """JSON values."""
    history = History.of(source, sample, partial(_flagged, scorer), time, every)
    return {"profiles": column_table.describe(scorer.columns, sample), "history": history.saved()}


def judge(
    model: Fitted,
    source: Source,
    tallies: Mapping[str, dict[str, int]] | None,
    flagged_rows: int,
    tolerance: float | None,
    word: Callable[[dict[str, Any]], str],
    rules: Sequence[Rule] = (),
    key: Sequence[str] = (),
    repeats: int = 0,
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Each column's entries in the table `columns`, and the gate's part of the summary.

    `tallies` is None if the rows could not be scored. `repeats` counts those with a bad key.
    """
    scorer, saved = model.scorer, model.gate.get("history")
    batch = gate.Batch(
        History.load(saved) if saved else format1_history.rebuild(model, source), source
    )
    flags, figures = None, {}
    if tallies is not None and {*scorer.inputs} <= {*batch.sample.column_names}:
        causes = {name: tally["causes"] for name, tally in tallies.items()}
        mark = partial(_flagged, scorer)
        flags = gate.Flags(flagged_rows, causes, scorer.boundaries, mark, tolerance)
        figures = column_table.compare(scorer.columns, model.gate["profiles"], batch.sample)
    alerts, summary = gate.judge(batch, flags, rules, key, repeats)
    faults = {name: word(plain(alert)) for name, alert in alerts.items()}
    entries = {
        name: {
            **figures.get(name, {}),
            **(tallies or {}).get(name, NO_FLAGS),
            "fault": faults.get(name),
        }
        for name in [*batch.history.holds, *faults]
    }
    return entries, summary | {"faults": faults}


def _flagged(scorer: Scorer, sample: pa.Table) -> np.ndarray:
    return np.asarray(scorer.verdicts(sample.select(scorer.inputs))["flagged"])
