"""The groups of the query's own result, and the ones that a claim puts in order."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pyarrow as pa

from sqlaudit.counting.attributes import Value, equals
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, LimitError, find_name
from sqlaudit.queries.aggregate import Aggregate
from sqlaudit.queries.grouping import Grouping
from sqlaudit.sources.source import kind_of

MAX_GROUPS = 100_000
LEAST_SHARE = 0.01

_TREND = re.compile(
    r"(?!.*(?:\b(?:no|not|never|hardly)\b|n't))"  # a denial is not a trend
    r"(?:.* )?(?:(?P<up>rose|grew|increased)|fell|dropped|decreased)"
    r"(?: from (?P<start>.+) to (?P<end>.+?))?\.?",
    re.IGNORECASE,
)
_PERIOD = re.compile(r"(19|20)\d\d([-/ ]?[QW]?\d\d?)*([ T].*)?")
_HOW = "Write it as 'A > B', with the groups as the query's result shows them."


@dataclass(frozen=True)
class Group:
    key: tuple
    value: float | None
    size: float
    rows: int
    precision: float
    """How far the engine's own type for the value may have rounded it."""

    @property
    def labels(self) -> list[str]:
        return [label_of(part) for part in self.key]

    @property
    def label(self) -> str:
        return ", ".join(self.labels)

    @property
    def is_period(self) -> bool:
        """Whether it is a year, a date or text such as 2024-Q1, which sort in order of time."""
        return bool(_PERIOD.fullmatch(self.label))

    def condition(self, grouping: Grouping) -> Expr:
        keys = (key.expression for key in grouping.keys)
        return sql.all_of(map(equals, keys, self.key))


@dataclass(frozen=True)
class Claim:
    sides: list[Group]
    """From highest to lowest."""
    picked_from: int = 0
    """How many groups the two sides are the extremes of, when the user named none."""

    @property
    def links(self) -> list[tuple[int, int]]:
        """The sides that it compares, the higher one first."""
        return list(pairwise(range(len(self.sides))))


def read_claim(claim: Any, groups: list[Group], hidden: int, aggregate: Aggregate) -> Claim:
    if len(groups) < 2:
        raise AuditError("The query's result has only one group, so there is nothing to compare.")
    if claim is None:
        return _extremes(groups, hidden)
    if isinstance(claim, str):
        named = _parse(claim, groups)
    else:  # values, among which "NULL" is text
        exact = {group.key: group for group in groups}
        given = claim if isinstance(claim, Iterable) else []
        named = [exact.get(_as_key(side), side) for side in given]
    if len(named) < 2:
        raise AuditError(f"The claim {claim!r} does not compare two groups. {_HOW}")
    sides = [side if isinstance(side, Group) else _find(side, groups) for side in named]
    if len(set(sides)) < len(sides):
        raise AuditError(f"The claim {claim!r} names a group twice. {_HOW}")
    for side in sides:
        if side.value is None:
            raise AuditError(f"{aggregate.name} is NULL for {side.label}, so it has no rank.")
    return Claim(sides)


def read_groups(
    grouping: Grouping, aggregate: Aggregate, weight: Expr | None
) -> tuple[list[Group], int]:
    """The query's groups in order of their keys, and how many more its LIMIT hides."""
    size = sql.fill("COUNT(*)" if weight is None else "SUM(CAST($w AS DOUBLE))", w=weight)
    query = grouping.result(
        aggregate.written, size, *map(sql.fill, ("COUNT(*)", "COUNT(*) OVER ()"))
    )
    if not query.args.get("limit"):
        query = query.limit(MAX_GROUPS + 1)
    found = grouping.fetch(query).select(range(len(grouping.keys) + 4))
    if found.num_rows > MAX_GROUPS:
        raise LimitError(
            f"The query has over {MAX_GROUPS:,} groups, which is the limit. "
            "Narrow it with WHERE, HAVING or LIMIT."
        )
    if not found.num_rows:
        raise AuditError("The query's result has no rows, so there is nothing to critique.")
    type_ = found.schema.types[-4]
    precision = 10.0**-type_.scale if pa.types.is_decimal(type_) and type_.scale else 0.0
    *keys, results, sizes, rows, every = (column.to_pylist() for column in found.columns)
    for key, key_type in zip(grouping.keys, found.schema.types, strict=False):
        if kind_of(key_type) == "other":
            raise AuditError(f"Cannot name groups by {key.name}, a {key_type}. Cast it to text.")
    groups = [
        Group(tuple(key), _number(value), _whole(size or 0), count, precision)
        for *key, value, size, count in zip(*keys, results, sizes, rows, strict=True)
    ]
    groups.sort(key=lambda group: [(part is None, part) for part in group.key])
    return groups, every[0] - len(groups)


