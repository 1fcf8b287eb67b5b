"""The columns whose values may be units: users, orders, shops or days, whose rows are alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.profiles.clock import find_clock
from sqlaudit.profiles.periods import Periods
from sqlaudit.profiles.profile import Profile, comparable, text_key
from sqlaudit.profiles.roles import is_named_id, is_named_measure, stamp_days
from sqlaudit.sources.source import Source

FEWEST_UNITS = 10
"""A handful of values is the population, and not a sample of it."""

_SECOND = 1 / 86_400


@dataclass(frozen=True)
class Unit:
    name: str
    kind: Literal["id", "day", "nested", "scattered"]
    """A `nested` column is a unit only if each of its values lies on one side of a comparison.

    A `scattered` one may be a measurement, so the sides must not be ranges of it either.
    """
    key: Expr
    """What the rows of one unit share. A row in which it is NULL is a unit of its own."""


def find_units(
    source: Source, columns: Sequence[Profile], chosen: str | bool | None = None
) -> list[Unit]:
    """The candidates among some columns; or the one that the user chose, or none for False."""
    if isinstance(chosen, str):
        return [unit_of(source, source.find(chosen))]
    if chosen is False:
        return []
    units = [unit_of(source, column.name) for column in columns if column.role == "unit"]
    if clock := find_clock(columns):
        return [*units, unit_of(source, clock.name)]
    return [*units, *[day for column in columns if (day := _stamped_day(column))][:1]]


def nested_units(source: Source, columns: Sequence[Profile]) -> list[Unit]:
    """The columns that are no ids and yet may be units, such as the shops of an experiment."""
    return [
        Unit(
            column.name,
            "nested" if _are_labels(column) else "scattered",
            unit_of(source, column.name).key,
        )
        for column in columns
        if column.role in ("category", "number")
        and FEWEST_UNITS <= column.distinct <= column.present / 2
        and (column.kind == "text" or (column.whole and not is_named_measure(column.name)))
    ]


def unit_of(source: Source, name: str) -> Unit:
    match source.kind(name):
        case "date":
            return Unit(name, "day", Periods(name, "day").number(source))
        case "text":
            return Unit(name, "id", text_key(source, name))
        case "integer" | "number":
            return Unit(name, "id", comparable(source, name))
    raise AuditError(f"{name!r} cannot be the unit. Name an id or a date.")


def _stamped_day(column: Profile) -> Unit | None:
    """The day of a time that is stored as a number, such as 20240131 or the seconds since 1970."""
    days = stamp_days(column) if column.role == "time" else None
    if days is None or days >= 1:
        return None
    per_day = round(1 / days) if days <= _SECOND else 1
    day = sql.fill("FLOOR(CAST($x AS DOUBLE) / $n)", x=column.expression, n=float(per_day))
    return Unit(column.name, "day", day)


def _are_labels(column: Profile) -> bool:
    """Whole numbers are if their name says so, or if they count off things of about one size."""
    if column.kind == "text" or is_named_id(column.name):
        return True
    is_packed = column.highs[-1] - column.lows[0] < 1.25 * column.distinct
    return is_packed and column.lows[0] >= 0 and column.sizes.min() > 0.2 * column.sizes.max()
