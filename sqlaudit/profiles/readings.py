"""Columns read as what they hold: numbers and dates that are stored as text, and durations."""

from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.dictionaries import with_dictionaries
from sqlaudit.profiles.profile import FEW_VALUES, text_key
from sqlaudit.profiles.roles import ISO_TIME, is_named_id
from sqlaudit.profiles.spans import first_scan
from sqlaudit.sources.source import Source, kind_of

_MOST_STRAYS = 0.1
_STRAYS_AMONG_FEW = 0.02  # beside 1, 2, 3 and 4, a commoner word such as "5+" is a value too

_WORDS = "COUNT(CASE WHEN $x >= ':' THEN 1 END)"  # digits and signs sort before the colon
_NUMBERS = """SELECT COUNT($x), COUNT($n),
  COUNT(DISTINCT $n), COUNT(CASE WHEN $n = FLOOR($n) AND ABS($n) < 1e15 THEN 1 END),
  COUNT(CASE WHEN $x LIKE '0_%' AND NOT $x LIKE '0.%' AND $n > 0
    OR $n >= 1e15 AND NOT $x LIKE '%.%' THEN 1 END)"""
_TIMES = """SELECT COUNT(CASE WHEN REGEXP_MATCHES($x, $iso) THEN TRY_CAST($x AS TIMESTAMP) END),
  COUNT(CASE WHEN REGEXP_MATCHES($x, '^.{10}[ T]\\d') THEN 1 END),
  COUNT(CASE WHEN REGEXP_MATCHES($x, ':\\d\\d.*[Z+-]') THEN 1 END)"""


@dataclass(frozen=True)
class _Reading:
    expression: Expr
    type: pa.DataType
    strays: int = 0


@dataclass(frozen=True)
class _Texts:
    """How many of a column's texts are of each sort."""

    present: int
    numbers: int
    distinct_numbers: int
    whole: int
    codes: int
    """Digits that a number would not keep: a leading zero, or too many."""
    dates: int = 0
    timed: int = 0
    zoned: int = 0


def interpret(source: Source) -> Source:
    """The source with each such column converted. A stray word becomes NULL."""
    found = source.once("readings", lambda: _durations(source) | _texts(source))
    found = {name: how for name, how in found.items() if name not in source.readings}
    if not found:
        return source
    return replace(
        source.converting({name: (how.expression, how.type) for name, how in found.items()}),
        strays={name: how.strays for name, how in found.items() if how.strays},
    )


def summarise_readings(source: Source) -> dict[str, dict]:
    """For each converted column, what it is read as, and how many of its cells are strays."""
    kinds = {"integer": "numbers", "number": "numbers", "date": "dates"}
    return {
        name: {
            "as": kinds[source.kind(name)] if kind_of(stored) == "text" else "seconds",
            "strays": source.strays.get(name, 0),
        }
        for name, stored in source.stored_types.items()
        if name in source.types and kind_of(stored) != source.kind(name)
    }


def _durations(source: Source) -> dict[str, _Reading]:
    seconds = source.engine.traits.seconds
    return {
        name: _Reading(sql.fill(seconds, x=sql.column(name)), pa.float64())
        for name, type_ in source.types.items()
        if pa.types.is_duration(type_) or pa.types.is_interval(type_)
    }


def _texts(source: Source) -> dict[str, _Reading]:
    names = [
        name
        for name, type_ in source.types.items()
        if type_ in (pa.string(), pa.large_string()) and name not in source.declared
    ]
    words = _count_words(source, names)
    names = [name for name in names if words[name][0] <= _MOST_STRAYS * source.rows]
    # Digits alone stay as they are, and a frame's dictionary shows them without a scan.
    known = with_dictionaries(source, names).dictionaries
    names = [n for n in names if n not in known or not all(map(str.isdecimal, known[n][1]))]
    counted = source.aggregate({name: _questions(source, name) for name in names})
    readings = {name: _reading(source, name, _Texts(*counted[name])) for name in names}
    return {name: reading for name, reading in readings.items() if reading}


def _count_words(source: Source, names: list[str]) -> dict[str, list]:
    """Most columns show more words than could be strays, and do so within their first rows."""
    words = {name: [sql.fill(_WORDS, x=text_key(source, name))] for name in names}
    if source.engine is not source.local:
        return first_scan(source, words)
    if names:
        head = source.select(*map(sql.column, names)).limit(int(1.5 * _MOST_STRAYS * source.rows))
        source = Source(source.engine, source.local, head.subquery("t"), source.name, source.types)
    return source.aggregate(words)


def _number(source: Source, name: str) -> Expr:
    return sql.fill(source.engine.traits.try_number, x=sql.column(name))


def _questions(source: Source, name: str) -> list[Expr]:
    parts = {"x": text_key(source, name), "n": _number(source, name), "iso": ISO_TIME}
    asked = [_NUMBERS, _TIMES] if source.engine is source.local else [_NUMBERS]
    return list(chain.from_iterable(sql.fill(some, **parts).expressions for some in asked))


def _reading(source: Source, name: str, texts: _Texts) -> _Reading | None:
    read = max(texts.numbers, texts.dates)
    strays = texts.present - read
    varied = texts.dates or texts.distinct_numbers > FEW_VALUES
    if not read or strays > (_MOST_STRAYS if varied else _STRAYS_AMONG_FEW) * texts.present:
        return None
    if texts.dates:
        kind, type_ = _time_type(texts)
        dates = exp.TryCast(this=sql.column(name), to=exp.DataType.build(kind))
        return _Reading(dates, type_, strays)
    # Digits alone are text only because someone wants them so.
    if not strays or texts.codes or is_named_id(name):
        return None
    if texts.whole == texts.numbers:
        return _Reading(sql.cast(_number(source, name), "bigint"), pa.int64(), strays)
    return _Reading(_number(source, name), pa.float64(), strays)


def _time_type(texts: _Texts) -> tuple[str, pa.DataType]:
    if texts.zoned:
        return "timestamptz", pa.timestamp("us", "UTC")
    return ("timestamp", pa.timestamp("us")) if texts.timed else ("date", pa.date32())
