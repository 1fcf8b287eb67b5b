"""How surprising a scaled residual is, given how heavy its column's tail is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, stdtr, stdtrit

_FREEDOMS = (100.0, 20.0, 10.0, 6.0, 4.0, 3.0, 2.0, 1.5, 1.0, 0.7, 0.5, 0.3)
_TAIL_SHARE = 0.25
_LEAST_ROWS = 10


@dataclass
class Tail:
    """A t distribution's tail. With many degrees of freedom, the score is half of z squared."""

    scale: float
    freedom: float

    @classmethod
    def fit(cls, sizes: np.ndarray, least_scale: float) -> "tuple[Tail, float]":
        """The tail that suits the largest absolute residuals, and its log likelihood."""
        if len(sizes) < _LEAST_ROWS:
            return cls(max(1.0, least_scale), 4.0), -np.inf
        start = float(np.quantile(sizes, 1 - _TAIL_SHARE))
        far = sizes[sizes > start]
        best, best_likelihood = cls(least_scale, _FREEDOMS[0]), -np.inf
        for freedom in _FREEDOMS:
            usual = start / stdtrit(freedom, 1 - _TAIL_SHARE / 2)
            scales = np.maximum(usual * np.array([0.5, 0.7, 0.85, 1, 1.2]), least_scale)
            height = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - np.log(freedom * np.pi) / 2
            falls = np.log1p((far / scales[:, None]) ** 2 / freedom).sum(1) * (freedom + 1) / 2
            inner = 2 * stdtr(freedom, np.maximum(start / scales, 0.5)) - 1
            likelihoods = len(far) * (height + np.log(2 / scales)) - falls
            likelihoods += (len(sizes) - len(far)) * np.log(inner)
            # A heavier tail must be clearly better, since it dulls the judge.
            if likelihoods.max() > best_likelihood + 1:
                best = cls(float(scales[likelihoods.argmax()]), freedom)
                best_likelihood = float(likelihoods.max())
        return best, best_likelihood

    def scores(self, residuals: np.ndarray) -> np.ndarray:
        scores = residuals * residuals
        scores *= 1 / self.scale**2 / self.freedom
        np.log1p(scores, out=scores)
        scores *= self.freedom / 2
        return scores

    def reach(self, score: float) -> float:
        """The size of residual that gets this score."""
        return self.scale * float(
            np.sqrt(self.freedom * np.expm1(min(2 * score / self.freedom, 600)))
        )


def fit_tails(residuals: np.ndarray, least_scale: float) -> list[Tail]:
    """One tail for both sides, or a lower and an upper one where they clearly differ."""
    both, _ = Tail.fit(np.abs(residuals), least_scale)
    sides = [
        Tail.fit(np.abs(residuals[side]), least_scale)[0]
        for side in (residuals <= 0, residuals >= 0)
    ]
    edges = np.sort([tail.reach(4) for tail in sides])
    far = np.abs(residuals) > both.reach(1.2)
    imbalance = np.sign(residuals[far]).sum() ** 2 / max(far.sum(), 1)
    return sides if imbalance > 9 or edges[1] > 2 * edges[0] else [both]
