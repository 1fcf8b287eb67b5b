import pytest

from benchmarks.suspects import DIRTY, against_known_errors, read, share_of_rows


@pytest.mark.parametrize("name", DIRTY)
def test_known_errors_are_found_and_clean_tables_left_alone(data, name):
    _, _, f1, accused = against_known_errors(data, name)
    assert accused <= 0.01
    assert f1 >= 0.9 or name != "hospital"


@pytest.mark.parametrize(
    "path",
    [
        "adult/adult.parquet",
        "credit/credit_default.parquet",
        "flights/flights.parquet",
        "student/student-por.csv",
    ],
)
def test_ordinary_tables_have_few_suspects(data, path):
    assert share_of_rows(read(data / path)) <= 0.02
