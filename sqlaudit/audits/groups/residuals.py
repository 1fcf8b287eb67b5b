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


@dataclass(frozen=True)
class Residuals:
    """Two terms of each row. Over the table, each has a mean of about 0 and a variance of 1."""

    signed: Expr
    size: Expr
    usual_size: float
    """What was taken off the size."""
    largest: tuple[float, float]

    @classmethod
    def fit(cls, source: Source, actual: Expr, predicted: Expr) -> "Residuals":
        residual = sql.fill("$y - $p", y=actual, p=predicted)
        p, r, w = sample(source, predicted, residual)
        edges = quantiles(p, w, int(np.clip(len(p) // _FEWEST_IN_BIN, 1, _BINS)))
        edges = edges[edges > p.min()]
        bins = np.searchsorted(edges, p, side="right")
        fitted = [_centre_and_scale(r[bins == i], w[bins == i]) for i in range(len(edges) + 1)]
        centres, scales = np.transpose(fitted)
        # A broken segment that fills a bin must not count as usual. Residuals that are 0 on
        # average have their centre within one scale of 0.
        scales[:-1] = np.fmin(scales[:-1], 2 * np.fmax(scales[1:], np.append(0, scales[:-2])))
        centres = np.clip(centres, -scales, scales)
        scales = np.fmax(scales, 1e-6 * np.abs(r).mean() or 1)
        scaled = np.clip((r - centres[bins]) / scales[bins], -_CLIP, _CLIP)
        usual = np.fmax(np.bincount(bins, w * np.abs(scaled)) / np.bincount(bins, w), 0.1)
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
        return cls(signed, size, 1 / of_size, (_CLIP / deviation, _CLIP / usual.mean() / of_size))


def _centre_and_scale(residuals: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Huber's centre, and the mean distance from the median."""
    centre = quantiles(residuals, weights, 2)[0]
    scale = np.average(np.abs(residuals - centre), weights=weights)
    for _ in range(10):
        reach = _CLIP * scale
        centre += np.average(np.clip(residuals - centre, -reach, reach), weights=weights)
    return float(centre), float(scale)
