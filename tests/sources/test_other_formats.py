"""Workbooks, Parquet, JSON and globs."""

import json
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from sqlaudit import AuditError


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save


def test_a_sheet_keeps_its_values(read, workbook):
    columns = {
        "zip": ["01234", "99999"],
        "land": ["NA", "NULL"],
        "id": [123456789012345, None],
        "tiny": [1.234, 1.23456789012e-11],
        "ok": [True, False],
        "day": [date(2020, 1, 2), None],
        "at": [datetime(2020, 1, 2, 3, 4), datetime(2020, 1, 2)],
    }
    first, second = zip(*columns.values(), strict=True)
    assert (
        read(workbook(data=[["A title"], [], list(columns), first, [], second])).columns == columns
    )


@pytest.mark.parametrize(
    ("late", "ends"), [("many", ["0", "many"]), ("N/A", [0, None]), ("7", [0, 7])]
)
def test_a_late_text_cell_is_not_lost(read, workbook, late, ends):
    rows = [["id", "x"], *([at, at] for at in range(1500)), [1500, late]]
    values = read(workbook(data=rows)).columns["x"]
    assert [values[0], values[-1]] == ends and len(values) == 1501


def test_a_text_cell_costs_its_column_no_digits(read, workbook):
    rows = [[1.23456789012e-11, date(2020, 1, 2), time(3, 4)], ["?", "?", "?"]]
    assert read(workbook(data=[["x", "day", "at"], *rows])).columns == {
        "x": [1.23456789012e-11, None],
        "day": [date(2020, 1, 2), None],
        "at": ["03:04:00", "?"],
    }


def test_one_of_several_sheets_is_chosen_by_name_or_position(read, workbook):
    path = workbook(north=[["x"], [1]], south=[["x"], [2]])
    with pytest.raises(AuditError, match=r"'north' and 'south'.*--sheet"):
        read(path)
    assert read(path, sheet="South").columns == read(path, sheet=3).columns == {"x": [2]}
    with pytest.raises(AuditError, match="Did you mean 'south'"):
        read(path, sheet="soth")


def test_a_sheet_of_remarks_is_passed_over(read, workbook):
    found = read(workbook(about=[["Read me"]], data=[["a", "b"], [1, 2]]))
    assert found.columns == {"a": [1], "b": [2]} and "'data'" in found.notes


def test_parquet_keeps_its_types(read, tmp_path):
    columns = {"price": [Decimal("1.10")], "id": [2**64 - 1], "code": [" 007"], "no": ["NULL"]}
    table = pa.table(columns | {"id": pa.array(columns["id"], pa.uint64())})
    pq.write_table(table, tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").columns == columns


def test_a_uuid_in_parquet_keeps_its_value(read, tmp_path):
    key = uuid.UUID(int=2**127 + 5)
    duckdb.sql(f"SELECT '{key}'::UUID AS id").write_parquet(str(tmp_path / "t.parquet"))
    assert str(read(tmp_path / "t.parquet").columns["id"][0]) == str(key)


def test_parquet_is_scanned_in_place(db, tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "t.parquet")
    db.register("t", tmp_path / "t.parquet")
    assert db.sql("SELECT * FROM duckdb_tables()").empty


RECORDS = [
    {"id": 2**63 + 1, "zip": "01234", "day": "01-02-2020", "x": 1, "mixed": 1},
    {"id": 2, "zip": "", "day": "03-04-2020", "x": 1.7, "mixed": "a", "late": "ñ"},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", json.dumps(RECORDS, indent=1, ensure_ascii=False).encode("utf-8-sig")),
        ("t.jsonl", "\r\n".join(map(json.dumps, RECORDS))),
    ],
    ids=["json", "lines"],
)
def test_json(read, name, content):
    assert read(content, name).columns == {
        "id": [2**63 + 1, 2],
        "zip": ["01234", ""],
        "day": ["01-02-2020", "03-04-2020"],
        "x": [1, 1.7],
        "mixed": ["1", "a"],
        "late": [None, "ñ"],
    }


