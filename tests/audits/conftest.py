import pytest

import sqlaudit
from tests.audits.flags.orders import orders


@pytest.fixture(scope="session")
def reference():
    return orders(3_000, seed=1)


@pytest.fixture(scope="session")
def model(reference):
    with sqlaudit.connect() as db:
        yield db.fit(reference)


@pytest.fixture
def batch():
    """Later rows by the same rules."""
    return orders(600, seed=2, start="2024-02-01")
