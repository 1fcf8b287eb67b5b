"""A batch passes or fails as a whole, and a failure names its column."""

import numpy as np
import pandas as pd
import pytest

import sqlaudit
from tests.audits.batches.shop import shop

DELAYS = ["dep_delay", "arr_delay"]
FAULTS = {
    "distance in kilometres": (["distance"], lambda day: day.assign(distance=day.distance * 1.609)),
    "delays in hours": (DELAYS, lambda day: day.assign(**(day[DELAYS] / 60))),
    "dep_delay zeroed": (["dep_delay"], lambda day: day.assign(dep_delay=0.0)),
    "both delays zeroed": (DELAYS, lambda day: day.assign(dep_delay=0.0, arr_delay=0.0)),
    "no flights from LGA": (["origin"], lambda day: day[day.origin != "LGA"]),
}
SPOILT = {
    "postage": lambda batch: batch.assign(postage=batch.postage * 1.6),
    "tip": lambda batch: batch.assign(tip=0.0),
    "city": lambda batch: batch[batch.city != "Exeter"],
    "express": lambda batch: batch.assign(express=batch.id % 10 > 0),
    "volume": lambda batch: batch.assign(volume=np.where(batch.id % 2, batch.volume, np.nan)),
}


def test_a_clean_batch_passes_however_small(db, model, batch):
    for rows in (1, 12, len(batch)):
        result = db.flag(batch[:rows], model)
        assert result.summary["passed"]
        assert result["columns"].fault.isna().all()
    assert "passes" in str(result)


@pytest.mark.parametrize("column", SPOILT)
def test_a_changed_column_fails_and_is_named(db, model, batch, column):
    result = db.flag(SPOILT[column](batch), model)
    assert not result.summary["passed"]
    assert column in result.summary["faults"]
    assert "weight" not in result.summary["faults"]
    assert f"{column}: " in str(result)


def test_columns_that_no_judge_reads_are_watched_too(db, reference, batch):
    model = db.fit(reference[["id", "weight"]].assign(currency="EUR", load="run 1"))
    batch = batch.assign(currency="EUR", load="run 2")
    assert db.flag(batch, model).summary["passed"]
    faults = db.flag(batch.assign(currency="USD", id=None), model).summary["faults"]
    assert set(faults) == {"currency", "id"}


def test_a_placeholder_is_named(db, model, batch):
    zeroed = batch.assign(volume=batch.volume.where(batch.id % 3 > 0, 0))
    assert db.flag(zeroed, model).summary["faults"] == {"volume": "33% of its values are 0"}


def test_two_faults_are_both_named(db, model, batch):
    city = batch.city.where(batch.id % 3 > 0, batch.city.str.upper())
    faults = db.flag(batch.assign(city=city, volume=batch.volume * 12), model).summary["faults"]
    assert set(faults) == {"city", "volume"}


def test_the_columns_table_compares_batch_and_reference(db, model, reference, batch):
    batch = batch.assign(city=batch.city.replace("Exeter", "Exmouth"))
    columns = db.flag(batch, model)["columns"].set_index("column_name")
    city, weight = columns.loc["city"], columns.loc["weight"]
    assert (city.new_values, city.vanished_values) == ("Exmouth", "Exeter")
    assert city.new_share == pytest.approx((batch.city == "Exmouth").mean())
    assert weight["median"] == pytest.approx(batch.weight.median())
    assert weight.reference_spread == pytest.approx(np.ptp(reference.weight.quantile([0.1, 0.9])))
    assert columns.null_share["courier"] == pytest.approx(batch.courier.isna().mean())


def test_tolerance_is_the_most_that_passes(db, model, batch):
    batch.loc[:29, "volume"] += 30
    share = db.flag(batch, model).summary["flagged_rows"] / len(batch)
    assert db.flag(batch, model, tolerance=share).summary["passed"]
    assert list(db.flag(batch, model, tolerance=share - 1e-6).summary["faults"]) == ["volume"]


@pytest.mark.slow
def test_a_day_of_flights_against_the_month_before(db, data):
    flights = pd.read_parquet(data / "flights/flights.parquet")
    model = db.fit(flights[flights.month == 4], exclude=["month", "day"])
    day = flights[(flights.month == 5) & (flights.day == 7)]
    assert db.flag(day, model).summary["passed"]
    for names, spoil in FAULTS.values():
        assert {*names} <= {*db.flag(spoil(day), model).summary["faults"]}


