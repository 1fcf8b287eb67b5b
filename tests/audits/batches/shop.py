"""A generated shop's orders, day by day, with quiet weekends."""

import datetime

import numpy as np
import pandas as pd

TODAY = datetime.datetime.now(datetime.UTC).date()


def shop(days=42, end="2024-03-13", seed=0, rows=200):
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=end, periods=days)
    day = dates.repeat(rng.poisson(np.where(dates.day_of_week < 5, rows, rows * 0.4)))
    n = len(day)
    return pd.DataFrame(
        {
            "id": np.arange(n) + 10**6,
            "day": day,
            "weekday": day.day_name(),
            "customer": [f"C{number}" for number in rng.integers(1000, 2500, n)],
            "country": rng.choice(["DE", "FR", "IT", "NL"], n, p=[0.4, 0.3, 0.18, 0.12]),
            "channel": rng.choice(["web", "app", None], n, p=[0.6, 0.38, 0.02]),
            "amount": rng.lognormal(3.5, 0.4, n).round(2),
            "weight": rng.normal(2000, 4, n).round(1),
        }
    )


def spoilt(orders, spoil, days=1, before=0):
    """With the rows of the last `days` spoilt, or of those that many days `before` them."""
    age = (orders.day.max() - orders.day).dt.days
    chosen = age.between(before, before + days - 1)
    return pd.concat([orders[~chosen], spoil(orders[chosen])], ignore_index=True)
