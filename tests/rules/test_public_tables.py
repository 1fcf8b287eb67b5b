import pyarrow as pa
import pytest

from benchmarks.trust.suspects import RAHA, against_known_errors
from sqlaudit.rules import learn_rules


def suspects(db, path):
    db.register("t", path)
    table = pa.Table.from_pandas(db.sql("SELECT * FROM t"))
    return learn_rules(table).suspects(table), table


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hospital", "flights"])
def test_known_errors_are_found(data, name):
    assert against_known_errors(data, name)[2] >= RAHA[name]


@pytest.mark.parametrize("name", ["hospital", "beers", "flights", "rayyan"])
def test_corrected_tables_are_left_alone(db, data, name):
    found, table = suspects(db, data / "errors" / f"{name}_clean.csv")
    assert len(found) <= 0.01 * table.num_rows * table.num_columns


@pytest.mark.parametrize(
    "path",
    [
        "adult/adult.parquet",
        "credit/credit_default.parquet",
        pytest.param("flights/flights.parquet", marks=pytest.mark.slow),
        "student/student-por.csv",
    ],
)
def test_ordinary_tables_have_few_suspects(db, data, path):
    found, table = suspects(db, data / path)
    assert len({suspect.row for suspect in found}) <= 0.02 * len(table)
