"""Named sums over a group's rows. Each is a linear combination of a counter's tallies."""

from typing import TypeAlias

import numpy as np

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tally

Quantity: TypeAlias = np.ndarray
"""A coefficient for the size and for each tally, so that quantities add and subtract."""

_TALLY = np.eye(64)


def amount(quantity: Quantity, sums: np.ndarray) -> np.ndarray:
    return sums @ quantity[: sums.shape[-1]]


def divided(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where the denominator is zero."""
    return top / np.where(bottom > 0, bottom, np.nan)


class Quantities(dict[str, Quantity]):
    def __init__(self, weight: Expr | None) -> None:
        super().__init__(rows=_TALLY[0])
        self.tallies: list[Tally] = []
        self._weight = weight

    def count(self, *conditions: Expr) -> Quantity:
        self.tallies.append(Tally(sql.all_of(conditions)))
        return _TALLY[len(self.tallies)]

    def add(self, value: Expr) -> Quantity:
        if self._weight is not None:
            value = sql.fill("CAST($x AS DOUBLE) * CAST($w AS DOUBLE)", x=value, w=self._weight)
        self.tallies.append(Tally(value, "sum"))
        return _TALLY[len(self.tallies)]

    def average(self, name: str, value: Expr, centre: float = 0) -> None:
        """A number's sum, and its first two moments about a centre, which keeps them precise."""
        deviation = sql.fill("CAST($x AS DOUBLE) - $centre", x=value, centre=centre)
        self[f"{name} centred"] = self.add(deviation)
        self[f"{name} squared"] = self.add(sql.fill("$x * $x", x=deviation))
        self[name] = self[f"{name} centred"] + centre * self["rows"]

    def moments(self, name: str) -> tuple[Quantity, Quantity]:
        """Those of an average; a count is its own square."""
        return self.get(f"{name} centred", self[name]), self.get(f"{name} squared", self[name])
