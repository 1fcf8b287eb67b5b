"""What may be the units of a claim's rows, and the rows coded with them."""

from collections.abc import Sequence
from dataclasses import replace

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
    source, grouping = subject.source, subject.grouping
    known = {column.name: column for column in columns}
    measured = _measured(subject, known)
    columns = [column for column in columns if column.name not in measured]
    keyed = grouping.behind(*(key.expression for key in grouping.keys))
    times = [source.find(chosen) if isinstance(chosen, str) else None, subject.result.date, *keyed]
    dates = [known[name] for name in times if name in known and known[name].kind == "date"]
    clock = dates[0] if dates else find_clock(columns)
    columns = [column for column in columns if column.kind != "date" or column is clock]

    def candidate(unit: Unit, required: bool = False) -> Candidate:
        return _candidate(source, unit, known.get(unit.name), required)

    by_time = candidate(unit_of(source, clock.name)) if clock else None
    if isinstance(chosen, str):
        return [candidate(unit_of(source, source.find(chosen)), True)], by_time
    units = find_units(source, columns, chosen)
    if chosen is not False:
        outcome = grouping.behind(subject.outcome)
        units += nested_units(source, [c for c in columns if c.name not in outcome])
    found = {unit.name: candidate(unit) for unit in units}
    for thing in (unfiltered(p.argument) for p in subject.aggregate.parts if p.how == "distinct"):
        own = grouping.behind(thing) if isinstance(thing, exp.Column) else []
        name = own[0] if len(own) == 1 else subject.values[thing].name
        if source.kind(name) not in ("boolean", "other"):
            counted = candidate(unit_of(source, name), True)
            found[name] = counted if name in known else replace(counted, name=title(thing))
    return list(found.values()), by_time


def _measured(subject: Subject, known: dict[str, Profile]) -> set[str | None]:
    """A number or a time that is added up is a measurement, whatever it looks like."""
    names = {subject.weight}
    for part in subject.aggregate.parts:
        value = unfiltered(part.argument)
        own = [name for name in subject.grouping.behind(value) if name in known]
        is_alone = len(own) == 1 and (isinstance(value, exp.Column) or known[own[0]].role == "time")
        if is_alone and part.how not in ("count", "distinct"):
            names.add(own[0])
    return names


def _candidate(source: Source, unit: Unit, column: Profile | None, required: bool) -> Candidate:
    """Its key becomes a whole number, so that no text leaves a warehouse."""
    if by_hour := source.kind(unit.name) == "date":
        key = Periods(unit.name, "hour").number(source)
    elif column and column.whole and 0 <= column.lows[0] <= column.highs[-1] < 2**62:
        key = sql.cast(unit.key, "bigint")
    else:
        code = sql.cast(source.engine.row_hash([unit.key], 0), "bigint")
        key = sql.fill("CASE WHEN $x IS NOT NULL THEN $code END", x=unit.key, code=code)
    has_nulls = by_hour or not column or bool(column.null[0])
    return Candidate(unit.name, unit.kind, key, required, has_nulls, by_hour)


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