def test_dates_in_json_are_read_like_those_in_a_csv(read):
    found = read('[{"value": "2020-01-02T03:04:05.000", "day": "01/02/2020"}]', "t.json")
    assert found.columns == {"value": [datetime(2020, 1, 2, 3, 4, 5)], "day": ["01/02/2020"]}
    assert "--day-first" in found.notes


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '{"x": {"0": 1, "1": 2}}', "orient='records'"),
        ("t.json", '[{"x": 1}, {"x"', "t.json must be a JSON list"),
        ("t.parquet", "x\n1\n", "t.parquet as Parquet"),
        ("t.xlsx", "x\n1\n", "t.xlsx as a workbook"),
        ("t.csv.gz", "x\n1\n", "Cannot read t.csv.gz"),
    ],
)
def test_a_file_that_is_not_what_it_says_is_refused(read, name, content, message):
    with pytest.raises(AuditError, match=message):
        read(content, name)


def test_a_glob_is_stacked_by_name_and_typed_as_one(read, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,10\n")
    (tmp_path / "2.csv").write_text("b;a;c\n007;1.5;x\n")
    found = read(tmp_path / "*.csv")
    assert found.columns == {"a": [1.0, 1.5], "b": ["10", "007"], "c": [None, "x"]}
    assert "lack c" in found.notes


def test_a_parquet_glob_or_folder_widens_its_types(read, tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"x": [1.7]}), tmp_path / "2.parquet")
    assert read(tmp_path / "*.parquet").columns == read(tmp_path).columns == {"x": [1, 1.7]}


def test_any_path_is_read(read, tmp_path):
    folder = tmp_path / 'Ana\'s "größe" [1] (copy)'
    folder.mkdir()
    pq.write_table(pa.table({"x": [1]}), folder / "a b.parquet")
    (folder / "a b.csv").write_text("x\n1\n")
    assert read(folder / "a b.parquet").columns == read(folder / "a b.csv").columns == {"x": [1]}


def test_european_text_in_a_sheet_settles_other_text_but_no_true_number(read, workbook):
    path = workbook(data=[["a", "b", "c"], ["1.065,68", "3.117", 3.117], [2.5, "12", 2.0]])
    expected = {"a": [1065.68, 2.5], "b": [3117, 12], "c": [3.117, 2]}
    assert read(path).columns == read(path, decimal=",").columns == expected


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_a_sheet_reads_as_it_is_shown(read, tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["region", "took", "at", "day"])
    book.active.append(["north", timedelta(hours=26), time(3, 4), date(2020, 1, 2)])
    book.active.append([None, timedelta(minutes=5), time(0, 0), date(2020, 1, 3)])
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    found = read(tmp_path / "t.xlsx")
    assert "Merged" in found.notes and "formulas" not in found.notes
    assert found.columns == {
        "region": ["north", "north"],
        "took": ["26:00:00", "00:05:00"],
        "at": ["03:04:00", "00:00:00"],
        "day": [date(2020, 1, 2), date(2020, 1, 3)],
    }


def test_formulas_without_a_value_are_noted(read, workbook):
    assert "never calculated" in read(workbook(data=[["a", "b"], [1, "=A2+1"]])).notes


def test_a_sheet_of_one_row_of_numbers_has_one_row(read, workbook):
    assert list(read(workbook(data=[[1, 2, 3, 4, 5]])).columns.values()) == [
        [1],
        [2],
        [3],
        [4],
        [5],
    ]


def test_the_padding_of_an_old_workbook_is_no_part_of_a_name(read, tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for at, cell in enumerate(["a\0\0", "b\0", 1, "x\0"]):
        sheet.write(*divmod(at, 2), cell)
    book.save(tmp_path / "t.xls")
    assert read(tmp_path / "t.xls").columns == {"a": [1], "b": ["x"]}
