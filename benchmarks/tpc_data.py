"""Makes the TPC-H and TPC-DS tables and queries that the scorecard reads.

Run it in an environment of its own, since the extensions name their version of DuckDB:

    python -m venv tpc-env
    tpc-env/bin/pip install duckdb-extension-tpch duckdb-extension-tpcds
    tpc-env/bin/python benchmarks/tpc_data.py FOLDER
    export SQLAUDIT_TEST_TPC=FOLDER
"""

import sys
from importlib.resources import files
from pathlib import Path

import duckdb

GENERATORS = {"tpch": "dbgen(sf = 0.01)", "tpcds": "dsdgen(sf = 0.1)"}
NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def make(suite: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    [extension] = Path(str(files(f"duckdb_extension_{suite}"))).rglob("*.duckdb_extension")
    with duckdb.connect(config=NO_DOWNLOADS) as db:
        db.load_extension(str(extension))
        db.execute(f"CALL {GENERATORS[suite]}")
        for (table,) in db.execute("SHOW TABLES").fetchall():
            db.table(table).write_parquet(str(folder / f"{table}.parquet"))
        for number, text in db.execute(f"FROM {suite}_queries()").fetchall():
            (folder / f"{number:02}.sql").write_text(text)


if __name__ == "__main__":
    for name in GENERATORS:
        make(name, Path(sys.argv[1]) / name)
