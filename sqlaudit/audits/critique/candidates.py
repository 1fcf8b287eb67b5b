"""What may be the units of a claim's rows, and the rows coded with them."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlaudit.audits.critique.clusters import Candidate
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.counting.coding import coded
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.clock import find_clock
from sqlaudit.profiles.periods import Periods
from sqlaudit.profiles.profile import Profile
from sqlaudit.profiles.units import Unit, find_units, nested_units, unit_of
from sqlaudit.queries.filters import unfiltered
from sqlaudit.queries.grouping import title
from sqlaudit.sources.source import Source

_RANK = "CASE WHEN $x IS NOT NULL THEN DENSE_RANK() OVER (ORDER BY $x) END"


def find_candidates(
    subject: Subject, columns: Sequence[Profile], chosen: str | bool | None
) -> tuple[list[Candidate], Candidate | None]:
    """The candidate units, and the time that the rows are filed by."""
    source, grouping, parts = subject.source, subject.grouping, subject.aggregate.parts
    whole = {c.name: c for c in columns if c.whole and c.highs[-1] < 2**62}
    complete = {
        c.name for c in columns if not c.null[0] and not (c.name in whole and c.lows[0] < 0)
    }

    def candidate(unit: Unit, required: bool) -> Candidate:
        by_hour = source.kind(unit.name) == "date"
        key = (
            Periods(unit.name, "hour").number(source)
            if by_hour
            else _numbered(source, unit, unit.name in whole)
        )
        has_nulls = unit.name not in complete or unit.kind == "day"
        return Candidate(unit.name, unit.kind, key, required, has_nulls, by_hour)

    # A number that is added up is a measurement, whatever it looks like.
    added = [unfiltered(p.argument) for p in parts if p.how not in ("count", "distinct")]
    measured = [subject.weight, *(x.name for x in added if isinstance(x, exp.Column))]
    times = [subject.result.date, *grouping.behind(*(key.expression for key in grouping.keys))]
    dates = [c for name in times for c in columns if c.name == name and c.kind == "date"]
    clock = dates[0] if dates else find_clock(columns)
    rest = [c for c in columns if c.name not in measured and (c.kind != "date" or c is clock)]

    units = [candidate(u, isinstance(chosen, str)) for u in find_units(source, rest, chosen)]
    if not isinstance(chosen, str) and chosen is not False:
        outcome = grouping.behind(subject.outcome)
        others = [column for column in rest if column.name not in outcome]
        units += [candidate(unit, False) for unit in nested_units(source, others)]
    for thing in dict.fromkeys(unfiltered(p.argument) for p in parts if p.how == "distinct"):
        [name] = grouping.behind(thing)[-1:] if isinstance(thing, exp.Column) else [title(thing)]
        column = subject.values[thing].name
        if source.kind(column) in ("text", "integer", "number", "date") and not isinstance(
            chosen, str
        ):
            counted = replace(candidate(unit_of(source, column), True), name=name)
            units = [*(unit for unit in units if unit.name != name), counted]
    days = [unit for unit in units if unit.by_hour and unit.name in grouping.columns]
    return units, days[0] if days else clock and candidate(unit_of(source, clock.name), False)


def _numbered(source: Source, unit: Unit, is_whole: bool) -> Expr:
    """Ids come back from a warehouse as whole numbers. A negative one is a placeholder."""
    if is_whole or unit.kind == "day" or pa.types.is_signed_integer(source.types[unit.name]):
        return sql.fill("CASE WHEN $x >= 0 THEN CAST($x AS BIGINT) END", x=unit.key)
    code = source.engine.row_hash([unit.key], 0)
    return sql.fill(
        "CASE WHEN $x IS NOT NULL THEN CAST($code AS BIGINT) END", x=unit.key, code=code
    )


def month_of(
    subject: Subject, columns: Sequence[Profile], clock: Candidate | None
) -> Attribute | None:
    """For means over more than a year, the month, since two periods may cover different ones."""
    if clock is None or subject.aggregate.shape not in ("rate", "quantile"):
        return None
    [column] = [column for column in columns if column.name == clock.name]
    if not column.lows or column.lows[0].year == column.highs[-1].year:
        return None
    day = sql.fill(subject.source.engine.traits.day, x=sql.column(clock.name))
    month = sql.fill("EXTRACT(MONTH FROM $day)", day=day)
    key = sql.fill("CAST(COALESCE($month, 13) - 1 AS INT)", month=month)
    name = subject.grouping.alias(f"month of {clock.name}")
    return Attribute(name, [*map(Value, range(1, 13)), Value()], month, key)


def coded_units(
    subject: Subject,
    attributes: Sequence[Attribute],
    units: Sequence[Candidate | None],
    more: dict[str, Expr],
) -> tuple[Source, list[Attribute], list]:
    """The rows as codes, with their sides, values and `more`; and what reads them."""
    source, alias = subject.source, subject.grouping.alias
    texts = {a.name: i for i, a in enumerate(attributes) if a.texts is not None}
    own = [u for u in units if u and not (u.kind == "nested" and u.name in texts)]
    keys = {unit.key: sql.column(alias(f"u{i}")) for i, unit in enumerate(own)}
    carried = {subject.side.name: subject.side.expression, **more}
    carried |= {column.name: key for key, column in keys.items()}
    for x, column in subject.values.items():
        hows = {part.how for part in subject.aggregate.parts if part.argument == x}
        if hows - {"count", "distinct"}:
            carried[column.name] = sql.cast(column, "double")
        elif hows != {"count"}:  # ranks, so that ids stay in their warehouse
            stays = source.engine is source.local or source.kind(column.name) == "integer"
            carried[column.name] = column if stays else sql.fill(_RANK, x=column)
        else:
            carried[column.name] = sql.fill("CASE WHEN $x IS NOT NULL THEN 1 END", x=column)
    rows, keyed = coded(source, attributes, carried)

    def key(unit: Candidate) -> Expr:
        if unit.key in keys:
            return keys[unit.key]
        attribute = keyed[texts[unit.name]]
        null = len(attribute.values) - (attribute.values[-1] == Value())
        return sql.fill("NULLIF($code, $null)", code=attribute.portable_code, null=null)

    return rows, keyed, [unit and replace(unit, key=key(unit)) for unit in units]
