"""The counting methods by brute force, in exact arithmetic, on lists of dicts."""

import json
import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np

ALPHABETS = [
    ["a", "b", "B", None],
    [1, 2, 3, None],
    [True, False, None],
    [0.5, -1.25, None],
    ["x", "y"],
]


def random_rows(seed, rows=None, width=None):
    """A small table with NULLs, skew, and now and then a column that copies another."""
    random = np.random.default_rng(seed)
    rows, columns = rows or int(random.choice([12, 20, 40])), {}
    for i in range(width or random.integers(3, 6)):
        alphabet = ALPHABETS[random.integers(len(ALPHABETS))]
        drawn = random.choice(len(alphabet), rows, p=random.dirichlet([2] * len(alphabet)))
        drawn[0] = 0
        columns[f"c{i}"] = [alphabet[j] for j in drawn]
    if random.random() < 0.3:
        columns["c1"] = columns["c0"]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def patterns(rows, names, depths):
    values = {name: {row[name] for row in rows} for name in names}
    for depth in depths:
        for chosen in combinations(names, depth):
            for drawn in product(*(values[name] for name in chosen)):
                yield frozenset(zip(chosen, drawn, strict=True))


def matching(rows, pattern):
    return [row for row in rows if all(row[name] == value for name, value in pattern)]


def most_general(found):
    return {pattern for pattern in found if not any(other < pattern for other in found)}


def parsed(texts):
    return [frozenset(json.loads(text).items()) for text in texts]


def estimate(rows, label, pattern):
    inside = len(matching(rows, [item for item in pattern if item[0] in label]))
    others = (item for item in pattern if item[0] not in label)
    return inside * math.prod(Fraction(len(matching(rows, [item])), len(rows)) for item in others)


def label_errors(rows, label, objective):
    names = list(rows[0])
    lengths = [len(names)] if objective == "rows" else [2, 3]
    counts = Counter(
        frozenset(part) for row in rows for n in lengths for part in combinations(row.items(), n)
    )
    return [abs(estimate(rows, label, pattern) - count) for pattern, count in counts.items()]


def best_label_error(rows, max_size, objective):
    names = list(rows[0])
    fitting = [
        label
        for n in range(len(names) + 1)
        for label in combinations(names, n)
        if len({tuple(row[name] for name in label) for row in rows}) <= max_size
    ]
    every = [label_errors(rows, label, objective) for label in fitting]
    return min(max(e) if objective == "rows" else sum(e) / len(e) for e in every)


def rates(rows, measure):
    """Each of a measure's values, with the directions in which it is worse."""
    n = Counter((row["y"], row["p"]) for row in rows)
    tp, fp, fn, tn = n[1, 1], n[0, 1], n[1, 0], n[0, 0]
    ppv, npv = (tp, tp + fp, [-1]), (tn, tn + fn, [-1])
    fpr, fnr = (fp, fp + tn, [1]), (fn, fn + tp, [1])
    ratios = {
        "accuracy": [(tp + tn, len(rows), [-1])],
        "predictive_parity": [ppv],
        "false_positive_rate": [fpr],
        "false_negative_rate": [fnr],
        "equalized_odds": [fpr, fnr],
        "conditional_use_accuracy": [ppv, npv],
        "treatment_equality": [(fn, fp, [1, -1])],
    }[measure]
    return [(Fraction(top, bottom) if bottom else None, ways) for top, bottom, ways in ratios]


def failing_groups(rows, names, measure, min_size, delta, depth):
    def fails(group):
        return len(group) >= min_size and any(
            value is not None and way * (value - overall) >= Fraction(str(delta))
            for (value, ways), (overall, _) in zip(rates(group, measure), whole, strict=True)
            for way in ways
        )

    whole = rates(rows, measure)
    everything = patterns(rows, names, range(1, depth + 1))
    return most_general({pattern for pattern in everything if fails(matching(rows, pattern))})
