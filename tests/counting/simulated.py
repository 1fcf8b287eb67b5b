"""Models with known faults."""

import numpy as np
import pandas as pd


def attributes(random, rows, sizes):
    return pd.DataFrame(
        {f"a{i}": pd.Categorical(random.integers(size, size=rows)).rename_categories("v{}".format)
         for i, size in enumerate(sizes)}
    )  # fmt: skip


def with_errors(frame, random, rate):
    actual = random.integers(2, size=len(frame))
    return frame.assign(y=actual, p=abs(actual - (random.random(len(frame)) < rate)))


def noise(seed, rows=2000):
    random = np.random.default_rng(seed)
    frame = attributes(random, rows, [2, 2, 3, 3, 4, 6]).assign(x=random.normal(size=rows))
    return with_errors(frame, random, random.uniform(0.05, 0.3))


def planted(seed, rows=100_000):
    """Twelve attributes, 10% errors, and three groups of 1.5% or more with 35%."""
    random = np.random.default_rng(seed)
    frame = attributes(random, rows, [20, 6, 8, 3, 4, 5, 2, 3, 4, 5, 7, 10])
    groups = [{"a0": "v3"}, {"a1": "v2", "a2": "v5"}, {"a3": "v1", "a4": "v0", "a5": "v4"}]
    inside = [np.all([frame[name] == value for name, value in g.items()], axis=0) for g in groups]
    return with_errors(frame, random, np.where(np.any(inside, axis=0), 0.35, 0.1)), groups
