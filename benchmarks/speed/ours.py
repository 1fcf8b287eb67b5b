"""sqlaudit's side of each workload. The earlier release runs the same functions."""

import io
import os
import subprocess
import sys
import tempfile

import sqlaudit
from benchmarks.speed.tables import ADULT

db = sqlaudit.connect()
scans = []

MODEL = {"actual": "y", "predicted": "p"}
QUERY = "SELECT a0, avg(abs(y - p)) FROM {table} GROUP BY a0"
LOANS = {"groups": {"loss": "loan_status NOT IN ('Current', 'Fully Paid')"}}


def groups(frame, **settings):
    return db.groups(frame, **MODEL, measure="accuracy", alpha=None, **settings)["groups"][
        "pattern"
    ]


def critique(frame, sides):
    db.register("flights", frame)
    query = "SELECT carrier, avg(arr_delay) FROM flights GROUP BY carrier"
    return [round(side["value"], 6) for side in db.critique(query, claim=sides).summary["sides"]]


def label(frame, max_size):
    return round(db.label(frame, max_size=max_size).summary["max_error"], 6)


def gaps(frame, min_size):
    return db.gaps(frame, min_size=min_size)["gaps"]["pattern"]


def by_default(frame, verb):
    """With default settings, to the printed answer."""
    settings = MODEL if verb == "groups" and "y" in frame else LOANS.get(verb, {})
    str(getattr(db, verb)(frame, **settings))


def readme_audit(_):
    package = os.path.dirname(os.path.dirname(sqlaudit.__file__))
    model = ["--actual", "income", "--predicted", "predicted"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sqlaudit", "audit", ADULT, *model, "--save", "adult"]
        environment = os.environ | {"PYTHONPATH": package}
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, check=False
        )
    assert done.stdout, done.stderr


def flag(frame, reference_rows):
    model = db.fit(frame[:reference_rows])

    def score():
        with sqlaudit.connect() as fresh:
            fresh.flag(frame, model)

    return score


def monitor(frame):
    db.monitor(frame, period="latest")


def pandas_metrics(frame):
    from benchmarks.monitor import in_pandas

    in_pandas(frame)


def _audit(database, table, verb):
    subject = QUERY.format(table=table) if verb == "critique" else table
    result = getattr(database, verb)(subject, **(MODEL if verb == "groups" else {}))
    scans.append(result.summary.get("scans"))
    if verb in ("groups", "gaps"):
        return result["leads" if verb == "groups" else "gaps"]["pattern"]
    return result.summary["verdict" if verb == "critique" else "attributes"]


def _reader():
    """A connection whose role may only SELECT."""
    import psycopg

    url = os.environ["SQLAUDIT_TEST_POSTGRES"]
    return psycopg.connect(url, options="-c role=pg_read_all_data")


def in_postgres(table, verb, **settings):
    with _reader() as connection, sqlaudit.connect(connection, **settings) as warehouse:
        return _audit(warehouse, table, verb)


def copy_first(table, verb, **_):
    from pyarrow import csv

    text = io.BytesIO()
    with _reader() as connection:
        statement = f"COPY {table} TO STDOUT (FORMAT csv, HEADER)"
        with connection.cursor().copy(statement) as copy:
            text.writelines(copy)
    text.seek(0)
    with sqlaudit.connect() as memory:
        memory.register(table, csv.read_csv(text))
        return _audit(memory, table, verb)


def in_spark(path, verb):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[2]").config("spark.driver.memory", "4g")
    session = builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
    session.read.parquet(path).createTempView("t")
    session.sql(QUERY.format(table="t")).collect()  # which starts the JVM's work
    warehouse = sqlaudit.connect(session)
    return lambda: _audit(warehouse, "t", verb)
