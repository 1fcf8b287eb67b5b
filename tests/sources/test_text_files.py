"""Finding the table in a text file."""

import gzip
import subprocess
import sys
import tempfile

import pytest

from sqlaudit import AuditError

CLEAN = "city,size,share\nLogroño,3,1.5\n#1 Köln,20,2.25\n"
COLUMNS = {"city": ["Logroño", "#1 Köln"], "size": [3, 20], "share": [1.5, 2.25]}

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("#1 Köln", '"#1 Köln"').replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Cities\n" + CLEAN,
    "title with a comma": "Cities, 2024\n\n" + CLEAN.replace(",", ";"),
    "padded title": "Cities,,\n,,\n" + CLEAN,
    "export details": "Exported by,Ana\nOn,Monday\n\n" + CLEAN,
    "groups above the names": "Place,,Figures\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty columns below the header": CLEAN.replace("5\n", "5,\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(read, form):
    assert read(FORMS[form]).columns == COLUMNS


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode("cp1252")), "t.CSV.gz").columns == COLUMNS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_long_file_keeps_its_order_and_a_late_accent(read, encoding):
    rows = "".join(f"{at},{'plain' * 8}\n" for at in range(40_000))
    found = read(f"id,city\n{rows}40000,Logroño €\n".encode(encoding)).columns
    assert found["id"] == list(range(40_001))
    assert found["city"][-1] == "Logroño €"


@pytest.mark.parametrize("text", ["Ã©Ã¨ Â½", "筋博铲苍", "👨‍💻 ✅ ℃ № ±§¶", "é"])
def test_utf8_is_never_taken_for_another_encoding(read, text):
    assert read(f"id,x\n1,{text}\n").columns["x"] == [text]