def _number(value: Any) -> float | None:
    return float(value) if value is not None and abs(value) <= sql.LARGEST_DOUBLE else None


def _whole(size: float) -> float:
    return int(size) if size == int(size) else size


def _extremes(groups: list[Group], hidden: int) -> Claim:
    """The highest against the lowest, among the groups that are not tiny."""
    valued = [group for group in groups if group.value is not None]
    if len(valued) < 2:
        raise AuditError("Fewer than two groups have a value, so there is nothing to compare.")
    total = sum(group.size for group in groups)
    large = [group for group in valued if group.size >= LEAST_SHARE * total]
    if len(large) < 2:
        least = statistics.median_low(group.size for group in valued)
        large = [group for group in valued if group.size >= least]
    ranked = sorted(large, key=lambda group: -float(f"{group.value:.13e}"))
    return Claim([ranked[0], ranked[-1]], len(large) + hidden)


def label_of(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return repr(value) if value in ("", "NULL") or value != value.strip() else value
    return str(Value(value).shown)


def _parse(claim: str, groups: list[Group]) -> list[Any]:
    """Signs with spaces around them are tried first, since a group may be called `>50K`."""
    readings = [
        [part.strip() for part in claim.split(sign)][:: -1 if "<" in sign else 1]
        for sign in (" > ", " < ", ">", "<")
        if sign in claim
    ]
    if readings:
        known = (names for names in readings if all(_matches(name, groups) for name in names))
        return next(known, readings[0])
    if not (trend := _TREND.fullmatch(claim.strip())):
        return []
    start, end = trend["start"], trend["end"]
    if start is None or (start.lower().startswith("last") and end.lower().startswith("this")):
        dated = [group for group in groups if group.is_period]
        if len(dated) < 2:
            raise AuditError(f"Cannot tell which periods {claim!r} is about. {_HOW}")
        start, end = dated[-2:]
    return [end, start] if trend["up"] else [start, end]


def _as_key(given: Any) -> tuple:
    return tuple(given) if isinstance(given, tuple | list) else (given,)


def _matches(given: Any, groups: list[Group]) -> list[Group]:
    """The groups that a name can mean, by the strictest reading that finds any."""
    key = _as_key(given)
    text = given if isinstance(given, str) else ", ".join(map(label_of, key))
    pieces = key if len(key) > 1 else re.sub(r"^\((.*)\)$", r"\1", text).split(",")
    loose = [str(piece).strip().strip("'\"") for piece in pieces]
    readings = (
        lambda group: group.label == text,
        lambda group: group.label == text.strip("'\""),
        lambda group: len(loose) == len(group.key) and all(map(_is_spelling, loose, group.key)),
    )
    return next(filter(None, (list(filter(test, groups)) for test in readings)), [])


def _is_spelling(text: str, value: Any) -> bool:
    """Case and padding aside; `2024` for the first day of 2024; and `1.50` for 1.5."""
    label = label_of(value)
    if hasattr(value, "year"):
        return label in (text, f"{text}-01", f"{text}-01-01") or text == str(value)
    if re.fullmatch(r"-?\d+\.\d+", text) and not isinstance(value, str):
        text = text.rstrip("0").rstrip(".")
    return text.casefold() in (label.casefold(), str(value).strip().casefold())


def _find(given: Any, groups: list[Group]) -> Group:
    found = _matches(given, groups)
    if len(found) == 1:
        return found[0]
    labels = {group.label: group for group in found or groups}
    return labels[find_name(str(given), labels, "group in the query's result called")]
