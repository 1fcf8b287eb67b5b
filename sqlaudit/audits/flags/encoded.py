"""A batch as a model reads it, with the encodings that several judges share."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import wraps

import numpy as np

from sqlaudit.audits.flags.encoding import FAR, OTHER, Column
from sqlaudit.rules import Rule
from sqlaudit.rules.values import Batch, Columns

Confirmed = dict[str, np.ndarray]
"""For some columns, the rows in which a rule settles the value and it is right."""


def confirmed_cells(rules: Sequence[Rule], batch: Columns) -> Confirmed:
    confirmed: Confirmed = {}
    for rule in rules:
        for name in rule.blamable if len(rule.columns) > 1 else ():
            confirmed[name] = rule.confirms(batch, name) | confirmed.get(name, False)
    return confirmed


def _cached(encode: "Callable[[Rows, str], np.ndarray]") -> "Callable[[Rows, str], np.ndarray]":
    @wraps(encode)
    def cached(rows: "Rows", name: str) -> np.ndarray:
        found = rows.cache.get((encode, name))
        if found is None:
            found = rows.cache[encode, name] = encode(rows, name)
        return found

    return cached


class Rows:
    """One array of floats for each column. Feature matrices are features by rows."""

    def __init__(
        self, columns: Mapping[str, Column], values: dict[str, np.ndarray], confirmed: Confirmed
    ) -> None:
        self.columns = columns
        self.values = values
        self.confirmed = confirmed
        self._size = len(next(iter(values.values())))
        self.cache: dict[tuple[object, str], np.ndarray] = {}

    @classmethod
    def read(
        cls, columns: Mapping[str, Column], batch: Batch, confirmed: Confirmed | None = None
    ) -> "Rows":
        values = {name: column.read(batch) for name, column in columns.items()}
        return cls(columns, values, {n: x for n, x in (confirmed or {}).items() if n in columns})

    def __len__(self) -> int:
        return self._size

    def take(self, index: np.ndarray | slice) -> "Rows":
        parts = (self.values, self.confirmed)
        return Rows(self.columns, *({name: x[index] for name, x in part.items()} for part in parts))

    @_cached
    def strays(self, name: str) -> np.ndarray:
        """The positions of NULL, and of numbers beyond the column's limits. Mostly there are none,
        and what follows is written to be quick then."""
        values, (low, high) = self.values[name], self.columns[name].limits
        return (~((values >= low) & (values <= high))).nonzero()[0]

    @_cached
    def codes(self, name: str) -> np.ndarray:
        return self.columns[name].codes(self.values[name])

    @_cached
    def bins(self, name: str) -> np.ndarray:
        """The codes, with a continuous column's ordinary numbers told apart by range."""
        column, codes = self.columns[name], self.codes(name)
        if not column.continuous:
            return codes
        ranges = (self.values[name] >= column.knots[1:, None]).sum(0, dtype=np.uint8)
        return np.where(codes == OTHER, ranges.astype(np.intp) + len(column.counts), codes)

    def _bin_count(self, name: str) -> int:
        column = self.columns[name]
        return len(column.counts) + (len(column.knots) if column.continuous else 0)

    def keys(self, names: Sequence[str]) -> np.ndarray:
        """A number below `key_count` for each combination of these columns' bins."""
        keys = self.bins(names[0])
        for name in names[1:]:
            keys = keys * self._bin_count(name) + self.bins(name)
        return keys

    def key_count(self, names: Sequence[str]) -> int:
        return math.prod(map(self._bin_count, names))

    @_cached
    def numbers(self, name: str) -> np.ndarray:
        """The values as a predictor: NULL and the infinities are filled with the centre."""
        column, values = self.columns[name], self.values[name]
        if not len(self.strays(name)):
            return values
        reach = FAR * column.spread
        numbers = values.clip(column.centre - reach, column.centre + reach)
        return np.where(np.isfinite(values), numbers, column.centre)

    @_cached
    def line(self, name: str) -> np.ndarray:
        column = self.columns[name]
        return ((self.numbers(name) - column.centre) * (1 / column.spread))[None]

    @_cached
    def log(self, name: str) -> np.ndarray:
        column = self.columns[name]
        return (column.warp(self.numbers(name)) - column.warp(np.array(column.centre)))[None]

    @_cached
    def curve(self, name: str) -> np.ndarray:
        """A ramp from 0 to 1 between each two knots. Sums of these are flat beyond the data."""
        knots = self.columns[name].knots[:, None]
        ramps = self.numbers(name) - knots[:-1]
        ramps *= 1 / np.diff(knots, axis=0)
        return ramps.clip(0, 1, out=ramps)
