"""The alternatives, each at its best. They run in an environment of their own."""

import gc
import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd


def _threshold(wrong, delta):
    return Fraction(int(wrong.sum()), len(wrong)) + Fraction(str(delta))


def _most_general(found):
    kept = set()
    for items in sorted(found, key=len):
        parts = (part for n in range(1, len(items)) for part in combinations(items, n))
        if kept.isdisjoint(parts):
            kept.add(items)
    return kept


def pyfim(frame, min_size, delta, max_depth):
    """Integer items, no garbage collection, one pass over all rows and one over the wrong ones."""
    import fim

    gc.disable()
    wrong = (frame.y != frame.p).to_numpy()
    threshold, names, columns = _threshold(wrong, delta), [], []
    for name in frame.columns.drop(["y", "p"]):
        codes, values = pd.factorize(frame[name])
        columns.append(codes + len(names))
        names += [(name, value) for value in values]
    rows = np.column_stack(columns)
    mine = fim.apriori if rows.size > 1_000_000 else fim.fpgrowth  # whichever is faster there
    depth = {"zmax": max_depth} if max_depth else {}
    least = math.ceil(min_size * threshold)
    errors = {frozenset(s): n for s, n in mine(rows[wrong].tolist(), supp=-least, **depth)}
    # The most general groups are generators: no part of one has the same rows.
    sizes = mine(rows.tolist(), target="s" if max_depth else "g", supp=-min_size, **depth)
    top, bottom = threshold.as_integer_ratio()
    found = [tuple(sorted(s)) for s, n in sizes if errors.get(frozenset(s), 0) * bottom >= top * n]
    groups = [dict(names[item] for item in items) for items in _most_general(found)]
    gc.enable()
    return groups


def pyfim_at_one_percent(frame):
    pyfim(frame, len(frame) // 100, 0.05, 3)


def pandas_sums(frame, sides):
    """Only the sums that a critique needs: no score, verdict or counterexample."""
    rows = frame[frame.carrier.isin(sides)]
    attributes = rows.columns.drop(["carrier", "arr_delay"])
    rows = rows.astype(dict.fromkeys([*attributes, "carrier"], "category"))
    for depth in (3, 2, 1, 0):
        for names in combinations(attributes, depth):
            sums = rows.groupby(["carrier", *names], observed=True).arr_delay.agg(["sum", "count"])
    return [round(sums["sum"][side] / sums["count"][side], 6) for side in sides]


def _open_sets(names, is_open):
    """Apriori over attribute sets."""
    level = [(name,) for name in names]
    while level := [members for members in level if is_open(members)]:
        known = set(level)
        longer = ((*members, name) for members in level for name in names if name > members[-1])
        level = [m for m in longer if known.issuperset(combinations(m, len(m) - 1))]


def pandas_label(frame, max_size):
    """The least maximum error over distinct rows, with one groupby per attribute set."""
    frame = frame.apply(lambda values: pd.factorize(values)[0])
    rows = frame.value_counts().reset_index(name="n")
    shares = {name: rows[name].map(frame[name].value_counts(normalize=True)) for name in frame}
    independent = np.prod(list(shares.values()), axis=0)
    errors = [np.abs(independent * len(frame) - rows.n).max()]

    def fits(members):
        grouped = rows.groupby(list(members), sort=False).n
        if grouped.ngroups > max_size:
            return False
        others = independent / np.prod([shares[name] for name in members], axis=0)
        errors.append(np.abs(grouped.transform("sum") * others - rows.n).max())
        return True

    _open_sets(sorted(frame), fits)
    return round(float(min(errors)), 6)


def pandas_gaps(frame, min_size):
    """The most general small groups to depth 3, with one groupby per attribute set."""
    frame = frame.astype("category")
    large, gaps = {(): np.array(True)}, []
    for depth in (1, 2, 3):
        for names in combinations(frame, depth):
            sizes = frame.groupby(list(names), observed=False).size()
            shape = [len(frame[name].cat.categories) for name in names]
            large[names] = (sizes.to_numpy() >= min_size).reshape(shape)
            small = ~large[names]
            for i in range(depth):
                small &= np.expand_dims(large[names[:i] + names[i + 1 :]], i)
            for values in sizes.index[small.ravel()]:
                gaps.append(dict(zip(names, values if depth > 1 else [values], strict=True)))
    return gaps


def isolation_forest(frame, reference_rows):
    """Scoring only, on two threads. It names no cell."""
    from joblib import parallel_config
    from sklearn.ensemble import IsolationForest

    numbers = frame.apply(lambda x: x if x.dtype.kind in "if" else pd.factorize(x)[0]).to_numpy()
    forest = IsolationForest(random_state=0).fit(numbers[:reference_rows])

    def score():
        with parallel_config("threading", n_jobs=2):
            forest.predict(numbers)

    return score
