"""Holds a critique against the engine: its sides, and each query that it prints."""

import json

import pytest

from sqlaudit.audits.critique.result_groups import label_of

MEAN = "SELECT side, avg(y) FROM t GROUP BY side"


def text(result):
    return " ".join(str(result).split())


def close(value):
    return pytest.approx(value, rel=1e-6, abs=1e-4, nan_ok=True)


def by_group(db, query, keys, skip=0):
    """A printed query's rows, by the label of their group."""
    rows = zip(*(column.to_pylist() for column in db._select(query).columns), strict=True)
    return [
        (", ".join(map(label_of, row[skip : skip + keys])), *map(_number, row[skip + keys :]))
        for row in rows
    ]


def _number(value):
    return None if value is None else float(value)


def check_sides(db, query, result, column):
    """The sides' values are among the query's own, and the score's slices add up to them."""
    own = [_number(value) for value in db._select(query).column(column).to_pylist()]
    for side in result.summary["sides"]:
        assert (side["value"] if side["value"] is None else close(side["value"])) in own
    if result.summary["claim"] is None:  # nothing to compare, so no score
        return
    whole = result.findings.records("refinements", 1)[0]
    assert (whole["pattern"], whole["weight"]) == ("{}", 1)
    assert whole["size"] == close(sum(side["size"] for side in result.summary["sides"]))
    assert whole["support"] == (result.summary["verdict"] != "false")


def check_printed(db, result, slices=2):
    summary, findings = result.summary, result.findings
    keys = len(summary["keys"])
    for table in ("counterexamples", "alternatives"):
        for row in findings.records(table, slices):
            shown = {group: rest for group, *rest in by_group(db, row["query"], keys)}
            assert sum(size for _, size in shown.values()) == close(row["size"])
            for side in ("higher", "lower"):
                assert (shown.get(row[side], [0])[0] or 0) == close(row[f"{side}_value"])
            assert table == "alternatives" or row["higher_value"] <= row["lower_value"] + 1e-6
    for row in findings.records("adjustments"):
        if row["query"]:
            _check_strata(db, findings, row["query"], row["attribute"], row, keys)
    for row in findings.records("drivers", 2):
        shown = {group: rest for group, *rest in by_group(db, row["query"], keys)}
        for side in ("higher", "lower"):
            expected = [row[f"{side}_value"] or 0, row[f"{side}_size"]]
            assert [x or 0 for x in shown.get(row[side], [0, 0])] == close(expected)
    for found in summary["comparisons"]:
        _check_better(db, findings, found, keys)
    assert str(result)


def _check_strata(db, findings, query, attribute, pair, keys):
    strata = [
        row
        for row in findings.records("strata")
        if (row["attribute"], row["higher"]) == (attribute, pair["higher"])
    ]
    shown = by_group(db, query, keys, skip=len(json.loads(strata[0]["pattern"])))
    assert len(shown) == sum(bool(row[f"{s}_size"]) for row in strata for s in ("higher", "lower"))
    for row in strata:
        for side in ("higher", "lower"):
            if row[f"{side}_value"] is not None:
                assert (row[side], close(row[f"{side}_value"]), close(row[f"{side}_size"])) in shown


def _check_better(db, findings, found, keys):
    query, pair = found["better_query"], (found["higher"], found["lower"])
    if found["verdict"] == "mixed":
        _check_strata(db, findings, query, found["attribute"], found, keys)
        return
    if findings.summary["kind"] in ("rising", "falling") and found["check"] in ("trend", None):
        return
    shown = {group: rest for group, *rest in by_group(db, query, keys)}
    assert set(shown) == set(pair)
    values = [shown[group][0] for group in pair]
    if found["attribute"]:
        [row] = [
            row
            for row in findings.records("adjustments")
            if (row["attribute"], row["higher"]) == (found["attribute"], found["higher"])
        ]
        assert values == close([row["higher_value"], row["lower_value"]])
    elif found["verdict"] in ("reversed", "explained"):
        assert values == close(found["partial"]["shared"])
    elif found["verdict"] == "local":
        assert values == close(found["drivers"]["without"])
    elif found["verdict"] in ("outliers", "noise") and found["outliers"]:
        assert values == close(found["outliers"]["without"])
    else:
        sides = {side["group"]: side["value"] for side in findings.summary["sides"]}
        assert values == close([sides[group] for group in pair])
        if found["only_larger"]:
            assert [shown[group][2] for group in pair] == close(found["per_row"])