@pytest.mark.slow
def test_swapped_categories_in_adult(db, fixtures):
    adult = pd.read_parquet(fixtures / "adult.parquet").drop(columns=["predicted", "score"])
    half = adult.sample(frac=0.5, random_state=0)
    model, rest = db.fit(half), adult.drop(half.index)
    assert 0.005 < db.flag(rest, model)["rows"].flagged.mean() < 0.015
    swapped = rest.assign(relationship=np.roll(rest.relationship, 1))
    changed = swapped[swapped.relationship != rest.relationship]
    assert db.flag(changed, model)["rows"].flagged.mean() > 0.4


def test_impossible_numbers_fail_below_the_tolerance(db, model, batch):
    negative = batch.assign(tip=batch.tip.where(batch.id % 40 > 0, -5.0))
    summary = db.flag(negative, model).summary
    assert summary["flagged_rows"] < summary["tolerance"] * len(batch)
    assert list(summary["faults"]) == ["tip"]


@pytest.mark.parametrize("placeholder", ["1970-01-01", "0000-00-00", None])
def test_a_clock_that_is_left_out_must_still_be_one(db, reference, batch, placeholder):
    model = db.fit(reference[["placed", "weight"]])
    assert db.flag(batch.assign(placed=batch.placed + pd.Timedelta(days=900)), model).summary[
        "passed"
    ]
    spoilt = batch.assign(placed=placeholder) if placeholder else batch.drop(columns="placed")
    assert list(db.flag(spoilt, model).summary["faults"]) == ["placed"]


def test_weights_that_look_like_years_are_watched(db):
    rng = np.random.default_rng(0)
    parcels = pd.DataFrame({"weight": rng.integers(1996, 2005, 1500), "fee": rng.normal(size=1500)})
    model, batch = db.fit(parcels[:1000]), parcels[1000:]
    assert db.flag(batch, model).summary["passed"]
    assert "weight" in db.flag(batch.assign(weight=batch.weight / 1000), model).summary["faults"]


def test_the_order_of_a_large_batch_does_not_decide(db):
    rng = np.random.default_rng(0)
    model = db.fit(pd.DataFrame({"x": rng.normal(size=1000)}))
    batch = pd.DataFrame({"x": np.where(np.arange(100_000) % 20, rng.normal(size=100_000), np.nan)})
    shuffled = (db.flag(batch.sample(frac=1, random_state=seed), model) for seed in range(4))
    verdicts = {(r.summary["passed"], r["columns"].null_share[0]) for r in shuffled}
    assert len(verdicts) == 1


def test_a_word_among_numbers_does_not_blind_the_gate(db, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"pay": rng.normal(500, 50, 1800).round(2), "age": rng.normal(size=1800)})
    batches = {"reference": table[:1200], "good": table[1200:]}
    batches["cents"] = batches["good"].assign(pay=table.pay * 100)
    for name, rows in batches.items():
        worded = rows.assign(pay=["unknown", *rows.pay[1:]])
        worded.to_csv(tmp_path / f"{name}.csv", index=False)
    model = db.fit(tmp_path / "reference.csv")
    assert db.flag(tmp_path / "good.csv", model).summary["passed"]
    assert "pay" in db.flag(tmp_path / "cents.csv", model).summary["faults"]


@pytest.fixture(scope="module")
def daily():
    """A model of six weeks of a shop, and the next Thursday and Saturday."""
    orders = shop(45, end="2024-03-16")
    with sqlaudit.connect() as db:
        model = db.fit(orders[orders.day < "2024-03-14"], every="day")
        yield model, orders[orders.day == "2024-03-14"], orders[orders.day == "2024-03-16"]


def test_volume_is_judged_among_the_same_weekdays(db, daily):
    model, thursday, saturday = daily
    assert db.flag(thursday, model).summary["passed"] and db.flag(saturday, model).summary["passed"]
    [alert] = db.flag(thursday[: len(saturday)], model).summary["incidents"]
    assert alert["metric"] == "rows"


@pytest.mark.parametrize(
    ("spoil", "options", "column", "metric"),
    [
        (lambda x: pd.concat([x, x[:40]]), {}, None, "repeated_rows"),
        (lambda x: x[:0], {}, None, "empty"),
        (lambda x: x.drop(columns="amount"), {}, "amount", "missing_column"),
        (lambda x: x.assign(amount="EUR " + x.amount.astype(str)), {}, "amount", "retyped"),
        (
            lambda x: x.assign(id=x.id.clip(lower=x.id.min() + 1)),
            {"key": "id"},
            "id",
            "repeated_key",
        ),
        (lambda x: x.assign(customer=x.customer.str[1:] + "-C"), {}, "customer", "shape"),
        (lambda x: x, {"rules": "amount > 20"}, "amount", "rule"),
    ],
)
def test_a_fault_of_the_whole_batch_is_a_finding(db, daily, spoil, options, column, metric):
    model, thursday, _ = daily
    result = db.flag(spoil(thursday), model, **options)
    first = result.summary["incidents"][0]
    assert not result.summary["passed"] and (first["column"], first["metric"]) == (column, metric)
    assert "fails" in str(result)


