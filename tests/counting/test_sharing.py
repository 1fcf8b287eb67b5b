"""What a run works out once, and what must not depend on how a table is stored."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.counting import simulated


def test_audit_profiles_and_codes_its_table_once(warehouse):
    random = np.random.default_rng(0)
    frame = simulated.attributes(random, 600, [2, 3, 4]).astype(str)
    frame = simulated.with_errors(frame.assign(amount=random.random(600)), random, 0.1)
    queries = warehouse(t=frame).audit("t", actual="y", predicted="p").queries
    assert sum('"amount" AS "x' in query and '"low0"' in query for query in queries) == 1
    assert sum('WHEN "amount" <' in query for query in queries) == 1


def test_a_float32_copy_lacks_nothing_of_its_original(db):
    random = np.random.default_rng(0)
    wide = pd.DataFrame({"few": random.integers(1, 4, 3000) / 10})
    wide["many"] = random.integers(14, size=3000) / 10
    narrow = wide.astype("float32")
    for table, reference in ((wide, narrow), (narrow, wide)):
        assert "under-represented" not in db.gaps(table, reference=reference).summary["reasons"]
    found = db.gaps(narrow[wide.few != 0.1], reference=wide)["gaps"]
    assert (found.description[0], found.reason[0]) == ("few = 0.1", "under-represented")


def test_moments_outside_the_calendar_join_the_outer_ranges(db, tmp_path):
    for rows in (500, 5000):
        seconds = 1_700_000_000 + 3600 * np.arange(rows)
        seconds[:3] = [-70_000_000_000, 300_000_000_000, 600_000_000_000]
        path = tmp_path / f"{rows}.parquet"
        pq.write_table(pa.table({"at": pa.array(seconds * 10**6, pa.timestamp("us"))}), path)
        values = db.label(path, attributes=[])["values"]
        counts = [
            db.sql(f"SELECT count(*) n FROM '{path}' WHERE {c}").n[0] for c in values.condition
        ]
        assert counts == list(values["size"])
        assert len(counts) == 5


def test_a_sample_is_the_same_whatever_the_order_of_rows(warehouse):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice([0, 1, 2, 0.5, np.nan], (4000, 5))).add_prefix("a")
    samples = []
    for seed in range(2):
        db = warehouse(t=frame.sample(frac=1, random_state=seed).reset_index(drop=True))
        with db._workspace.run():
            samples.append(db._source("t").sample(list(frame), 300))
    assert samples[0].equals(samples[1])
    assert len(samples[0]) == 300


def test_a_critique_holds_few_copies_of_its_rows(db):
    random = np.random.default_rng(0)
    frame = simulated.attributes(random, 20_000, [2, 3, 4, 5]).astype(str)
    first, second, *_ = frame
    later = random.random(20_000) < 0.5
    moved = later & ((frame[first] == frame[first][0]) | (frame[second] == frame[second][0]))
    db.register("t", frame.assign(later=later, x=random.normal(size=20_000) + moved))
    copies, connection = [], db._workspace.local.connection
    counting = "SELECT COUNT(*) FROM duckdb_tables() WHERE estimated_size > 5000"
    db._workspace.watcher = lambda _: copies.append(connection.sql(counting).fetchall()[0][0])
    result = db.critique("SELECT later, AVG(x) FROM t GROUP BY 1")
    assert len(result["drivers"]) == 2
    assert max(copies) <= 4  # the query's rows, their codes, and those of two counters
