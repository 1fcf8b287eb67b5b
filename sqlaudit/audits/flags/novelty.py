"""How unfamiliar a row is: whether the reference has enough rows like it.

The reference is summed up by k-means clusters. A row is novel if it is far from every centre, or
if its batch has far more rows like it than the reference had. No row of the reference is kept.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import FIRST_LEVEL, NULL
from sqlaudit.stats.ranks import count_below

_CLUSTERS = 64
_CLUSTERED_ROWS = 3_000
_MEASURED_ROWS = 10_000
_ROWS_PER_CLUSTER = 5
_LEAST_ROWS = 3  # a smaller cluster's centre would give its rows away
_ROUNDS = 6
_LEVELS = 12
_QUANTILES = 500
_REACH = 5  # deviations, beyond which a number moves its batch's mean no further
_RIDGE = 0.05
_SHIFT_WEIGHT = 3
# So many rows like the reference's join each cluster and each batch, so that small ones say little.
_CLUSTER_PRIOR, _BATCH_PRIOR = 5, 100


class Shift(NamedTuple):
    """Two estimates of the log of how much commoner a row is in its batch than in the reference."""

    by_cluster: np.ndarray
    direction: np.ndarray  # Fisher's linear discriminant


@dataclass
class Clusters:
    """Numbers are in standard deviations, and each common category is an indicator."""

    columns: list[str]
    scales: np.ndarray
    centres: np.ndarray
    shares: np.ndarray  # of the reference's rows
    distances: np.ndarray  # quantiles of those rows' squared distances to their centres
    mean: np.ndarray
    variances: np.ndarray  # within clusters

    @classmethod
    def fit(cls, rows: Rows, names: list[str]) -> "Clusters":
        """The rows are in random order."""
        rows = rows.take(slice(_MEASURED_ROWS))
        scales = np.array([rows.line(name).std() or 1.0 for name in names])
        points = _points(rows, names, scales)
        some = points[:_CLUSTERED_ROWS]
        centres = some[: min(_CLUSTERS, len(some) // _ROWS_PER_CLUSTER)]
        for _ in range(_ROUNDS):
            labels = _nearest(some, centres)[0]
            sizes, ones = np.bincount(labels), np.ones(len(some), np.float32)
            sums = csc_array((ones, labels, np.arange(len(some) + 1))) @ some
            kept = sizes >= min(_LEAST_ROWS, sizes.max())
            centres = sums[kept] / sizes[kept, None]
        labels, distances = _nearest(points, centres := centres.astype(float).round(3))
        sizes = np.bincount(labels, minlength=len(centres))
        distances *= (sizes / np.maximum(sizes - 1, 1))[labels] ** 2  # without the row's own pull
        quantiles = np.quantile(distances, np.linspace(0, 1, min(_QUANTILES, len(rows))))
        near = points.clip(-_REACH, _REACH).astype(float)
        variances = np.mean((near - centres.clip(-_REACH, _REACH)[labels]) ** 2, axis=0)
        shares = sizes / len(rows)
        return cls(names, scales, centres, shares, quantiles.round(5), near.mean(0), variances)

    def shift(self, batch: Rows) -> Shift:
        """From a batch, or a random sample of it."""
        points, size = _points(batch, self.columns, self.scales), len(batch)
        seen = np.bincount(_nearest(points, self.centres)[0], minlength=len(self.shares))
        by_cluster = np.log((seen + _CLUSTER_PRIOR) / (self.shares * size + _CLUSTER_PRIOR))
        moved = (points.clip(-_REACH, _REACH) - self.mean).sum(0) / (size + _BATCH_PRIOR)
        # The covariance is that of the centres plus a diagonal, so Woodbury's identity inverts it.
        between = (self.centres.clip(-_REACH, _REACH) - self.mean) * np.sqrt(self.shares)[:, None]
        within = self.variances + _RIDGE
        inner = np.eye(len(between)) + between / within @ between.T
        explained = np.linalg.solve(inner, between @ (moved / within)) @ between
        return Shift(by_cluster, (moved - explained) / within)

    def novelty(self, rows: Rows, shift: Shift | None) -> np.ndarray:
        """Minus the log of the share of reference rows as far from a centre, and the shift."""
        points, known = _points(rows, self.columns, self.scales), self.distances
        labels, distances = _nearest(points, self.centres)
        as_far = 1 - count_below(known, distances.round(5)) / (len(known) + 1)
        beyond = np.maximum(distances / max(known[-1], 1e-3), 1)
        novelty = 3 * np.log(beyond) - np.log(as_far)  # past the furthest, as a power law
        if shift is None:
            return novelty
        # Not a matrix product, whose last digits would depend on a row's place in its batch.
        points.clip(-_REACH, _REACH, out=points)
        along = (points * shift.direction.astype(np.float32)).sum(1) - self.mean @ shift.direction
        return novelty + _SHIFT_WEIGHT * (shift.by_cluster[labels] + along)


def _points(rows: Rows, names: list[str], scales: np.ndarray) -> np.ndarray:
    features = [np.zeros((1, len(rows)))]
    for name, scale in zip(names, scales, strict=True):
        column = rows.columns[name]
        if column.kind == "text":
            codes = np.arange(NULL, min(len(column.counts), FIRST_LEVEL + _LEVELS))
            features.append(rows.codes(name) == codes[column.counts[codes] > 0, None])
        else:
            features.append(rows.line(name) * (1 / scale))
            features += [np.isnan(rows.values[name])[None]] if column.counts[NULL] else []
    return np.concatenate(features, dtype=np.float32).T


def _nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance."""
    centres = centres.astype(np.float32)
    closeness = points @ centres.T
    closeness -= (centres * centres).sum(1) / 2
    labels = closeness.argmax(1)
    offsets = points.T - centres.T.take(labels, axis=1)
    return labels, np.square(offsets, out=offsets).sum(0).astype(float)
