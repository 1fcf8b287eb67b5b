"""The type and the values that a column of text gets."""

import math
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from sqlaudit import AuditError

SAME = object()


def column(values, separator=","):
    return "".join(f'{at}{separator}"{value}"\n' for at, value in [("id", "x"), *enumerate(values)])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1", "-20", "+3"], [1, -20, 3]),
        (["1", "2.5", ".5", "1e3"], [1.0, 2.5, 0.5, 1000.0]),
        (["01234", "56789"], SAME),
        (["+4930123456", "+4930123457"], SAME),
        (["0x1F", "1_000"], SAME),
        (["F", "T"], SAME),
        (["yes", "no"], SAME),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["1", "NA", "N/A", "null", "?", "", " ", "#DIV/0!"], [1, *[None] * 7]),
        (["NA", "ZA", "null", "?"], SAME),
        (["None", "1", "2"], SAME),
        (["1.5", "inf", "-Infinity"], [1.5, math.inf, -math.inf]),
        (["1,234.50", "7", "-1,000,000.25"], [1234.5, 7.0, -1000000.25]),
        (["1,234", "12", "1,234,567"], [1234, 12, 1234567]),
        (["1,234", "12"], [1234, 12]),
        (["1.234", "12"], [1.234, 12.0]),
        (["1.234,5", "1.234", "0,125"], [1234.5, 1234.0, 0.125]),
        (["1\u00a0234,5", "2"], [1234.5, 2.0]),
        (["1,5", "2.5"], SAME),
        (["12%", "7.5 %", "NA"], [12.0, 7.5, None]),
        (["$40", "-$1,200", "$-3"], [40, -1200, -3]),
        (["3,50 €", "4 €"], [3.5, 4.0]),
        (["\u22127", "(1,200.50)", "2.25-", "4"], [-7.0, -1200.5, -2.25, 4.0]),
        (["\u22127", "4"], [-7, 4]),
        (["($1,200.50)", "$3"], [-1200.5, 3.0]),
        (["1", "2-", "(3)"], SAME),
        (["$40", "€40"], SAME),
        (["12%", "0.12"], SAME),
        (["$", "1", "2"], SAME),
        ([" 1 ", "2\u00a0"], [1, 2]),
        ([" a ", "Logron\u0303o"], ["a", "Logroño"]),
        (["9007199254740993", "-9223372036854775808"], [2**53 + 1, -(2**63)]),
        (["9007199254740993", "NaN"], [2**53 + 1, None]),
        (["18446744073709551615", "1"], [2**64 - 1, 1]),
        (["18446744073709551616", "1"], SAME),
        (["2020-01-02", "2020/3/4", "NA"], [date(2020, 1, 2), date(2020, 3, 4), None]),
        (["2020-02-30", "2020-01-02"], SAME),
        (["2020-01-02", "2020-01-02T03:04"], [datetime(2020, 1, 2), datetime(2020, 1, 2, 3, 4)]),
        (["2020-01-02 03:00:00+02:00"], [datetime(2020, 1, 2, 1, tzinfo=UTC)]),
        (["01/02/2020", "13/02/2020"], [date(2020, 2, 1), date(2020, 2, 13)]),
        (["1/2/2020", "2/13/2020"], [date(2020, 1, 2), date(2020, 2, 13)]),
        (["01.02.2020", "13.02.2020"], [date(2020, 2, 1), date(2020, 2, 13)]),
        (["2/13/2020 1:05 PM"], [datetime(2020, 2, 13, 13, 5)]),
        (["1 Feb 2020", "March 4, 2020"], [date(2020, 2, 1), date(2020, 3, 4)]),
        (["13/02/2020", "02/13/2020"], SAME),
        (["13/02/50", "14/02/50"], SAME),
    ],
)
def test_a_column_is_typed_only_where_all_values_agree(read, written, expected):
    expected = written if expected is SAME else expected
    found = read(column(written)).columns["x"]
    assert found == expected
    assert list(map(type, found)) == list(map(type, expected))


@pytest.mark.parametrize(("last", "first"), [(1.7, 0.0), ("007", "0"), ("many", "0")])
def test_the_last_of_many_rows_decides_too(read, last, first):
    values = read(column([*range(30_000), last])).columns["x"]
    assert (values[0], values[-1], len(values)) == (first, last, 30_001)


