"""Times each verb through Python on one Parquet file, read as a frame or by Spark."""

import json
import sys
import time

import pandas as pd

import sqlaudit

QUERY = "SELECT a0, avg(abs(y - p)) FROM {table} GROUP BY a0"


def frame(path):
    db = sqlaudit.connect()
    db.register("t", pd.read_parquet(path))
    return db


def spark(path):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.driver.memory", "4g")
    session = builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
    session.read.parquet(path).createTempView("t")
    return sqlaudit.connect(session)


def main(source, path, *verbs):
    db, seconds = {"frame": frame, "Spark": spark}[source](path), []
    for verb in verbs:
        model = {"actual": "y", "predicted": "p"} if verb == "groups" else {}
        start = time.perf_counter()
        str(getattr(db, verb)(QUERY.format(table="t") if verb == "critique" else "t", **model))
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
