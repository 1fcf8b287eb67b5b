"""The aggregates that are kept for each group of rows. The group's size always comes first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr


@dataclass(frozen=True)
class Tally:
    """`rows` counts the units that meet a condition; the others aggregate a number as it is."""

    expression: Expr
    how: Literal["rows", "sum", "min", "max"] = "rows"
    is_term: bool = False
    """Whether the expression is already what a row adds, as in coded rows that carry it."""

    def of_row(self, unit: Expr) -> Expr:
        if self.is_term:
            return self.expression
        if self.how == "rows":
            return sql.indicator(self.expression, unit)
        return sql.cast(self.expression, "double")


def _double() -> exp.DataType:
    return exp.DataType(this=exp.DataType.Type.DOUBLE)


class Tallies:
    """The size and the tallies as columns s0, s1, ... at each stage of a query."""

    def __init__(self, tallies: Sequence[Tally], weight: Expr | None) -> None:
        self._tallies = list(tallies)
        self._weight = None if weight is None else sql.cast(weight, "double")
        self._hows = ["rows", *(tally.how for tally in tallies)]
        self.names = [f"s{position}" for position in range(len(self._hows))]

    @property
    def are_counts(self) -> bool:
        return set(self._hows) == {"rows"}

    @property
    def are_bits(self) -> bool:
        """Whether each row adds 0 or 1 to every tally."""
        return self._weight is None and self.are_counts

    def of_row(self) -> list[Expr]:
        """What one row of the source adds."""
        unit = sql.literal(1) if self._weight is None else self._weight
        values = [unit, *(tally.of_row(unit) for tally in self._tallies)]
        return [*map(sql.named, values, self.names)]

    def of_group(self, of_rows: bool = False, adds: Sequence[Expr] = ()) -> list[Expr]:
        """What rows, or else smaller groups, add up to. `adds` stand in for s0, s1, ..."""
        combine = {"rows": exp.Sum, "sum": exp.Sum, "min": exp.Min, "max": exp.Max}
        values = [x.copy() for x in adds] or map(sql.column, self.names)
        totals: list[Expr] = [
            combine[how](this=x) for how, x in zip(self._hows, values, strict=True)
        ]
        if of_rows and self._weight is None:
            totals[0] = exp.Count(this=exp.Star())
        return [
            exp.Alias(this=exp.Cast(this=total, to=_double()), alias=sql.identifier(name))
            for total, name in zip(totals, self.names, strict=True)
        ]

    def empty(self, groups: int) -> np.ndarray:
        """The tallies of groups with no rows: sums of 0, and extremes of NaN."""
        nothing = [np.nan if how in ("min", "max") else 0.0 for how in self._hows]
        return np.tile(nothing, (groups, 1))

    def read(self, table: pa.Table) -> np.ndarray:
        """A query's tallies, one row for each of its rows."""
        sums = self.empty(table.num_rows)
        for position, name in enumerate(self.names):
            values = table[name].cast(pa.float64()).to_numpy()
            np.copyto(sums[:, position], values, where=~np.isnan(values))
        return sums
