"""What is counted of each column: its values, sizes, lengths, shapes or repeats."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.batches.sampling import local_source
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.clock import follow_time
from sqlaudit.profiles.periods import Periods
from sqlaudit.profiles.profile import Profile, comparable, text_key
from sqlaudit.profiles.profiling import profile
from sqlaudit.rules import Rule, learn_rules
from sqlaudit.sources.source import Source

FacetKind: TypeAlias = Literal[
    "presence", "category", "level", "number", "lag", "date", "length", "shape", "rule",
    "learned_rule", "row", "key", "unit",
]  # fmt: skip
SIZES = ("number", "lag", "length")
REPEATS = ("row", "key", "unit")
"""These count how often each value occurs. The other kinds count the values themselves."""

MOST_CATEGORIES = 250
_RULE_KINDS = ("sum", "product", "order")
_RULE_ROWS = 5_000
_MOST_RULES = 20

OFF_STEP = "ABS($x) < 1e6 AND ABS($x - FLOOR($x / $step + 0.5) * $step) > 1e-6 + 2e-7 * ABS($x)"
"""More decimals than the step has, beyond what a float loses."""
_MARKS = {"space": " ", "dash": "-", "underscore": "_", "dot": ".", "at": "@", "slash": "/"}
_MARKS |= {"colon": ":", "comma": ",", "question": "?", "garbled": "Ã"}
TRAITS = {
    "upper": "$x <> LOWER($x)",
    "lower": "$x <> UPPER($x)",
    "digit_first": "$x >= '0' AND $x < ':'",
    "padded": "$x LIKE ' %' OR $x LIKE '% '",
    **{name: f"STRPOS(($x), '{mark}') > 0" for name, mark in _MARKS.items()},
}
"""A text's shape is those that it has. Models store its bits: add only at the end."""
_SHAPE = " + ".join(
    f"CASE WHEN {test} THEN {1 << bit} ELSE 0 END" for bit, test in enumerate(TRAITS.values())
)


@dataclass(frozen=True)
class Facet:
    kind: FacetKind
    columns: tuple[str, ...]
    centre: float = 0.0
    width: float = 0.0
    """The middle and the scatter of the log of its size, which place the buckets. With a width
    of 0, each value is a bucket."""
    bend: float = 1.0
    """Changes are measured as differences well below this size, and as ratios well above."""
    scatter: float = 1.0
    """That of single values, on the same scale."""
    step: float = 0.0
    """The precision that it is recorded to, if that is 1, 0.1 or 0.01."""
    declared: str = ""
    """The rule or the key as its owner wrote it, if it must hold whatever the history."""
    learned: str = ""
    """A rule that the history meets."""
    broken: Expr | None = None
    """The rows that break a rule."""

    @classmethod
    def of_rule(cls, rule: Rule, source: Source) -> "Facet":
        return cls(
            "rule",
            tuple(rule.columns),
            declared=getattr(rule, "text", ""),
            broken=rule.violated(source),
        )

    @property
    def column(self) -> str | None:
        return None if self.kind == "row" else next(iter(self.columns), None)

    def expression(self, source: Source) -> Expr:
        """Text for a category, a hash for repeats, and otherwise a number."""
        if self.broken is not None:
            return sql.indicator(self.broken)
        name = self.columns[0]
        if self.kind in REPEATS:
            code = source.engine.row_hash([sql.column(name) for name in self.columns], 0)
            if self.kind == "row":
                return code
            known = sql.all_of(sql.fill("$x IS NOT NULL", x=sql.column(x)) for x in self.columns)
            return sql.fill("CASE WHEN $known THEN $code END", known=known, code=code)
        if self.kind == "category":
            return text_key(source, name)
        if self.kind == "shape":
            template = f"CASE WHEN $x IS NOT NULL THEN {_SHAPE} END"
            return sql.fill(template, x=text_key(source, name))
        if self.kind == "length":
            whole: Expr = sql.column(name)
            if pa.types.is_floating(source.types[name]):
                whole = sql.cast(comparable(source, name), "decimal(38,0)")
            return sql.fill("LENGTH(CAST($x AS TEXT))", x=whole)
        if self.kind == "date":
            return Periods(name, "day").number(source)
        if self.kind == "lag":
            end, start = (Periods(name, "hour").number(source) for name in self.columns)
            return sql.fill("($end - $start) / 24e0", end=end, start=start)
        if self.kind == "presence":
            return sql.fill("CASE WHEN $x IS NOT NULL THEN 1 END", x=comparable(source, name))
        is_boolean = source.kind(name) == "boolean"
        return sql.zero_or_one(sql.column(name)) if is_boolean else comparable(source, name)


