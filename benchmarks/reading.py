"""CPU seconds to read a file, beside DuckDB and pandas: python -m benchmarks.reading"""

import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import sqlaudit


def ours(path):
    with sqlaudit.connect() as db:
        db.register("t", path)


def sniffed(path):
    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE t AS FROM read_csv('{path}', sample_size = -1)")


def seconds(read, path):
    """The better of two runs, so that imports are left out."""
    marks = [time.process_time()]
    for _ in range(2):
        read(path)
        marks.append(time.process_time())
    return f"{np.diff(marks).min():.2f}"


def main():
    adult = pd.read_parquet(Path(__file__).parents[1] / "fixtures" / "adult.parquet")
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(300_000, 10))).add_prefix("x")
    tables = {"small.csv": adult[:1000], "adult.csv": adult, "numbers.csv": numbers.round(6)}
    with tempfile.TemporaryDirectory() as folder:
        print("file, rows, sqlaudit, DuckDB, pandas")
        for name, frame in tables.items():
            frame.to_csv(path := Path(folder, name), index=False)
            times = [seconds(read, path) for read in (ours, sniffed, pd.read_csv)]
            print(name, len(frame), *times, sep=", ")
        adult[:10_000].to_excel(path := Path(folder, "adult.xlsx"), index=False)
        peer = seconds(lambda path: pd.read_excel(path, engine="calamine"), path)
        print(path.name, 10_000, seconds(ours, path), "", peer, sep=", ")


if __name__ == "__main__":
    main()
