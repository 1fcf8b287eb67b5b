"""A batch's columns against the reference's: faults that leave each row consistent with itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import FIRST_LEVEL, OTHER, Column, read_days, read_text
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.rules.values import Batch
from sqlaudit.sources.source import Source, kind_of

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

Fault: TypeAlias = dict[str, Any]
"""Its `kind`, and the figures of that kind."""

_NO_FLAGS = {"flagged_cells": 0, "causes": 0, "suspects": 0}
_LEAST_ROWS = 30
_SPREAD_FACTOR = 10
_COMMON_SHARE = 0.05
_RISE = 0.25  # in the share of NULL, or of one ordinary number
_SWING = 0.5  # in the share of a category
_BY_CHANCE = 1e-4  # a small batch may lack a common value, but not against these odds
_BEYOND_SHARE, _BEYOND_ROWS = 0.01, 5
_DECADE = 3653  # days
_LISTED = 5


@dataclass
class _Usual:
    """The spread runs from the 10th to the 90th percentile. It leaves out spikes such as 0, or it
    would leap when their share crossed 90%."""

    null_share: float
    median: float | None = None
    spread: float | None = None
    mode: str | None = None  # the commonest value that is no level, and its share
    mode_share: float = 0.0

    @classmethod
    def of(cls, rows: Rows, name: str) -> "_Usual":
        values, column = rows.values[name], rows.columns[name]
        profile = cls(float(np.isnan(values).mean()))
        finite = np.isfinite(values)
        if column.kind != "text" and finite.any():
            profile.median = float(np.median(values[finite]))
            body = values[finite & (rows.codes(name) == OTHER) if column.continuous else finite]
            if len(body) >= _LEAST_ROWS:
                profile.spread = float(np.ptp(np.quantile(body, [0.1, 0.9])))
                distinct, counts = np.unique(body, return_counts=True)
                profile.mode = column.show(distinct[[counts.argmax()]])[0].as_py()
                profile.mode_share = float(counts.max() / len(values))
        return profile

    @classmethod
    def of_unmodelled(cls, values: pa.ChunkedArray) -> "_Usual":
        """Of a column that no judge reads: its NULLs, its days, and its value if constant text."""
        text = read_text(values)
        profile = cls(text.null_count / max(len(text), 1))
        if kind_of(values.type) in ("text", "boolean") and len(only := text.unique()) == 1:
            profile.mode = only[0].as_py()
        if kind_of(values.type) == "date" and len(days := _days(values)):
            profile.median, profile.spread = float(np.median(days)), float(np.ptp(days))
        return profile


def remember(source: Source, sample: pa.Table, rows: Rows) -> dict[str, Any]:
    """What a model keeps of its reference, as JSON data. `rows` are the sample's modelled part."""
    usual = {
        name: _Usual.of(rows, name) if name in rows.columns else _Usual.of_unmodelled(sample[name])
        for name in sample.column_names
    }
    return {"profiles": {name: vars(column) for name, column in usual.items()}}


def watched(reference: Mapping[str, Any]) -> list[str]:
    return list(reference["profiles"])


def describe(rows: Rows, name: str) -> dict[str, Any]:
    """A column's entries in `COLUMNS`, where there is no reference."""
    return vars(_Usual.of(rows, name))


