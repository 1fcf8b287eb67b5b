"""A column made categorical, by one rule for all audits."""

import datetime
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.edges import range_edges
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profile import FEW_VALUES, Profile, text_key
from sqlaudit.sources.source import Source

DEFAULT_RANGES = 5

_MOST_BRANCHES = 100  # of a CASE that a warehouse runs through for every row


@dataclass(frozen=True)
class Value:
    """One value (None for NULL), a range from `low` to below `high`, or a pool of rare values."""

    exact: Any = None
    low: Any = None
    high: Any = None
    pooled: int = 0

    @property
    def is_range(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def shown(self) -> Any:
        """The value in JSON."""
        if self.pooled:
            return "(rare values)"
        if not self.is_range:
            return _shown(self.exact)
        low, high = _shown(self.low), _shown(self.high)
        if low is None or high is None:
            return f"< {high}" if low is None else f">= {low}"
        if isinstance(self.low, int) and isinstance(self.high, int):
            return f"{low} to {high - 1}"
        return f"{low} to < {high}"

    def describe(self, name: str) -> str:
        shown = self.shown
        if self.is_range:
            return f"{name} {shown}"
        if shown is None:
            return f"{name} is NULL"
        unclear = isinstance(shown, str) and (shown in ("", "NULL") or shown != shown.strip())
        return f"{name} = {shown!r}" if unclear else f"{name} = {shown}"


def _shown(value: Any) -> Any:
    if isinstance(value, datetime.date):
        return str(value).replace(" 00:00:00", "").removesuffix("+00:00")
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value)
        if value.is_integer() and abs(value) < 1e15:
            return int(value)
        if abs(value) < 1e38 and float(np.float32(value)) == value and len(repr(value)) > 14:
            return float(str(np.float32(value)))  # a REAL, without the digits that widening adds
    return value


@dataclass(frozen=True)
class Attribute:
    """A row's code is the position of its value. The key is what its engine groups it by."""

    name: str
    values: list[Value]
    expression: Expr
    key: Expr
    texts: list[str] | None = field(default=None, repr=False)
    """A text column's values that are not pooled."""
    key_is_text: bool = False
    """Whether the key is not yet the code."""
    commonest: list[int] = field(default_factory=list, repr=False, compare=False)
    """The codes of the `texts`, in the order in which a CASE soonest finds a row's."""

    @property
    def stays_text(self) -> bool:
        """Whether a warehouse does better to group by the text, and leave the coding to us."""
        return self.key_is_text and len(self.values) > _MOST_BRANCHES

    @property
    def bits(self) -> int:
        return (len(self.values) - 1).bit_length()

    @property
    def code_type(self) -> str:
        return "tinyint" if len(self.values) < 128 else "smallint"

    @property
    def identity(self) -> Hashable:
        """What two attributes share if they give every row the same code."""
        return self.key, tuple(self.values) if self.key_is_text else ()

    def code(self, key: Expr) -> Expr:
        """The code for a key, in DuckDB, in the narrowest type that holds it."""
        code = self._text_code(key, by_enum=True) if self.key_is_text else key
        return sql.cast(code, self.code_type)

    @property
    def portable_code(self) -> Expr:
        """The code in any engine, which is slow for many texts."""
        return self._text_code(self.key, by_enum=False) if self.key_is_text else self.key

    def choice(self, by_code: Mapping[int, int], otherwise: int) -> Expr:
        """The number that goes with a row's code. Texts are compared as they are, if possible."""
        if self.key_is_text and not any(self.values[code].pooled for code in by_code):
            subject, tests = None, [equals(self.key, self.values[code].exact) for code in by_code]
        else:
            subject, tests = self.portable_code.copy(), [*map(sql.literal, by_code)]
        numbers = map(sql.literal, by_code.values())
        ifs = [exp.If(this=test, true=x) for test, x in zip(tests, numbers, strict=True)]
        return exp.Case(this=subject, ifs=ifs, default=sql.literal(otherwise))

    def _text_code(self, key: Expr, by_enum: bool) -> Expr:
        texts = self.texts or []
        last = len(self.values) - 1
        other = sql.literal(last)  # the last value is NULL, or else the pool
        if self.values[-1] == Value() and last > len(texts):
            other = sql.fill("CASE WHEN $x IS NULL THEN $last ELSE $last - 1 END", x=key, last=last)
        if by_enum and texts:
            enum = exp.DataType(this=exp.DataType.Type.ENUM, expressions=[*map(sql.literal, texts)])
            found = exp.Anonymous(
                this="ENUM_CODE", expressions=[exp.TryCast(this=key.copy(), to=enum)]
            )
            return exp.Coalesce(this=found, expressions=[other])
        branches = [
            exp.If(this=sql.literal(texts[code]), true=sql.literal(code))
            for code in self.commonest or range(len(texts))
            if code != last
        ]
        return exp.Case(this=key.copy(), ifs=branches, default=other) if branches else other

    def condition(self, code: int) -> Expr:
        """A predicate that selects exactly the rows with this code."""
        value, x = self.values[code], self.expression
        if value.pooled:
            kept = [sql.literal(text) for text in self.texts or []]
            return sql.fill("NOT $x IN ($kept)" if kept else "$x IS NOT NULL", x=x, kept=kept)
        if not value.is_range:
            return equals(x, value.exact)
        ends = [(exp.GTE, value.low), (exp.LT, value.high)]
        return sql.all_of(
            compare(this=sql.operand(x.copy()), expression=sql.literal(end))
            for compare, end in ends
            if end is not None
        )


