"""Whether `groups` names a planted bug, and passes a model that has none."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd

import sqlaudit
from benchmarks.trust._models import BUGS, DEVELOPMENT, HELD_OUT, HELD_OUT_SEED, Task
from benchmarks.trust.scorecard import Rate

_KINDS = {None: "regressors", 0.2: "classifiers at 20%", 0.01: "classifiers at 1%"}


def rows(quick):
    if quick:
        tasks = Task.all_of(dict([*DEVELOPMENT.items()][:1]), 8000)
    else:
        tasks = Task.all_of(HELD_OUT, seed=HELD_OUT_SEED)
    with sqlaudit.connect() as db:
        yield from planted(db, tasks, 3 if quick else 1)
        yield from sound(db, tasks, 1 if quick else 2)
        yield from against_a_baseline(db, tasks[:2] if quick else tasks)
        yield from units_and_time(db, 2 if quick else 25)


def first_names(result, condition, among="kind == kind or kind != kind"):
    leads = result["leads"].query(among)
    return len(leads) > 0 and condition.items() <= json.loads(leads["pattern"].iloc[0]).items()


def planted(db, tasks, every):
    found = defaultdict(list)
    for task, bug in [(task, bug) for task in tasks for bug in BUGS][::every]:
        name, value, inside = task.segment()
        y, p = task.broken(bug, inside)
        if task.loss(y, p)[inside].mean() >= 1.5 * task.loss(task.y, task.p)[inside].mean():
            found[task.rate].append(first_names(task.audit(db, y, p), {name: value}))
    case = "a bug that raised a segment's loss by half is the first lead"
    yield Rate.of(case, [x for some in found.values() for x in some], at_least=0.9, known_miss=True)
    for rate, outcomes in found.items():
        yield Rate.of(f"  of these, in {_KINDS[rate]}", outcomes)


def sound(db, tasks, draws):
    drawn = [task.audit(db, task.sound(), task.p) for task in tasks * draws]
    yield Rate.of("a sound model passes", (x.summary["passed"] for x in drawn), at_least=0.93)
    real = (task.audit(db, task.y, task.p).summary["passed"] for task in tasks)
    yield Rate.of("a model passes on its real outcomes", real)


def against_a_baseline(db, tasks):
    passed, named = [], []
    for task in tasks:
        old = task.blurred(0.7)
        passed.append(task.audit(db, task.y, task.p, baseline=old).summary["passed"])
        name, value, inside = task.segment()
        new = task.blurred(1.6 * inside)
        before, after = (task.loss(task.y, p) for p in (old, new))
        if after.mean() < before.mean() and after[inside].mean() > before[inside].mean():
            result = task.audit(db, task.y, new, baseline=old)
            named.append(first_names(result, {name: value}, "fails"))
    yield Rate.of(
        "a model that is better than its baseline everywhere passes", passed, at_least=0.95
    )
    yield Rate.of("better overall, but worse in one segment: fails, naming it", named, at_least=0.9)


def _visits(random, customers=300, each=30):
    """Customers with attributes of their own, and visits over half a year."""
    size = customers * each
    own = {
        name: random.choice(list("abcde")[:n], customers)
        for name, n in [("plan", 3), ("region", 5)]
    }
    own |= {"age": random.integers(18, 80, customers), "customer": np.arange(customers)}
    return pd.DataFrame({name: np.repeat(values, each) for name, values in own.items()}).assign(
        device=random.choice(["app", "web"], size),
        merchant=random.integers(1000, 1200, size),
        at=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(182 * 24, size=size), "h"),
        y=random.integers(2, size=size),
    )


def _audit(db, frame, random, errors):
    wrong = random.random(len(frame)) < errors
    return db.groups(frame.assign(p=frame.y ^ wrong), actual="y", predicted="p")


def units_and_time(db, trials):
    alarms, found = [], defaultdict(list)
    for seed in range(trials):
        random = np.random.default_rng(seed)
        frame = _visits(random)
        leads = _audit(db, frame, random, random.beta(1, 5, 300)[frame.customer])["leads"]
        alarms.append(any("customer" not in json.loads(x) for x in leads["pattern"]))
        faults = {
            "merchant = 1077": (frame.merchant == 1077, 0.9),
            "weekday of at = Sunday": (frame["at"].dt.day_of_week == 6, 0.3),
            "week of at = 2024-03-04": (frame["at"].dt.isocalendar().week.to_numpy() == 10, 0.4),
        }
        for words, (inside, errors) in faults.items() if seed < 1 + trials // 4 else ():
            leads = _audit(db, frame, random, np.where(inside, errors, 0.1))["leads"]
            found[words].append(list(leads["description"][:1]) == [words])
    case = "customers with error rates of their own give a lead on another attribute"
    yield Rate.of(case, alarms, at_most=0.08)
    for words, outcomes in found.items():
        yield Rate.of(f"the first lead is {words!r}", outcomes, at_least=0.9)
