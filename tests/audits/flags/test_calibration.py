"""Clean rows are flagged at about alpha, no more and no less, and corrupted rows are caught."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.flags.paper import Case, causes, measure
from benchmarks.flags.synthetic import Equations
from sqlaudit import AuditError
from sqlaudit.audits.flags import calibration
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import Reading
from sqlaudit.audits.flags.fitting import Settings, fit_scorer
from tests.audits.flags.orders import orders


@pytest.mark.parametrize(
    ("count", "level", "rank"),
    [(99, "0.01", 99), (98, "0.01", 99), (199, "0.005", 199), (9, "0.7", 3), (149, "0.18", 123)],
)
def test_the_rank_is_exact(count, level, rank):
    assert calibration.rank(count, Fraction(level)) == rank


@pytest.mark.parametrize(("method", "least"), [("auto", 0.085), ("cqr", 0.06)])
def test_clean_rows_are_flagged_at_about_alpha(method, least):
    shares = []
    for seed in range(30 if method == "auto" else 6):
        rng = np.random.default_rng(seed)
        equations = Equations.draw("linear", 3, 2, rng)
        readings = dict.fromkeys(equations.graph, Reading("number"))
        settings = Settings(0.1, equations.graph, method)
        scorer = fit_scorer(equations.sample(1_000, rng), readings, settings, equations.graph)
        scores = scorer.row_scores(Rows.read(scorer.columns, equations.sample(1_000, rng)))
        shares.append(np.mean(scores > scorer.threshold))
    assert least < np.mean(shares) < 0.115


def test_a_mixed_table_is_flagged_at_about_alpha_a_month_later(db, model):
    rows = db.flag(orders(10_000, seed=3, start="2024-06-01"), model)["rows"]
    assert 0.003 < rows.flagged.mean() < 0.02
    assert 0.15 < (rows.p_value <= 0.2).mean() < 0.25
    assert rows.flagged[rows.p_value <= 0.01].all()


@pytest.mark.parametrize("method", ["auto", "cqr"])
def test_rows_from_changed_equations_are_flagged(db, method):
    rng = np.random.default_rng(0)
    equations = Equations.draw("linear", 5, 5, rng)
    model = db.fit(equations.sample(1_000, rng), alpha=0.1, method=method)
    clean, corrupted = equations.sample(5_000, rng), equations.corrupt(rng).sample(1_000, rng)
    best = np.mean(
        equations.largest_noise(corrupted) > np.quantile(equations.largest_noise(clean), 0.9)
    )
    result = db.flag(corrupted, model)
    assert result["rows"].flagged.mean() > 0.75 * best > 0.4
    assert not result.summary["passed"]


@pytest.mark.parametrize(("method", "needed"), [("auto", 198), ("cqr", 995)])
def test_too_few_rows_is_an_error_that_says_how_many(db, method, needed):
    rng = np.random.default_rng(0)
    table = pa.table({"a": rng.normal(size=needed), "b": rng.normal(size=needed)})
    with pytest.raises(AuditError, match=f"takes {needed}"):
        db.fit(table.slice(1), method=method)
    wild = pa.table({"a": [9.0], "b": [0.0]})
    assert db.flag(wild, db.fit(table, method=method)).summary["flagged_rows"] == 1


def test_no_row_is_judged_by_a_model_that_saw_it(db):
    # With many predictors and few rows, residuals in training are far smaller than those outside.
    noise = pa.table({f"x{i}": np.random.default_rng(i).normal(size=80) for i in range(16)})
    rows = db.flag(noise, alpha=0.2, structure="autoregressive")["rows"]
    assert 0.1 < rows.flagged.mean() < 0.35


def test_copies_of_a_row_do_not_make_it_look_new(db):
    sizes = np.random.default_rng(0).choice(["small", "medium", "large"], 900)
    table = pa.table({"size": sizes, "code": [size[0] for size in sizes]})
    assert db.flag(table).summary["flagged_rows"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "least_cause"), [("linear", 0.93), ("mlp", 0.85)])
def test_the_papers_benchmark_beats_the_published_figure(kind, least_cause):
    cases = [Case(kind, 20, edges, seed) for edges in (10, 30) for seed in range(3)]
    f1, false = np.mean([measure(case.flags(alpha=0.1).flagged) for case in cases], axis=0)
    assert f1 > 0.88
    assert 0.07 < false < 0.13
    assert np.mean([next(causes(case))[1][0] for case in cases[::3]]) > least_cause
