import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sqlaudit import AuditError, connect

NESTED = [("ranked", 2, 0.6), ("ranked", 6, 0.8), ("ranked", 10, 0.7)]
# cause -> parent -> y -> child <- spouse, and parent -> sibling.
EDGES = [
    ("cause", "parent"),
    ("parent", "y"),
    ("y", "child"),
    ("spouse", "child"),
    ("parent", "sibling"),
]


def scores(*rows):
    return pd.DataFrame(rows, columns=["entrant", "n_features", "tscore"])


def meeting(result, entrant, opponent):
    pair = result["pairs"].set_index(["entrant", "opponent"]).loc[entrant, opponent]
    return pytest.approx(list(pair[["n_features", "tscore", "opponent_tscore", "tscore_win"]]))


def random_scores(seed, tasks=("a", "b")):
    random = np.random.default_rng(seed)
    rows = [
        (task, f"e{entrant}", size, *random.random(2))
        for task in tasks
        for entrant in range(9)
        for size in random.choice(40, 1 if entrant % 2 else 4, replace=False)
    ]
    return pd.DataFrame(rows, columns=["task", "entrant", "n_features", "tscore", "fscore"])


def test_single_sets_meet_directly(db):
    result = db.compare(scores(("a", 3, 0.7), ("b", 50, 0.8), ("c", 9, 0.6)))
    assert result["pairs"]["tscore_win"].tolist() == [0, 1, 1]
    assert result["pairs"]["n_features"].isna().all()
    ranking = result["ranking"][["entrant", "tscore_wins"]].to_numpy().tolist()
    assert ranking == [["b", 1], ["a", 0.5], ["c", 0]]
    assert result.summary["correlation"] is result.summary["p_value"] is None


@pytest.mark.parametrize(
    ("size", "read", "win"),
    [(1, 0.6, 1), (2, 0.6, 1), (3, 0.65, 1), (6, 0.8, 0), (8, 0.75, 0), (99, 0.7, 1)],
)
def test_nested_sets_are_read_at_the_single_size(db, size, read, win):
    result = db.compare(scores(("one", size, 0.72), *NESTED))
    assert meeting(result, "one", "ranked") == [size, 0.72, read, win]


def test_nested_sets_meet_at_the_median_single_size(db):
    singles = [(f"s{size}", size, 0.5) for size in (1, 3, 5, 40)]
    result = db.compare(scores(*NESTED, ("x", 1, 0.5), ("x", 11, 1.0), *singles))
    assert meeting(result, "ranked", "x") == [4, 0.7, 0.65, 1]
    assert "median of all sizes" not in str(result)


def test_without_single_sets_the_median_of_all_sizes_serves(db):
    result = db.compare(scores(*NESTED, ("x", 1, 0.5), ("x", 11, 1.0)))
    assert meeting(result, "ranked", "x") == [6, 0.8, 0.75, 1]
    assert "median of all sizes" in " ".join(str(result).split())


def test_a_tie_is_half_a_win_despite_rounding(db):
    result = db.compare(scores(("a", 2, 0.15), ("b", 1, 0.1), ("b", 3, 0.2)))
    assert result["ranking"]["tscore_wins"].tolist() == [0.5, 0.5]
    assert result["ranking"]["best_place"].tolist() == [2, 1]
    assert "lifts" not in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_shares_agree_with_numpy_and_correlations_with_scipy(db, seed):
    table = random_scores(seed)
    result = db.compare(table.sample(frac=1, random_state=0))
    ranking = result["ranking"].set_index(["task", "entrant"])
    for task, rows in table.sort_values("n_features").groupby("task"):
        sets = dict(list(rows.groupby("entrant")))
        single = {name: s["n_features"].item() for name, s in sets.items() if len(s) == 1}
        for score in ("tscore", "fscore"):
            for name, ours in sets.items():
                wins = []
                for other in sets.keys() - {name}:
                    size = single.get(name, single.get(other, np.median(list(single.values()))))
                    a, b = (np.interp(size, s["n_features"], s[score]) for s in (ours, sets[other]))
                    wins.append(a > b)
                assert ranking.loc[(task, name), f"{score}_wins"] == pytest.approx(np.mean(wins))
        expected = stats.pearsonr(
            ranking.loc[task, "tscore_wins"], ranking.loc[task, "fscore_wins"]
        )
        found = result["correlations"].set_index("task").loc[task]
        assert list(found) == pytest.approx(list(expected))
    means = ranking.groupby("entrant").mean()
    expected = stats.pearsonr(means["tscore_wins"], means["fscore_wins"])
    assert [result.summary["correlation"], result.summary["p_value"]] == pytest.approx(
        list(expected)
    )