def choose_facets(
    source: Source, sample: pa.Table, time: str | None
) -> tuple[list[Facet], list[str]]:
    """The facets of a sample's columns, and the columns that follow from the time."""
    local = local_source(source, sample)
    columns = profile(local, sample.column_names)
    dated = time is not None and local.kind(time) == "date"
    calendar = _calendar(sample, columns, time, dated)
    facets = [
        facet
        for column in columns
        for facet in _facets(column, column.name in calendar, time if dated else None)
    ]
    if sized := [i for i, facet in enumerate(facets) if facet.kind in SIZES]:
        numbers = local.select(*(sql.cast(facets[i].expression(local), "double") for i in sized))
        for i, values in zip(sized, local.engine.fetch(numbers).columns, strict=True):
            facets[i] = _scaled(facets[i], values.to_numpy())
    # A load that is sent again may get new ids, so rows are compared without them.
    content = tuple(column.name for column in columns if column.role != "key")
    return [Facet("row", content or tuple(sample.column_names)), *facets], calendar


def learned_facets(source: Source, sample: pa.Table) -> Iterator[Facet]:
    """The rules between a sample's columns, which a fault may break though each looks as ever."""
    for rule in learn_rules(sample.slice(0, _RULE_ROWS), _RULE_KINDS)[:_MOST_RULES]:
        text = source.engine.render(rule.predicate(source))
        yield Facet("learned_rule", rule.columns, learned=text, broken=rule.violated(source))


def _calendar(
    sample: pa.Table, columns: Sequence[Profile], time: str | None, dated: bool
) -> list[str]:
    following: Collection[str] = ()
    parts: Collection[int] = ()
    if time is not None:
        clock = sample[time] if dated else pc.rank(sample[time], tiebreaker="dense")
        clock = clock if dated else clock.cast(pa.int32()).cast(pa.date32())
        following = follow_time(sample.drop_columns(time).append_column(time, clock), time)
    if dated:
        parts = {*pc.year(sample[time]).to_pylist(), *pc.month(sample[time]).to_pylist()}

    def is_stamp(column: Profile) -> bool:
        """A constant may be a year or a run's name, which the next load will change."""
        if column.role != "constant" or not column.lows:
            return column.role == "time"
        [value] = column.lows
        return value in parts if dated else any(letter.isdigit() for letter in str(value))

    return [
        column.name
        for column in columns
        if column.kind != "date" and column.role not in ("key", "unit")
        if column.name in following or column.name == time or is_stamp(column)
    ]


def _facets(column: Profile, calendar: bool, clock: str | None) -> Iterator[Facet]:
    name, role = (column.name,), column.role
    if calendar or not column.present:
        yield Facet("presence", name)
    elif column.kind == "date":
        yield Facet("date", name, centre=np.log(370_000), width=0.01)  # a decade, in days
        if clock not in (None, column.name):
            yield Facet("lag", (column.name, str(clock)))
    elif column.kind == "text":
        listed = role in ("category", "constant") and column.distinct <= MOST_CATEGORIES
        kinds: list[FacetKind] = ["key" if role == "key" else "unit", "shape", "length"]
        yield from [Facet("category", name)] if listed else (Facet(kind, name) for kind in kinds)
    elif role in ("key", "unit"):
        yield from (Facet("key" if role == "key" else "unit", name), Facet("length", name))
    else:
        yield Facet("number" if role == "number" else "level", name)


def _scaled(facet: Facet, values: np.ndarray) -> Facet:
    values = values[np.isfinite(values)]
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return replace(facet, width=1.0)
    # Near 0, ratios mean nothing; so a column that gets there is linear within its usual size.
    bend = float(np.quantile(sizes, 0.1 if np.quantile(values, 0.01) > 0 else 0.5))
    return replace(
        facet,
        centre=float(np.median(np.log(sizes))),
        width=round(_scatter(np.log(sizes)), 12) or 0.1,
        bend=bend,
        scatter=_scatter(np.arcsinh(values / bend)),
        step=next((step for step in (1, 0.1, 0.01) if _are_multiples(values, step)), 0),
    )


def _are_multiples(values: np.ndarray, step: float) -> bool:
    steps = values.clip(-1e9, 1e9) / step
    return np.isclose(steps, steps.round(), rtol=2e-7, atol=1e-4).mean() > 0.99


def _scatter(values: np.ndarray) -> float:
    """About a standard deviation, whatever the last hundredth of each tail holds."""
    return float(np.sort(values.clip(*np.quantile(values, [0.01, 0.99]))).std())
