"""`monitor` and `flag`'s gate on real histories: untouched periods, and planted incidents."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

import sqlaudit
from benchmarks.trust._histories import DEVELOPMENT, HELD_OUT, History, Incidents
from benchmarks.trust.scorecard import Rate, Row, public_data, rdataset

_FITTED = {"day": 90, "week": 17, "month": 24, None: 30}  # periods
_BEFORE = 60  # periods of history behind a planted incident
_SEEDS = {"monitor": 4101, "flag": 4102}  # develop with others
_MISSED = ("openintro::mn_police_use_of_force", "dslabs::trump_tweets", "half_gone")
_UNDATED = {
    "wooldridge::census2000": ("lweekinc", "exper", "state"),
    "openintro::loans_full_schema": ("annual_income", "loan_amount", "state"),
}


def rows(quick: bool) -> Iterator[Row]:
    histories = DEVELOPMENT[1:2] if quick else DEVELOPMENT + HELD_OUT
    with sqlaudit.connect() as db:
        yield from _monitor(db, histories, 1 if quick else 2)
        yield from _gate(db, histories, 4 if quick else 16)
        if not quick:
            yield from _posts(db)
            yield from _undated(db)


def _planted(history: History, first: int, trials: int, seed: int) -> Iterator[tuple]:
    """Each incident's kind, its period's position, its rows, its columns and the rules to give."""
    rng, periods = np.random.default_rng(seed), list(history.periods.values())
    for kind in Incidents.KINDS * trials:
        at = rng.integers(first, len(periods))
        if planted := getattr(Incidents(history, periods[at], rng), kind)():
            spoilt, names = planted
            rules = [f'"{names[0]}" in known."{names[0]}"'] if kind == "orphan_keys" else []
            yield kind, at, spoilt, names, rules


def _caught(passed: bool, named: set[str], names: list[str]) -> bool:
    return not passed and (not names or bool(named & {*names}))


def _by_group(
    case: str, outcomes: dict[str, list[bool]], held_out_misses: bool = False, **target: float
) -> Iterator[Rate]:
    yield Rate.of(case, [x for some in outcomes.values() for x in some], **target)
    if len(outcomes) > 1:
        for group, histories in (("development", DEVELOPMENT), ("held-out", HELD_OUT)):
            some = [x for history in histories for x in outcomes.get(history.name, ())]
            missed = {"known_miss": True} if histories is HELD_OUT and held_out_misses else {}
            yield Rate.of(f"... on the {group} histories", some, **target | missed)


def _monitor(db: sqlaudit.Database, histories: list[History], trials: int) -> Iterator[Row]:
    failed, caught = {}, defaultdict(list)
    by_kind = {kind: defaultdict(list) for kind in Incidents.KINDS}
    for history in histories:
        result = db.monitor(history.frame, period="latest", **history.options)
        failed[history.name] = list(~result["periods"].passed.dropna().astype(bool))
        alerts = result["alerts"].drop_duplicates("period")[:6].fillna("")
        latest = "; ".join(
            f"{str(a.period)[:10]} {a.column_name} {a.metric}" for a in alerts.itertuples()
        )
        case = f"monitor: untouched periods of {history.name} that fail"
        yield Rate.of(
            case,
            failed[history.name],
            at_most=0.12,
            note=latest,
            known_miss=history.name in _MISSED,
        )

        db.register("known", history.frame)
        starts, periods = list(history.periods), list(history.periods.values())
        for kind, at, spoilt, names, rules in _planted(history, 28, trials, _SEEDS["monitor"]):
            table = pd.concat([*periods[max(at - _BEFORE, 0) : at], spoilt], ignore_index=True)
            summary = db.monitor(
                table, period=starts[at], every=history.every, rules=rules, **history.options
            ).summary
            named = {alert["column"] for alert in summary["incidents"]}
            caught[history.name].append(_caught(summary["passed"], named, names))
            by_kind[kind][history in HELD_OUT].append(caught[history.name][-1])
    yield from _by_group(
        "monitor: untouched periods that fail", failed, held_out_misses=True, at_most=0.05
    )
    yield from _by_group("monitor: incidents caught and named", caught, at_least=0.9)
    for kind, outcomes in by_kind.items():
        if both := outcomes[False] + outcomes[True]:
            note = f"Held out: {sum(outcomes[True])} of {len(outcomes[True])}"
            case = f"... {kind.replace('_', ' ')}"
            yield Rate.of(case, both, at_least=0.7, note=note, known_miss=kind in _MISSED)


def _gate(db: sqlaudit.Database, histories: list[History], untouched: int) -> Iterator[Row]:
    failed, caught, notes = defaultdict(list), defaultdict(list), defaultdict(list)
    for history in histories:
        periods, first = list(history.periods.values()), _FITTED[history.every]
        model = db.fit(pd.concat(periods[:first]), every=history.every, **history.options)
        for at in np.unique(np.linspace(first, len(periods) - 1, untouched).astype(int)):
            summary = db.flag(periods[at], model).summary
            failed[history.name].append(not summary["passed"])
            notes[history.name] += [
                f"{str(list(history.periods)[at])[:10]} {alert['column'] or ''} {alert['metric']}"
                for alert in summary["incidents"][:1]
            ]
        db.register("known", history.frame)
        for _, _, spoilt, names, rules in _planted(history, first, 1, _SEEDS["flag"]):
            summary = db.flag(spoilt, model, rules=rules).summary
            caught[history.name].append(_caught(summary["passed"], {*summary["faults"]}, names))
    yield from _by_group(
        "flag: untouched periods that fail", failed, at_most=0.12, known_miss=len(failed) > 1
    )
    for name, outcomes in failed.items():
        yield Rate.of(f"... {name}", outcomes, note="; ".join(notes[name]))
    yield from _by_group("flag: incidents caught and named", caught, at_least=0.85)


def _posts(db: sqlaudit.Database) -> Iterator[Row]:
    if not (folder := public_data()):
        return
    clean, dirty = (
        pd.read_parquet(folder / f"batches/posts_{x}.parquet") for x in ("clean", "dirty")
    )
    passed = db.monitor(clean, time="batch")["periods"].dropna()
    yield Rate.of(
        "monitor: clean weeks of posts that fail", ~passed.passed.astype(bool), at_most=0.12
    )
    tables = (
        pd.concat([clean[clean.batch < week], dirty[dirty.batch == week]]) for week in passed.period
    )
    failed = (not db.monitor(table, time="batch").summary["passed"] for table in tables)
    yield Rate.of("monitor: dirty weeks of posts that fail", failed, at_least=0.8)


def _undated(db: sqlaudit.Database) -> Iterator[Row]:
    failed, caught = [], []
    for name, (income, other, state) in _UNDATED.items():
        table = rdataset(name).sample(frac=1, random_state=0)
        if income == "lweekinc":
            table[income] = np.exp(table[income]).round()
        model, rest = db.fit(table[:5_000]), table[5_000:]
        for seed, size in enumerate([10, 30, 100, 300, 1_000] * 5 + [min(10_000, len(rest))]):
            failed.append(
                not db.flag(rest.sample(size, random_state=seed), model).summary["passed"]
            )
        batch = rest[:2_000]
        one_state = batch[state] == batch[state].value_counts().index[2]
        for change in (
            {income: batch[income] * 2},
            {income: batch[other], other: batch[income]},
            {income: batch[income].mask(one_state, batch[income] / 12)},
        ):
            caught.append(income in db.flag(batch.assign(**change), model).summary["faults"])
    yield Rate.of(
        "flag, no time: clean batches of 10 to 10,000 rows that fail", failed, at_most=0.02
    )
    yield Rate.of(
        "flag, no time: doubled, swapped, or one state's incomes / 12",
        caught,
        at_least=1,
    )
