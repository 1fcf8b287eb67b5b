"""Where a save goes, from Python and from the command line."""

import json
import os

import duckdb
import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit import AuditError
from tests.results.samples import marks, result

PEOPLE = pa.table({"sex": ["f"] * 40 + ["m"] * 5, "city": ["a", "b", "c"] * 15})


@pytest.fixture
def gaps(cli, fixtures):
    return lambda *options: cli("gaps", fixtures / "students16.csv", "--min-size", 3, *options)


def test_memory_is_no_place_to_save(db, tmp_path):
    with pytest.raises(AuditError, match="into="):
        result(db).save("q")
    path = tmp_path / "sqlaudit.duckdb"  # a catalog with the schema's name
    result(db).save("q", into=path)
    result(db, 2).save("q", into=path, schema="other")
    with sqlaudit.connect(path, read_only=True) as saved:
        assert (marks(saved.load("q")), marks(saved.load("q", schema="other"))) == ({1}, {2})
        with pytest.raises(AuditError, match="read-only"):
            result(saved).save("q")


def test_save_writes_audit_duckdb_for_any_client(cli, gaps):
    fresh = gaps("--save", "Q3")
    assert fresh.status == 0 and "audit.duckdb" in fresh.err
    with duckdb.connect("audit.duckdb", read_only=True) as client:
        [(summary, version)] = client.sql(
            "SELECT summary, format_version FROM sqlaudit.runs"
        ).fetchall()
        assert (json.loads(summary)["rows"], version) == (16, 1)
        assert client.sql("SELECT MAX(size) FROM sqlaudit.q3_gaps").fetchall()[0][0] < 3
    assert cli("sql", "SELECT kind FROM sqlaudit.runs", "--format", "csv").out == "kind\ngaps\n"
    assert cli("report", "q3").out == fresh.out
    [listed] = json.loads(cli("runs", "--format", "json").out)
    assert (listed["name"], listed["kind"], listed["source"]) == ("Q3", "gaps", "students16.csv")


@pytest.mark.parametrize("where", [[], ["--db", "new.duckdb"], ["--save-to", "new.sqlite"]])
@pytest.mark.parametrize(
    "mistake", [["--columns", "absent"], ["--format", "csv", "--table", "absent"]]
)
def test_an_error_leaves_no_file(gaps, where, mistake):
    run = gaps("--save", "q", *where, *mistake)
    assert run.status == 2 and "absent" in run.err
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["new.duckdb", "new.sqlite"])
def test_a_failed_first_save_leaves_no_file(db, tmp_path, name):
    for bad in ("", "x" * 300):
        with pytest.raises(AuditError):
            result(db).save(bad, into=tmp_path / name)
    assert os.listdir(tmp_path) == []


def test_a_reader_is_told_first_and_can_save_elsewhere(cli, postgres):
    postgres(people=PEOPLE)
    refused = cli("gaps", "absent", "--db", postgres.reader, "--save", "q")
    assert refused.status == 2 and "CREATE" in refused.err and "--save-to" in refused.err
    assert "absent" not in refused.err

    saved = cli("gaps", "people", "--db", postgres.reader, "--save", "q", "--save-to", "my.duckdb")
    assert saved.status == 0
    assert cli("report", "q", "--db", "my.duckdb").out == saved.out
    assert postgres.connect(postgres.owner).runs().empty


def test_the_check_of_rights_writes_nothing(cli, postgres):
    db = postgres(people=PEOPLE)
    assert cli("gaps", "absent", "--db", postgres.owner, "--save", "q").status == 2
    assert db.sql("SELECT * FROM pg_namespace WHERE nspname = 'sqlaudit'").empty

    run = cli("gaps", "people", "--db", postgres.owner, "--save", "q", "--schema", "other")
    assert run.status == 0
    names = db.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'other'")["tablename"]
    assert set(names) == {"runs", "q_gaps"}


def test_a_data_file_opened_as_a_database_is_no_place_to_save(fixtures):
    with (
        sqlaudit.connect(fixtures / "students16.csv") as db,
        pytest.raises(AuditError, match="lost"),
    ):
        result(db).save("q")


def test_a_file_that_the_caller_has_open_can_be_saved_to_and_read(tmp_path):
    path = tmp_path / "open.duckdb"
    with duckdb.connect(path), sqlaudit.connect(save_to=path) as db:
        result(db).save("q")
        assert marks(db.load("q")) == {1}
