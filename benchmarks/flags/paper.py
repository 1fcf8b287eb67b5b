"""The synthetic benchmarks of DAGnosis: python -m benchmarks.flags.paper [PART ...] [--seeds N]"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

import sqlaudit
from benchmarks.flags.synthetic import Equations, miswire
from sqlaudit.audits.flags.calibration import margin
from sqlaudit.audits.flags.fitting import Settings

EDGES = (10, 20, 30, 40)
PAPER_SEEDS = 20
TRAINING_ROWS, TEST_ROWS = 1_000, 10_000


class Case:
    """One draw of the equations, with its training, clean and corrupted rows."""

    def __init__(self, kind: str, columns: int, edges: int, seed: int) -> None:
        self.rng = rng = np.random.default_rng([seed, edges])
        self.equations = Equations.draw(kind, columns, edges, rng)
        self.training = self.equations.sample(TRAINING_ROWS, rng)
        self.clean = self.equations.sample(TEST_ROWS, rng)
        self.test = pa.concat_tables(
            [self.clean, self.equations.corrupt(rng).sample(TEST_ROWS, rng)]
        )

    def flags(self, **options: object) -> pd.DataFrame:
        with sqlaudit.connect() as db:
            return db.flag(self.test, reference=self.training, **options)["rows"]

    def true_equations(self, alpha: float) -> np.ndarray:
        held_out = self.equations.largest_noise(self.training)
        return self.equations.largest_noise(self.test) > margin(held_out, Settings(alpha).level(1))

    def data_suite(self) -> np.ndarray:
        """The paper's baseline: CQR of each column on the first d / 2 principal components."""
        from lightgbm import LGBMRegressor
        from sklearn.decomposition import PCA
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        from sqlaudit.audits.flags.judges import quantiles

        known, test = self.training.to_pandas().to_numpy(), self.test.to_pandas().to_numpy()
        split, count = len(known) * 4 // 5, known.shape[1]
        reduce = make_pipeline(StandardScaler(), PCA(count // 2, random_state=0)).fit(known[:split])
        level = Settings(0.1, method="cqr").level(count)
        values = np.vstack([known, test])
        inputs = reduce.transform(values)
        flagged = np.zeros(len(test), bool)
        for column in values.T:
            low, high = (
                LGBMRegressor(**quantiles.SETTINGS, alpha=side, n_estimators=quantiles.ROUNDS)
                .fit(inputs[:split], column[:split])
                .booster_.predict(inputs[split:])
                for side in quantiles.sides(level, split)
            )
            excess = np.maximum(low - column[split:], column[split:] - high)
            flagged |= excess[-len(test) :] > margin(excess[: -len(test)], level)
        return flagged


def measure(flagged: np.ndarray | pd.Series) -> tuple[float, float]:
    """F1, and the share of clean rows flagged."""
    false, caught = (np.mean(half) for half in np.split(np.asarray(flagged), 2))
    return 2 * caught / (1 + caught + false), false


def default(case: Case) -> Iterator[tuple[str, tuple[float, float]]]:
    p_values = case.flags(alpha=0.01).p_value  # both levels hold out the same rows
    for alpha in (0.1, 0.01):
        yield f"default, alpha {alpha}", measure(p_values <= alpha)
        yield f"true equations, alpha {alpha}", measure(case.true_equations(alpha))


def published(case: Case) -> Iterator[tuple[str, tuple[float, float]]]:
    flags = case.flags(alpha=0.1, method="cqr", structure="notears")
    yield "CQR with NOTEARS", measure(flags.flagged)
    yield "Data-SUITE", measure(case.data_suite())


def causes(case: Case) -> Iterator[tuple[str, tuple[float, float]]]:
    """One cell of each row is shifted by 6 noise deviations, up or down."""
    frame = case.clean.slice(0, 2_000).to_pandas()
    wrong = case.rng.integers(frame.shape[1], size=len(frame))
    frame += np.eye(frame.shape[1])[wrong] * case.rng.choice([-6, 6], (len(frame), 1))
    with sqlaudit.connect() as db:
        rows = db.flag(frame, reference=case.training)["rows"]
    right = (rows.cause == frame.columns[wrong])[rows.flagged].mean()
    yield "cause is right (share of shifted rows flagged)", (right, rows.flagged.mean())


def wide(seeds: int) -> None:
    results = defaultdict(list)
    for seed in range(seeds):
        case = Case("mlp", 100, 50, seed)
        results["default"].append(measure(case.flags(alpha=0.1).flagged))
        given = miswire(case.equations.graph, 40, case.rng)
        results["40 wrong edges"].append(measure(case.flags(alpha=0.1, structure=given).flagged))
        results["true equations"].append(measure(case.true_equations(0.1)))
    for name, values in results.items():
        print(f"d = 100, {name}: {_mean(values)}", flush=True)


def narrow(part: str, seeds: int) -> None:
    for kind in ("linear", "mlp"):
        results = defaultdict(list)
        for edges in EDGES:
            for seed in range(seeds):
                for name, measured in globals()[part](Case(kind, 20, edges, seed)):
                    results[name].append(measured)
        for name, values in results.items():
            by_edges = np.reshape(values, (len(EDGES), seeds, 2))[..., 0].mean(1).round(3)
            print(f"{kind}, {name}: {_mean(values)}; by edges {by_edges}", flush=True)
            if seeds > PAPER_SEEDS:
                first = np.reshape(values, (len(EDGES), seeds, 2))[:, :PAPER_SEEDS]
                print(f"  the first {PAPER_SEEDS} seeds: {_mean(first.reshape(-1, 2))}")


def _mean(values: list[tuple[float, float]]) -> str:
    first, second = np.transpose(values)
    return f"{first.mean():.3f} +- {first.std() / len(first) ** 0.5:.3f} ({second.mean():.2%})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["default", "causes", "wide", "published"])
    parser.add_argument("--seeds", type=int, default=PAPER_SEEDS)
    arguments = parser.parse_args()
    print("F1 +- its standard error (share of clean rows flagged)")
    for part in arguments.parts:
        wide(arguments.seeds) if part == "wide" else narrow(part, arguments.seeds)
