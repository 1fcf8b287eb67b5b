"""Checks against what each row was expected to give: by a model's account, or an earlier one."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from sqlaudit.search.criteria import Check, Mean, entropy, variance_of, x_log_x
from sqlaudit.search.quantities import Quantity, amount, divided
from sqlaudit.stats.distributions import Z_95, normal_tail, wilson

_TOO_WIDE = 1.8  # which is what clipping leaves of errors that are twice as large
_ASTRAY = 1.2


class Excess(Check):
    """`gap` is what a group has beyond what was expected. It must exceed the other rows' too."""

    @abstractmethod
    def least(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """The smallest gap that matters."""

    def mean(self, quantity: Quantity, sums: np.ndarray) -> np.ndarray:
        return divided(amount(quantity, sums), amount(self.denominator, sums))

    def z(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Against the expectation alone."""
        return np.nan_to_num(divided(self.gap(sums), np.sqrt(self.variance(sums, total))))

    def matters(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return self.gap(sums) > self.least(sums, total)

    def is_worse(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return self.matters(sums, total) & (self.gap(sums) > self.gap(total))

    def stands_out(self, sums: np.ndarray, others: np.ndarray, alpha: float) -> np.ndarray:
        return self.matters(sums, sums + others) & (self.p_value(sums, sums + others) <= alpha)

    def _z_beside_rest(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        gap, own, beside = self.gap(sums), self.variance(sums, total), self.gap(total - sums)
        shared = (beside > 0) * self._shared(sums, total - sums)
        variance = own + shared**2 * self.variance(total - sums, total)
        z = divided(gap - shared * beside, np.sqrt(variance))
        return np.fmin(z, np.nan_to_num(divided(gap, np.sqrt(own))))

    def _shared(self, sums: np.ndarray, others: np.ndarray) -> np.ndarray | float:
        """How much of the other rows' gap a group would have, if it had the same fault."""
        return 1.0

    def p_value(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return normal_tail(self._z_beside_rest(sums, total))

    def log_ratio(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return np.maximum(self._z_beside_rest(sums, total), 0) ** 2 / 2

    def interval(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spread = Z_95 * np.sqrt(self.variance(sums, sums))
        return self.value(sums) - spread, self.value(sums) + spread


@dataclass(frozen=True, eq=False)
class Calibration(Excess):
    """Positives against what the scores promise, and what such scores usually come to."""

    positive: Quantity
    usual: Quantity

    def _shares(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The observed share, and of the two expected ones that which is kinder to the model."""
        observed = self.mean(self.positive, sums)
        kinder = np.maximum if self.sign > 0 else np.minimum
        return observed, kinder(observed - self.value(sums), self.mean(self.usual, sums))

    def gap(self, sums: np.ndarray) -> np.ndarray:
        return self.sign * np.subtract(*self._shares(sums))

    def _shared(self, sums: np.ndarray, others: np.ndarray) -> np.ndarray:
        """A shift in the odds moves a small chance by few points."""
        own, theirs = (p * (1 - p) for p in (self._shares(x)[1] for x in (sums, others)))
        return np.fmin(divided(own, theirs), 1)

    def least(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Delta in points; or for a rare outcome, ten times delta as a share of it."""
        rarest = np.min(0.5 - np.abs(np.array(self._shares(sums)) - 0.5), axis=0)
        return self.delta * np.minimum(1, 10 * rarest)

    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """That which makes z the root of the binomial deviance, since counts may be small."""
        observed, expected = self._shares(sums)
        expected = np.clip(expected, 1e-6, 1 - 1e-6)
        divergence = x_log_x(observed) - observed * np.log(expected)
        divergence += x_log_x(1 - observed) - (1 - observed) * np.log1p(-expected)
        of_row = divided((observed - expected) ** 2, 2 * divergence * (divergence > 1e-12))
        of_row = np.where(np.isnan(of_row), expected * (1 - expected), of_row)
        return divided(of_row, amount(self.denominator, sums))

    def interval(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ends = wilson(amount(self.positive, sums), amount(self.denominator, sums))
        low, high = ends - self.mean(self.positive, sums) + self.value(sums)
        return low, high


class Confidence(Calibration):
    """Right predictions among many classes, against the probability of the likeliest."""

    reason = "confidence"


@dataclass(frozen=True, eq=False)
class Ranking(Calibration):
    """The log-loss that a constant, the group's own rate, would save."""

    log_losses: list[Quantity]
    """By both expectations."""
    reason = "ranking"

    def _log_loss(self, sums: np.ndarray) -> np.ndarray:
        return np.min([self.mean(loss, sums) for loss in self.log_losses], axis=0)

    def gap(self, sums: np.ndarray) -> np.ndarray:
        return self._log_loss(sums) - entropy(self.mean(self.positive, sums))

    def least(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Rows of one class have nothing to rank."""
        is_mixed = entropy(self.mean(self.positive, sums)) > 0
        return np.where(is_mixed, self.delta * self._log_loss(sums), np.inf)

    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """The saving is itself a log likelihood ratio."""
        return divided(np.abs(self.gap(sums)), 2 * amount(self.denominator, sums))


@dataclass(frozen=True, eq=False)
class Bias(Excess):
    """A residual, clipped and scaled to a variance of 1. Its value is that of the plain error."""

    residual: Quantity
    largest: float
    shown: Mean
    plain: Quantity
    """Actual minus predicted. Rows that are right are not at fault for being unlike the others."""
    actual: tuple[Quantity, Quantity, Quantity]
    """Its sum and its two moments."""
    reason = "bias"

    def avoidable(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """The error that a row has through the fault."""
        return self.sign * self.mean(self.plain, sums)

    def is_negligible(self, sums: np.ndarray, total: np.ndarray, share: float) -> np.ndarray:
        """A very close model's flaws are small beside both the values and their variation."""
        deviation = np.sqrt(variance_of(self.denominator, *self.actual[1:], total))
        scale = np.fmin(deviation, np.abs(self.mean(self.actual[0], sums)))
        return self.avoidable(sums, total) < share * scale

    def gap(self, sums: np.ndarray) -> np.ndarray:
        return self.sign * self.mean(self.residual, sums)

    def least(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        is_off = self.avoidable(sums, total) > self.delta / 2 * self.value(sums)
        return np.where(is_off, self.delta, np.inf)

    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Bernstein's, which holds however skewed the residuals are."""
        of_row = 1 + self.largest * np.abs(self.gap(sums)) / 3
        return divided(of_row, amount(self.denominator, sums))

    def excess(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return self.shown.excess(sums, total)

    def interval(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.shown.interval(sums)


@dataclass(frozen=True, eq=False)
class Spread(Bias):
    """The size of that residual, less `usual`. Delta is a share of the other rows' size."""

    usual: float
    reason = "spread"

    def _times(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return divided(self.usual + self.gap(sums), self.usual + self.gap(total - sums))

    def avoidable(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return self.value(sums) * (1 - divided(np.ones(1), self._times(sums, total)))

    def is_defect(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Any real model has somewhat wider errors somewhere, but none that a constant avoids."""
        return (self._times(sums, total) >= _TOO_WIDE) | self.is_astray(sums)

    def is_astray(self, sums: np.ndarray) -> np.ndarray:
        of_constant = variance_of(self.denominator, *self.actual[1:], sums)
        return self.mean(self.shown.squares, sums) > _ASTRAY * of_constant

    def least(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return (1 + self.delta) * (self.usual + self.gap(total - sums)) - self.usual


@dataclass(frozen=True, eq=False)
class Worse(Excess):
    """A mean against an earlier one: of the same rows, or else of another table's."""

    earlier: tuple[Quantity, Quantity]
    """Its numerator and its denominator."""
    noise: list[tuple[Quantity, Quantity, Quantity]]
    """The size and the two moments of the rows' differences, or else of each table's rows."""
    reason = "worse"

    def before(self, sums: np.ndarray) -> np.ndarray:
        return divided(*(amount(quantity, sums) for quantity in self.earlier))

    def gap(self, sums: np.ndarray) -> np.ndarray:
        return self.sign * (self.value(sums) - self.before(sums))

    def least(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return np.fmax(self.margin(self.before(sums)), self.margin(self.before(total)))

    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """A few rows may lack the rare large loss, so no sample is taken as calmer than another."""
        own, usual = ([variance_of(*moments, x) for moments in self.noise] for x in (sums, total))
        if self.name == "log_loss" and len(self.noise) == 1:
            # Paired log-losses are a likelihood ratio, which allows for the outcomes not seen.
            usual = [np.fmin(usual[0], np.abs(self.gap(sums)) / 2)]
        largest = np.fmax.reduce(np.broadcast_arrays(*own, *usual, 1e-24))
        return np.sum([divided(largest, amount(size, sums)) for size, *_ in self.noise], axis=0)

    def excess(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return self.gap(sums) * amount(self.denominator, sums)
