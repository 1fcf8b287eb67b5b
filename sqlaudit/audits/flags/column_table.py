"""The table `columns`: each column of a batch beside the reference's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import FIRST_LEVEL, OTHER, Column, read_text

_FIGURES = ("null_share", "median", "spread")
COLUMNS = pa.schema(
    [
        ("column_name", pa.string()),
        ("fault", pa.string()),
        *((name, pa.int64()) for name in ("flagged_cells", "causes", "suspects")),
        *((prefix + name, pa.float64()) for name in _FIGURES for prefix in ("", "reference_")),
        ("new_share", pa.float64()),
        ("new_values", pa.string()),
        ("vanished_values", pa.string()),
    ]
)

_COMMON_SHARE = 0.05
_BY_CHANCE = 1e-4  # a small batch may lack a common value, but not against these odds
_LISTED = 5


def describe(columns: Mapping[str, Column], sample: pa.Table) -> dict[str, dict[str, Any]]:
    """The spread runs from the 10th to the 90th percentile. It leaves out spikes such as 0, or it
    would leap when their share crossed 90%."""
    figures = {n: {"null_share": sample[n].null_count / len(sample)} for n in sample.column_names}
    rows = Rows.read(columns, sample)
    for name, column in columns.items():
        values, finite = rows.values[name], np.isfinite(rows.values[name])
        figures[name]["null_share"] = float(np.isnan(values).mean())
        if column.kind != "text" and finite.any():
            figures[name]["median"] = float(np.median(values[finite]))
            if len(
                body := values[
                    finite & (rows.codes(name) == OTHER) if column.continuous else finite
                ]
            ):
                figures[name]["spread"] = float(np.ptp(np.quantile(body, [0.1, 0.9])))
    return figures


def compare(
    columns: Mapping[str, Column], reference: Mapping[str, Mapping[str, Any]], sample: pa.Table
) -> dict[str, dict[str, Any]]:
    """`reference` is what `describe` gave for it."""
    entries = describe(columns, sample)
    for name, entry in entries.items():
        entry |= {f"reference_{figure}": reference.get(name, {}).get(figure) for figure in _FIGURES}
    for name, column in columns.items():
        codes, shares = column.codes(column.read(sample)), column.counts / column.counts.sum()
        absent = np.bincount(codes, minlength=len(shares)) == 0
        gone = absent & (shares >= _COMMON_SHARE) & ((1 - shares) ** len(sample) < _BY_CHANCE)
        vanished = column.show(column.code_values[FIRST_LEVEL:][gone[FIRST_LEVEL:]]).to_pylist()
        entries[name]["vanished_values"] = ", ".join(vanished) or None
        if not column.continuous:
            new = read_text(sample[name]).filter(codes == OTHER).value_counts().to_pylist()
            new.sort(key=lambda value: (-value["counts"], value["values"]))
            entries[name]["new_share"] = float(np.mean(codes == OTHER))
            entries[name]["new_values"] = ", ".join(x["values"] for x in new[:_LISTED]) or None
    return entries
