"""The least and the greatest value of each column of numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import comparable
from sqlaudit.sources.source import Source

_MOST_SPANS_AHEAD = 100

_SPAN = "SELECT MIN($x), MAX($x)"
_FLOAT_SPAN = "SELECT MIN($x), MAX($x), SUM($x - $x)"  # NaN if any value is not finite
_FINITE_SPAN = """SELECT MIN(CASE WHEN $finite THEN $x END), MAX(CASE WHEN $finite THEN $x END),
COUNT($x) - COUNT($y), COUNT($y) - COUNT(CASE WHEN $finite THEN 1 END)"""


@dataclass(frozen=True)
class Span:
    """Of the finite values."""

    low: Any = None
    high: Any = None
    nans: int = 0
    infinities: int = 0


def spans(source: Source, names: Sequence[str]) -> dict[str, Span]:
    ends = _known(source)
    ends |= source.aggregate({name: _ends(source, name) for name in names if name not in ends})
    odd = [n for n in names if not all(math.isfinite(end or 0) for end in ends[n])]
    careful = source.aggregate({name: _finite_ends(source, name) for name in odd})
    return {name: Span(*(careful.get(name) or ends[name][:2])) for name in names}


def first_scan(source: Source, wanted: Mapping[str, Sequence[Expr]]) -> dict[str, list]:
    """Aggregates of some text columns. The scan also takes the spans, to save a later one."""
    numeric = [name for name in source.types if source.kind(name) in ("integer", "number")]
    ahead = numeric if len(numeric) <= _MOST_SPANS_AHEAD else []
    found = source.aggregate({**wanted, **{name: _ends(source, name) for name in ahead}})
    _known(source).update({name: found.pop(name) for name in ahead})
    return found


def _known(source: Source) -> dict[str, list]:
    return source.once("ends", dict)


def _ends(source: Source, name: str) -> list[Expr]:
    template = _FLOAT_SPAN if pa.types.is_floating(source.types[name]) else _SPAN
    return sql.fill(template, x=sql.column(name)).expressions


def _finite_ends(source: Source, name: str) -> list[Expr]:
    x = sql.column(name)
    parts = {"x": x, "finite": sql.is_finite(x), "y": comparable(source, name)}
    return sql.fill(_FINITE_SPAN, **parts).expressions
