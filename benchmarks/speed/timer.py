"""Times one contender in a process of its own, and prints the figures as JSON.

A contender is a function of a frame. If it returns a function, that one is the work, and the rest
was its preparation. The best of a few runs counts, or the only one if it is long.
"""

import hashlib
import json
import sys
import time
from functools import partial
from importlib import import_module

import pandas as pd

LONG_ENOUGH = 6  # seconds, after which more repeats tell little


def digest(answer):
    """The same for the same answer, in whatever order it comes."""
    if answer is None:
        return None
    if isinstance(answer, pd.Series):
        answer = [json.loads(pattern) for pattern in answer]
    parts = answer if isinstance(answer, list) else [answer]
    texts = sorted(json.dumps(part, sort_keys=True) for part in parts)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def timed(work):
    start = time.perf_counter(), time.process_time()
    answer = work()
    return time.perf_counter() - start[0], time.process_time() - start[1], answer


def main(contender, table, settings, package=None):
    sys.path[:0] = [package] if package else []
    module, name = contender.split(".")
    module = import_module(f"benchmarks.speed.{module}")
    in_place = name in ("in_postgres", "copy_first", "in_spark")
    subject = table if in_place else pd.read_parquet(table)
    work = partial(getattr(module, name), subject, **json.loads(settings))
    runs = [timed(work)]
    if callable(runs[0][2]):
        work, runs = runs[0][2], []
    while len(runs) < 7 and sum(run[0] for run in runs) < LONG_ENOUGH:
        runs.append(timed(work))
    seconds, cpu, answer = min(runs, key=lambda run: run[0])
    scans = max(filter(None, getattr(module, "scans", [])), default=None)
    print(json.dumps({"seconds": seconds, "cpu": cpu, "answer": digest(answer), "scans": scans}))


if __name__ == "__main__":
    main(*sys.argv[1:])
