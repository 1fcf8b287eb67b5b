"""Every verb on tables of many shapes: python -m benchmarks.speed.survey [WORD]

Prints the seconds and peak megabytes of whole commands; for a frame and for Spark, the seconds of a
Python call. PostgreSQL needs SQLAUDIT_TEST_POSTGRES.
"""

import json
import os
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import duckdb

from benchmarks.speed import machine
from benchmarks.speed.in_python import QUERY

VERBS = ["groups", "critique", "gaps", "label", "flag"]


def pick(n, values):
    """SQL for a seeded draw among so many values."""
    return f"(hash(i * 1009 + {n}) % {values})::INT"


def text(n, values):
    return f"'v' || {pick(n, values)}"


def number(n):
    return f"round(exp(({pick(n, 1000)} + {pick(n + 500, 1000)}) / 400), 3)"


USUAL = [*(text(n, 2 + 2 * n) for n in range(8)), *map(number, range(8, 12))]
SHAPES = {
    "usual": USUAL,
    "wide": [*(text(n, 2 + n % 5) for n in range(40)), *map(number, range(40, 60))],
    "many-valued": [text(0, 2), *(text(n, 3**n) for n in range(1, 11)), number(11)],
    "mostly NULL": [
        USUAL[0],
        *(f"if({pick(n + 99, 10)} = 0, {x}, NULL)" for n, x in enumerate(USUAL[1:])),
    ],
}
SOURCES = ["Parquet", "CSV", "frame", "PostgreSQL", "Spark"]
CASES = [
    *(("usual", rows, source) for source in SOURCES for rows in (1000, 1_000_000, 10_000_000)),
    *((shape, 100_000, "Parquet") for shape in SHAPES if shape != "usual"),
]


def write(path, shape, rows):
    columns = ", ".join(f"{value} AS a{n}" for n, value in enumerate(SHAPES[shape]))
    model = f"{pick(-1, 2)} AS y, xor(y, ({pick(-2, 100)} < if(a0 = 'v0', 20, 8))::INT) AS p"
    duckdb.execute(f"COPY (SELECT {columns}, {model} FROM range({rows}) AS t(i)) TO '{path}'")


def arguments(verb, table, in_query):
    if verb == "critique":
        return [QUERY.format(table=in_query)]
    return [table, *(["--actual", "y", "--predicted", "p"] if verb == "groups" else [])]


def commands(path, url):
    table = ("sqlaudit_benchmark",) * 2 if url else (path, f"'{path}'")
    command, options = [sys.executable, "-m", "sqlaudit"], ["--db", url] if url else []
    with machine.loaded(path, table[0]) if url else nullcontext():
        costs = [machine.process(*command, v, *arguments(v, *table), *options) for v in VERBS]
    return [f"{seconds:.1f} s, {megabytes:,.0f}" for seconds, megabytes in costs]


def calls(path, source):
    command = [sys.executable, "-m", "benchmarks.speed.in_python", source, path, *VERBS]
    return [f"{seconds:.1f} s" for seconds in json.loads(machine.run(*command)[2])]


def main(word=""):
    print(machine.describe(), end="\n\n")
    print(f"| Table | {' | '.join(VERBS)} |\n" + "|---" * (len(VERBS) + 1) + "|")
    for shape, rows, source in CASES:
        name, remote = f"{source}, {rows:,} rows, {shape}", source == "PostgreSQL"
        url = os.environ.get("SQLAUDIT_TEST_POSTGRES") if remote else None
        if word not in name or (remote and not url):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "t.csv" if source == "CSV" else "t.parquet")
            write(path, shape, rows)
            cells = calls(path, source) if source in ("frame", "Spark") else commands(path, url)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
