"""`flag` on public tables: python -m benchmarks.flags.real [PART ...]

SQLAUDIT_TEST_DATA names the folder that holds them.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sqlaudit

SEEDS = 5


def path(name: str) -> Path:
    return Path(os.environ["SQLAUDIT_TEST_DATA"], name)


def read_adult() -> pd.DataFrame:
    return pd.read_parquet(path("adult/adult.parquet")).drop(columns="split")


def swaps() -> None:
    """Half of Adult is the reference. In the other half, each row has one category swapped."""
    adult, results = read_adult(), []
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        reference = adult.sample(frac=0.5, random_state=seed)
        clean = adult.drop(reference.index).reset_index(drop=True)
        names = list(clean.select_dtypes(exclude="number"))
        chosen, swapped = rng.choice(names, len(clean)), clean.copy()
        for name in names:
            values, rows = clean[name].fillna("").to_numpy(), np.flatnonzero(chosen == name)
            while len(rows):  # take another row's value, until it differs
                donors = rng.integers(len(clean), size=len(rows))
                swapped.loc[rows, name] = clean[name].to_numpy()[donors]
                rows = rows[values[donors] == values[rows]]
        with sqlaudit.connect() as db:
            model = db.fit(reference, seed=seed)
            false, found = (db.flag(table, model)["rows"] for table in (clean, swapped))
        right = (found.cause == chosen)[found.flagged].mean()
        results.append([false.flagged.mean(), found.flagged.mean(), right])
    false, caught, right = np.transpose(results)
    print(f"Adult: clean rows flagged {false.mean():.2%} ({false.min():.2%} to {false.max():.2%})")
    print(f"  swaps caught {caught.mean():.1%}, and of those blamed rightly {right.mean():.1%}")


def itself() -> None:
    names = ["adult/adult.parquet", "credit/credit_default.parquet", "flights/flights.parquet"]
    names += ["student/student-por.csv", "student/student-mat.csv"]
    for name in [*names, "compas/compas-scores-two-years.csv"]:
        with sqlaudit.connect() as db:
            summary = db.flag(path(name)).summary
        suspect, flagged = (
            summary[key] / summary["rows"] for key in ("suspect_rows", "flagged_rows")
        )
        print(f"{name} against itself: {suspect:.2%} of rows suspect, {flagged:.2%} flagged")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["swaps", "itself"]:
        globals()[part]()
