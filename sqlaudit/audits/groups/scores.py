"""What a model's scores promise: the chance of a positive that each score stands for."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.groups.curves import quantiles, sample, steps
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

_POSITIVES_SAMPLED = 2000
_BINS = 40
_FEW_BINS = 5
_CREDIBLE = 3  # by what factor probabilities may be out, and still be taken at their word
_LEAST = 1e-9
_BUCKETS_PER_LOG = 500

_ODDS = "(LEAST(GREATEST($s, $low), $high) / (1 - LEAST(GREATEST($s, $low), $high)))"


@dataclass(frozen=True)
class Scores:
    promised: Expr
    """The score itself if it is a probability, and otherwise what it was calibrated to."""
    usual: Expr
    """The share of positives that such a score comes to over the whole table."""
    bucket: Expr
    """A number that rises with the score, in steps fine enough for an AUC."""
    stated: Expr | None
    """The score, if it could be a probability."""
    is_calibrated: bool
    is_inverted: bool
    least: float
    """Taken as the chance of any outcome that was given less, so that log-losses are bounded."""

    @classmethod
    def fit(cls, source: Source, score: Expr, is_positive: Expr, rate: float) -> "Scores":
        rarer = max(min(rate, 1 - rate), 1e-6)
        s, y, w = sample(source, score, sql.indicator(is_positive), _POSITIVES_SAMPLED / rarer)
        score = sql.cast(score, "double")
        rare = y == (rate < 0.5)
        edges = np.union1d(quantiles(s, w, _BINS), quantiles(s[rare], w[rare], _BINS))
        edges = edges[edges > s.min()]
        bins = np.searchsorted(edges, s, side="right")
        sizes, positives = np.bincount(bins, w), np.bincount(bins, w * y)
        rates = (positives + rate / 2) / (sizes + 1 / 2)
        area, error = auc(positives, sizes - positives)

        stated = promised = usual = None
        if s.min() >= 0 and s.max() <= 1:
            stated, odds = score, sql.fill(_ODDS, s=score, low=_LEAST, high=1 - _LEAST)
            expected, ranked = np.bincount(bins, w * s), sql.fill("LN($x)", x=odds)
            if _is_credible(sizes, positives, expected):
                shift, slope = _platt(_logit(expected / sizes), sizes, positives)
                line = "1 / (1 + EXP(-$shift - $slope * $x))"
                promised, usual = score, sql.fill(line, shift=shift, slope=slope, x=ranked)
        else:
            middle = np.median(s)
            width = np.median(np.abs(s - middle)) or np.ptp(s) or 1
            ranked = sql.fill("($s - $middle) / $width", s=score, middle=middle, width=width)
        if usual is None:
            from scipy.optimize import isotonic_regression  # slow to import

            usual = steps(score, edges, isotonic_regression(rates, weights=sizes).x)
        bucket = sql.fill("FLOOR(SIGN($x) * LN(1 + ABS($x)) * $n)", x=ranked, n=_BUCKETS_PER_LOG)
        # One dead segment can sink the AUC too, but then 1 - score has the worse Brier score.
        flips_well = promised is None or w @ ((2 * y - 1) * (2 * s - 1)) < 0
        is_inverted = bool(flips_well and area + 4 * error < 0.5)
        return cls(
            promised or usual, usual, bucket, stated, promised is None, is_inverted, rarer / 100
        )

    def log_loss(self, chance: Expr, is_positive: Expr) -> Expr:
        given = sql.fill(
            "ABS($y - $p)", y=sql.indicator(sql.fill("NOT $y", y=is_positive)), p=chance
        )
        return sql.fill("-LN(GREATEST($given, $least))", given=given, least=self.least)


def _logit(p: np.ndarray) -> np.ndarray:
    p = np.clip(p, _LEAST, 1 - _LEAST)
    return np.log(p / (1 - p))


def _is_credible(sizes: np.ndarray, positives: np.ndarray, expected: np.ndarray) -> bool:
    """Whether most of the rows, or of what the scores promise, lie in bins that are about right.

    A broken segment spoils one of the two, and scores that are no probabilities spoil both.
    """
    odds = [(x + 1 / 2) / (sizes - x + 1 / 2) for x in (positives, expected)]
    right = np.abs(np.log(odds[0] / odds[1])) < np.log(_CREDIBLE)
    return any(mass @ right > mass.sum() / 2 for mass in (sizes, expected))


def _platt(x: np.ndarray, sizes: np.ndarray, positives: np.ndarray) -> tuple[float, float]:
    """The shift and the slope of a logistic regression, by Newton's method."""
    if len(x) > _FEW_BINS:  # dead scores gather at an end, from where they would tilt the line
        x, sizes, positives = x[1:-1], sizes[1:-1], positives[1:-1]
    design, identity = np.column_stack([np.ones_like(x), x]), np.array([0.0, 1.0])
    line = identity.copy()
    for _ in range(50):
        fitted = 1 / (1 + np.exp(-np.clip(design @ line, -30, 30)))
        pull = design.T @ (positives - sizes * fitted) - (line - identity)
        curvature = design.T * (sizes * fitted * (1 - fitted)) @ design + np.eye(2)
        step = np.linalg.solve(curvature, pull)
        line += step / max(1, 4 * np.abs(step).max())
    return round(float(line[0]), 6), round(float(line[1]), 6)


def auc(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, float]:
    """From the counts at each rising score, with DeLong's standard error."""
    if not (positives.sum() > 0 and negatives.sum() > 0):
        return np.nan, np.nan
    shares = positives / positives.sum(), negatives / negatives.sum()
    below = [np.cumsum(share) - share / 2 for share in shares]
    area = shares[0] @ below[1]
    variance = shares[0] @ (below[1] - area) ** 2 / positives.sum()
    variance += shares[1] @ (1 - below[0] - area) ** 2 / negatives.sum()
    return float(area), float(np.sqrt(variance))
