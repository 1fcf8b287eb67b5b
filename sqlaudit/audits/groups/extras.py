"""Conditions beyond the columns' own values, for leads: thresholds, ids and parts of a date."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import Attribute, Value, equals
from sqlaudit.counting.edges import percentile_edges
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.periods import WEEKDAYS, Periods, hour_of_day, weekday
from sqlaudit.profiles.profile import Profile
from sqlaudit.search.criteria import Check
from sqlaudit.sources.source import Source
from sqlaudit.stats.ties import ranked

_MOST_LABELS = 10
_FEWEST_DAYS = 14


def telling(
    checks: Sequence[Check], sums: np.ndarray, total: np.ndarray, min_size: float, critical: float
) -> list[int]:
    """The groups that stand out under some check, the strongest first."""
    large, strengths = np.flatnonzero(sums[:, 0] >= min_size), np.zeros(len(sums))
    for check in checks if len(large) else ():
        clear = large[check.p_value(sums[large], total) <= critical]
        ratios = check.log_ratio(sums[clear], total) * check.is_worse(sums[clear], total)
        strengths[clear] = np.fmax(strengths[clear], ratios)
    return [place for place in ranked(strengths).tolist() if strengths[place] > 0]


@dataclass(frozen=True)
class Thresholds:
    """The places where an ordered column could be cut in two, and the tallies below each."""

    column: Profile
    edges: list
    below: np.ndarray

    @classmethod
    def of(cls, column: Profile, bins: int | Sequence | None) -> "Thresholds":
        """Where the user has given edges, the cuts are among those."""
        edges = percentile_edges(column) if column.is_ordered and len(column.lows) > 2 else []
        if edges and isinstance(bins, Sequence):
            edges = sorted(edge for edge in set(bins) if column.lows[0] < edge <= column.highs[-1])
        ends = np.array([bisect_left(column.lows, edge) for edge in edges], dtype=int)
        return cls(column, edges, np.cumsum(column.sums, axis=0)[ends - 1])

    def best(
        self, checks: Sequence[Check], min_size: float, critical: float
    ) -> list[tuple[object, int]]:
        """At most one (edge, side) per direction, if it is telling; side 1 is the upper one."""
        chosen = []
        known = self.column.sums.sum(axis=0)
        below, above, total = self.below, known - self.below, known + self.column.null
        for side, sums in enumerate((below, above)):
            large = np.flatnonzero(sums[:, 0] >= min_size)
            if not len(large):
                continue
            ratios = np.array([check.log_ratio(sums[large], total) for check in checks])
            check, place = np.unravel_index(ranked(ratios.ravel())[0], ratios.shape)
            if checks[check].p_value(sums[large[[place]]], total)[0] <= critical:
                chosen.append((self.edges[large[place]], side))
        return chosen


@dataclass(frozen=True)
class Chosen(Attribute):
    """Some values of a key, each with the condition that selects it, and a pool of the others."""

    conditions: Sequence[Expr] = field(default=(), repr=False)

    def condition(self, code: int) -> Expr:
        return self.conditions[code].copy()


@dataclass(frozen=True)
class Labels:
    """Something that a row has one of, and that is read from a key of the coded rows."""

    name: str
    column: Profile
    key: Expr
    is_cycle: bool = False
    """Whether all its values are searched, and not only those that stand out by themselves."""

    def spelled(self, label: object) -> tuple[object, Expr]:
        """A value as it is shown, and as a condition on the user's table."""
        return label, equals(self.column.expression, label)

    def attribute(self, labels: Sequence) -> Chosen:
        labels = sorted(labels if self.is_cycle else labels[:_MOST_LABELS])
        shown, conditions = zip(*map(self.spelled, labels), strict=True)
        ifs = [exp.If(this=sql.literal(x), true=sql.literal(i)) for i, x in enumerate(labels)]
        key = exp.Case(this=self.key.copy(), ifs=ifs, default=sql.literal(len(labels)))
        values = [*map(Value, shown), Value(pooled=1)]
        return Chosen(self.name, values, self.column.expression, key, conditions=conditions)


@dataclass(frozen=True, kw_only=True)
class DatePart(Labels):
    source: Source
    part: str

    def spelled(self, label: object) -> tuple[object, Expr]:
        name, number = self.column.name, int(label)  # type: ignore[call-overload]
        if self.part == "weekday":
            return WEEKDAYS[number], equals(weekday(self.source, name), number)
        if self.part == "hour":
            return number, equals(hour_of_day(self.source, name), number)
        periods = Periods(name, "day" if self.part == "day" else "week")
        return periods.start(number), periods.within(self.source, number)


def date_parts(source: Source, clock: Profile, hours: Expr) -> list[Labels]:
    """`hours` is the key with the number of a row's hour. Monthly rows have no weekdays."""
    parts = {"day": "FLOOR($h / 24e0)", "week": "FLOOR($h / 168e0)"}
    days = (clock.highs[-1] - clock.lows[0]).days + 1
    if days >= _FEWEST_DAYS and len(clock.lows) > days / 7 + 1:
        parts["weekday"] = "CAST(FLOOR($h / 24e0) AS BIGINT) % 7"
    if pa.types.is_timestamp(clock.type):
        parts["hour"] = "$h % 24"
    return [
        DatePart(
            f"{part} of {clock.name}",
            clock,
            sql.cast(sql.fill(template, h=hours), "bigint"),
            part in ("weekday", "hour"),
            source=source,
            part=part,
        )
        for part, template in parts.items()
    ]
