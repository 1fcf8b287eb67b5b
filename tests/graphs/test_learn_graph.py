import networkx as nx
import numpy as np
import pytest

from benchmarks.structure import measure, sample_equations
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.graphs import LEARNERS, learn_graph, markov_boundary

SEARCHES = [learner for learner in LEARNERS if learner != "autoregressive"]


def collider(rows=2000):
    """a -> c <- b, c -> d, and e apart."""
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, rows))
    c = c + 0.7 * (a + b)
    return {"d": d + 0.7 * c, "a": a, "e": e, "c": c, "b": b}


def links(graph):
    return {"".join(sorted(edge)) for edge in graph.edges}


@pytest.mark.parametrize("learner", SEARCHES)
def test_a_collider_is_recovered(learner):
    graph = learn_graph(collider(), [], learner)
    assert list(graph) == list(collider())
    assert set(graph.edges) == {("a", "c"), ("b", "c"), ("c", "d")}


@pytest.mark.parametrize("learner", SEARCHES)
def test_a_bend_with_no_correlation_is_found(learner):
    a, b, c = np.random.default_rng(0).normal(size=(3, 1000))
    assert links(learn_graph({"a": a, "b": b + 2 * np.abs(a), "c": c}, [], learner)) == {"ab"}


@pytest.mark.parametrize("learner", SEARCHES)
def test_categories_and_nulls_carry_information(learner):
    random = np.random.default_rng(0)
    kind = random.integers(4, size=2000)
    value = random.normal(size=2000) + np.array([0, 3, 3, 0])[kind]
    asked = random.integers(2, size=2000)
    answer = np.where(asked, random.normal(size=2000), np.nan)
    graph = learn_graph({"k": kind, "v": value, "q": asked, "r": answer}, ["k", "q"], learner)
    assert links(graph) == {"kv", "qr"}


def test_thousands_of_categories_link_only_to_what_they_predict():
    random = np.random.default_rng(0)
    shop, unrelated = random.integers(2000, size=(2, 10_000))
    price = random.normal(size=2000)[shop] + random.normal(size=10_000)
    columns = {"s": shop, "u": unrelated, "i": np.arange(10_000), "p": price}
    assert links(learn_graph(columns, ["s", "u", "i"])) == {"ps"}


@pytest.mark.parametrize("learner", SEARCHES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_constant_and_collinear_columns_do_not_stop_it(learner):
    columns = collider(500)
    idle = {"one": np.ones(500), "null": np.full(500, np.nan), "same": np.zeros(500, int)}
    columns |= idle | {"twice": 2 * columns["e"], "sum": columns["a"] + columns["b"]}
    columns["d"][0], columns["d"][1] = np.inf, 1e300
    graph = learn_graph(columns, ["same"], learner)
    assert set(nx.isolates(graph)) == set(idle)
    assert markov_boundary(graph, "e") == ["twice"]


@pytest.mark.parametrize("learner", SEARCHES)
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_tiny_tables_give_a_graph(learner, rows):
    columns = {"x": np.arange(rows, dtype=float), "k": np.arange(rows)}
    assert list(learn_graph(columns, ["k"], learner)) == ["x", "k"]
    assert list(learn_graph({"k": columns["k"]}, ["k"], learner)) == ["k"]


def test_the_default_ignores_units():
    columns = collider()
    rescaled = columns | {"a": columns["a"] * 1e9, "d": columns["d"] / 1e9 + 5}
    assert list(learn_graph(rescaled, []).edges) == list(learn_graph(columns, []).edges)


def test_a_wide_table_gives_its_one_link_and_few_by_chance():
    values = np.random.default_rng(0).normal(size=(150, 300))
    values[7] += values[99]
    graph = learn_graph({f"x{i}": column for i, column in enumerate(values)}, [])
    assert "x99" in markov_boundary(graph, "x7")
    assert len(graph.edges) < 30


@pytest.mark.parametrize("learner", [*LEARNERS, lambda frame: [("c", "d"), ("a", "c"), ("a", "e")]])
def test_every_source_obeys_the_constraints(learner):
    graph = learn_graph(
        collider(),
        [],
        learner,
        tiers=[["D"], ["c"]],
        forbidden=[("a", "c"), ("c", "a")],
        required=[("e", "a")],
    )
    assert nx.is_directed_acyclic_graph(graph)
    assert graph.has_edge("e", "a")
    assert not graph.has_edge("c", "d")
    assert graph.has_edge("d", "c") or callable(learner)
    assert "ac" not in links(graph)


def test_autoregressive_judges_each_column_on_all_others():
    graph = learn_graph(collider(10), [], "autoregressive")
    assert all(len(markov_boundary(graph, column)) == 4 for column in graph)


@pytest.mark.parametrize(
    "given",
    [[["A", "c"]], nx.DiGraph([("a", "c")]), lambda frame: [tuple(frame.columns[[1, 3]])]],
)
def test_a_given_graph_is_kept(given):
    graph = learn_graph(collider(10), [], given)
    assert (list(graph), list(graph.edges)) == (list("daecb"), [("a", "c")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structure": "notear"}, "Did you mean 'notears'"),
        ({"structure": [("a", "b"), ("b", "a")]}, "cycle: 'a' -> 'b' -> 'a'"),
        ({"structure": lambda frame: [("a", "a")]}, "function returned has a cycle"),
        ({"structure": lambda frame: None}, "pairs or a networkx.DiGraph"),
        ({"structure": nx.Graph([("a", "b")])}, "pairs or a networkx.DiGraph"),
        ({"structure": [("a", "z")]}, "no column 'z'"),
        ({"structure": [("a", "b")], "required": [("b", "a")]}, "and required edges form a cycle"),
        ({"structure": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is forbidden"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is forbidden"),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "from a later tier"),
        ({"required": ("ab", "cd")}, "pairs or a networkx.DiGraph"),
        ({"tiers": [["a"], ["a"]]}, "in two tiers"),
        ({"tiers": [["z"]]}, "no column 'z'"),
    ],
)
def test_contradictions_are_refused(options, message):
    with pytest.raises(AuditError, match=message):
        learn_graph(collider(10), [], **options)


def test_slow_learners_refuse_very_wide_tables():
    with pytest.raises(LimitError, match="Use 'auto'"):
        learn_graph({f"x{i}": np.zeros(3) for i in range(300)}, [], "pc")


def test_the_boundary_is_the_neighbourhood_in_the_moral_graph():
    edges = nx.gnp_random_graph(15, 0.2, seed=0).edges
    graph = nx.DiGraph((str(a), str(b)) for a, b in edges)
    moral = nx.moral_graph(graph)
    assert all(set(markov_boundary(graph, node)) == set(moral[node]) for node in graph)


@pytest.mark.parametrize(("kind", "least"), [("linear", 0.95), ("mlp", 0.7)])
def test_the_default_finds_the_boundaries_of_random_equations(kind, least):
    draws = [sample_equations(kind, 20, 25, np.random.default_rng(seed)) for seed in range(50, 54)]
    assert np.mean([measure("auto", *draw)[1] for draw in draws]) >= least


@pytest.mark.parametrize("seed", range(3))
def test_a_yes_or_no_column_keeps_its_causes_apart_from_its_effect(seed):
    a, b, noise, effect = np.random.default_rng(seed).normal(size=(4, 4000))
    outcome = (a + b + noise > 0).astype(int)
    graph = learn_graph({"e": effect + 2 * outcome, "y": outcome, "a": a, "b": b}, ["y"])
    assert set(graph.edges) == {("a", "y"), ("b", "y"), ("y", "e")}
