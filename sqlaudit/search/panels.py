"""Tables of totals, with the same cells on both sides: each cell is compared with itself.

The spread between such rows says nothing of their noise, which is learned from the cells' changes:
partly that of a count, and partly a share of the cell's size.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.search.breakdown import Parts
from sqlaudit.search.changes import Change, by_side, paired
from sqlaudit.sources.source import Source

_FEWEST_CELLS = 3
_FREEDOM_OF_REPEATS = 8
_LEAST_NOISE = 0.5  # of a binomial's: a fit to few cells can fall far below the truth
_MEDIAN_SQUARE = 0.455  # of a standard normal value

_ALIKE = """
SELECT SUM(mass) AS mass, COUNT(*) AS cells, MIN(ratio) AS ratio FROM (
  SELECT SUM(later) * 1e0 / COUNT(*) AS ratio, SUM(d) AS mass FROM $rows AS t GROUP BY $keys
) AS t GROUP BY ratio
"""


@dataclass(frozen=True, kw_only=True)
class Panel(Change):
    """A row for each cell and side, weighted so that `strength` is a squared z.

    `v` is the variance of the cell's change; `a` and `b` are its two sides over that noise.
    """

    origin: Change
    repeats: float
    """The rows beyond one for each cell and side, which also tell of the noise."""

    @property
    def is_signed(self) -> bool:
        """As for the rows, whose `spread` the weights assume: the cells' sums may hide it."""
        return self.origin.is_signed

    @property
    def is_share(self) -> bool:
        return self.origin.is_share

    def tested(self, patterns: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Against the noise that was learned, or the other cells' scatter if that is greater."""
        tallies = by_side("n", "d", "v", "a * a", "a * b", "b * b", "1")
        parts = Parts.of(self.source, self.items, patterns, tallies)
        inside, outside = (paired(x @ parts.sums) for x in (parts.matches, ~parts.matches))
        _, after, even = self.rates(inside[:, :2], outside[:, :2])
        excess = np.abs(after - even) * (1 if self.is_total else inside[:, 1, 1])
        variance, (others, aa, ab, bb, cells) = inside[:, 2, 1], outside[:, 2:, 1].T
        z = excess / np.sqrt(variance * (1 + variance / others))
        misfit = (bb - ab**2 / aa) / (cells - 1)
        # For counts, z overstates a rise as much as the strength understates it.
        t = np.sqrt(z * np.fmin(z, np.sqrt(strengths)) / np.fmax(misfit, 1))
        return t, np.maximum(cells - 1, min(self.repeats, _FREEDOM_OF_REPEATS))


def panel_keys(change: Change) -> list[Expr] | None:
    """What makes a cell, if most of the table lies in cells with the same rows on both sides.

    A range of another measure is no part of it, since a row moves between ranges.
    """
    keys = [a.key for a in change.attributes if not any(value.is_range for value in a.values)]
    for tried in [[*keys, unit] for unit in change.units] + [keys] if keys else []:
        rows = change.source.select(*map(sql.column, change.source.types))
        found = change.source.engine.fetch(sql.fill(_ALIKE, rows=rows, keys=tried))
        mass, cells, ratio = (column.cast(pa.float64()).to_numpy() for column in found.columns)
        if ((mass > mass.sum() / 2) & (cells >= _FEWEST_CELLS) & (ratio % 1 > 0)).any():
            return tried
    return None


def as_panel(change: Change, keys: list[Expr]) -> Change:
    source, names = change.source, [f"k{i}" for i in range(len(keys))]
    tallies = Tallies([*change.moments, *by_side("w", "1", "n")], None)
    rows = source.select(*map(sql.named, keys, names), *tallies.of_row())
    heads = [*map(sql.column, names), *tallies.of_group()]
    cells = source.engine.fetch(sql.select(heads, rows, group_by=map(sql.column, names)))
    sums = paired(tallies.read(cells))
    kept = (sums[:, 1] > 0).any(axis=1) if change.is_total else (sums[:, 1] > 0).all(axis=1)
    if kept.sum() < _FEWEST_CELLS:
        return change
    centred, d, nn, nd, dd, size, count, n = np.moveaxis(sums[kept], 1, 0)

    # Both sides are put on the later one's scale; `usual` is the variance of a plain count.
    if change.is_total:
        growth = d[:, 1].sum() / d[:, 0].sum()
        scale, squares = np.array([growth, 1]), nn - np.nan_to_num(n**2 / size)
        usual = growth * d.sum(axis=1)
        level = usual / (1 + growth)
    else:
        scale, offset = d[:, 1:] / d, centred / d
        squares = nn - 2 * offset * nd + offset**2 * dd
        typical = np.median(d)  # so that a small cell with no events still has noise
        rate = (n.sum(axis=1) + change.centre * typical) / (d.sum(axis=1) + typical)
        level = d[:, 1] * change.spread(rate)
        usual = level * (1 + scale[:, 0])
    if not level.any():
        return change
    before, after = (n * scale).T
    of_row = np.maximum(squares, 0).sum(axis=1) / np.fmax(size - 1, 0).sum(axis=1)
    scatter = of_row * (scale**2 * size).sum(axis=1)
    if np.average(count.max(axis=1) > 1, weights=level) > 1 / 2:
        noise = _fitted(scatter, usual, level)
    else:
        ratio = np.nan_to_num(np.nanmedian(after / before), nan=1, posinf=1)
        noise = _fitted((after - ratio * before) ** 2 / _MEDIAN_SQUARE, usual, level)
    least = np.fmax(np.fmin(usual, 1), _LEAST_NOISE * usual * change.is_share)
    noise = np.fmax(noise, least * change.is_whole)

    # A weight that makes each cell's variance what `Change.strength` takes it to be.
    mass = d if change.is_total else d[:, [1, 1]]
    assumed = usual if change.is_total else 2 * level
    weight = np.where(noise > 0, assumed / noise, 0)
    top = n if change.is_total else n * scale
    standard = np.nan_to_num(np.array([before, after]) / np.sqrt(noise), posinf=0, neginf=0)

    both = np.tile(np.flatnonzero(kept), 2)
    columns = {name: cells[name].take(both) for name in names}
    columns |= {"n": (weight * top.T).ravel(), "d": (weight * mass.T).ravel()}
    columns |= {"later": np.repeat([0, 1], len(n)), "v": np.tile(weight**2 * noise, 2)}
    columns |= dict(zip("ab", np.tile(standard, 2), strict=True))
    local, key_of = source.local, dict(zip(keys, map(sql.column, names), strict=True))
    table = Source.of(local, local, local.keep(pa.table(columns)), source.name)
    attributes = [replace(a, key=key_of.get(a.key, sql.literal(0))) for a in change.attributes]
    repeats = count.sum() - 2 * len(n)
    return Panel(table, attributes, change.is_total, origin=change, repeats=repeats)


def _fitted(squares: np.ndarray, usual: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The mix of the two kinds of noise that best fits the cells, by a Cauchy likelihood."""
    large = (level >= min(np.quantile(level, 0.9), 5)) & (level > 0) & np.isfinite(squares)
    if not large.any():
        return usual
    crossings = np.geomspace(level[large].min() / 10, level.max() * 10, 12)
    shapes = usual * (1 + level / crossings[:, None])
    shapes *= np.fmax(np.median((squares / shapes)[:, large], axis=1, keepdims=True), 1e-12)
    costs = (np.log(shapes) / 2 + np.log1p(squares / shapes))[:, large].sum(axis=1)
    return shapes[costs.argmin()]