def test_a_new_column_alone_passes(db, daily):
    model, thursday, _ = daily
    assert db.flag(thursday.assign(note="new"), model).summary["passed"]


def test_flags_that_gather_in_a_segment_fail_and_name_it(db, reference, batch):
    """Each column looks as ever, and the reference has no time."""
    model = db.fit(reference.drop(columns=["placed", "shipped"]))
    exeter = batch.city == "Exeter"
    batch.loc[exeter, "volume"] = batch.volume[exeter].to_numpy()[::-1]
    result = db.flag(batch, model)
    [alert] = result.summary["incidents"]
    assert alert["metric"] == "flagged" and alert["segment"]["description"] == "city = Exeter"
    assert "volume" in result.summary["faults"] and "city = Exeter" in str(result)


def test_numbers_stored_as_text_need_no_stray_word_to_pass(db, reference, batch):
    def as_text(rows):
        return rows[["weight", "volume"]].astype({"volume": str})

    worded = as_text(reference)
    worded.loc[0, "volume"] = "unknown"
    assert db.flag(as_text(batch), db.fit(worded)).summary["passed"]


def test_a_failed_column_does_not_excuse_its_own_flags(db):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(3200) // 200, unit="D")
    rows = pd.DataFrame({"day": days, "speed": random.normal(140, 20, 3200).round()})
    rows["height"] = random.normal(900, 100, 3200).round()
    model, batch = db.fit(rows[:3000]), rows[3000:]
    result = db.flag(batch.assign(speed=batch.speed * 1.852), model)
    assert list(result.summary["faults"]) == ["speed"]
    assert result.summary["tolerance"] < 0.3
    assert "Also changed: the share of flagged rows." in str(result)
    assert not result["cells"].reason.str.contains("00000000|99999999").any()


def test_a_few_flags_fail_only_if_they_gather(db):
    """The reference has no time, and the first of 25 states is always richer."""
    rng = np.random.default_rng(0)
    state = rng.integers(25, size=5000)
    income = rng.lognormal(6 + (state == 0), 0.6).round()
    people = pd.DataFrame({"state": [f"state {chr(65 + i)}" for i in state], "income": income})
    people["age"] = rng.normal(40, 9, 5000)
    model, batch = db.fit(people[:3000]), people[3000:]

    def lowered(rows):
        return db.flag(batch.assign(income=batch.income.mask(rows, batch.income // 5)), model)

    result = lowered(batch.state == "state C")
    assert result.summary["flagged_rows"] < result.summary["tolerance"] * len(batch)
    assert list(result.summary["faults"]) == ["income"] and "state = state C" in str(result)
    assert lowered(batch.index % 25 == 0).summary["passed"]


def test_a_shifted_level_names_its_segment_only_if_it_has_one(db, daily):
    model, thursday, _ = daily
    for rows, segment in ((thursday.country == "DE", "country = DE"), (thursday.id > 0, None)):
        batch = thursday.assign(amount=thursday.amount.mask(rows, thursday.amount * 3).round(2))
        [alert] = db.flag(batch, model, tolerance=1).summary["incidents"]
        assert alert["metric"] == "median"
        assert (alert["segment"] or {}).get("description") == segment


def test_a_short_reference_allows_little_drift(db):
    orders = shop(60)
    model = db.fit(orders[orders.day < "2024-01-22"], time="day")
    batch = orders[orders.day == "2024-03-13"]
    summary = db.flag(batch, model).summary
    assert summary["passed"] and summary["tolerance"] < 0.12
    dearer = batch.assign(amount=(batch.amount * 1.5).round(2))
    assert db.flag(dearer, model).summary["incidents"][0]["metric"] == "median"


def test_new_names_pass_only_where_every_period_brought_some(db):
    def passes(turnover):
        random, year = np.random.default_rng(0), np.arange(13 * 240) // 240
        storm = random.integers(0, 4, len(year)) + 4 * (year if turnover else year == 12)
        rows = pd.DataFrame({"year": year, "name": [f"storm {n}" for n in storm]})
        rows["wind"] = random.normal(60, 10, len(year)).round()
        return db.flag(rows[year == 12], db.fit(rows[year < 12], time="year")).summary["passed"]

    assert passes(turnover=True) and not passes(turnover=False)
