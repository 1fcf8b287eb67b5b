"""Real tables that grew over time, and incidents to plant in one of their periods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.trust.scorecard import rdataset

_FREQUENCY = {"day": "D", "week": "W", "month": "M"}
_UNITS = [12, 60, 100, 1000, 1 / 12, 1 / 60, 1 / 100, 1 / 1000]


@dataclass
class History:
    name: str
    time: str
    every: str | None
    measures: str
    texts: str
    id: str = ""
    prepare: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Without its first and last periods, which may be partial."""
        frame = self.prepare(rdataset(self.name))
        if self.every:
            frame[self.time] = pd.to_datetime(frame[self.time], utc=True).dt.tz_localize(None)
        starts = self.starts(frame)
        return frame[(starts > starts.min()) & (starts < starts.max())].reset_index(drop=True)

    def starts(self, frame: pd.DataFrame) -> pd.Series:
        times = frame[self.time]
        return times.dt.to_period(_FREQUENCY[self.every]).dt.start_time if self.every else times

    @cached_property
    def periods(self) -> dict[object, pd.DataFrame]:
        return dict(list(self.frame.groupby(self.starts(self.frame))))

    @property
    def options(self) -> dict[str, str | None]:
        """Dates are found by default; whole numbers have to be named."""
        return {} if self.every else {"time": self.time}


