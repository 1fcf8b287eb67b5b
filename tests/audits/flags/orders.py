"""A generated table with one of each kind of column, and known rules between them."""

import numpy as np
import pandas as pd

CITIES = np.array(["Aberdeen", "Bristol", "Cardiff", "Dundee", "Exeter", "Falkirk"])


def orders(rows, seed, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    store = rng.integers(30, size=rows)
    weight = rng.normal(20, 4, rows).round(2)
    express = rng.random(rows) < 0.3
    placed = pd.Timestamp(start) + pd.to_timedelta(rng.integers(30, size=rows), "D")
    days = np.where(express, 1, rng.integers(4, 30, size=rows))
    return pd.DataFrame(
        {
            "id": seed * 10**6 + np.arange(rows),
            "store": [f"store {number}" for number in store],
            "city": CITIES[store % 6],
            "express": express,
            "weight": weight,
            "postage": (2 * weight + 15 * express + rng.normal(0, 1, rows)).round(2),
            "volume": (3 * weight + rng.normal(0, 2, rows)).round(2),
            "tip": np.where(rng.random(rows) < 0.7, 0, rng.lognormal(1, 0.6, rows).round(2)),
            "courier": np.where(express, rng.choice(["bike", "van"], rows), None),
            "placed": placed,
            "shipped": placed + pd.to_timedelta(days, "D"),
        }
    )


def spoil(frame, row, column, value):
    spoilt = frame.astype({column: object})
    spoilt.loc[row, column] = value
    return spoilt.infer_objects()