def equals(expression: Expr, value: Any) -> Expr:
    """Equality, under which None matches NULL."""
    x = sql.operand(expression.copy())
    if value is None:
        return exp.Is(this=x, expression=exp.Null())
    return exp.EQ(this=x, expression=sql.literal(value))


def cut(
    source: Source,
    profile: Profile,
    bins: int | Sequence[Any] | None = None,
    most_values: int | None = None,
    min_size: float = 0,
) -> Attribute:
    """The attribute for a column. `bins` is a number of ranges, or their edges.

    Text values past the `most_values` commonest, or smaller than `min_size`, are pooled.
    """
    if profile.kind == "text":
        return _text(source, profile, most_values, min_size)
    if profile.kind == "boolean":
        branches = [
            exp.If(this=equals(profile.expression, flag), true=sql.literal(code))
            for code, flag in enumerate(profile.lows)
        ]
        values = _with_null([Value(flag) for flag in profile.lows], profile)
        last = sql.literal(len(values) - 1)
        key = exp.Case(ifs=branches, default=last) if branches else last
        return Attribute(profile.name, values, profile.expression, key)
    if isinstance(bins, Sequence):
        edges = sorted(set(bins))
        return _ranged(profile, edges, _ranges(edges))
    if is_discrete(profile) and (bins is None or bins >= len(profile.lows)):
        return _ranged(profile, profile.lows[1:], [Value(value) for value in profile.lows])
    edges = range_edges(profile, bins or DEFAULT_RANGES) or profile.lows[-1:]
    return _ranged(profile, edges, [_tightened(value, profile) for value in _ranges(edges)])


def is_discrete(profile: Profile) -> bool:
    return profile.is_exact and len(profile.lows) <= FEW_VALUES


def _text(source: Source, profile: Profile, most: int | None, min_size: float) -> Attribute:
    order = np.argsort(-profile.sizes, kind="stable")
    if most is not None and len(order) > most:
        order = order[: most - 1]
    kept = np.sort(order[profile.sizes[order] >= min_size])
    texts = [profile.lows[i] for i in kept]
    values = [Value(text) for text in texts]
    if pooled := len(profile.lows) - len(texts) + math.ceil(profile.unlisted):
        values.append(Value(pooled=pooled))
    values = _with_null(values, profile)
    if profile.name not in source.dictionaries:
        key = text_key(source, profile.name)
        commonest = np.argsort(-profile.sizes[kept], kind="stable").tolist()
        return Attribute(profile.name, values, profile.expression, key, texts, True, commonest)
    hidden, dictionary = source.dictionaries[profile.name]
    codes = {text: code for code, text in enumerate(texts)}
    listing = [*(codes.get(text, len(texts)) for text in dictionary), len(values) - 1]
    key = exp.Coalesce(this=sql.column(hidden), expressions=[sql.literal(len(dictionary))])
    if texts != dictionary:
        recoded = "LIST_EXTRACT(CAST($codes AS SMALLINT[]), $position + 1)"
        key = sql.fill(recoded, codes=str(listing), position=key)
    return Attribute(profile.name, values, profile.expression, key, texts)


def _ranges(edges: list[Any]) -> list[Value]:
    ends = zip([None, *edges], [*edges, None], strict=True)
    return [Value(low=low, high=high) for low, high in ends]


def _tightened(value: Value, profile: Profile) -> Value:
    """A range that holds one value is shown as that value."""
    inside = {
        end
        for low, high in zip(profile.lows, profile.highs, strict=True)
        if (value.low is None or high >= value.low) and (value.high is None or low < value.high)
        for end in (low, high)
    }
    return Value(inside.pop()) if len(inside) == 1 else value


def _ranged(profile: Profile, edges: list[Any], values: list[Value]) -> Attribute:
    x = profile.expression

    def search(first: int, last: int) -> Expr:
        if first >= last:
            return sql.literal(first)
        middle = (first + last) // 2
        below = exp.LT(this=sql.operand(x.copy()), expression=sql.literal(edges[middle]))
        branch = exp.If(this=below, true=search(first, middle))
        return exp.Case(ifs=[branch], default=search(middle + 1, last))

    key = search(0, len(edges))
    if profile.null[0] and values:
        key = exp.Case(
            ifs=[exp.If(this=equals(x, None), true=sql.literal(len(values)))], default=key
        )
    return Attribute(profile.name, _with_null(values, profile), x, key)


def _with_null(values: list[Value], profile: Profile) -> list[Value]:
    return [*values, Value()] if profile.null[0] else values


def as_type(value: Any, type_: pa.DataType) -> Any:
    """A value that a user typed, as a value of a column's type; ValueError if it is none."""
    types = pa.types
    if types.is_boolean(type_):
        words = {"true": True, "1": True, "false": False, "0": False}
        if str(value).lower() not in words:
            raise ValueError(value)
        return words[str(value).lower()]
    if types.is_timestamp(type_) or types.is_date(type_):
        is_moment = isinstance(value, datetime.datetime)  # pandas' kind has nanoseconds too
        moment = value if is_moment else datetime.datetime.fromisoformat(str(value))
        if types.is_date(type_):
            if moment.time() != datetime.time():
                raise ValueError(value)
            return moment.date()
        return moment.replace(tzinfo=datetime.UTC) if type_.tz and not moment.tzinfo else moment
    if types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_):
        number = float(value)
        if not math.isfinite(number):
            return None if math.isnan(number) else number
        if types.is_floating(type_):
            return pa.scalar(number, type_).as_py()
        exact = Decimal(str(int(value) if isinstance(value, bool) else value))
        whole = exact == exact.to_integral_value() and not getattr(type_, "scale", 0)
        return int(exact) if whole else exact
    return str(value)
