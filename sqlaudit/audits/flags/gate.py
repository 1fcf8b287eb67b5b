"""A batch's columns against the reference's: faults that leave each row consistent with itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.columns import FIRST_LEVEL, OTHER, Column, read_text
from sqlaudit.audits.flags.levels import Batch
from sqlaudit.audits.flags.rows import Rows

COLUMNS = pa.schema(
    [
        ("column_name", pa.string()),
        ("fault", pa.string()),
        *((name, pa.int64()) for name in ("flagged_cells", "causes", "suspects")),
        *(
            (prefix + name, pa.float64())
            for name in ("null_share", "median", "spread")
            for prefix in ("", "reference_")
        ),
        ("new_share", pa.float64()),
        ("new_values", pa.string()),
        ("vanished_values", pa.string()),
    ]
)

_LEAST_ROWS = 30
_SPREAD_FACTOR = 10
_COMMON_SHARE = 0.05
_NULL_RISE = 0.25
_BY_CHANCE = 1e-4  # a small batch may lack a common value, but not against these odds
_LISTED = 5


@dataclass
class Profile:
    """The spread runs from the 10th to the 90th percentile. It leaves out spikes such as 0, or it
    would leap when their share crossed 90%."""

    null_share: float
    median: float | None = None
    spread: float | None = None

    @classmethod
    def of(cls, rows: Rows, name: str) -> "Profile":
        values, column = rows.values[name], rows.columns[name]
        profile = cls(float(np.isnan(values).mean()))
        finite = np.isfinite(values)
        if column.kind != "text" and finite.any():
            profile.median = float(np.median(values[finite]))
            body = values[finite & (rows.codes(name) == OTHER) if column.continuous else finite]
            if len(body) >= _LEAST_ROWS:
                profile.spread = float(np.ptp(np.quantile(body, [0.1, 0.9])))
        return profile


def compare(
    columns: Mapping[str, Column], references: Mapping[str, Profile], sample: Batch
) -> dict[str, dict[str, Any]]:
    """Each column's entries in `COLUMNS`, but for the counts of flags."""
    rows = Rows.read(columns, sample)
    compared = {}
    for name, column in columns.items():
        now, before, codes = Profile.of(rows, name), references[name], rows.codes(name)
        shares = column.counts / column.counts.sum()
        absent = np.bincount(codes, minlength=len(shares)) == 0
        gone = absent & (shares >= _COMMON_SHARE) & ((1 - shares) ** len(rows) < _BY_CHANCE)
        vanished = column.show(column.code_values[FIRST_LEVEL:][gone[FIRST_LEVEL:]]).to_pylist()
        entry = vars(now) | {f"reference_{key}": value for key, value in vars(before).items()}
        entry["vanished_values"] = ", ".join(vanished) or None
        if not column.continuous:
            new = read_text(sample[name]).filter(codes == OTHER).value_counts().to_pylist()
            new.sort(key=lambda value: (-value["counts"], value["values"]))
            entry["new_share"] = float(np.mean(codes == OTHER))
            entry["new_values"] = ", ".join(value["values"] for value in new[:_LISTED]) or None
        entry["fault"] = _fault(column, now, before, gone, vanished, len(rows))
        compared[name] = entry
    return compared


def blame(
    entries: Mapping[str, dict[str, Any]], boundaries: Mapping[str, list[str]], least: float
) -> None:
    """Name the columns behind a batch with too many flags, of those with `least` flagged cells.

    A column beside one that has a fault is excused, so the surest signs are looked for first. When
    two columns disagree in every row, the rows cannot say which changed, but its median can.
    """

    def unexplained() -> list[dict[str, Any]]:
        faulty = [name for name, entry in entries.items() if entry["fault"]]
        excused = {*faulty, *(other for name in faulty for other in boundaries[name])}
        return [e for n, e in entries.items() if n not in excused and e["flagged_cells"] >= least]

    def moved(entry: dict[str, Any]) -> float:
        if entry["median"] is None or not entry["reference_spread"]:
            return 0
        return abs(entry["median"] - entry["reference_median"]) / entry["reference_spread"]

    for entry in entries.values():
        if entry["causes"] >= least and entry.get("new_share", 0) >= _COMMON_SHARE:
            entry["fault"] = entry["fault"] or f"{entry['new_share']:.0%} of its values are new"
    involved = unexplained()
    furthest = max(map(moved, involved), default=0)
    for entry in involved:
        if moved(entry) > max(0.1, furthest / 2):
            entry["fault"] = (
                f"its median went from {entry['reference_median']:,.6g} to {entry['median']:,.6g}, "
                f"and {entry['flagged_cells']:,} of its cells are flagged"
            )
    for entry in unexplained():
        if entry["causes"] >= least:
            entry["fault"] = f"it is the cause in {entry['causes']:,} of the flagged rows"


def _fault(
    column: Column, now: Profile, before: Profile, gone: np.ndarray, vanished: list[str], rows: int
) -> str | None:
    if rows >= _LEAST_ROWS and now.null_share > before.null_share + _NULL_RISE:
        return f"its share of NULL rose from {before.null_share:.1%} to {now.null_share:.1%}"
    if column.continuous and now.spread is not None and before.spread:
        ratio = now.spread / before.spread
        if not 1 / _SPREAD_FACTOR < ratio < _SPREAD_FACTOR:
            return f"its spread went from {before.spread:,.4g} to {now.spread:,.4g}"
    if gone[OTHER]:
        kept = "NULL" if now.median is None else f"{now.median:,.6g}"
        return f"its numbers no longer vary (the typical one is {kept})"
    if vanished:
        share = column.counts[FIRST_LEVEL:][gone[FIRST_LEVEL:]].sum() / column.counts.sum()
        names = ", ".join(f"'{value}'" if column.kind == "text" else value for value in vanished)
        return f"no row has {names}, which held {share:.0%} of the reference"
    return None