def test_day_and_month_are_never_guessed(read):
    content = column(["01/02/2020", "03/04/2020"])
    unsettled = read(content)
    assert unsettled.columns["x"] == ["01/02/2020", "03/04/2020"]
    assert "x is kept as text" in unsettled.notes and "--day-first" in unsettled.notes
    assert read(content, day_first=True).columns["x"][0] == date(2020, 2, 1)
    assert read(content, day_first=False).columns["x"][0] == date(2020, 1, 2)


def test_the_decimal_mark_comes_from_other_columns_or_the_option(read):
    assert read("a;b\n1,234;0,5\n").columns["a"] == [1.234]
    assert read("a;b\n1.234;0,5\n").columns["a"] == [1234]
    assert read("a;b\n1,234;0.5\n").columns["a"] == [1234]
    quoted = read('a,b\n3.125,"1,2"\n')
    assert quoted.columns["a"] == [3.125] and "b holds '1,2'" in quoted.notes
    assert "a holds '12.500'" in read("a;b\n12.500;5\n").notes
    unsettled = read("a;b\n1,234;5\n")
    assert unsettled.columns["a"] == ["1,234"] and "--decimal" in unsettled.notes
    assert read("a;b\n1,234;5\n", decimal=",").columns["a"] == [1.234]
    assert read("a;b\n1,234;5\n", decimal=".").columns["a"] == [1234]


def test_null_its_name_and_empty_text_differ(read):
    assert read('id,x\n1,\n2,NULL\n3,""\n4,a\n').columns["x"] == [None, "NULL", "", "a"]


def test_where_every_field_is_quoted_an_empty_one_is_null(read):
    assert read(column(["a", ""])).columns["x"] == ["a", None]


@pytest.mark.parametrize(
    ("written", "said"),
    [(["1", "2", "about 3"], "'about 3'"), (["a", "Total"], "'Total'"), (["5%"], "percent")],
)
def test_what_a_reader_would_not_expect_is_noted(read, written, said):
    assert said in read(column(written)).notes


@pytest.mark.parametrize("zero", [".0", ",00"])
def test_long_ids_stay_exact_beside_one_written_as_a_float(read, zero):
    ids = [2**53 + 1, 2**53, 2**53 + 3, 7]
    found = read(column([ids[0], ids[1], f"{ids[2]}{zero}", f"7{zero}"], ";"))
    assert (found.columns["x"], found.types["x"], found.notes) == (ids, "int64", "")


@pytest.mark.parametrize(
    "written", [["3.1", "3.10", "3.2"], ["12E3", "4", "5"], ["9007199254740993", "0.5"]]
)
def test_a_code_that_reads_as_a_number_is_noted_and_types_keeps_it(read, written):
    assert "--types x=text" in read(column(written)).notes
    declared = read(column(written), types={"X": "text"})
    assert (declared.columns["x"], declared.notes) == (written, "")
    assert not read(column(written), types={"x": "number"}).notes


def test_prices_are_not_taken_for_codes(read):
    assert not read(column(["3.10", "3.25", "4.00", "4"])).notes


def test_types_converts_a_column_or_names_the_value_that_does_not_fit(db, read):
    assert read(column(["007", "NA"]), types={"x": "number"}).columns["x"] == [7, None]
    assert read(column(["yes", "no"]), types={"x": "boolean"}).columns["x"] == [True, False]
    assert read(pa.table({"x": [7]}), types={"x": "text"}).columns == {"x": ["7"]}
    assert "'y'" in read(column([1]), types={"y": "text"}).notes
    with pytest.raises(AuditError, match="many"):
        read(column([1, "many"]), types={"x": "number"})
    with pytest.raises(AuditError, match="Did you mean 'sku'"):
        db.register("t", pa.table({"sku": [7]}), types={"skus": "text"})


def test_a_european_number_settles_the_other_columns_of_a_csv(read):
    found = read('a,b\n"1.065,68",3.117\n')
    assert found.columns == {"a": [1065.68], "b": [3117]} and "'3.117'" in found.notes


def test_numbers_beside_a_stray_word_lose_only_their_marks(read):
    written = ["1.234,5 €"] * 20 + ["N/A", "approx. 1,5"]
    assert read(column(written, ";")).columns["x"] == ["1234.5"] * 20 + [None, "approx. 1,5"]


def test_a_column_declared_as_text_is_audited_as_text(db):
    db.register("t", pa.table({"x": [*map(str, range(99)), "A7"]}), types={"x": "text"})
    assert db.count("t", {"x": "A7"}) == 1