def judge(
    reference: Mapping[str, Any],
    source: Source,
    scorer: Scorer,
    sample: pa.Table,
    tallies: Mapping[str, dict[str, int]],
    flagged_rows: int,
    tolerance: float | None,
    alpha: float,
    word: Callable[[Fault], str],
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Each column's entries in `COLUMNS`, and the gate's part of the summary."""
    tolerance = min(10 * alpha, (1 + alpha) / 2) if tolerance is None else tolerance
    usual = {name: _Usual(**column) for name, column in reference["profiles"].items()}
    entries = _compare(scorer.columns, usual, sample)
    entries = {name: entry | tallies.get(name, _NO_FLAGS) for name, entry in entries.items()}
    if too_many := flagged_rows / source.rows > tolerance:
        _blame(entries, scorer.boundaries, flagged_rows / 5)
    faults = {name: word(entry["fault"]) for name, entry in entries.items() if entry["fault"]}
    entries = {name: entry | {"fault": faults.get(name)} for name, entry in entries.items()}
    return entries, {"tolerance": tolerance, "faults": faults, "passed": not (too_many or faults)}


def _compare(
    columns: Mapping[str, Column], references: Mapping[str, _Usual], sample: Batch
) -> dict[str, dict[str, Any]]:
    """Each column's entries in `COLUMNS`, but for the counts of flags."""
    rows = Rows.read(columns, sample)
    compared = {}
    for name, column in columns.items():
        now, before, codes = _Usual.of(rows, name), references[name], rows.codes(name)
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
        entry["fault"] = (
            _null_fault(now, before, len(rows))
            or _fault(column, now, before, gone, vanished)
            or _swing(column, shares, codes)
            or _beyond_limits(rows, name)
        )
        compared[name] = entry
    for name, before in references.items():
        if name in columns:
            continue
        if name not in sample.column_names:
            compared[name] = {"fault": {"kind": "missing"}}
        else:
            now = _Usual.of_unmodelled(sample[name])
            fault = _null_fault(now, before, len(rows)) or _unmodelled_fault(sample[name], before)
            nulls = {"null_share": now.null_share, "reference_null_share": before.null_share}
            compared[name] = {"fault": fault, **nulls}
    return compared


def _blame(
    entries: Mapping[str, dict[str, Any]], boundaries: Mapping[str, list[str]], least: float
) -> None:
    """Name the columns behind a batch with too many flags, of those with `least` flagged cells.

    A column beside one that has a fault is excused, so the surest signs are looked for first. When
    two columns disagree in every row, the rows cannot say which changed, but its median can.
    """

    def unexplained() -> list[dict[str, Any]]:
        faulty = [name for name, entry in entries.items() if entry["fault"]]
        excused = {*faulty, *(other for name in faulty for other in boundaries.get(name, ()))}
        return [e for n, e in entries.items() if n not in excused and e["flagged_cells"] >= least]

    def moved(entry: dict[str, Any]) -> float:
        if entry["median"] is None or not entry["reference_spread"]:
            return 0
        return abs(entry["median"] - entry["reference_median"]) / entry["reference_spread"]

    for entry in entries.values():
        if entry["causes"] >= least and entry.get("new_share", 0) >= _COMMON_SHARE:
            entry["fault"] = entry["fault"] or {"kind": "new", "now": entry["new_share"]}
    most = max((entry["flagged_cells"] for entry in unexplained()), default=0)
    involved = [entry for entry in unexplained() if entry["flagged_cells"] >= 0.75 * most]
    furthest = max(map(moved, involved), default=0)
    for entry in involved:
        if moved(entry) > max(0.1, furthest / 2):
            entry["fault"] = {**entry, "kind": "median"}
    for entry in unexplained():
        if entry["causes"] >= least:
            entry["fault"] = {"kind": "cause", "now": entry["causes"]}


def _unmodelled_fault(values: pa.ChunkedArray, before: _Usual) -> Fault | None:
    if before.median is not None:  # dates move on, but not to 1970
        far = np.abs(_days(values) - before.median) > _DECADE + (before.spread or 0)
        if far.sum() >= _COMMON_SHARE * len(values):
            return {"kind": "dates", "now": far.sum() / len(values)}
    # A constant with digits in it is likely a date or a batch's number, meant to change.
    steady = before.mode and not any(letter.isdigit() for letter in before.mode)
    if steady and before.mode not in read_text(values).unique().to_pylist():
        return {"kind": "vanished", "values": [before.mode], "before": 1}
    return None


def _days(values: pa.ChunkedArray) -> np.ndarray:
    days = read_days(values)
    return days[~np.isnan(days)]


def _null_fault(now: _Usual, before: _Usual, rows: int) -> Fault | None:
    rise = _RISE if before.null_share else _COMMON_SHARE
    if rows >= _LEAST_ROWS and now.null_share > before.null_share + max(rise, 4 / rows):
        return {"kind": "nulls", "before": before.null_share, "now": now.null_share}
    return None


def _beyond_limits(rows: Rows, name: str) -> Fault | None:
    """Negative prices, or amounts in cents, are too plain a fault for the tolerance to cover."""
    column, values = rows.columns[name], rows.values[name]
    beyond = np.count_nonzero(~np.isnan(values[rows.strays(name)]))
    if not column.continuous or beyond < max(_BEYOND_SHARE * len(rows), _BEYOND_ROWS):
        return None
    return {"kind": "far", "now": beyond / len(rows)}


def _swing(column: Column, shares: np.ndarray, codes: np.ndarray) -> Fault | None:
    now = np.bincount(codes, minlength=len(shares)) / max(len(codes), 1)
    rises = (now - shares)[FIRST_LEVEL:]
    if len(codes) < _LEAST_ROWS or rises.max(initial=0) <= _SWING:
        return None
    code = FIRST_LEVEL + rises.argmax()
    value = column.show(column.code_values[[code]])[0].as_py()
    return {"kind": "share", "value": value, "before": shares[code], "now": now[code]}


def _fault(
    column: Column, now: _Usual, before: _Usual, gone: np.ndarray, vanished: list[str]
) -> Fault | None:
    if column.continuous and before.mode and now.mode_share > before.mode_share + _RISE:
        return {"kind": "mode", "value": now.mode, "now": now.mode_share}
    if column.continuous and now.spread is not None and before.spread:
        ratio = now.spread / before.spread
        if not 1 / _SPREAD_FACTOR < ratio < _SPREAD_FACTOR:
            return {"kind": "spread", "before": before.spread, "now": now.spread}
    if gone[OTHER]:
        return {"kind": "constant"}
    if vanished:
        share = column.counts[FIRST_LEVEL:][gone[FIRST_LEVEL:]].sum() / column.counts.sum()
        return {"kind": "vanished", "values": vanished, "before": share}
    return None
