"""Models that an earlier release saved score as they did."""

import gzip
import re
from typing import get_args

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sqlaudit
from sqlaudit.audits.flags import model_format
from sqlaudit.audits.flags.judges import summands
from sqlaudit.results import models

NAMES = ["auto", "given", "cqr"]


def text_of(folder, name):
    return gzip.decompress((folder / f"{name}.json.gz").read_bytes()).decode()


@pytest.fixture(params=["models-v1", "models-v2"])
def folder(request, fixtures):
    return fixtures / request.param


@pytest.fixture
def db(tmp_path):
    with sqlaudit.connect(tmp_path / "audit.duckdb") as database:
        yield database


@pytest.fixture(params=NAMES)
def saved(request, db, folder):
    models.save(db._workspace, request.param, text_of(folder, request.param))
    return request.param


def test_the_same_cells_are_flagged(db, folder, saved):
    result = db.flag(folder / "batch.parquet", saved, key="id")
    compared = {
        "rows": ["id", "flagged", "flagged_cells", "cause", "p_value"],
        "cells": ["id", "column_name", "value", "score", "is_cause"],
    }
    for table, names in compared.items():
        before = pd.read_parquet(folder / f"{saved}_{table}.parquet")
        names = names + [name for name in ("suspect", "novelty") if name in before]
        now, before = (
            t[names].sort_values(names, ignore_index=True) for t in (result[table], before)
        )
        assert_frame_equal(now, before, check_dtype=False, atol=0.002)
    assert 10 < result.summary["flagged_rows"] < 150


def test_batches_are_still_gated(db, folder, saved):
    good = pd.read_parquet(folder / "batch.parquet")[150:]
    assert db.flag(good, saved).summary["passed"]
    emptied = db.flag(good.assign(weight=good.weight.where(good.id % 2 == 0)), saved, tolerance=1)
    assert not emptied.summary["passed"]
    assert "weight" in emptied.summary["faults"]


@pytest.mark.slow
def test_an_old_model_can_be_saved_again(db, folder, saved):
    db.load_model(saved).save("again")
    first, second = (db.flag(folder / "batch.parquet", name)["rows"] for name in (saved, "again"))
    assert_frame_equal(first, second)


def test_the_fixtures_hold_every_part(fixtures):
    texts = "".join(text_of(f, name) for f in fixtures.glob("models-v*") for name in NAMES)
    assert set(model_format._PARTS) <= set(re.findall(r'\{"(\w+)":\{', texts))
    kinds = {*get_args(summands.Kind), "text", "number", "date", "timestamp"}
    assert kinds <= set(re.findall(r'"kind":"(\w+)"', texts))
