"""The time of a whole critique, against one pandas groupby per attribute set for the sums alone.

SQLAUDIT_TEST_DATA=folder python benchmarks/critique_speed.py [POSTGRES_URL]

With a URL, also a million rows in PostgreSQL, against reading them into pandas first. That needs
the right to create a table, which it drops afterwards.
"""

import os
import sys
import time
from contextlib import closing
from itertools import combinations

import pandas as pd
import pyarrow as pa

import sqlaudit
from sqlaudit.engines import sql
from sqlaudit.engines.connect import open_engine

NUMBERS = ["day", "hour", "minute", "distance", "air_time", "dep_delay", "arr_time"]
ATTRIBUTES = ["month", "origin", "dest", *NUMBERS]
TABLE = "critique_speed"
QUERY = f"SELECT carrier, avg(arr_delay) FROM {TABLE} GROUP BY carrier"


def best(name, work, repeats=3):
    timings = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    print("{:32}{:6.2f} s, {:6.2f} CPU s here".format(name, *min(timings)), flush=True)
    return min(timings)[0]


def sums_in_pandas(binned):
    rows = binned[binned.carrier.isin(["UA", "DL"])]
    for depth in range(4):
        for names in combinations(ATTRIBUTES, depth):
            groups = rows.groupby(["carrier", *names], dropna=False, observed=True)
            groups.arr_delay.agg(["sum", "count"])


def critique(frame=None, url=None):
    with sqlaudit.connect(url) as db:
        if frame is not None:
            db.register(TABLE, frame)
        return db.critique(QUERY, claim="UA > DL")


def in_postgres(flights, url):
    import psycopg

    def read_first():
        with psycopg.connect(url) as connection:
            critique(pd.read_sql(f"SELECT * FROM {TABLE}", connection))

    with closing(open_engine(url)) as engine:
        with engine.transaction():
            rows = pa.table(pd.concat([flights] * 3, ignore_index=True))
            engine.write(sql.table(TABLE), rows.to_reader())
        try:
            engine.execute(f"ANALYZE {TABLE}")
            ratio = best("critique in PostgreSQL", lambda: critique(url=url))
            print(f"ratio {ratio / best('read_sql, then critique', read_first):.2f} (target 0.5)")
        finally:
            engine.drop_table(sql.table(TABLE))


def main(url=None):
    path = f"{os.environ['SQLAUDIT_TEST_DATA']}/flights/flights.parquet"
    flights = pd.read_parquet(path, columns=["carrier", "arr_delay", *ATTRIBUTES])
    binned = flights.assign(**{name: pd.qcut(flights[name], 5, labels=False) for name in NUMBERS})
    ratio = best("critique", lambda: critique(flights))
    print(
        f"ratio {ratio / best('pandas, sums only', lambda: sums_in_pandas(binned)):.2f} (target 0.5)"
    )
    if url:
        in_postgres(flights, url)


if __name__ == "__main__":
    main(*sys.argv[1:])