def test_another_encoding_is_named(read):
    content = "id,x\n1,あ、い\n".encode("shift_jis")
    assert read(content, encoding="shift_jis").columns["x"] == ["あ、い"]
    for encoding in (None, "utf-8", "no-such"):
        with pytest.raises(AuditError, match="--encoding"):
            read(content, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,a\n2,b\n", {"column_1": [1, 2], "column_2": ["a", "b"]}),
        ("F,U\nM,U\nF,R\n", {"column_1": ["F", "M", "F"], "column_2": ["U", "U", "R"]}),
        (
            "1,,\n2,3,4\n5,6,7\n",
            {"column_1": [1, 2, 5], "column_2": [None, 3, 6], "column_3": [None, 4, 7]},
        ),
        ("a,A,,a_2\n1,2,3,4\n", {"a": [1], "A_3": [2], "column_3": [3], "a_2": [4]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("0,1,2\n5,6,7\n", {"0": [5], "1": [6], "2": [7]}),
        ("land,2019,2020\nES,5,6\n", {"land": ["ES"], "2019": [5], "2020": [6]}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ("name\n" + "Ana Ruiz\n" * 30, {"name": ["Ana Ruiz"] * 30}),
        ('a,b\n1,"say \\"hi\\", go"\n', {"a": [1], "b": ['say "hi", go']}),
        ('a\tb\n1\t"Hi" she said\n2\t"open\n', {"a": [1, 2], "b": ['"Hi" she said', '"open']}),
        ("a,b\n", {"a": [], "b": []}),
        ("city\nNew York\nSan Jose\nRome\n", {"city": ["New York", "San Jose", "Rome"]}),
        (
            'a,b\n"x\ny","say ""hi"", O\'Brien a\\b"\n',
            {"a": ["x\ny"], "b": ['say "hi", O\'Brien a\\b']},
        ),
        ("a,b\n1,x;y|z\n2,x;y|z\n", {"a": [1, 2], "b": ["x;y|z"] * 2}),
        ('name,value,c0,"a""b"\n1,2,3,4\n', {"name": [1], "value": [2], "c0": [3], 'a"b': [4]}),
    ],
)
def test_every_row_is_kept_under_usable_names(read, content, expected):
    assert read(content).columns == expected


def test_what_was_decided_is_noted_and_can_be_overruled(read):
    assert read(CLEAN).notes == ""
    assert "--encoding" in read(FORMS["cp1252"]).notes
    assert "--separator" in read(FORMS["spaces"]).notes
    assert "--header" in read("1,a\n2,b\n").notes
    assert read("1,a\n2,b\n", header=True).columns == {"1": [2], "a": ["b"]}
    assert read("x,y\np,q\n", header=False).columns["column_1"] == ["x", "p"]
    assert "row 2" in read("Cities\n" + CLEAN).notes
    assert read("in,three,parts\n" + CLEAN, skip=1).columns == COLUMNS
    assert read(CLEAN.replace(",", ":"), separator=":").columns == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"x\ny"\n\n2,y,z\n3,z\n', "Line 5 of t.csv .* 2 fields, but 3"),
        pytest.param("a,b\n" + "1,2\n" * 50_000 + "1,2,3\n", "Line 50002 ", id="late"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 "),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "Line 4 of t.csv .* 3 fields, but 2"),
        ('a,b\n1,x\n2,"y\n3,z\n', "Line 3 of t.csv has a quote"),
        ("", "t.csv is empty"),
    ],
)
def test_a_broken_row_is_an_error_with_its_line(read, content, message):
    with pytest.raises(AuditError, match=message):
        read(content)


def test_a_file_inside_a_query_is_read_the_same_way(db, cli, tmp_path):
    (tmp_path / "it's.csv").write_bytes("Codes\n\nzip;día\n01234;01/02/2020\n".encode("cp1252"))
    query = "SELECT * FROM 'it''s.csv'"
    assert db.sql(query).to_dict("list") == {"zip": ["01234"], "día": ["01/02/2020"]}
    assert cli("sql", query, "--format=csv", "--day-first").out == "zip,día\n01234,2020-02-01\n"


def test_scratch_files_are_removed(read, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    read(CLEAN)
    with pytest.raises(AuditError):
        read(CLEAN + "1,2,3,4\n")
    assert not list(scratch.iterdir())


def test_reading_a_csv_loads_no_heavy_library(fixtures):
    script = (
        "import sys, sqlaudit; sqlaudit.connect().register('t', sys.argv[1]);"
        "print({'pandas', 'scipy', 'python_calamine', 'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, fixtures / "students16.csv"]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n \r\n"])
@pytest.mark.parametrize("cell", ["x\r\ny", "x\n  \ny", "x\ry", "x\ufeffy", "x\0y", 'x"\r\n"y'])
def test_a_quoted_cell_is_unchanged(read, end, cell):
    rows = ["Title", "", "a,b", '1,5" disk', '2,"{}"'.format(cell.replace('"', '""')), "3,z", ""]
    assert read(end.join(rows)).columns == {"a": [1, 2, 3], "b": ['5" disk', cell, "z"]}


@pytest.mark.parametrize("plain_rows", [0, 5000])
@pytest.mark.parametrize(("encoding", "city"), [("cp1251", "Москва"), ("cp1253", "Αθήνα")])
def test_another_alphabet_is_refused_until_it_is_named(read, encoding, city, plain_rows):
    content = ("id;city\n" + "1;Rome\n" * plain_rows + f"2;{city}\n").encode(encoding)
    with pytest.raises(AuditError, match="--encoding: cp1251"):
        read(content)
    assert read(content, encoding=encoding).columns["city"][-1] == city


def test_one_stray_byte_does_not_garble_a_file_in_utf8(read):
    with pytest.raises(AuditError, match="Line 3 "):
        read("id,x\n1,Köln\n".encode() + b"2,caf\xe9\n")


def test_a_stray_byte_is_refused_with_its_line_and_an_encoding_that_works(read):
    content = b"id,x\n" + b"1,abcdefgh\n" * 200_000 + b"2,a\x81b\n"
    with pytest.raises(AuditError, match=r"Line 200002 of t\.csv .* latin-1"):
        read(content)
    assert read(content, encoding="latin-1").columns["x"][-1] == "a\x81b"


def test_plain_ascii_needs_no_note(db, fixtures):
    assert db.label(fixtures / "berkeley.csv").summary["notes"] == []
