"""Findings made by hand, to test saving apart from any audit."""

import datetime
from decimal import Decimal

import pyarrow as pa

from sqlaudit import Result
from sqlaudit.results.findings import Findings

TEXTS = ["O'Brien", "a\\b", "x'; DROP TABLE t; --", "", None, "NULL", 'a"b,\nc', "größe 🙂 %s ${x}"]


def every_type():
    def padded(type_, *values):
        return pa.array([*values, *[None] * (len(TEXTS) - len(values))], type_)

    moment = datetime.datetime(2024, 2, 29, 23, 59, 58, 123456)
    return pa.table(
        {
            "Text": TEXTS,
            "order": padded(pa.int64(), 2**63 - 1, -(2**63) + 1, 0),
            "a b": padded(pa.int8(), 3, -3),
            "a.b": padded(pa.uint64(), 2**64 - 1),
            'a"b': padded(pa.float64(), 0.1 + 0.2, 1e-300, float("inf"), float("-inf"), 3.0),
            "50%": padded(pa.float32(), 0.1),
            "größe": padded(pa.decimal128(30, 4), Decimal("12345678901234567890.1234")),
            "x" * 80 + "1": padded(pa.bool_(), True, False),
            "x" * 80 + "2": padded(pa.date32(), moment.date()),
            "sqlaudit_position": padded(pa.timestamp("us"), moment),
            "zoned": padded(pa.timestamp("us", "UTC"), moment),
            "time": padded(pa.time64("us"), moment.time()),
            "list": padded(pa.list_(pa.string()), ["a", None], []),
            "bytes": padded(pa.binary(), b"\x00\xff"),
            "nothing": padded(pa.null()),
            "kinds": pa.array(TEXTS).dictionary_encode(),
        }
    )


def result(db, mark=1, **tables):
    """A result whose summary and every table hold `mark`."""
    tables = tables or {name: pa.table({"mark": [mark] * 3}) for name in ("groups", "leads")}
    summary = {"table": "t", "mark": mark, "passed": False, "notes": TEXTS}
    return Result(Findings("groups", summary, tables, ["SELECT 'é\\'"]), db._workspace)


def marks(loaded):
    """One value if the result is whole."""
    found = {mark for name in loaded.tables for mark in loaded[name]["mark"]}
    return found | {loaded.summary["mark"]}
