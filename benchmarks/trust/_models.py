"""LightGBM models of real tables, and the bugs that can be planted in one segment of them."""

from dataclasses import dataclass
from functools import cached_property

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.trust.scorecard import rdataset

# A table's target, and its features.
DEVELOPMENT = {
    "ggplot2::diamonds": "price: carat cut color clarity depth table",
    "AER::CPS1988": "wage: education experience ethnicity smsa region parttime",
    "modeldata::hotel_rates": "avg_price_per_room: lead_time adults children meal market_segment "
    "reserved_room_type customer_type total_of_special_requests historical_adr",
    "nycflights13::flights": "arr_delay: dep_delay month hour carrier origin distance",
    "modeldata::lending_club": "int_rate: funded_amnt term verification_status annual_inc "
    "emp_length revol_util inq_last_12m all_util addr_state",
    "modeldata::hpc_data": "compounds: protocol input_fields iterations num_pending hour day class",
    "stevedata::gss_wages": "realrinc: year age occrecode prestg10 childs wrkstat gender educcat",
    "modeldata::ames": "Sale_Price: Gr_Liv_Area Year_Built Neighborhood Bldg_Type Overall_Cond "
    "Garage_Cars Lot_Area Foundation",
    "openintro::loans_full_schema": "installment: loan_amount term grade homeownership "
    "annual_income verified_income loan_purpose debt_to_income",
    "AER::CPSSW8": "earnings: gender age region education",
    "Ecdat::Computers": "price: speed hd ram screen cd multi premium ads trend",
    "modeldata::credit_data": "Amount: Seniority Home Time Age Marital Records Job Income Price",
    "modeldata::stackoverflow": "Salary: Country YearsCodedJob OpenSource CompanySizeNumber Remote "
    "CareerSatisfaction Web_developer",
    "Ecdat::DoctorContacts": "mdu: lc idp physlim ndisease health linc educdec age sex",
    "Ecdat::Males": "wage: year school exper union ethn maried industry occupation",
    "ISLR::Wage": "wage: year age maritl race education jobclass health health_ins",
    "ggplot2::txhousing": "median: city year month sales listings inventory",
}
HELD_OUT = {
    "AER::NMES1988": "visits: health chronic adl region age gender school income insurance",
    "AER::CollegeDistance": "score: gender ethnicity fcollege mcollege urban unemp distance "
    "education income region",
    "modeldata::wa_churn": "total_charges: tenure internet_service contract payment_method "
    "multiple_lines tech_support senior_citizen",
    "Ecdat::Schooling": "wage76: ed76 exp76 black south76 smsa76 mar76 kww iqscore",
    "Ecdat::Wages": "lwage: exp wks bluecol south smsa married sex union ed black",
    "carData::SLID": "wages: education age sex language",
    "mosaicData::SaratogaHouses": "price: lotSize age landValue livingArea bathrooms heating fuel "
    "sewer centralAir",
    "DAAG::nassCDS": "ageOFocc: dvcat dead airbag seatbelt frontal sex yearVeh occRole injSeverity",
}
HELD_OUT_SEED = 200
RATES = (None, 0.2, 0.01)
"""A regression, and classifiers of the target's top fifth and top hundredth."""

BUGS = ("other units", "NULL", "not in training", "flipped", "dead", "shuffled", "scaled")

_MOST_ROWS = 20_000


