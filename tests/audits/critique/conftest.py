import datetime

import numpy as np
import pyarrow as pa
import pytest

from tests.audits.critique.checks import MEAN, check_printed


@pytest.fixture
def critique(db):
    """Critiques a query on a frame called t, and checks the queries that the result prints."""

    def run(frame, query=MEAN, **options):
        db.register("t", frame)
        result = db.critique(query, **{"max_depth": 1, **options})
        check_printed(db, result)
        return result

    return run


@pytest.fixture(scope="session")
def star():
    """Sales, with stores and products that both have an `id` and a `name`."""
    rng, rows = np.random.default_rng(7), 600
    store, item = rng.integers(1, 7, rows), rng.integers(1, 6, rows)
    online = rng.random(rows) < np.where(store <= 2, 0.8, 0.2)
    amount = np.round(20 + 12 * online + 2 * item + rng.normal(0, 9, rows), 2)
    days = rng.integers(0, 730, rows).tolist()
    sales = {
        "id": np.arange(rows),
        "store_id": store,
        "product_id": item,
        "day": [datetime.date(2023, 1, 1) + datetime.timedelta(day) for day in days],
        "channel": np.where(online, "web", "shop"),
        "customer": rng.integers(1, 90, rows),
        "quantity": rng.integers(1, 5, rows),
        "amount": pa.array(amount, mask=rng.random(rows) < 0.05),
        "returned": rng.random(rows) < 0.2,
    }
    stores = {
        "id": range(1, 7),
        "name": ["Ash", "Birch", "Cedar", "Elm", "Fir", "O'Oak"],
        "region": ["north", "north", "south", "south", "west", None],
    }
    products = {
        "id": range(1, 6),
        "name": ["tea", "jam", "oil", "cup", "pan"],
        "category": ["food", "food", "food", "ware", "ware"],
    }
    return {"sales": pa.table(sales), "stores": pa.table(stores), "products": pa.table(products)}
