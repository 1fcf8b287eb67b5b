"""Whether `critique` names the segment that a change comes from, and none where there is none.

The quick run uses the tables and incidents that the method was developed on.
"""

import json
from collections import defaultdict
from itertools import combinations, islice, product

import numpy as np
import pandas as pd

import sqlaudit
from benchmarks.trust import _incidents
from benchmarks.trust.scorecard import Figure, Rate, public_data, rdataset

# An amount, the categories, and a column of units if there is one.
DEVELOPMENT = {
    "ggplot2::diamonds": ("price", "cut color clarity", None),
    "lme4::InstEval": ("y", "studage lectage service", "s"),
}
HELD_OUT = {
    "nycflights13::flights": ("air_time", "carrier origin month", "tailnum"),
    "stevedata::gss_wages": ("realrinc", "occrecode wrkstat gender educcat maritalcat", None),
    "modeldata::hotel_rates": (
        "avg_price_per_room",
        "meal market_segment reserved_room_type customer_type adults",
        None,
    ),
    "DAAG::nassCDS": ("ageOFocc", "dvcat airbag seatbelt sex occRole frontal", "caseid"),
}
AGGREGATES = {"a rate": "avg(above)", "a mean": "avg(amount)", "a total": "sum(amount)"}

_MOST_ROWS = 40_000


def drivers(frame, aggregate):
    with sqlaudit.connect() as db:
        db.register("t", frame.assign(later=frame.later.map({False: "2024-01", True: "2024-02"})))
        result = db.critique(f"SELECT later, {aggregate} FROM t GROUP BY later")
        found = (json.loads(x["pattern"]) for x in result.findings.records("drivers"))
        return [{name: str(value) for name, value in pattern.items()} for pattern in found]


def rows(quick):
    yield from planted(DEVELOPMENT if quick else HELD_OUT, 3 if quick else 1)
    if folder := public_data():
        yield from incidents(folder, slice(0, 8, 2) if quick else slice(None))


def incidents(folder, chosen):
    def cases(read, aggregate):
        some = islice(read(folder), chosen.start, chosen.stop, chosen.step)
        return [(drivers(frame, aggregate), causes) for frame, causes in some]

    video = cases(_incidents.video, "sum(value) / sum(cnt)")
    for first, target in ((1, 92 / 135), (3, 120 / 135)):
        hits = [any(x in causes for x in found[:first]) for found, causes in video]
        case = f"video incidents: the cause is among the first {first}"
        halves = f"developed on: {sum(hits[::2])} of {len(hits[::2])}, others: {sum(hits[1::2])}"
        note = "" if chosen.step else halves
        yield Rate.of(case, hits, at_least=target, note=note, known_miss=first > 1)
    injected = cases(_incidents.injected, "sum(value)")
    right = sum(x in causes for found, causes in injected for x in found)
    named = sum(len(found) + len(causes) for found, causes in injected)
    yield Figure("injected incidents: F1", 2 * right / named, at_least=0.96)


def _table(name, amount, categories, unit):
    frame = rdataset(name).dropna(subset=[amount, *categories, *filter(None, [unit])])
    frame = frame.sample(frac=1, random_state=0)[:_MOST_ROWS].reset_index(drop=True)
    table = frame[categories].astype(str).assign(amount=frame[amount].astype(float))
    return table if unit is None else table.assign(unit_id=frame[unit])


def _segment(table, categories, conditions, random):
    """Of 2% to 25% of the rows, in which each condition shuts out a fifth of the rows or more."""
    fitting = []
    for names in map(list, combinations(categories, conditions)):
        sizes = table.groupby(names).size()
        fits = sizes.between(0.02 * len(table), 0.25 * len(table))
        for wider in combinations(names, conditions - 1) if conditions > 1 else ():
            fits &= sizes < 0.8 * sizes.groupby(list(wider)).transform("sum")
        fitting += sizes[fits].index.to_frame().to_dict("records")
    return fitting[random.integers(len(fitting))] if fitting else None


def _changed(table, aggregate, factor, random):
    """The later side's figure times a factor. Units, where there are any, lie on one side."""
    units = pd.factorize(table["unit_id"])[0] if "unit_id" in table else np.arange(len(table))
    later = (random.random(units.max() + 1) < 0.5)[units]
    factor = np.where(later, factor, 1)
    if "above" not in aggregate:
        return table.assign(later=later, amount=table.amount * factor)
    above = (table.amount >= table.amount.median()) & (random.random(len(table)) < factor)
    return table.drop(columns="amount").assign(later=later, above=above.astype(int))


def planted(tables, every):
    exact, alarms = defaultdict(list), defaultdict(list)
    for seed, (name, (amount, categories, unit)) in enumerate(tables.items()):
        categories, random = categories.split(), np.random.default_rng(seed)
        table = _table(name, amount, categories, unit)
        trials = [*product(AGGREGATES, (1, 2, 3))]
        for kind, conditions in trials[seed % every :: every + (every > 1)]:
            aggregate = AGGREGATES[kind]
            if segment := _segment(table, categories, conditions, random):
                inside = np.all([table[k] == value for k, value in segment.items()], axis=0)
                dropped = _changed(table, aggregate, np.where(inside, 0.4, 1), random)
                exact[kind].append(drivers(dropped, aggregate)[:1] == [segment])
            even = _changed(table, aggregate, (1, 0.9, 0.7)[conditions - 1], random)
            alarms["repeated units" if unit else "single rows"].append(
                bool(drivers(even, aggregate))
            )
    case = "a drop in a segment of one to three conditions is the first driver, exactly"
    yield Rate.of(case, [x for some in exact.values() for x in some], at_least=0.9)
    yield from (Rate.of(f"  of these, in {kind}", some) for kind, some in exact.items())
    for rows_are, some in alarms.items():
        yield Rate.of(f"an even change, or none, has a driver: {rows_are}", some, at_most=0.08)
