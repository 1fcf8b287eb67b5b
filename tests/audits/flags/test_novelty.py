"""`novelty` ranks first the rows that the reference has few of, consistent though they are."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score


def blobs(rng, rows, centres):
    points = np.array(centres)[rng.integers(len(centres), size=rows)] + rng.normal(size=(rows, 2))
    return pd.DataFrame(points, columns=["x", "y"])


def test_rows_between_the_references_clusters_are_novel(db):
    rng, corners = np.random.default_rng(0), [(0, 0), (0, 12), (12, 0), (12, 12)]
    model = db.fit(blobs(rng, 1_000, corners))
    batch = pd.concat([blobs(rng, 500, corners), blobs(rng, 5, [(6, 6)])], ignore_index=True)
    novelty = db.flag(batch, model)["rows"].novelty
    assert set(novelty.nlargest(5).index) == set(range(500, 505))
    alone = [model.explain(batch.loc[row]).summary["novelty"] for row in (0, 500)]
    assert alone[0] < 5 < alone[1]


def test_a_group_that_the_reference_has_too_few_of_is_novel_but_not_flagged(db):
    def people(rows, share):
        group = np.where(rng.random(rows) < share, "b", "a")
        return blobs(rng, rows, [(0, 0)]).assign(group=group)

    rng = np.random.default_rng(0)
    model = db.fit(people(2_000, 0.2))
    same, shifted = (db.flag(people(1_000, share), model)["rows"] for share in (0.2, 0.6))
    before, after = (roc_auc_score(rows.group == "b", rows.novelty) for rows in (same, shifted))
    assert before < 0.8 and after > 0.95
    assert shifted.flagged.mean() < 0.03


def test_a_table_against_itself_has_it_too(db):
    table = blobs(np.random.default_rng(0), 600, [(0, 0)])
    table.loc[7] = 5, 5
    assert db.flag(table)["rows"].novelty.idxmax() == 7
