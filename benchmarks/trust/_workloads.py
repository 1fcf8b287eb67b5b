"""Other people's queries, and the databases that they run on."""

import csv
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlaudit
from benchmarks.trust.scorecard import public_data

Workload = Iterator[tuple[str, sqlaudit.Database, str]]
"""Each query's name, database and text."""


def tpc_folder(suite: str) -> Path | None:
    """As made by benchmarks/tpc_data.py."""
    folder = os.environ.get("SQLAUDIT_TEST_TPC")
    return Path(folder) / suite if folder else None


@contextmanager
def tpc_database(folder: Path) -> Iterator[sqlaudit.Database]:
    with sqlaudit.connect() as db:
        for path in sorted(folder.glob("*.parquet")):
            db.register(path.stem, path)
        yield db


def tpc_queries(folder: Path, step: int = 1) -> Workload:
    with tpc_database(folder) as db:
        for path in sorted(folder.glob("*.sql"))[::step]:
            yield f"{folder.name} {path.stem}", db, path.read_text()


def has_reference_queries() -> bool:
    return bool(public_data() and os.environ.get("SQLAUDIT_TEST_POSTGRES"))


def reference_queries(step: int = 1) -> Workload:
    """Defog's sql-eval, on PostgreSQL. Of alternatives, the first query with all its columns."""
    folder = public_data() / "queries"
    with (folder / "queries.csv").open() as file:
        rows = list(enumerate(csv.DictReader(file), start=1))[::step]
    for name in dict.fromkeys(row["db_name"] for _, row in rows):
        with _loaded((folder / "databases" / f"{name}.sql").read_text()) as db:
            for number, row in rows:
                if row["db_name"] == name:
                    yield f"{name} {number}", db, _spelled_out(row["query"].split(";")[0])


def _spelled_out(query: str) -> str:
    columns = re.search(r"\{(.+?)\}", query)
    return query.replace(columns[0], columns[1]).replace("{}", columns[1]) if columns else query


@contextmanager
def _loaded(dump: str) -> Iterator[sqlaudit.Database]:
    import psycopg

    server, name = os.environ["SQLAUDIT_TEST_POSTGRES"], f"trust_{uuid.uuid4().hex[:12]}"
    url = f"{server.rpartition('/')[0]}/{name}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        try:
            with psycopg.connect(url) as owner:
                owner.execute(dump)
            with sqlaudit.connect(url) as db:
                yield db
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
