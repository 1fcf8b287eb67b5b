import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sqlaudit import AuditError
from sqlaudit.sources.frames import to_arrow

KEY = uuid.UUID(int=2**127 + 5)


@pytest.mark.parametrize(
    ("series", "expected", "kind"),
    [
        (pd.Series(["b", None, "a"], dtype="category"), ["b", None, "a"], "text"),
        (pd.Series([10, 2], dtype="category"), [10, 2], "integer"),
        (pd.cut(pd.Series([1, 7, 99]), [0, 5, 10]), ["(0, 5]", "(5, 10]", None], "text"),
        (pd.Series([2**62 + 1, None], dtype="Int64"), [2**62 + 1, None], "integer"),
        (pd.Series([2**64 - 1, 1], dtype="uint64"), [2**64 - 1, 1], "integer"),
        (pd.Series([2**64 - 1, None], dtype=object), [2**64 - 1, None], "integer"),
        (pd.Series([True, None], dtype="boolean"), [True, None], "boolean"),
        (pd.Series([1.5, np.nan, np.inf]), [1.5, None, np.inf], "number"),
        (pd.Series([1.5], dtype="float16"), [1.5], "number"),
        (pd.Series([None, "NULL", ""]), [None, "NULL", ""], "text"),
        (pd.Series([1, "a", None, 2.5, np.nan]), ["1", "a", None, "2.5", None], "text"),
        (pd.Series([1, 2.5, pd.NA], dtype=object), [1.0, 2.5, None], "number"),
        (pd.Series([Decimal("1.10"), None]), [Decimal("1.10"), None], "number"),
        (pd.Series([KEY, None]), [str(KEY), None], "text"),
        (pd.Series([None, None]), [None, None], "text"),
        (pd.Series(pd.period_range("2020-01", periods=1, freq="M")), ["2020-01"], "text"),
    ],
)
def test_pandas_columns_keep_their_values(db, read, series, expected, kind):
    frame = series.to_frame("x")
    assert read(frame).columns == {"x": expected}
    assert db._resolver.resolve(frame).kind("x") == kind


def test_only_a_named_index_is_data(read):
    frame = pd.DataFrame({"id": [7, 5, 6], "x": [1, 2, 3]})
    assert read(frame.iloc[[2, 0]]).columns == {"id": [6, 7], "x": [3, 1]}
    for indexed in (frame.set_index("id"), frame.set_index("id", drop=False)):
        assert read(indexed).columns == frame.to_dict("list")
    assert read(frame[["x"]].rename_axis("row")).columns["row"] == [0, 1, 2]


def test_column_names_become_distinct_text(read):
    frame = pd.DataFrame([range(6)], columns=["a", "a", "A", 0, "", ("x", "mean")])
    assert list(read(frame).columns) == ["a", "a_2", "A_3", "0", "column_5", "x_mean"]


def test_polars(read):
    columns = {
        "text": [None, "NULL", ""],
        "kind": ["b", "a", None],
        "level": ["low", "high", "low"],
        "id": [2**64 - 1, 1, None],
        "price": [Decimal("1.10"), None, Decimal("2.00")],
    }
    types = {"kind": pl.Categorical, "level": pl.Enum(["low", "high"]), "id": pl.UInt64}
    frame = pl.DataFrame(columns, schema_overrides=types)
    assert read(frame).columns == read(frame.lazy()).columns == columns


def test_an_arrow_stream_can_be_queried_twice(db):
    db.register("t", pa.table({"x": [1, 2]}).to_reader())
    assert [len(db.sql("FROM t")) for _ in range(2)] == [2, 2]


def test_an_arrow_backed_frame_is_not_copied():
    table = pa.table({"x": [1, None], "text": ["a", "b"]})
    converted = to_arrow(table.to_pandas(types_mapper=pd.ArrowDtype))
    for before, after in zip(table.columns, converted.columns, strict=True):
        assert after.chunk(0).buffers()[-1].address == before.chunk(0).buffers()[-1].address


@pytest.mark.parametrize("data", [pd.DataFrame(), pd.Series([1])])
def test_what_is_no_table_is_refused(read, data):
    with pytest.raises(AuditError):
        read(data)