def test_among_equals_only_the_best_score_favours_nested_sets(db):
    random = np.random.default_rng(0)
    sizes = [1, 2, 4, 8, 16, 32, 64, 128]
    rows = [
        (task, f"{kind}{i}", size, random.normal(0.8, 0.02))
        for task in range(200)
        for i in range(4)
        for kind, tried in (("nested", sizes), ("single", [random.integers(1, 129)]))
        for size in tried
    ]
    result = db.compare(pd.DataFrame(rows, columns=["task", "entrant", "n_features", "tscore"]))
    pairs = result["pairs"].query("entrant.str.startswith('n') and opponent.str.startswith('s')")
    assert pairs["best_win"].mean() == pytest.approx(8 / 9, abs=0.04)
    assert pairs["tscore_win"].mean() == pytest.approx(0.5, abs=0.04)
    first = result["standings"].nsmallest(4, "best_place")["entrant"]
    assert first.str.startswith("nested").all()


@pytest.mark.parametrize("write", [list, ", ".join, json.dumps, str])
@pytest.mark.parametrize(
    "graph", [EDGES, nx.DiGraph(EDGES), pd.DataFrame(EDGES, columns=["cause", "effect"])]
)
def test_fscore_from_a_true_graph(db, write, graph):
    table = scores(("blanket", 3, 0.9), ("mixed", 2, 0.7))
    table["features"] = [write(["parent", "child", "Spouse"]), write(["cause", "noise"])]
    result = db.compare(table, graph=graph, target="y")
    expected = [(3 * 1 + 2 * 6 / 7 + 6 / 8) / 6, (3 * 0 + 2 * 2 / 6 + 2 / 7) / 6]
    assert result["scores"]["fscore"].tolist() == pytest.approx(expected)
    assert result["ranking"]["fscore_wins"].tolist() == [1, 0]
    assert "'noise'" in result.summary["notes"][-1]


TWO = scores(("a", 1, 0.5), ("b", 1, 0.6)).assign(features="parent")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([TWO, TWO[:1]]), {}, "'a' has 2 rows with 1 features"),
        (TWO.assign(tscore=[0.5, None]), {}, "A row of 'b' has no tscore"),
        (TWO.assign(fscore=[np.inf, 1]), {}, "A row of 'a' has no fscore"),
        (TWO.assign(entrant=["a", None]), {}, "A row has no entrant"),
        (TWO.assign(tscore=["high", "low"]), {}, "'tscore' must hold numbers"),
        (TWO.assign(n_features=-1), {}, "impossible size"),
        (scores(*NESTED), {}, "'ranked' is the only entrant"),
        (TWO.assign(task=["x", "y"]), {}, "only entrant in task 'x'"),
        (TWO.drop(columns="tscore"), {}, "no column 'tscore'"),
        (TWO, {"graph": EDGES}, "both the true graph and the target"),
        (TWO, {"graph": EDGES, "target": "chlid"}, "Did you mean 'child'"),
        (TWO, {"graph": [*EDGES, ("y", "cause")], "target": "y"}, "a cycle"),
        (TWO.assign(features="x1 x2"), {"graph": EDGES, "target": "y"}, "None of the features"),
    ],
)
def test_bad_input_is_refused(db, table, options, message):
    with pytest.raises(AuditError, match=message):
        db.compare(table, **options)


def test_the_command_names_who_gains_from_the_bias(cli):
    table = scores(("O'Brien", 3, 0.72), *NESTED).assign(chosen=["parent,child", *["cause"] * 3])
    table.rename(columns=str.title).to_csv("scores.csv", index=False)
    pd.DataFrame(EDGES, columns=["cause", "effect"]).to_csv("edges.csv", index=False)
    options = ["--graph", "edges.csv", "--target", "y", "--features", "chosen"]
    run = cli("compare", "scores.csv", *options, "--fail-on-findings")
    text = " ".join(run.out.split())
    assert run.status == 0
    assert "O'Brien leads at equal feature count" in text
    assert "lifts ranked (1 place)" in text
    assert "Fscore wins" in text


def test_the_learned_boundary_on_lucas_is_the_true_one(db, data):
    truth = nx.DiGraph(pd.read_csv(data / "causal/lucas_edges.csv").to_numpy().tolist())
    model = db.fit(data / "causal/lucas0_train.csv")
    assert set(model.boundary("Lung_Cancer")) == set(nx.moral_graph(truth)["Lung_Cancer"])


def test_a_warehouse_gives_the_same_ranking(db, warehouse):
    table = random_scores(0)
    found = warehouse(t=table).compare("t")
    pd.testing.assert_frame_equal(found["ranking"], db.compare(table)["ranking"])


def test_a_saved_comparison_prints_as_it_did(tmp_path):
    with connect(tmp_path / "audit.duckdb") as db:
        result = db.compare(scores(("one", 3, 0.72), *NESTED))
        result.save("q")
        assert str(db.load("q")) == str(result)
