"""Labels beside independence and a random sample: python -m benchmarks.labels

The sample has as many rows as the label has counts, those of single values included. Every
estimate is scored on the groups of two or three conditions that occur.
"""

import os
from itertools import combinations
from pathlib import Path

import numpy as np

import sqlaudit

TABLES = {
    "Adult": "adult/adult.parquet",
    "COMPAS": "compas/compas-scores-two-years.csv",
    "credit": "credit/credit_default.parquet",
}
SAMPLES = 5


def codes_of(db, label):
    """Each row's value of each attribute, numbered."""
    cases = [
        "CASE " + " ".join(f"WHEN {c} THEN {i}" for i, c in enumerate(values.condition)) + " END"
        for _, values in label["values"].groupby("attribute")
    ]
    return db.sql(f"SELECT {', '.join(cases)} FROM t").to_numpy(dtype=int).T


def sample_errors(codes, size):
    random, rows = np.random.default_rng(0), codes.shape[1]
    samples = [random.choice(rows, size, replace=False) for _ in range(SAMPLES)]
    counts, estimates = [], []
    for columns in (c for length in (2, 3) for c in combinations(codes, length)):
        cells = np.ravel_multi_index(columns, [64] * len(columns))
        true = np.bincount(cells)
        counts.append(true[true > 0])
        estimates.append([np.bincount(cells[s], minlength=len(true))[true > 0] for s in samples])
    counts, estimates = np.concatenate(counts), np.hstack(estimates) * rows / size
    errors, ratios = np.abs(estimates - counts), np.maximum(estimates, 1) / counts
    return {
        "mean_error": errors.mean(),
        "max_error": errors.max(axis=1).mean(),
        "mean_q_error": np.maximum(ratios, 1 / ratios).mean(),
    }


def main():
    print("| Table | Size | Label | Independence | Sample |\n|---|---|---|---|---|")
    for name, path in TABLES.items():
        with sqlaudit.connect() as db:
            db.register("t", Path(os.environ["SQLAUDIT_TEST_DATA"], path))
            for size in (10, 30, 100):
                label = db.label("t", max_size=size, objective="groups")
                stored = label.summary["size"] + len(label["values"])
                ways = label.summary, label.summary["independence"]
                cells = [
                    f"{of['mean_error']:.1f} / {of['max_error']:,.0f} / {of['mean_q_error']:.1f}"
                    for of in (*ways, sample_errors(codes_of(db, label), stored))
                ]
                print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
