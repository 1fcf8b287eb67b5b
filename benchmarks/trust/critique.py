"""`critique` both ways: meaningless splits and flat businesses, and true effects planted in them.

The quick run uses the tables that the method was developed on, and the full run others.
"""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

import sqlaudit
from benchmarks import verdicts
from benchmarks.trust.scorecard import Rate, public_data, rdataset

MEAN = "SELECT side, avg(y) FROM t GROUP BY side"
CONVERSION = """SELECT side, count(DISTINCT o.user_id) / count(DISTINCT u.id) AS conversion
FROM users u LEFT JOIN orders o ON o.user_id = u.id GROUP BY side"""
REPEATED = "SELECT side, avg(y) FROM t JOIN devices USING (user_id) GROUP BY side"
BY_PERIOD = "SELECT date_trunc('{}', day) AS period, sum(amount) AS revenue FROM t GROUP BY 1"
MOST_ROWS = 30_000
JOIN_VERDICTS = ("noise", "miscounted", "depends")

# For development, and for the final figure. Each has its unit and its outcome.
REPEATING = {
    True: {"plm::Males": ("nr", "wage"), "ggplot2::txhousing": ("city", "median")},
    False: {
        "AER::PSID7682": ("id", "wage"),
        "wooldridge::airfare": ("id", "passen"),
        "mlmRev::Chem97": ("school", "score"),
        "lme4::InstEval": ("d", "y"),
    },
}
# The same for planted drops: an outcome, and the columns that a segment is made of.
SEGMENTED = {
    True: {"ggplot2::diamonds": ("price > 2400", ["cut", "color", "clarity"])},
    False: {
        "AER::CPS1988": ("wage > 500", ["ethnicity", "smsa", "region", "parttime"]),
        "AER::Fertility2": ("morekids == 'yes'", ["gender1", "gender2", "afam", "hispanic"]),
        "stevedata::TV16": ("votetrump == 1", ["racef", "female", "collegeed", "bornagain"]),
    },
}
PUBLISHED = [
    ("simpson/berkeley_counts.csv", "gender", "sum(n) FILTER (admit = 'Admitted') / sum(n)", None),
    ("simpson/kidney_counts.csv", "treatment", "sum(success * n) / sum(n)", None),
    ("simpson/whickham.csv", "smoker", "avg((outcome = 'Alive')::INT)", None),
    ("flights/flights.parquet", "carrier", "avg(arr_delay)", "UA > DL"),
    ("flights/flights.parquet", "carrier", "avg(arr_delay)", "EV > DL"),
]


def critique(query, claim=None, weight=None, **tables):
    with sqlaudit.connect() as db:
        for name, rows in tables.items():
            db.register(name, rows)
        result = db.critique(query, claim=claim, weight=weight)
        return result.summary | {"found": result.findings.records("drivers")}


def verdict(*arguments, **tables):
    return critique(*arguments, **tables)["verdict"]


def share(case, found, wanted, among=True, **target):
    """How many of the verdicts are among those wanted, or else are not."""
    note = ", ".join(f"{count} {name}" for name, count in Counter(found).most_common())
    return Rate.of(case, ((name in wanted) == among for name in found), note=note, **target)


def events(rng, users=1000):
    """About ten events for each user, whose own level makes half of their variance."""
    user = np.repeat(np.arange(users), rng.poisson(9, users) + 1)
    return pd.DataFrame(
        {
            "user_id": user,
            "country": rng.choice(["DE", "FR", "US", "JP"], users)[user],
            "page": rng.choice(["home", "search", "cart"], len(user)),
            "y": rng.normal(size=users)[user] + rng.normal(size=len(user)),
        }
    )


def split(frame, unit, rng, errors=0):
    """Units go to A or B at random, and A gains so many standard errors by unit."""
    codes = pd.factorize(frame[unit])[0]
    first = (rng.random(codes.max() + 1) < 0.5)[codes]
    pulls = (frame.y - frame.y.groupby(first).transform("mean")) / np.where(
        first, first.sum(), (~first).sum()
    )
    error = np.linalg.norm(np.bincount(codes, pulls))
    return frame.assign(side=np.where(first, "A", "B"), y=frame.y + errors * error * first)


