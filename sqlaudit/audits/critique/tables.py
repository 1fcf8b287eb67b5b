"""The tables of evidence behind a verdict."""

import numpy as np
import pyarrow as pa

from sqlaudit.audits.critique.adjustment import Adjustment
from sqlaudit.audits.critique.comparison import Comparison
from sqlaudit.audits.critique.finding import Checked
from sqlaudit.stats.ties import TIE

_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
_PAIR = {"higher": _TEXT, "lower": _TEXT}
_VALUES = {"higher_value": _NUMBER, "lower_value": _NUMBER}
_SEGMENT = {"pattern": _TEXT, "condition": _TEXT, "description": _TEXT, "size": _NUMBER}
_SIZES = {"higher_size": _NUMBER, "lower_size": _NUMBER}

SCHEMAS = {
    "adjustments": {"attribute": _TEXT, "gap": _NUMBER, "reverses": _FLAG, "effect": _TEXT}
    | dict.fromkeys(["low", "high", "from_mix"], _NUMBER)
    | _PAIR
    | _VALUES
    | {"coverage": _NUMBER, "variance_share": _NUMBER, "restates": _FLAG, "query": _TEXT},
    "strata": {"attribute": _TEXT} | _SEGMENT | _PAIR | _VALUES | _SIZES | {"exception": _FLAG},
    "extremes": _PAIR | {"side": _TEXT, "value": _NUMBER, "record": _TEXT},
    "drivers": _SEGMENT
    | {"contribution": _NUMBER, "share": _NUMBER, "query": _TEXT}
    | {"by_rate": _NUMBER, "by_size": _NUMBER, **_PAIR, **_VALUES, **_SIZES},
}


def evidence_tables(judged: dict[Comparison, Checked]) -> dict[str, pa.Table]:
    tables: dict[str, list[dict]] = {name: [] for name in SCHEMAS}
    for pair, findings in judged.items():
        labels = {"higher": pair.groups[0].label, "lower": pair.groups[1].label}
        for given in [_held_fixed(pair), *(found.tables for found in findings.values() if found)]:
            for name, rows in given.items():
                tables[name] += [labels | row for row in rows]
    return {name: pa.Table.from_pylist(tables[name], pa.schema(SCHEMAS[name])) for name in tables}


def checks_table(summary: dict) -> pa.Table:
    schema = pa.schema(dict.fromkeys(["check", "outcome", "query"], _TEXT))
    return pa.Table.from_pylist(summary["checks"], schema)


def _held_fixed(pair: Comparison) -> dict[str, list[dict]]:
    """The attributes that leave least of the gap come first. Those that matter show strata."""

    def least_left(adjustment: Adjustment) -> tuple:
        left = adjustment.gap.value * np.sign(pair.gap.value) if adjustment.comparable else np.inf
        return not adjustment.shifts, np.float32(left), adjustment.name

    adjustments, strata = [], []
    for adjustment in sorted(pair.adjustments, key=least_left):
        row = _adjustment(adjustment)
        if adjustment.shifts or adjustment.exceptions.any() or adjustment.by_user:
            row["query"] = pair.evidence.strata(pair.case.sets[adjustment.name][1])
            strata += _strata(pair, adjustment)
        adjustments += [] if pair.is_total else [row]
    return {"adjustments": adjustments, "strata": strata}


def _adjustment(adjustment: Adjustment) -> dict:
    row = {name: getattr(adjustment, name) for name in ("effect", "coverage")}
    row |= {"attribute": adjustment.name, "reverses": False}
    if not adjustment.comparable:
        return row
    gap = adjustment.gap
    return row | {
        "gap": gap.value,
        "reverses": adjustment.shifts and adjustment.share_left < -TIE,
        "low": gap.low,
        "high": gap.high,
        "from_mix": adjustment.raw.value - gap.value,
        **dict(zip(_VALUES, adjustment.values, strict=True)),
        "variance_share": adjustment.variance_share,
        "restates": adjustment.restates,
    }


def _strata(pair: Comparison, adjustment: Adjustment) -> list[dict]:
    every = adjustment.every
    values = [pa.array(every.value[:, i], mask=every.base[:, i] <= 0) for i in (0, 1)]
    columns = {
        "attribute": [adjustment.name] * len(every.size),
        **pair.case.written(pair.case.attributes).spell(every.patterns, pair.evidence.among),
        "size": every.size.sum(axis=1),
        **dict(zip([*_VALUES, *_SIZES], [*values, *every.size.T], strict=True)),
        "exception": adjustment.exceptions,
    }
    return pa.table(columns).to_pylist()