def _by_month(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(date=pd.to_datetime(frame[["year", "month"]].assign(day=1)))


DEVELOPMENT = [
    History(
        "nycflights13::flights",
        "time_hour",
        "day",
        "distance air_time dep_delay arr_delay",
        "carrier origin dest",
        "tailnum",
    ),
    History(
        "nycflights13::weather", "time_hour", "day", "temp humid wind_speed pressure", "origin"
    ),
    History(
        "modeldata::hotel_rates",
        "arrival_date",
        "week",
        "avg_price_per_room lead_time",
        "meal country market_segment agent",
    ),
    History(
        "ggplot2::txhousing",
        "date",
        "month",
        "sales volume median listings",
        "city",
        prepare=_by_month,
    ),
    History("gt::pizzaplace", "date", "day", "price", "name size type", "id"),
    History("carData::MplsStops", "date", "day", "lat long", "problem race neighborhood", "idNum"),
    History(
        "openintro::birds",
        "date",
        "month",
        "height speed",
        "operator phase_of_flt species state",
        "atype",
    ),
    History(
        "openintro::mn_police_use_of_force",
        "response_datetime",
        "month",
        "age",
        "problem force_type race neighborhood",
    ),
    History(
        "openintro::seattlepets",
        "license_issue_date",
        "week",
        "",
        "animal_name species primary_breed",
        "license_number",
        lambda frame: frame[frame.license_issue_date >= "2017"].copy(),
    ),
    History(
        "medicaldata::covid_testing",
        "pan_day",
        None,
        "age col_rec_tat rec_ver_tat",
        "clinic_name demo_group fake_last_name",
    ),
    History(
        "mosaicData::Birthdays",
        "date",
        "day",
        "births",
        "state",
        prepare=lambda frame: frame[frame.year >= 1987].copy(),
    ),
    History(
        "dslabs::trump_tweets",
        "created_at",
        "week",
        "retweet_count favorite_count",
        "source text",
        prepare=lambda frame: frame[frame.created_at >= "2013"].copy(),
    ),
    History(
        "ratdat::complete",
        "date",
        "month",
        "hindfoot_length weight",
        "plot_type genus species",
        "species_id",
        _by_month,
    ),
    History(
        "dslabs::movielens",
        "timestamp",
        "month",
        "rating",
        "genres title",
        prepare=lambda frame: frame.assign(timestamp=pd.to_datetime(frame.timestamp, unit="s")),
    ),
    History("vcd::Bundesliga", "Year", None, "HomeGoals AwayGoals", "HomeTeam AwayTeam"),
    History("dplyr::storms", "year", None, "wind pressure lat long", "name status"),
]
HELD_OUT = [
    History("plyr::baseball", "year", None, "g ab r h", "team lg", "id"),
    History(
        "ggplot2movies::movies",
        "year",
        None,
        "length rating votes",
        "title",
        prepare=lambda frame: frame[frame.year >= 1930].copy(),
    ),
    History("dslabs::us_contagious_diseases", "year", None, "count population", "disease state"),
    History(
        "fpp3::us_employment",
        "Month",
        "month",
        "Employed",
        "Title",
        "Series_ID",
        lambda frame: frame.assign(Month=pd.to_datetime(frame.Month, format="%Y %b")).query(
            "Month >= '2005-01-01'"
        ),
    ),
    History(
        "dslabs::gapminder",
        "year",
        None,
        "life_expectancy fertility population",
        "country continent region",
    ),
]


class Incidents:
    """Each method gives a period's rows spoilt and the columns to be named, or None if the table
    has no column that suits."""

    KINDS = (
        "sent_twice", "a_fifth_repeated", "half_gone", "stale", "other_units",
        "other_units_in_a_tenth", "null_in_30_percent", "default_in_30_percent", "columns_swapped",
        "case_changed", "text_cut_short", "id_format_changed", "orphan_keys",
    )  # fmt: skip

    def __init__(self, history: History, rows: pd.DataFrame, rng: np.random.Generator) -> None:
        self.rows, self.rng, self.id = rows, rng, history.id
        self.measures, self.texts = history.measures.split(), history.texts.split()

    def _some(self, share: float) -> np.ndarray:
        return self.rng.permutation(len(self.rows)) < round(share * len(self.rows))

    def _change(self, names: list[str], change: Callable, where: np.ndarray | None = None):
        if not names:
            return None
        old = self.rows[name := str(self.rng.choice(names))]
        new = change(old)
        return self.rows.assign(**{name: new if where is None else old.mask(where, new)}), [name]

    def sent_twice(self):
        return pd.concat([self.rows, self.rows]), []

    def a_fifth_repeated(self):
        return pd.concat([self.rows, self.rows[self._some(0.2)]]), []

    def half_gone(self):
        return self.rows[self._some(0.5)], []

    def stale(self):
        return self.rows[:0], []

    def other_units(self, where: np.ndarray | None = None):
        self.rows = self.rows.astype(dict.fromkeys(self.measures, float))
        return self._change(self.measures, lambda x: x * self.rng.choice(_UNITS), where)

    def other_units_in_a_tenth(self):
        """The segment is a run of the rows in the order of a text column."""
        place = self.rows[self.texts[0]].rank(method="first", na_option="top", pct=True)
        start = self.rng.uniform(0, 0.9)
        return self.other_units(place.between(start, start + 0.1).to_numpy())

    def null_in_30_percent(self):
        return self._change(self.measures + self.texts, lambda x: None, self._some(0.3))

    def default_in_30_percent(self):
        def default(x):
            return 0 if x.name in self.measures else "unknown"

        return self._change(self.measures + self.texts, default, self._some(0.3))

    def columns_swapped(self):
        if not (alike := [names for names in (self.measures, self.texts) if len(names) > 1]):
            return None
        a, b = self.rng.choice(alike[self.rng.integers(len(alike))], 2, replace=False).tolist()
        return self.rows.assign(**{a: self.rows[b], b: self.rows[a]}), [a, b]

    def case_changed(self):
        def recased(x):
            return x.str.lower() if x.dropna().str.isupper().mean() > 0.5 else x.str.upper()

        return self._change(self.texts, recased)

    def text_cut_short(self):
        long = [name for name in self.texts if self.rows[name].str.len().median() > 1]
        return self._change(long, lambda x: x.str[: int(x.str.len().median() + 1) // 2])

    def id_format_changed(self):
        forms = [
            lambda x: "ID_" + x,
            lambda x: x.str[:1] + "-" + x.str[1:],
            lambda x: x.str.zfill(16),
        ]
        return self._change(self.id.split(), forms[self.rng.integers(len(forms))])

    def orphan_keys(self):
        """Values that look like the others, but are in no table of them."""
        name = self.id or self.texts[0]
        return self._change([name], lambda x: x.str[:-1] + "q", self._some(0.05))