def conversions(rng, errors=0, users=2000):
    first = rng.random(users) < 0.5
    lift = errors * np.sqrt(0.2 * 0.8 * 4 / users) / 2
    buyers = np.flatnonzero(rng.random(users) < 0.2 + np.where(first, lift, -lift))
    buyer = np.repeat(buyers, rng.geometric(0.3, len(buyers)))
    people = {"side": np.where(first, "A", "B"), "country": rng.choice(["DE", "FR", "US"], users)}
    orders = {"user_id": buyer, "method": rng.choice(["card", "cash"], len(buyer))}
    return {
        "users": pd.DataFrame(people).rename_axis("id").reset_index(),
        "orders": pd.DataFrame(orders),
    }


def splits(quick, trials):
    def repeated(rng, errors):
        devices = pd.DataFrame({"user_id": np.repeat(np.arange(200), 20)})
        return {"t": split(events(rng, 200), "user_id", rng, errors), "devices": devices}

    cases = {
        "simulated users": (MEAN, lambda rng, z: {"t": split(events(rng), "user_id", rng, z)}),
        "conversion over a LEFT JOIN": (CONVERSION, conversions),
        "a join that repeats rows 20 times": (REPEATED, repeated),
    }
    for name, (unit, outcome) in REPEATING[quick].items():
        table = rdataset(name).rename(columns={outcome: "y"}).dropna(subset="y").head(MOST_ROWS)
        cases[name] = MEAN, lambda rng, z, t=table, u=unit: {"t": split(t, u, rng, z)}
    meaningless = []
    for number, (name, (query, make)) in enumerate(cases.items()):
        rng, fine = np.random.default_rng([quick, number]), JOIN_VERDICTS[1:] * (query == REPEATED)
        found = [verdict(query, **make(rng, 0)) for _ in range(trials)]
        row = share(f"A/A, {name}: not noise", found, ("noise", *fine), among=False, at_most=0.08)
        yield replace(row, known_miss=name == "simulated users" and not quick)
        meaningless += [name not in ("noise", *fine) for name in found]
        found = [verdict(query, "A > B", **make(rng, 4)) for _ in range(trials // 2)]
        yield share(f"4 standard errors, {name}: holds", found, ("holds", *fine), at_least=0.9)
    yield Rate.of("A/A, all of these: not noise", meaningless, at_most=0.08)


def business(rng, first, days, shocks=0.1, growth=0.0):
    """Orders with daily shocks and a weekly cycle, or without either. They grow half-way."""
    dates = pd.date_range(first, periods=days)
    cycle = np.array([1, 1, 1, 1, 1.2, 1.5, 0.6])[dates.day_of_week]
    level = 1000 * (1 + growth * (np.arange(days) >= days / 2))
    counts = rng.poisson(level * cycle * rng.lognormal(0, shocks, days)) if shocks else level
    day = dates.repeat(counts.astype(int))
    amounts, shops = rng.gamma(4, 10, len(day)), rng.choice(list("abc"), len(day))
    return pd.DataFrame({"day": day, "amount": amounts, "shop": shops})


def periods(quick, trials):
    rng, weekly, monthly = (
        np.random.default_rng([quick, 20]),
        *map(BY_PERIOD.format, ("week", "month")),
    )
    found = [verdict(weekly, t=business(rng, "2024-01-01", 14)) for _ in range(trials)]
    yield share("a flat business, week against week: holds", found, ["holds"], at_most=0.08)
    found = [
        verdict(weekly, t=business(rng, "2024-01-01", 14, growth=0.3)) for _ in range(trials // 2)
    ]
    yield share("the same with 30% growth: holds", found, ["holds"], at_least=0.8)
    found = [verdict(monthly, t=business(rng, "2024-03-01", 61, 0)) for _ in range(trials // 2)]
    yield share("1,000 orders a day, March against April: holds", found, ["holds"], at_most=0.08)

    economy = rdataset("ggplot2::economics").assign(day=lambda t: pd.to_datetime(t.date))
    years = [t for _, t in economy.groupby(economy.day.dt.year) if (t.pce.diff() > 0).sum() == 11]
    years = [t[["day"]].assign(amount=t.pce) for t in (years[:3] if quick else years[3:])]
    found = [verdict(monthly, "rising", t=year) for year in years]
    yield share("a real 12-month rise, claimed rising: holds", found, ["holds"], at_least=1)
    fallen = [t.assign(amount=t.amount.to_numpy()[[*range(11, 0, -1), 3]]) for t in years]
    found = [verdict(monthly, "rising", t=year) for year in fallen]
    yield share("11 falling months and an uptick: false", found, ["false"], at_least=1)


def segments(table, columns, conditions):
    """Those with 1% to 25% of the rows and 200 successes, which each condition narrows."""
    found = []
    for chosen in map(list, combinations(columns, conditions)):
        cell, size = table.groupby(chosen).ngroup(), table.groupby(chosen).y.transform("size")
        fits = size.between(0.01 * len(table), 0.25 * len(table))
        fits &= table.groupby(chosen).y.transform("sum") >= 200
        for fewer in map(list, combinations(chosen, conditions - 1)) if conditions > 1 else ():
            fits &= size <= 0.8 * table.groupby(fewer).y.transform("size")
        found += [(cell == number).to_numpy() for number in np.unique(cell[fits])]
    return found


def drops(quick, trials):
    """Rows fall in a month at random. In the second, 70% of the successes of a segment are lost."""
    query, planted, even = "SELECT month, avg(y) FROM t GROUP BY month", [], []
    rng = np.random.default_rng([quick, 30])
    for name, (outcome, columns) in SEGMENTED[quick].items():
        table = rdataset(name)
        table = table if quick else table.head(MOST_ROWS)
        table = table.assign(y=table.eval(outcome).astype(int)).drop(columns=outcome.split()[0])
        choices = [segments(table, columns, conditions) for conditions in (1, 2, 3)]
        for trial in range(max(3, trials // 2)):
            later = rng.random(len(table)) < 0.5
            table["month"] = np.where(later, "2024-02", "2024-01")
            inside = rng.choice(choices[trial % 3])
            lost = later & inside & (rng.random(len(table)) < 0.7)
            first = critique(query, t=table.assign(y=table.y * ~lost))["found"][:1]
            planted.append([row["size"] for row in first] == [inside.sum()])
            lost = later & (rng.random(len(table)) < 0.15 * (trial % 2))
            even.append(critique(query, t=table.assign(y=table.y * ~lost)))
    yield Rate.of(
        "a planted drop is the first driver, exactly", planted, at_least=0.9, known_miss=not quick
    )
    yield Rate.of(
        "an even change or none: any driver", (bool(s["found"]) for s in even), at_most=0.08
    )
    yield share(
        "an even change or none: local", [s["verdict"] for s in even], ["local"], at_most=0.05
    )


def known(quick):
    world = rdataset("gapminder::gapminder")
    query = "SELECT continent, sum(pop) FROM t WHERE year = 2007 GROUP BY continent"
    found = [verdict(query, "Asia > Europe", t=world)]
    yield share("Gapminder 2007, Asia > Europe: holds", found, ["holds"], at_least=1)
    if data := public_data():
        found = [
            verdict(
                f"SELECT {key}, {value} FROM '{data / file}' GROUP BY 1",
                claim,
                "n" if "counts" in file else None,
            )
            for file, key, value, claim in PUBLISHED[: 3 if quick else None]
        ]
        right = map(str.__eq__, found, ["reversed"] * 4 + ["holds"])
        yield Rate.of(
            "Berkeley, kidney stones, Whickham and flights: as published", right, at_least=1
        )
    for scenario, (wanted, least, most) in () if quick else verdicts.TARGETS.items():
        found = sum(
            (verdicts.verdicts(scenario, kind, range(5)) for kind in verdicts.KINDS), Counter()
        )
        target = {"at_least": least} if least else {"at_most": most}
        yield share(
            f"independent rows, {scenario}: {wanted}", [*found.elements()], [wanted], **target
        )


def rows(quick):
    trials = 4 if quick else 25
    yield from drops(quick, trials)
    yield from splits(quick, trials)
    yield from periods(quick, trials)
    yield from known(quick)