@dataclass
class Task:
    """Each half of the rows is predicted by a model of the other half."""

    features: pd.DataFrame
    y: np.ndarray
    rate: float | None
    random: np.random.Generator

    @classmethod
    def all_of(cls, tables: dict[str, str], rows: int = _MOST_ROWS, seed: int = 0) -> list["Task"]:
        tasks = []
        for number, (name, columns) in enumerate(tables.items(), seed):
            target, *features = columns.replace(":", "").split()
            frame = rdataset(name).dropna(subset=target).sample(frac=1, random_state=0)[:rows]
            y, x = frame[target].to_numpy(float), frame[features].reset_index(drop=True)
            x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
            place = pd.Series(y).rank(method="first", pct=True).to_numpy()
            for i, rate in enumerate(RATES):
                outcome = y if rate is None else (place > 1 - rate).astype(int)
                tasks.append(cls(x, outcome, rate, np.random.default_rng([number, i])))
        return tasks

    def fit(self, rows: np.ndarray) -> list:
        objective = "regression" if self.rate is None else "binary"
        settings = {"objective": objective, "learning_rate": 0.08, "num_leaves": 15, "lambda_l2": 3}
        settings |= {"verbose": -1, "num_threads": 1, "deterministic": True}
        halves = (rows & (np.arange(len(rows)) % 2 != half) for half in (0, 1))
        sets = (lightgbm.Dataset(self.features[half], self.y[half]) for half in halves)
        return [lightgbm.train(settings, data, 80) for data in sets]

    @cached_property
    def models(self) -> list:
        return self.fit(np.ones(len(self.y), bool))

    def predict(self, features: pd.DataFrame, models: list | None = None) -> np.ndarray:
        p = np.empty(len(features))
        for half, model in enumerate(models or self.models):
            p[half::2] = model.predict(features[half::2])
        return p

    @cached_property
    def p(self) -> np.ndarray:
        return self.predict(self.features)

    def loss(self, y: np.ndarray, p: np.ndarray) -> np.ndarray:
        if self.rate is None:
            return np.abs(y - p)
        return -np.log(np.clip(np.where(y, p, 1 - p), 1e-6, 1))

    def segment(self) -> tuple[str, str, np.ndarray]:
        """A value of a category that has from 2% to 30% of the rows."""
        shares = {
            (name, value): share
            for name, values in self.features.select_dtypes("category").items()
            for value, share in values.value_counts(normalize=True).sort_index().items()
        }
        fitting = [key for key, share in shares.items() if 0.02 <= share <= 0.3]
        name, value = fitting[self.random.integers(len(fitting))]
        return name, value, (self.features[name] == value).to_numpy()

    def broken(self, bug: str, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes and predictions with a bug in these rows."""
        y, p = self.y.copy(), self.p.copy()
        if bug in ("other units", "NULL"):
            gains = pd.Series(self.models[0].feature_importance("gain"), self.features.columns)
            name = gains[self.features.select_dtypes("number").columns].idxmax()
            served = self.features[name] * np.where(inside, np.nan if bug == "NULL" else 10, 1)
            p = self.predict(self.features.assign(**{name: served}))
        elif bug == "not in training":
            p = self.predict(self.features, self.fit(~inside))
        elif bug == "flipped":
            y[inside] = 1 - y[inside] if self.rate else 2 * np.median(y) - y[inside]
        elif bug == "shuffled":
            p[inside] = self.random.permutation(p[inside])
        else:
            p[inside] *= 0 if bug == "dead" else 0.1 if self.rate else 0.5
        return y, p

    def sound(self) -> np.ndarray:
        """Outcomes drawn from the scores, or from the residuals of predictions of that size."""
        if self.rate:
            return (self.random.random(len(self.p)) < self.p).astype(int)
        residuals = pd.Series(self.y - self.p).groupby(pd.Series(self.p).rank() * 50 // len(self.p))
        return self.p + residuals.transform(self.random.permutation).to_numpy()

    def blurred(self, amount: np.ndarray | float) -> np.ndarray:
        """The predictions with noise, in units of their errors or of log odds."""
        noise = amount * self.random.normal(size=len(self.p))
        if self.rate is None:
            return self.p + noise * np.abs(self.y - self.p).mean()
        return 1 / (1 + np.exp(2 * noise) * (1 - self.p) / self.p)

    def audit(self, db, y: np.ndarray, p: np.ndarray, **more: np.ndarray):
        model = {"score" if self.rate else "predicted": "p"} | {name: name for name in more}
        return db.groups(self.features.assign(y=y, p=p, **more), actual="y", **model)
