import numpy as np
import pytest
import sqlglot

from sqlaudit.engines.duck import DuckDB
from sqlaudit.queries.formula import evaluate, part_column
from sqlaudit.queries.slopes import slope


@pytest.mark.parametrize(
    ("formula", "slopes", "tolerance"),
    [
        ('"p0" / NULLIF("p1", 0)', [1 / 4, -6 / 16], 1e-15),
        ('1 - 100 * (-"p0" * "p0" + "p1")', [1200, -100], 1e-15),
        ('CASE WHEN "p1" > 9 THEN "p1" ELSE COALESCE(NULL, 2 * "p0") END', [2, 0], 1e-15),
        ('LN("p0") / SQRT("p1")', [1 / 12, -np.log(6) / 16], 1e-8),
    ],
)
def test_slopes_at_six_and_four(formula, slopes, tolerance):
    tree = sqlglot.parse_one(formula, dialect="duckdb")
    found = evaluate(
        DuckDB.open(), [slope(tree, part_column(i)) for i in (0, 1)], np.array([[6.0, 4.0]])
    )
    assert found.ravel() == pytest.approx(slopes, rel=tolerance)
