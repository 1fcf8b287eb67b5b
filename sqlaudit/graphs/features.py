"""Columns of any kind as a few numeric features each, summed up in one correlation matrix."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.special import ndtri

KEPT_ROWS = 2_000
MAX_FEATURES = 4_000  # bounds the matrix, however wide the table
MAX_WIDTH = 12  # features of one category column
MAX_KNOTS = 4
MIN_LEVEL_ROWS = 5  # rarer indicators match each other by chance
HEAVY_TAILS = 8.0  # kurtosis; a normal distribution has 3


class Features:
    """For each column, the positions of its features in `correlation`.

    `own[i]` describes column i: a number and its NULL indicator, or a category's indicators.
    `bends[i]` are hinges of a number, through which it can act on others non-linearly.
    A column's features are orthonormal, and a constant column has none.
    `spread[i]` is a number's standard deviation in its own units, and 0 for a category.
    `some_rows` holds the features themselves, standardised, for a part of the rows.
    """

    def __init__(
        self, columns: Mapping[str, np.ndarray], categorical: Collection[str], seed: int
    ) -> None:
        self.rows = len(next(iter(columns.values()), ()))
        width = int(np.clip(MAX_FEATURES // max(len(columns), 1), 2, MAX_WIDTH))
        own, bends = {}, {}
        for name, values in columns.items():
            if name in categorical:
                own[name], bends[name] = _indicators(values, width), np.empty((self.rows, 0))
            else:
                own[name], bends[name] = _number(values, min(MAX_KNOTS, width - 1))
        own |= {
            name: _profiles(values, [own[other] for other in own if other != name], width, seed)
            for name, values in columns.items()
            if name in categorical and len(columns) > 1 and _has_long_tail(values, width)
        }
        blocks = [*own.values(), *bends.values()]
        ends = np.cumsum([block.shape[1] for block in blocks], dtype=int)
        spans = [np.arange(end - b.shape[1], end) for b, end in zip(blocks, ends, strict=True)]
        self.own, self.bends = spans[: len(own)], spans[len(own) :]
        matrix = np.hstack([np.empty((self.rows, 0)), *blocks])
        self.correlation = matrix.T @ matrix
        self.some_rows = matrix[:: self.rows // (KEPT_ROWS + 1) + 1] * np.sqrt(self.rows)
        self.spread = np.array(
            [0.0 if name in categorical else _spread(values) for name, values in columns.items()]
        )


def _spread(values: np.ndarray) -> float:
    finite = values[np.abs(values) < 1e150]  # their squares must be finite too
    return float(finite.std()) if len(finite) and np.ptp(finite) else 0.0


def _number(values: np.ndarray, knots: int) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(values)
    own, hinges = np.zeros((len(values), 2)), np.zeros((len(values), knots))
    if known.any() and np.ptp(values[known]) > 0:
        x = _tamed(values[known].astype(float))
        own[known, 0] = x
        hinges[known] = np.maximum(
            x[:, None] - np.quantile(x, np.linspace(0, 1, knots + 2)[1:-1]), 0
        )
    if MIN_LEVEL_ROWS <= known.sum() <= len(values) - MIN_LEVEL_ROWS:
        own[:, 1] = known
    own = _orthonormal(own)
    return own, _orthonormal(hinges - own @ (own.T @ hinges))


def _tamed(values: np.ndarray) -> np.ndarray:
    """Standardised values; normal scores where a few far ones would decide every correlation."""
    x = values / np.abs(values).max()
    x = (x - x.mean()) / x.std()
    if np.mean((x * x) ** 2) < HEAVY_TAILS:
        return x
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / len(x))[level]


def _indicators(codes: np.ndarray, width: int) -> np.ndarray:
    levels, counts = np.unique(codes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:width]
    commonest = commonest[counts[commonest] >= MIN_LEVEL_ROWS]
    return _orthonormal((codes[:, None] == levels[commonest]).astype(float))


def _has_long_tail(codes: np.ndarray, width: int) -> bool:
    """Whether indicators of the commonest values would lump over a fifth of the rows together."""
    counts = np.sort(np.unique(codes, return_counts=True)[1])
    return bool(counts[: -width - 1].sum() > len(codes) / 5)


def _profiles(codes: np.ndarray, others: list[np.ndarray], width: int, seed: int) -> np.ndarray:
    """Many categories, each placed by the mean of the other columns in its rows.

    A row gets the means of the other half of the rows, so an identifier predicts nothing.
    """
    from scipy.sparse import csr_array

    rows, rest = len(codes), np.hstack(others)
    level = np.unique(codes, return_inverse=True)[1]
    half = np.random.default_rng([seed, rows]).integers(2, size=rows)
    cells = csr_array(
        (np.ones(rows), (2 * level + half, np.arange(rows))), (2 * level.max() + 2, rows)
    )
    means = (cells @ rest) / (cells.sum(axis=1)[:, None] + 1)
    profile = means[2 * level + 1 - half]
    agreement = profile.T @ rest
    strength, directions = np.linalg.eigh(agreement + agreement.T)
    best = np.argsort(-strength)[: max(width // 2, 1)]
    return _orthonormal(profile @ directions[:, best[strength[best] > 0.1]])


def _orthonormal(block: np.ndarray) -> np.ndarray:
    """A centred orthonormal basis of the block's columns."""
    block = block - block.sum(axis=0) / max(len(block), 1)
    spread, directions = np.linalg.eigh(block.T @ block)
    real = spread > 1e-9 * spread.max(initial=1.0)
    return block @ (directions[:, real] / np.sqrt(spread[real]))
