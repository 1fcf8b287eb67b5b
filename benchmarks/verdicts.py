"""How often critique gives the right verdict on tables whose truth is known.

python benchmarks/verdicts.py [TABLES]
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

import sqlaudit

ROWS = 2000
KINDS = ("normal", "log-normal")
QUERY = "SELECT side, avg(y) FROM t GROUP BY side"

# The verdict to count, and the least and the most that its share may be.
TARGETS = {
    "uniform effect": ("holds", 0.9, 1),
    "no effect": ("noise", 0.9, 1),
    "no effect, a predictor": ("noise", 0.9, 1),
    "flipping confounder": ("reversed", 0.95, 1),
    "explaining confounder": ("holds", 0, 0.1),
    "three extreme rows": ("outliers", 0.95, 1),
}


def table(scenario, distribution, seed):
    """Two sides, ten other attributes, and an outcome whose noise has a deviation of 1."""
    rng = np.random.default_rng([seed, list(TARGETS).index(scenario)])
    noise = rng.normal(size=ROWS)
    if distribution == "log-normal":
        noise = (np.exp(noise) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    columns = {f"c{i}": rng.choice(list("abcdefgh")[: i + 2], ROWS) for i in range(7)}
    columns |= {f"x{i}": rng.normal(size=ROWS) for i in range(3)}
    # The attribute that matters is a category in half of the tables, and a number in the others.
    cause = np.where(columns["c0"] == "a", 1, -1) if seed % 2 else columns["x0"]
    confounded = "confounder" in scenario
    first = rng.random(ROWS) < 1 / (1 + np.exp(-1.2 * cause * confounded))
    effect = {"uniform effect": 0.25, "flipping confounder": -0.25}.get(scenario, 0)
    y = noise + effect * first + 0.7 * cause * (confounded or "predictor" in scenario)
    if scenario == "three extreme rows":
        y[rng.choice(np.flatnonzero(first), 3, replace=False)] += 100
    return pd.DataFrame({"side": np.where(first, "A", "B"), "y": y, **columns})


def verdicts(scenario, distribution, seeds):
    """The default claim is the one in the observed direction. No verdict depends on the score."""
    found = Counter()
    with sqlaudit.connect() as db:
        for seed in seeds:
            db.register("t", table(scenario, distribution, seed))
            found[db.critique(QUERY, filter_by=[], split_by=[]).summary["verdict"]] += 1
    return found


def main(tables=200):
    missed = False
    for scenario, (verdict, least, most) in TARGETS.items():
        for distribution in KINDS:
            found = verdicts(scenario, distribution, range(tables))
            share = found[verdict] / tables
            missed |= not least <= share <= most
            print(
                f"{scenario:24}{distribution:12}{verdict:10}{share:6.1%}"
                f"  (target {least:.0%} to {most:.0%})  {dict(found.most_common())}",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
