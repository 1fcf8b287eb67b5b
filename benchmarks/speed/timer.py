"""Times one contender in a process of its own, and prints the figures as JSON.

A contender is a function of a frame. If it returns a function, that one is the work, and the rest
was its preparation. The first call warms up imports; the best of the next few counts.
"""

import hashlib
import json
import sys
import time
from functools import partial
from importlib import import_module

import pandas as pd

LONG_ENOUGH = 4  # seconds, after which more repeats tell little


def digest(answer):
    """The same for the same answer, in whatever order it comes."""
    if answer is None:
        return None
    if isinstance(answer, pd.Series):
        answer = [json.loads(pattern) for pattern in answer]
    parts = answer if isinstance(answer, list) else [answer]
    texts = sorted(json.dumps(part, sort_keys=True) for part in parts)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def main(contender, path, settings):
    module, name = contender.split(".")
    function = getattr(import_module(f"benchmarks.speed.{module}"), name)
    work = partial(function, pd.read_parquet(path), **json.loads(settings))
    if callable(prepared := work()):
        work = prepared
    times = []
    while len(times) < 7 and sum(times) < LONG_ENOUGH:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "answer": digest(answer)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
