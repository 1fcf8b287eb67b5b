"""Whatever goes wrong during a save, the earlier result is whole and the next save works."""

import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import sqlaudit
from sqlaudit import AuditError
from tests.results.samples import marks, result

ATOMIC = ["duckdb_file", "postgres"]
ATOMIC += [pytest.param(name, marks=pytest.mark.slow) for name in ("sqlite", "mysql")]


@pytest.fixture(params=ATOMIC)
def place(request):
    return request.getfixturevalue(request.param)


def saver(scene, place):
    command = [sys.executable, Path(__file__).with_name("saver.py"), scene]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*command, place.owner, place.schema], text=True, **pipes)


def save(place, mark):
    with place.connect(place.owner) as db:
        result(db, mark).save("q")


def saved(place):
    with place.connect(place.owner) as db:
        assert db.runs()["name"].tolist() == ["q"]
        return marks(db.load("q"))


def test_kill_9_before_each_statement_of_a_save(place):
    save(place, 1)
    process = saver("killed", place)
    out, err = process.communicate()
    seen = out.splitlines()
    assert process.returncode == 0, err
    assert seen[:5] == ["1"] * 5 and seen == sorted(seen) and set(seen) <= {"1", "2"}
    assert saved(place) == {2}


def test_ctrl_c_midway(place):
    save(place, 1)
    with place.connect(place.owner) as db:
        writes = []

        def interrupt(query):
            writes.extend(word for word in ("INSERT", "DELETE", "CREATE") if word in query.sql)
            if len(writes) == 2:
                writes.append("interrupted")
                signal.raise_signal(signal.SIGINT)

        db._workspace.watcher = interrupt
        with pytest.raises(KeyboardInterrupt):
            result(db, 2).save("q")
        assert marks(db.load("q")) == {1}
        result(db, 3).save("q")
    assert saved(place) == {3}


def test_a_full_disk(duckdb_file):
    save(duckdb_file, 1)
    _, err = saver("disk_full", duckdb_file).communicate()
    assert err.startswith("AuditError: Cannot save 'q'") and len(err.splitlines()) == 1
    assert saved(duckdb_file) == {1}
    save(duckdb_file, 3)
    assert saved(duckdb_file) == {3}


def test_a_dropped_connection(postgres):
    save(postgres, 1)
    db = postgres.connect(postgres.owner)
    session = db.sql("SELECT pg_backend_pid()").iloc[0, 0]

    def drop(query):
        if "COPY" in query.sql and "q_leads" in query.sql:
            with postgres.driver_connection() as other:
                other.execute(f"SELECT pg_terminate_backend({session}, 5000)")

    db._workspace.watcher = drop
    with pytest.raises(AuditError, match=r"^Cannot save 'q': The connection .* was lost.*$"):
        result(db, 2).save("q")
    assert saved(postgres) == {1}


def test_two_processes_save_one_name(place):
    racers = {mark: saver("racing", place) for mark in (1, 2)}
    for process in racers.values():
        assert process.stdout.readline() == "ready\n"
    for mark, process in racers.items():
        print(mark, file=process.stdin, flush=True)
    errors = [process.communicate()[1] for process in racers.values()]
    assert "" in errors and all("locked by another process" in x for x in errors if x), errors
    assert saved(place) in ({1}, {2})


def test_a_locked_file_gets_one_line(cli, tmp_path):
    hold = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    )
    path = tmp_path / "held.duckdb"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, path], **pipes) as holder:
        holder.stdout.readline()
        run = cli("runs", "--db", path)
    assert run.status == 2 and "locked by another process" in run.err
    assert len(run.err.splitlines()) == 1


@pytest.mark.parametrize("name", ["duckdb_file", "postgres", "sqlite"])
def test_a_callers_transaction_is_joined_and_left_open(name, request):
    place = request.getfixturevalue(name)
    connection = place.driver_connection()
    connection.execute("CREATE TABLE mine (x INTEGER)")
    connection.commit()
    if name != "postgres":
        connection.execute("BEGIN")
    connection.execute("INSERT INTO mine VALUES (1)")

    with sqlaudit.connect(connection) as db:
        with pytest.raises(AuditError):
            db.sql("SELECT absent FROM mine")
        result(db).save("q")
        assert marks(db.load("q")) == {1}
        assert connection.execute("SELECT COUNT(*) FROM mine").fetchall() == [(1,)]
        connection.rollback()
        assert db.runs().empty and db.sql("SELECT * FROM mine").empty

        result(db, 2).save("q")
    connection.close()
    assert saved(place) == {2}


def test_a_view_on_a_column_that_would_go_stops_the_save(postgres):
    save(postgres, 1)
    postgres.execute("CREATE VIEW watch AS SELECT mark FROM sqlaudit.q_leads")
    with pytest.raises(AuditError, match="drop that view"):
        save(postgres, "text")
    assert saved(postgres) == {1}


def test_a_grant_survives_a_save(postgres):
    save(postgres, 1)
    postgres.execute("GRANT USAGE ON SCHEMA sqlaudit TO PUBLIC")
    save(postgres, 2)
    with postgres.driver_connection(postgres.reader) as client:
        assert client.execute("SELECT DISTINCT mark FROM sqlaudit.q_leads").fetchall() == [(2,)]
    assert marks(postgres.connect().load("q")) == {2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE sqlaudit.runs SET format_version = 2", "format version 2.*Upgrade"),
        ("ALTER TABLE sqlaudit.runs DROP format_version", "not sqlaudit's table"),
    ],
)
def test_a_catalog_that_is_not_understood_is_left_alone(duckdb_file, change, message):
    save(duckdb_file, 1)
    duckdb_file.execute(change)
    with duckdb_file.connect() as db:
        for action in (db.runs, lambda: db.load("q"), lambda: result(db, 2).save("q")):
            with pytest.raises(AuditError, match=message):
                action()
    with duckdb.connect(duckdb_file.owner) as client:
        assert client.sql("SELECT DISTINCT mark FROM sqlaudit.q_leads").fetchall() == [(1,)]


def test_a_table_that_lost_rows_is_not_loaded_as_whole(duckdb_file):
    save(duckdb_file, 1)
    duckdb_file.execute("DELETE FROM sqlaudit.q_leads")
    with pytest.raises(AuditError, match="changed or dropped"):
        saved(duckdb_file)
