"""`monitor` against the same metrics in pandas: python -m benchmarks.monitor [ROWS]

pandas only computes the metrics. `monitor` also finds the columns' roles and judges every day.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import sqlaudit

DAYS = 365
MARKS = " -_.@/:,?Ã"


def orders(rows: int) -> pd.DataFrame:
    """20 columns: a time, a key, a customer, 6 categories, 2 small counts and 9 amounts."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(DAYS * 86_400, size=rows))
    table = {
        "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
        "id": np.arange(rows) + 10**7,
        "customer": pd.Series(rng.integers(10**5, 2 * 10**5, rows)).map("C{}".format),
    }
    for values in (2, 3, 5, 8, 12, 20):
        table[f"kind_{values}"] = rng.choice([f"value {i}" for i in range(values)], rows)
    table |= {f"count_{most}": rng.integers(most, size=rows) for most in (4, 10)}
    for i in range(9):
        amounts = rng.lognormal(3 + i / 3, 0.8, rows).round(2)
        table[f"amount_{i}"] = np.where(rng.random(rows) < 0.02, np.nan, amounts)
    return pd.DataFrame(table)


def in_pandas(table: pd.DataFrame) -> list[object]:
    day = table["at"].dt.floor("D")
    copies = pd.util.hash_pandas_object(table.drop(columns="id"), index=False)
    metrics: list[object] = [table["at"].groupby(day).agg(["size", "max"])]
    metrics.append(table.isna().groupby(day).mean())

    def commonest(values: pd.Series) -> pd.Series:
        counts = values.groupby([day, values], sort=False).size()
        metrics.append(counts.groupby(level=0).max())
        return counts

    def sizes(values: pd.Series) -> None:
        days = values.groupby(day)
        metrics.append(days.quantile([0.05, 0.5, 0.95]))
        low, high = days.min().cummin().shift(), days.max().cummax().shift()
        beyond = (values < low.reindex(day).to_numpy()) | (values > high.reindex(day).to_numpy())
        metrics.append(beyond.groupby(day).mean())

    metrics.append((commonest(copies) > 1).groupby(level=0).mean())
    for name in table.filter(like="amount"):
        sizes(table[name])
        commonest(table[name])
        metrics.append((table[name].round(2) != table[name]).groupby(day).mean())
    for name in ["id", "customer", *table.filter(regex="kind|count")]:
        counts = commonest(
            table[name]
        )  # in order of time, so a value's first line is its first day
        metrics.append(
            counts[~counts.index.get_level_values(1).duplicated()].groupby(level=0).sum()
        )
    for name in ("id", "customer"):
        sizes(table[name].astype("str").str.len())
    text = table["customer"].str
    traits = [text.lower() != table["customer"], text.upper() != table["customer"]]
    traits += [text[0].str.isdigit(), text.strip() != table["customer"]]
    traits += [text.contains(mark, regex=False) for mark in MARKS]
    return [*metrics, pd.concat(traits, axis=1).groupby(day).mean()]


def in_sqlaudit(table: pd.DataFrame) -> object:
    with sqlaudit.connect() as db:
        return db.monitor(table, period="latest")


def best(work: Callable[[pd.DataFrame], object], table: pd.DataFrame) -> tuple[float, float]:
    """Seconds by the clock, and of the processor."""
    times = []
    for _ in range(3):
        start = time.perf_counter(), time.process_time()
        work(table)
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return min(times)


if __name__ == "__main__":
    frame = orders(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    ours, theirs = best(in_sqlaudit, frame), best(in_pandas, frame)
    for clock, a, b in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"{clock}: monitor {a:.2f} s, pandas {b:.2f} s, {b / a:.1f} times as fast")
