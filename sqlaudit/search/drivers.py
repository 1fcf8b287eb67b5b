"""Where the gap between two sides lies: the few segments that changed unlike the other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.coding import coded
from sqlaudit.counting.items import stack
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.search.breakdown import Parts, matching
from sqlaudit.search.changes import Change, Sizes, by_side, paired
from sqlaudit.search.multiplicity import Chance
from sqlaudit.search.panels import as_panel, panel_keys
from sqlaudit.sources.source import Source
from sqlaudit.stats.ties import ranked

MOST_DRIVERS = 3

_ALPHA = 0.05
_DEPTH = 3
_MOST_SETS = 40  # of two or of three attributes
_TESTED_PER_DEPTH = 3
_LEAST_SHARE = 0.1  # of the gap, unless a segment's own change is as large as _LEAST_CHANGE
_LEAST_CHANGE = 0.25
_LEAST_SHARE_BY_SIZE = 0.25


@dataclass(frozen=True)
class Driver:
    """A segment, without the rows of the drivers before it. Pairs are (earlier, later)."""

    pattern: np.ndarray
    size: tuple[float, float]
    numerator: tuple[float, float]
    denominator: tuple[float, float]
    """For a total, the size."""
    by_rate: float
    by_size: float
    gap: float
    """Of all the rows: later minus earlier."""

    @property
    def contribution(self) -> float:
        return self.by_rate + self.by_size

    @property
    def share(self) -> float:
        return self.contribution / self.gap if self.gap else np.nan


def find_drivers(
    source: Source,
    attributes: Sequence[Attribute],
    later: Expr,
    numerator: Expr,
    denominator: Expr | None = None,
    units: Sequence[Expr] = (),
) -> list[Driver]:
    """The drivers of a ratio of sums, or with no denominator of a total, the strongest first.

    `later` selects one side's rows. The others are what a row adds, with its weight. A total of
    several periods should be given per period. A driver must hold by each of the `units` too.
    """
    if not attributes:
        return []
    zero = "COALESCE(CAST($x AS DOUBLE), 0)"
    n = sql.fill(zero, x=numerator)
    d = sql.fill("ABS($x)", x=n) if denominator is None else sql.fill(zero, x=denominator)
    w = sql.cast(source.weight or sql.literal(1), "double")
    keys = {f"u{i}": unit for i, unit in enumerate(units)}
    carried = {"later": sql.indicator(later), "n": n, "d": d, "w": w, **keys}
    rows, attributes = coded(replace(source, weight=None), attributes, carried)
    change = Change(rows, attributes, denominator is None, [*map(sql.column, keys)])
    with np.errstate(all="ignore"):
        cells = panel_keys(change)
        found = _by_rate(change, cells)
        if not change.is_total and sum(driver.share for driver in found) < 1 / 2:
            found = _with_size(change, cells, found)
        return found


def _by_rate(change: Change, cells: list[Expr] | None) -> list[Driver]:
    """Takes the strongest segment, removes its rows, and repeats while they matter."""
    left, found = change, list[Driver]()
    while len(found) < MOST_DRIVERS and (best := _strongest(left, cells)):
        more = _accounted(change, [*(driver.pattern for driver in found), best[0]])
        before, after = np.divide(
            more[-1].numerator, 1 if change.is_total else more[-1].denominator
        )
        is_stark = abs(after - before) >= _LEAST_CHANGE * abs(before)
        if not (is_stark or abs(more[-1].share) >= _LEAST_SHARE):
            break
        outside = sql.fill("NOT $x", x=matching(change.items, best[0]))
        left, found = replace(left, source=left.source.filter(outside)), more
    return found


def _with_size(change: Change, cells: list[Expr] | None, found: list[Driver]) -> list[Driver]:
    """Adds a segment that moved the rate by growing or shrinking."""
    for pattern in _strongest(Sizes.of(change), cells, _DEPTH):
        [alone] = _accounted(change, [pattern])
        if alone.by_size / alone.gap >= _LEAST_SHARE_BY_SIZE and change.differs(pattern):
            others = [d.pattern for d in found if not np.array_equal(d.pattern, pattern)]
            place = sum(abs(driver.share) > alone.share for driver in found)
            return _accounted(change, [*others[:place], pattern, *others[place:]][:MOST_DRIVERS])
    return found


def _strongest(change: Change, cells: list[Expr] | None, most: int = 1) -> list[np.ndarray]:
    """The best patterns of those whose change is beyond chance."""
    if cells:
        change = as_panel(change, cells)
    patterns, strengths = _candidates(change)
    if not len(patterns):
        return []
    t, freedom = change.tested(patterns, strengths)
    depths = (patterns >= 0).sum(axis=1)
    tests = Chance(_ALPHA, 2, patterns.shape[1], change.items.sizes.tolist()).tests(depths)
    clear = np.flatnonzero(special.stdtr(freedom, -t) * tests <= _ALPHA)
    if not len(clear):
        return []
    first = clear[np.argmax(strengths[clear])]
    to_z_squared = t[first] ** 2 / strengths[first]
    scores = strengths * to_z_squared / 2 - np.log(tests)
    best = clear[ranked(scores[clear])][:most]
    return [_widened(change, patterns[i, : depths[i]], to_z_squared) for i in best]


def _widened(change: Change, pattern: np.ndarray, to_z_squared: float) -> np.ndarray:
    """Drops a condition if the rows that it shuts out changed too, at least half as much."""
    if len(pattern) == 1:
        return pattern
    wider = np.array([np.delete(pattern, i) for i in range(len(pattern))])
    parts = Parts.of(change.source, change.items, wider, by_side("n", "d"))
    own = paired(parts.matches.all(axis=0) @ parts.sums)
    wholes, total = paired(parts.matches @ parts.sums), paired(parts.sums.sum(axis=0))
    strengths = change.strength(wholes - own, total - own) * to_z_squared
    alike = (
        change.relative(wholes - own, total - wholes) / change.relative(own, total - own) > 1 / 2
    )
    if not (strengths * alike > 2**2).any():
        return pattern
    return _widened(change, wider[np.argmax(strengths * alike)], to_z_squared)


def _candidates(change: Change) -> tuple[np.ndarray, np.ndarray]:
    """The strongest patterns of each length. In a wide table, only promising sets are extended."""
    counter = change.counter
    total = change.sums(counter.singles[counter.items.attribute == 0].sum(axis=0))
    nameable = np.isin(np.arange(len(counter.items)), counter.items.unpooled())
    columns = range(len(change.attributes))
    sets: list[tuple[int, ...]] = [(column,) for column in columns]
    patterns, strengths = [], []
    for _ in columns[:_DEPTH]:
        cells = counter.cells(sets)
        found = change.strength(change.sums(cells.sums), total)
        found = found * nameable[cells.patterns].all(axis=1)
        order = ranked(found)
        best = [i for i in order[:_TESTED_PER_DEPTH] if found[i] > 0]
        patterns.append(cells.patterns[best])
        strengths.append(found[best])
        which, firsts = np.unique(cells.which[order], return_index=True)
        promising = [sets[i] for i in which[np.argsort(firsts)]]
        longer = (tuple(sorted([*s, c])) for s in promising for c in columns if c not in s)
        sets = list(dict.fromkeys(longer))[:_MOST_SETS]
    return stack(patterns), np.concatenate(strengths)


def _accounted(change: Change, patterns: list[np.ndarray]) -> list[Driver]:
    """What each pattern adds to the gap. Sizes and rates are taken midway between the sides."""
    tallies = by_side("n", "w" if change.is_total else "d", "w")
    parts = Parts.of(change.source, change.items, stack([p[None] for p in patterns]), tallies)
    owner = np.vstack([parts.matches, np.ones(len(parts.sums), bool)]).argmax(axis=0)
    owned = owner == np.arange(len(patterns) + 1)[:, None]
    n, d, sizes = np.moveaxis(paired(owned @ parts.sums), 1, 0)
    rates = np.nan_to_num(np.where(d > 0, n / d, (n / d)[:, ::-1]))
    weights = d if change.is_total else d / d.sum(axis=0)
    usual = 0 if change.is_total else rates[-1].mean()
    by_rate = weights.mean(axis=1) * np.diff(rates)[:, 0]
    by_size = np.diff(weights)[:, 0] * (rates.mean(axis=1) - usual)
    gap = float(by_rate.sum() + by_size.sum())
    pairs = [[(a, b) for a, b in figures.tolist()] for figures in (sizes, n, d)]
    return [
        Driver(pattern, pairs[0][i], pairs[1][i], pairs[2][i], by_rate[i], by_size[i], gap)
        for i, pattern in enumerate(patterns)
    ]
