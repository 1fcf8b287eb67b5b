"""A history for a model of format 1, which kept only each column's levels and quantiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.batches.history import History
from sqlaudit.audits.batches.sampling import local_source
from sqlaudit.audits.flags.encoding import FIRST_LEVEL, OTHER, Column
from sqlaudit.audits.flags.fitted import Fitted
from sqlaudit.sources.source import Source

# Rows made up column by column say nothing of repeats, and their tails are too even.
_UNKNOWN = ["repeated_rows", "repeated_keys", "commonest", "spike", "magnitude", "p05", "p95"]


def rebuild(model: Fitted, batch: Source) -> History:
    """The history of a table made up to have the reference's columns."""
    columns, rows = model.scorer.columns, model.summary["sampled_rows"]
    made = {
        name: _modelled(columns[name])
        if name in columns and columns[name].kind in ("text", "number")
        else _unmodelled(usual, rows, dated=name not in columns)
        for name, usual in model.gate["profiles"].items()
    }
    sample = pa.table(made)
    flagged = np.arange(rows) < model.summary["alpha"] * rows
    history = History.of(local_source(batch, sample), sample, lambda _: flagged, time=False)
    history.unknown = _UNKNOWN
    history.holds |= {name: "nothing" for name, values in made.items() if values.type == pa.int8()}
    return history


def _modelled(column: Column) -> pa.Array:
    counts = column.counts.astype(int)
    values = np.repeat(np.array(column.levels, object), counts[FIRST_LEVEL:]).tolist()
    if counts[OTHER]:
        places = np.linspace(0, len(column.knots) - 1, counts[OTHER])
        between = np.interp(places, np.arange(len(column.knots)), column.knots)
        values += (between.round() if column.step == 1 else between).tolist()
    values += [None] * (counts.sum() - len(values))
    made = pa.array(values, pa.string() if column.kind == "text" else pa.float64())
    return made.cast(pa.bool_()) if {*column.levels} == {"true", "false"} else made


def _unmodelled(usual: Mapping[str, Any], rows: int, dated: bool) -> pa.Array:
    """Constant text, dates, or ones for a column of which only the NULLs are known."""
    null = np.arange(rows) < usual["null_share"] * rows
    if dated and usual["mode"]:
        return pa.array([usual["mode"]] * rows, mask=null)
    if dated and usual["median"] is not None:
        days = usual["median"] + np.linspace(-1, 1, rows) * usual["spread"]
        return pa.array(days.astype("M8[D]"), mask=null)
    return pa.array(np.ones(rows, np.int8), mask=null)
