"""`groups` and `critique` in PostgreSQL, against reading the table into pandas and auditing that.

    python -m benchmarks.postgres URL

The URL's role must be able to create a table. It is dropped at the end.
"""

import sys
import time
import warnings
from contextlib import closing

import pandas as pd
import psycopg
import pyarrow as pa

import sqlaudit
from benchmarks.speed.tables import adult, skewed
from sqlaudit.engines import sql
from sqlaudit.engines.connect import open_engine

TABLE = "sqlaudit_benchmark"
REPEATS = 3
VERBS = {
    "groups": lambda db: db.groups(TABLE, actual="y", predicted="p", measure="accuracy"),
    "critique": lambda db: db.critique(
        f"SELECT a0, AVG(CASE WHEN y = p THEN 1 ELSE 0 END) FROM {TABLE} GROUP BY a0"
    ),
}


def in_place(url, verb):
    with sqlaudit.connect(url) as db:
        return verb(db)


def through_pandas(url, verb):
    with psycopg.connect(url) as connection, sqlaudit.connect() as db, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # pandas would rather have SQLAlchemy
        db.register(TABLE, pd.read_sql(f"SELECT * FROM {TABLE}", connection))
        return verb(db)


def best(contender, *arguments):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = contender(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def repeated_adult():
    """Real columns go together, so one GROUP BY on all twelve is far smaller than the table."""
    frame = adult()
    attributes = ["sex", *frame.columns.drop(["sex", "y", "p"])][:12]
    frame = frame[[*attributes, "y", "p"]].rename(columns={"sex": "a0"})
    return frame.sample(1_000_000, replace=True, random_state=0, ignore_index=True)


TABLES = {"Adult": repeated_adult, "independent": lambda: skewed(attributes=12)}


def compare(url, verb):
    ours, found = best(in_place, url, verb)
    theirs, expected = best(through_pandas, url, verb)
    first = found.tables[0]
    assert found[first]["pattern"].equals(expected[first]["pattern"])
    cost = found.summary
    return (
        f"{ours:.1f} s in place, {theirs:.1f} s through pandas; "
        f"{cost['queries_run']} queries returned {cost['rows_returned']:,} rows"
    )


def main(url):
    with closing(open_engine(url)) as engine:
        for title, make in TABLES.items():
            try:
                engine.write(sql.table(TABLE), pa.table(make()).to_reader(65_536))
                engine.execute(f"VACUUM ANALYZE {TABLE}")
                for name, verb in VERBS.items():
                    print(f"{name}, {title}: {compare(url, verb)}", flush=True)
            finally:
                engine.drop_table(sql.table(TABLE))


if __name__ == "__main__":
    main(sys.argv[1])
