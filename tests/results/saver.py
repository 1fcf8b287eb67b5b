"""A process that saves, for tests to kill, starve or race: saver.py SCENE DATABASE SCHEMA."""

import itertools
import os
import resource
import signal
import sys

import numpy as np
import pyarrow as pa
from samples import marks, result

import sqlaudit

scene, target, schema = sys.argv[1:]


def save_until(statement):
    """Prints what the last save left, and is killed just before its own nth statement."""
    with sqlaudit.connect(target, schema=schema) as db:
        print(*marks(db.load("q")), flush=True)
        engine, count = db._workspace.home, itertools.count(1)
        execute = engine._execute

        def dying(text):
            if next(count) == statement:
                os.kill(os.getpid(), signal.SIGKILL)
            execute(text)

        engine._execute = dying
        result(db, 2).save("q")


def killed():
    pa.table({"x": [1]}).to_pandas()  # imports pandas once, and not in every child
    for statement in itertools.count(1):
        if not os.fork():
            save_until(statement)
            os._exit(0)
        if (status := os.wait()[1]) != signal.SIGKILL:
            sys.exit(status != 0)


def disk_full():
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(target) + 100_000,) * 2)
    noise = pa.table({"mark": np.random.default_rng(0).random(400_000)})
    with sqlaudit.connect(target) as db:
        result(db, 2, groups=pa.table({"mark": [2]}), leads=noise).save("q")


def racing():
    print("ready", flush=True)
    mark = int(input())
    with sqlaudit.connect(save_to=target, schema=schema) as db:
        for _ in range(3):
            result(db, mark).save("q")


try:
    {"killed": killed, "disk_full": disk_full, "racing": racing}[scene]()
except sqlaudit.AuditError as error:
    sys.exit(f"AuditError: {error}")
