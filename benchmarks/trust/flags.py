"""`flag`: causes that no rule vouches for, novelty against its peers, and the paper's benchmark."""

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import sqlaudit
from benchmarks.flags.paper import EDGES, Case, measure
from benchmarks.trust.scorecard import Figure, Rate, public_data, rdataset

ADULT = "fixtures/adult.parquet"
PAID = ["paid_total", "paid_principal", "paid_interest", "paid_late_fees"]
DEFERRED = 0.138
FIRST_RELEASE = {"linear": 0.917, "mlp": 0.899}  # F1 on the same 20 seeds


def rows(quick):
    yield from _causes(quick)
    yield from _equations(quick)
    if folder := public_data():
        yield from _anomalies(folder, quick)
        yield from _deferral(folder, quick)


def _causes(quick):
    with sqlaudit.connect() as db:
        loans = rdataset("openintro::loans_full_schema").sample(frac=1, random_state=1)
        loans = loans.iloc[:, -15:] if quick else loans
        found = db.flag(loans[7_000:], reference=loans[:7_000])["rows"].query("flagged")
        adds_up = (found[PAID[0]] - found[PAID[1:]].sum(axis=1)).abs() < 0.015
        silly = found.cause.isin(PAID) & adds_up
        yield Rate.of("loans: the cause meets an exact sum", silly, at_most=0)
        adult = pd.read_parquet(ADULT).drop(columns=["predicted", "score"])
        causes = db.flag(adult[:8_000] if quick else adult)["rows"].cause.dropna()
        yield Rate.of("Adult: the cause is education_num", causes == "education_num", at_most=0)


def _equations(quick):
    for kind, released in FIRST_RELEASE.items():
        cases = [
            Case(kind, 20, edges, seed) for edges in EDGES for seed in range(1 if quick else 20)
        ]
        f1 = np.mean([measure(case.flags(alpha=0.01).p_value <= 0.1)[0] for case in cases])
        yield Figure(f"DAGnosis, {kind}: F1", round(f1, 3), at_least=0.85 if quick else released)


def _anomalies(folder, quick):
    """Half of the normal rows are the reference. Every other table served for development."""
    paths = sorted((folder / "anomalies").glob("*.parquet"))
    scores = pd.DataFrame(map(_rank_anomalies, paths[2::8] if quick else paths))
    parts = {"development": scores} if quick else {"all": scores, "held-out": scores[1::2]}
    for name, part in parts.items():
        ours, peer = part.novelty.mean(), part.neighbours.mean()
        yield Figure(
            f"anomalies, {len(part)} tables ({name}): AUROC of novelty",
            ours,
            at_least=peer - 0.02 * quick,
            note=f"5 nearest neighbours {peer:.3f}; p_value {part.p_value.mean():.3f}",
        )


def _rank_anomalies(path):
    table = pd.read_parquet(path)
    anomaly = table.pop("anomaly").astype(bool)
    reference = table[~anomaly].sample(frac=0.5, random_state=0)
    batch, truth = table.drop(reference.index), anomaly.drop(reference.index)
    with sqlaudit.connect() as db:
        found = db.flag(batch.reset_index(drop=True), reference=reference)["rows"]
    scale = StandardScaler().fit(reference).transform
    distances, _ = NearestNeighbors(n_neighbors=5).fit(scale(reference)).kneighbors(scale(batch))
    scores = {"novelty": found.novelty, "p_value": -found.p_value, "neighbours": distances[:, -1]}
    return {name: roc_auc_score(truth, score) for name, score in scores.items()}


def _deferral(folder, quick):
    """The paper's section 4.4: training holds no women of one outcome, and the test has 5,000."""
    adult = pd.read_parquet(folder / "adult/adult.parquet").drop(columns="split")
    tables = {"Adult": (adult.iloc[:, :-1], adult.income == ">50K", adult.sex == "Female")}
    if not quick:
        credit = pd.read_parquet(folder / "credit/credit_default.parquet").drop(columns="ID")
        tables["credit"] = (credit.iloc[:, :-1], credit.iloc[:, -1] == 1, credit.SEX == 2)
    for name, table in tables.items():
        runs = [_defer(*table, seed) for seed in ([100] if quick else range(5))]
        before, ours, forest = np.mean(runs, axis=0)
        yield Figure(
            f"deferral on {name}: accuracy of the rows kept",
            ours,
            at_least=forest,
            note=f"Isolation Forest {forest:.3f}; all rows {before:.3f}",
        )


def _defer(features, outcome, women, seed):
    rng, text = np.random.default_rng(seed), features.select_dtypes(exclude="number")
    numbers = features.assign(**{name: pd.factorize(text[name], sort=True)[0] for name in text})
    men = np.array_split(rng.permutation(np.flatnonzero(~women)), 2)
    train = np.append(men[0], np.flatnonzero(women & outcome))
    test = np.append(men[1], rng.permutation(np.flatnonzero(women & ~outcome))[:5_000])
    classifier = RandomForestClassifier(random_state=seed)
    classifier.fit(numbers.iloc[train], outcome.iloc[train])
    right = classifier.predict(numbers.iloc[test]) == outcome.iloc[test].to_numpy()
    forest = IsolationForest(random_state=seed).fit(numbers.iloc[train])
    with sqlaudit.connect() as db:
        found = db.flag(features.iloc[test], reference=features.iloc[train], seed=seed)["rows"]
    kept = round((1 - DEFERRED) * len(test))
    scores = (found.novelty.to_numpy(), -forest.score_samples(numbers.iloc[test]))
    return right.mean(), *(right[np.argsort(score)[:kept]].mean() for score in scores)
