"""Tables with next to nothing in them still get an answer."""

import numpy as np
import pandas as pd
import pytest

SCORED = {"actual": "y", "score": "s"}
AMOUNTS = {"actual": "x", "predicted": "s"}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    s = random.random(600)
    columns = {"g": random.choice(list("ab"), 600), "user_id": random.integers(120, size=600)}
    columns |= {"s": s, "y": (random.random(600) < s).astype(int), "x": random.normal(s)}
    return pd.DataFrame(columns).assign(k0=random.integers(1, 3, 600))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (lambda t: t[:3], SCORED),
        (lambda t: t[:3], AMOUNTS),
        (lambda t: t.assign(s=0.5), SCORED),
        (lambda t: t.assign(s=7), SCORED),
        (lambda t: t.assign(s=t.y), SCORED),
        (lambda t: t.assign(y=0, s=t.s / 1000), SCORED),
        (lambda t: t.assign(s=t.x), AMOUNTS),
        (lambda t: t.assign(s=0.5), AMOUNTS),
        (lambda t: t[["user_id", "y", "s"]], SCORED),
        (lambda t: t, SCORED | {"weight": "k0", "by": "g", "baseline": "s"}),
        (lambda t: t, AMOUNTS | {"baseline": "CASE WHEN g = 'a' THEN s END", "alpha": None}),
    ],
)
def test_a_sound_model_has_no_defect(db, frame, change, settings):
    table = change(frame).drop(columns="y" if settings["actual"] == "x" else "x", errors="ignore")
    result = db.groups(table, **settings)
    assert result.summary["passed"] and result["leads"].query("fails").empty
    assert str(result).startswith(("The model has no defect", "Too few rows", "No group"))
