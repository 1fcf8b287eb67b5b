"""The benchmarks' tables. Where peers must find the same groups, numbers are binned first."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

ADULT = Path(__file__).parents[2] / "fixtures/adult.parquet"


def public(path):
    return pd.read_parquet(Path(os.environ["SQLAUDIT_TEST_DATA"], path))


def binned(frame):
    """Numbers with many values in at most five ranges, and everything as text."""

    def text(values):
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > 12:
            common = values == values.mode()[0]
            apart = bool(common.mean() > 0.4)
            rest = values.mask(common & apart)
            ranges = pd.qcut(rest, 5 - apart, duplicates="drop")
            return ranges.astype(str).where(rest.notna(), "other")
        return values.astype(str).fillna("?")

    return frame.apply(text)


def adult():
    frame = pd.read_parquet(ADULT).drop(columns="score")
    return binned(frame).rename(columns={"income": "y", "predicted": "p"})


def credit():
    return binned(public("credit/credit_default.parquet").drop(columns="ID"))


def flights():
    frame = public("flights/flights.parquet")
    attributes = ["month", "day", "origin", "dest", "hour", "minute", "distance", "air_time"]
    attributes += ["dep_delay", "arr_time"]
    return binned(frame[attributes]).assign(carrier=frame.carrier, arr_delay=frame.arr_delay)


def skewed(rows=1_000_000, attributes=15, seed=0):
    """Attributes of 2 to 20 values with Zipf's skew, 10% errors, and three groups with 35%."""
    random = np.random.default_rng(seed)
    codes = {}
    for i, size in enumerate(np.linspace(2, 20, attributes).astype(int)):
        shares = 1 / np.arange(1, size + 1)
        codes[f"a{i}"] = random.choice(size, rows, p=shares / shares.sum()).astype(np.int8)
    a = list(codes.values())
    bad = (a[-1] == 9) | (a[3] == 2) & (a[5] == 1) | (a[1] == 1) & (a[2] == 1) & (a[7] == 0)
    y = random.integers(2, size=rows)
    codes |= {"y": y, "p": y ^ (random.random(rows) < np.where(bad, 0.35, 0.1))}
    words = pd.Index([f"v{i}" for i in range(20)])
    frame = pd.DataFrame({name: words.take(values) for name, values in codes.items()})
    return frame.assign(y=frame.y.str[1], p=frame.p.str[1])


def adult_as_is():
    return pd.read_parquet(ADULT).drop(columns=["predicted", "score"])


def adult_repeated():
    frame = adult_as_is()
    return frame.take(np.arange(1_000_000) % len(frame)).reset_index(drop=True)


def equations(kind):
    from benchmarks.flags.synthetic import Equations

    random = np.random.default_rng(0)
    drawn = Equations.draw(kind, 20, 20, random)
    return pd.concat(
        (drawn.sample(100_000, random).to_pandas() for _ in range(10)), ignore_index=True
    )


def linear():
    return equations("linear")


def mlp():
    return equations("mlp")


def independent():
    """Twelve attributes that hardly ever repeat together, so no GROUP BY shrinks the table."""
    return skewed(attributes=12)


def census():
    """Twelve of Adult's attributes, resampled. Like much real data, they often repeat together."""
    frame = adult().drop(columns="education_num").sample(1_000_000, replace=True, random_state=0)
    frame = frame.assign(y=(frame.y == ">50K").astype(int), p=(frame.p == ">50K").astype(int))
    return frame.reset_index(drop=True)
