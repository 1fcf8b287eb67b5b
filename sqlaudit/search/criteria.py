"""One way for a group to be worse than its table: a value, a direction and a test."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np

from sqlaudit.search.quantities import Quantity, amount, divided
from sqlaudit.stats.distributions import NORMAL, Z_95, fisher_tail, normal_tail, wilson

_Z_POWER = NORMAL.inv_cdf(0.8)


@dataclass(frozen=True, eq=False)
class Check(ABC):
    measure: str
    name: str
    numerator: Quantity
    denominator: Quantity
    sign: int
    """1 where higher is worse, -1 where lower is."""
    delta: float
    relative: bool

    reason: ClassVar[str] = ""
    """What is wrong with a group, where the name of its value does not say so."""

    @property
    def tallies_needed(self) -> int:
        """How many of a counter's first tallies the check reads."""

        def needed(field: object) -> int:
            if isinstance(field, list | tuple):
                return max(map(needed, field))
            return int(np.flatnonzero(field).max()) if isinstance(field, np.ndarray) else 0

        return needed(list(vars(self).values()))

    def value(self, sums: np.ndarray) -> np.ndarray:
        return divided(amount(self.numerator, sums), amount(self.denominator, sums))

    def margin(self, baseline: np.ndarray) -> np.ndarray:
        """How much worse than a baseline value a group has to be."""
        return self.delta * (np.abs(baseline) if self.relative else np.ones_like(baseline))

    def excess(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """How many errors, or how much loss, a group has beyond its share."""
        expected = self.value(total) * amount(self.denominator, sums)
        return self.sign * (amount(self.numerator, sums) - expected)

    def is_worse(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Whether each group is worse than the total by at least delta. Ties count."""
        values, baseline = self.value(sums), self.value(total)
        gap = self.sign * (values - baseline)
        beyond = gap - self.margin(baseline)
        worse = beyond >= 0
        for i in np.flatnonzero(np.abs(beyond) <= 1e-9 * np.abs(values) + 1e-15):
            worse[i] = self._reaches(sums[i], total)
        return worse & (gap > 0) if self.relative else worse

    def _reaches(self, sums: np.ndarray, total: np.ndarray) -> bool:
        """Settles a group that floats cannot tell from the threshold."""
        return True

    def stands_out(self, sums: np.ndarray, others: np.ndarray, alpha: float) -> np.ndarray:
        """Whether each group is worse than some other rows by more than delta."""
        baseline = self.value(others)
        return self.sign * (self.value(sums) - baseline) > self.margin(baseline)

    def may_qualify(
        self, sums: np.ndarray, total: np.ndarray, min_size: float, critical: float
    ) -> np.ndarray:
        """False where no part of a group could qualify."""
        return np.ones(len(sums), dtype=bool)

    def fewest_first(self, total: np.ndarray, min_size: float, critical: float) -> float:
        """What a group needs of the first tally, for itself or a part of it to qualify."""
        return 0

    def gap(self, sums: np.ndarray) -> np.ndarray:
        """What is tested, with higher being worse."""
        return self.sign * self.value(sums)

    @abstractmethod
    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Of each group's gap, if its rows are independent."""

    @abstractmethod
    def p_value(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """One-sided, for each group against the rest of the total."""

    @abstractmethod
    def log_ratio(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        """The log likelihood ratio for each group being worse than the rest of the total."""

    @abstractmethod
    def interval(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval of each group's value."""

    def detectable(self, share: float, total: np.ndarray, critical: float) -> float | None:
        """The gap that a group with this share of the rows would show four times in five."""
        z = _Z_POWER - NORMAL.inv_cdf(min(critical, 0.5))
        gap = z * np.sqrt(self.variance(total, total) * (1 - share) / share)
        return float(gap if gap > (margin := self.margin(self.value(total))) else margin)


@dataclass(frozen=True, eq=False)
class Rate(Check):
    """A share of counts."""

    def _hits(self, sums: np.ndarray) -> np.ndarray:
        return amount(self.numerator, sums)

    def _trials(self, sums: np.ndarray) -> np.ndarray:
        return amount(self.denominator, sums)

    def _of_share(self, share: np.ndarray) -> np.ndarray:
        return share

    def _bad(self, sums: np.ndarray) -> np.ndarray:
        return self._hits(sums) if self.sign > 0 else self._trials(sums) - self._hits(sums)

    def gap(self, sums: np.ndarray) -> np.ndarray:
        return divided(self._bad(sums), self._trials(sums))

    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return divided(self.gap(sums) * (1 - self.gap(sums)), self._trials(sums))

    def _reaches(self, sums: np.ndarray, total: np.ndarray) -> bool:
        value, baseline = (
            Fraction(float(amount(self.numerator, counts)))
            / Fraction(float(amount(self.denominator, counts)))
            for counts in (sums, total)
        )
        margin = Fraction(str(self.delta)) * (baseline if self.relative else 1)
        return self.sign * (value - baseline) >= margin

    def may_qualify(
        self, sums: np.ndarray, total: np.ndarray, min_size: float, critical: float
    ) -> np.ndarray:
        return self._bad(sums) >= self._fewest_bad(total, min_size, critical)

    def fewest_first(self, total: np.ndarray, min_size: float, critical: float) -> float:
        tallies = np.eye(len(total))
        is_first = np.array_equal(self._bad(tallies), tallies[1])
        return self._fewest_bad(total, min_size, critical) if is_first else 0

    def _fewest_bad(self, total: np.ndarray, min_size: float, critical: float) -> float:
        bad, trials = float(self._bad(total)), float(self._trials(total))
        if not trials:
            return np.inf
        least = 1e-6 if self.delta and bad and self.sign > 0 else 0.0
        if self._counts_every_row() and not self.relative:
            least = min_size * (bad / trials + self.delta)
        if critical < 1:  # even the smallest group that could hold them needs so many to stand out
            smallest = min(min_size, trials) * self._counts_every_row()

            def stands_out(count: int) -> bool:
                counts = np.array([[count], [max(count, smallest)]], dtype=float)
                return fisher_tail(counts[0], counts[1], bad, trials)[0] <= critical * (1 + 1e-9)

            least = max(least, bisect_left(range(int(bad) + 1), True, key=stands_out) - 1)
        return least * (1 - 1e-9)

    def _counts_every_row(self) -> bool:
        return self.denominator[0] == 1 and not self.denominator[1:].any()

    def p_value(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        whole = float(self._bad(total)), float(self._trials(total))
        return fisher_tail(self._bad(sums), self._trials(sums), *whole)

    def log_ratio(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        def fit(counts: np.ndarray) -> np.ndarray:
            return -self._trials(counts) * entropy(np.nan_to_num(self.gap(counts)))

        worse = self._bad(sums) * self._trials(total) > self._bad(total) * self._trials(sums)
        return np.where(worse, fit(sums) + fit(total - sums) - fit(total), 0)

    def interval(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = map(self._of_share, wilson(self._hits(sums), self._trials(sums)))
        return np.fmin(low, self.value(sums)), np.fmax(high, self.value(sums))

    def detectable(self, share: float, total: np.ndarray, critical: float) -> float | None:
        all_bad, all_trials = float(self._bad(total)), float(self._trials(total))
        if not (trials := round(all_trials * share)):
            return None
        usual = all_bad / all_trials

        def shows(rate: float) -> bool:
            bad = np.floor([trials * rate - _Z_POWER * (trials * rate * (1 - rate)) ** 0.5])
            errors = bad[0] + (all_trials - trials) * usual
            return fisher_tail(bad, np.array([trials]), errors, all_trials)[0] <= critical

        rates = np.linspace(usual, 1, 1000).tolist()
        if (first := bisect_left(rates, True, key=shows)) == len(rates):
            return None
        value = self._of_share(np.array(rates[first] if self.sign > 0 else 1 - rates[first]))
        return float(max(abs(value - self.value(total)), self.margin(self.value(total))))


@dataclass(frozen=True, eq=False)
class Odds(Rate):
    """One count against another, tested as the first one's share of both."""

    def _trials(self, sums: np.ndarray) -> np.ndarray:
        return amount(self.numerator + self.denominator, sums)

    def _of_share(self, share: np.ndarray) -> np.ndarray:
        return np.nan_to_num(divided(share, 1 - share), nan=np.inf)

    def _counts_every_row(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Dice(Rate):
    """F1, tested as the share of the rows that are in both sets, of those in either."""

    def _hits(self, sums: np.ndarray) -> np.ndarray:
        return amount(self.numerator, sums) / 2

    def _trials(self, sums: np.ndarray) -> np.ndarray:
        return amount(self.denominator, sums) - self._hits(sums)

    def _of_share(self, share: np.ndarray) -> np.ndarray:
        return 2 * share / (1 + share)


@dataclass(frozen=True, eq=False)
class Mean(Check):
    """The mean of a number that each row has. The good side of zero is never worse."""

    centred: Quantity
    squares: Quantity

    def is_worse(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return super().is_worse(sums, total) & (self.gap(sums) > 0)

    def stands_out(self, sums: np.ndarray, others: np.ndarray, alpha: float) -> np.ndarray:
        """A relative delta can lie within the noise of a mean, so the gap must be clear too."""
        clear = self.p_value(sums, sums + others) <= alpha
        return super().stands_out(sums, others, alpha) & clear

    def _variance(self, sums: np.ndarray) -> np.ndarray:
        return variance_of(self.denominator, self.centred, self.squares, sums)

    def variance(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return divided(self._variance(sums), amount(self.denominator, sums))

    def _z(self, sums: np.ndarray, total: np.ndarray, variance: np.ndarray) -> np.ndarray:
        size, rest = amount(self.denominator, sums), amount(self.denominator, total - sums)
        error = np.sqrt(variance * divided(size + rest, size * rest))
        gap = self.gap(sums) - np.maximum(self.gap(total - sums), 0)
        rounding = 1e-12 * np.abs(self.value(total))
        return np.nan_to_num(divided(gap, np.maximum(error, rounding)))

    def p_value(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        # The group's own variance guards against a long upper tail, the table's against a lower.
        variance = np.fmax(self._variance(sums), self._variance(total))
        return normal_tail(self._z(sums, total, variance))

    def log_ratio(self, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        return np.maximum(self._z(sums, total, self._variance(total)), 0) ** 2 / 2

    def interval(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spread = Z_95 * np.sqrt(self.variance(sums, sums))
        return self.value(sums) - spread, self.value(sums) + spread


def variance_of(size: Quantity, first: Quantity, second: Quantity, sums: np.ndarray) -> np.ndarray:
    """Of one row, from two moments."""
    rows = amount(size, sums)
    squares = amount(second, sums) - divided(amount(first, sums) ** 2, rows)
    return np.maximum(divided(squares, rows - 1), 0)


def x_log_x(x: np.ndarray) -> np.ndarray:
    return x * np.log(np.where(x > 0, x, 1))


def entropy(share: np.ndarray) -> np.ndarray:
    return -x_log_x(share) - x_log_x(1 - share)
