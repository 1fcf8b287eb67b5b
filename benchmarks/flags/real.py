"""`flag` on public tables: python -m benchmarks.flags.real [PART ...]

SQLAUDIT_TEST_DATA names the folder that holds them.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import sqlaudit

SEEDS = 5
DELAYS = ["dep_delay", "arr_delay"]
FAULTS = {
    "distance in kilometres": (["distance"], lambda day: day.assign(distance=day.distance * 1.609)),
    "delays in hours": (DELAYS, lambda day: day.assign(**(day[DELAYS] / 60))),
    "dep_delay zeroed": (["dep_delay"], lambda day: day.assign(dep_delay=0.0)),
    "both delays zeroed": (DELAYS, lambda day: day.assign(dep_delay=0.0, arr_delay=0.0)),
    "no flights from LGA": (["origin"], lambda day: day[day.origin != "LGA"]),
}


def path(name: str) -> Path:
    return Path(os.environ["SQLAUDIT_TEST_DATA"], name)


def read_adult() -> pd.DataFrame:
    return pd.read_parquet(path("adult/adult.parquet")).drop(columns="split")


def as_codes(frame: pd.DataFrame) -> pd.DataFrame:
    text = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: pd.factorize(text[name], sort=True)[0] for name in text})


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


def gate() -> None:
    """Each day of flights against the month before. Three days a month also get each fault."""
    flights = pd.read_parquet(path("flights/flights.parquet"))
    days, failed, caught, tried = 0, [], Counter(), 0
    for month in range(2, 13):
        with sqlaudit.connect() as db:
            model = db.fit(flights[flights.month == month - 1], exclude=["month", "day"])
            for number, day in flights[flights.month == month].groupby("day"):
                summary = db.flag(day, model).summary
                days += 1
                if not summary["passed"]:
                    share = summary["flagged_rows"] / len(day)
                    failed.append(f"{month}/{number}: {share:.0%} flagged, {summary['faults']}")
                if number in (5, 15, 25):
                    tried += 1
                    for fault, (names, spoil) in FAULTS.items():
                        summary = db.flag(spoil(day), model).summary
                        caught[fault] += not summary["passed"] and {*names} <= {*summary["faults"]}
    print(f"Flights: {len(failed)} of {days} untouched days fail", *failed, sep="\n  ")
    for fault in FAULTS:
        print(f"  {fault}: fails and names the column on {caught[fault]} of {tried} days")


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


def deferral() -> None:
    """The paper's section 4.4: training holds no women of one outcome, and the test has 5,000."""
    adult = read_adult()
    credit = pd.read_parquet(path("credit/credit_default.parquet")).drop(columns="ID")
    tables = {
        "Adult": (adult.iloc[:, :-1], adult.income == ">50K", adult.sex == "Female"),
        "credit": (credit.iloc[:, :-1], credit.iloc[:, -1] == 1, credit.SEX == 2),
    }
    for title, table in tables.items():
        runs = pd.DataFrame(run for seed in range(SEEDS) for run in _defer(*table, seed))
        print(title, runs.groupby("by").mean().round(3).to_string(), sep="\n")


def _defer(
    features: pd.DataFrame, outcome: pd.Series, women: pd.Series, seed: int
) -> Iterator[dict[str, object]]:
    """Accuracy on the rows kept, and the share of the training set's own women that would go."""
    from sklearn.ensemble import IsolationForest, RandomForestClassifier

    rng, numbers = np.random.default_rng(seed), as_codes(features)
    men = np.array_split(rng.permutation(np.flatnonzero(~women)), 2)
    usual = np.flatnonzero(women & outcome)
    train = np.append(men[0], usual)
    test = np.append(men[1], rng.permutation(np.flatnonzero(women & ~outcome))[:5_000])
    classifier = RandomForestClassifier(random_state=seed)
    classifier.fit(numbers.iloc[train], outcome.iloc[train])
    right = classifier.predict(numbers) == outcome.to_numpy()
    commonness = IsolationForest(random_state=seed).fit(numbers.iloc[train]).score_samples(numbers)
    with sqlaudit.connect() as db:
        choices = {}
        for alpha in (0.1, 0.01):
            model = db.fit(features.iloc[train], alpha=alpha, seed=seed)
            choices[f"flag at {alpha}"] = db.flag(features, model)["rows"].flagged
        gaps = db.gaps(features.iloc[train], reference=features.iloc[test])["gaps"]
        db.register("everyone", features)
        choices["the first gap"] = db.sql(f"SELECT {gaps.condition[0]} AS x FROM everyone").x
    for name, chosen in choices.items():
        ours = chosen.fillna(False).to_numpy(bool)
        forest = commonness < np.sort(commonness[test])[ours[test].sum()]
        yield {
            "by": name,
            "deferred": ours[test].mean(),
            "accuracy on all": right[test].mean(),
            "after ours": right[test][~ours[test]].mean(),
            "after the forest": right[test][~forest[test]].mean(),
            "usual women, ours": ours[usual].mean(),
            "usual women, forest": forest[usual].mean(),
        }


if __name__ == "__main__":
    for part in sys.argv[1:] or ["swaps", "gate", "itself", "deferral"]:
        globals()[part]()
