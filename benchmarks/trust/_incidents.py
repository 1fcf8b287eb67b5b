"""Two public sets of incidents with known causes, as tables with a column `later`."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

Case = tuple[pd.DataFrame, list[dict[str, str]]]


def video(folder: Path) -> Iterator[Case]:
    """Stalled viewers (`value`) of all (`cnt`): the marked minute against those before it."""
    rows = pd.read_parquet(folder / "incidents/video/cases.parquet").groupby("incident")
    for case in yaml.safe_load((folder / "incidents/video/anomaly.yaml").read_text()):
        frame = rows.get_group(case["data"]).dropna(axis=1, how="all")
        frame = frame[frame["min"] <= case["timestamp"]]
        frame = frame.assign(later=frame["min"] == case["timestamp"])
        causes = case["cause"] if isinstance(case["cause"], list) else [case["cause"]]
        causes = [{name: str(value) for name, value in cause.items()} for cause in causes]
        yield frame.drop(columns=["incident", "min"]), causes


def injected(folder: Path) -> Iterator[Case]:
    """A total (`value`): what happened against its forecast."""
    rows = pd.read_parquet(folder / "incidents/injected/cases.parquet").groupby("incident")
    for name, causes in pd.read_csv(folder / "incidents/injected/causes.csv").to_numpy():
        frame = rows.get_group(name).melt(list("abcd"), ["predict", "real"], "later")
        causes = [dict(part.split("=") for part in cause.split("&")) for cause in causes.split(";")]
        yield frame.assign(later=frame.later == "real"), causes
