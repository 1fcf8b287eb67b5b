"""A regression's residuals, against what is usual for a prediction of their size."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.groups.curves import quantiles, sample, steps
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

_BINS = 20
_FEWEST_IN_BIN = 100
_CLIP = 4.0
_OFF = 0.5  # scales
_MOST = 0.75
_FORGIVEN = 0.15  # of a prediction


@dataclass(frozen=True)
class Residuals:
    """Two terms of each row. Over the table, each has a mean of about 0 and a variance of 1."""

    signed: Expr
    size: Expr
    usual_size: float
    """What was taken off the size."""
    largest: tuple[float, float]
    is_off: bool
    """Whether most predictions are off to one side, by their mean and their median alike."""
    slope: float | None
    """Of the actual values on the predictions, if it is far from 1."""

    @classmethod
    def fit(cls, source: Source, actual: Expr, predicted: Expr) -> "Residuals":
        residual = sql.fill("$y - $p", y=actual, p=predicted)
        p, r, w = sample(source, predicted, residual)
        edges = _edges(p, w)
        bins = np.searchsorted(edges, p, side="right")
        fitted = [_centre_and_scale(r[bins == i], w[bins == i]) for i in range(len(edges) + 1)]
        medians, centres, scales = np.transpose(fitted)
        sizes = np.bincount(bins, w)
        least = (_OFF + 4 / np.sqrt(len(p))) * scales
        sides = (np.fmin(side * medians, side * centres) > least for side in (1, -1))
        is_off = any(sizes @ off > _MOST * sizes.sum() for off in sides)
        # A broken segment that fills a bin must not count as usual. Residuals that are 0 on
        # average have their centre within one scale of 0.
        scales[:-1] = np.fmin(scales[:-1], 2 * np.fmax(scales[1:], np.append(0, scales[:-2])))
        # Any model shrinks its ends towards the middle, while a bug pushes predictions outwards.
        is_shrunk = centres * (np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2) > 0
        reach = np.fmax(scales, is_shrunk * np.average(scales, weights=sizes))
        levels = np.bincount(bins, w * p) / sizes
        reach = np.fmin(reach, _FORGIVEN * np.abs(levels))
        slope, line = _line(levels, centres)
        if not is_off:
            centres = np.clip(centres, np.fmin(line, 0) - reach, np.fmax(line, 0) + reach)
        scales = np.fmax(scales, 1e-6 * np.abs(r).mean() or 1)
        scaled = np.clip((r - centres[bins]) / scales[bins], -_CLIP, _CLIP)
        usual = np.fmax(np.bincount(bins, w * np.abs(scaled)) / sizes, 0.1)
        deviation, of_size = (
            np.sqrt(np.average(x**2, weights=w)) or 1.0
            for x in (scaled, np.abs(scaled) / usual[bins] - 1)
        )
        clipped = sql.fill(
            "LEAST(GREATEST(($r - $centre) / $scale, -$clip), $clip)",
            r=residual,
            centre=steps(predicted, edges, centres),
            scale=steps(predicted, edges, scales),
            clip=_CLIP,
        )
        signed = sql.fill("$x / $deviation", x=clipped, deviation=deviation)
        usual_here = steps(predicted, edges, usual)
        size = sql.fill("(ABS($x) / $usual - 1) / $s", x=clipped, usual=usual_here, s=of_size)
        largest = _CLIP / deviation, _CLIP / usual.mean() / of_size
        is_tilted = abs(slope) > _FORGIVEN
        return cls(signed, size, 1 / of_size, largest, is_off, 1 + slope if is_tilted else None)


def _edges(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equal parts, and finer ones at the ends, where the residuals change fastest."""
    parts = int(np.clip(len(p) // _FEWEST_IN_BIN, 1, _BINS))
    finer = [n for n in (2 * parts, 4 * parts) if len(p) >= n * _FEWEST_IN_BIN]
    ends = (quantiles(p, weights, n)[[0, -1]] for n in finer)
    edges = np.unique(np.concatenate([quantiles(p, weights, parts), *ends]))
    return edges[edges > p.min()]


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Theil and Sen's slope and fitted values, which a few stray points do not move."""
    i, j = np.triu_indices(len(x), 1)
    slope = float(np.median((y[j] - y[i]) / (x[j] - x[i]))) if len(i) else 0.0
    return slope, slope * x + np.median(y - slope * x)


def _centre_and_scale(residuals: np.ndarray, weights: np.ndarray) -> tuple[float, ...]:
    """The median, Huber's centre, and the mean distance from the median."""
    median = centre = quantiles(residuals, weights, 2)[0]
    scale = np.average(np.abs(residuals - centre), weights=weights)
    for _ in range(10):
        reach = _CLIP * scale
        centre += np.average(np.clip(residuals - centre, -reach, reach), weights=weights)
    return float(median), float(centre), float(scale)
