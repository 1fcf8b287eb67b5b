"""The classes in a model's actual and predicted values, however each side spells them."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import equals
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, listed
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.sources.source import Kind, Source, kind_of

_MOST_PAIRS = 5000
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Side:
    """A column or an expression of the user's."""

    text: str
    written: Expr
    exact: Expr
    """For comparing with a literal: text that no collation folds."""
    value: Expr
    """For grouping and arithmetic: a number or plain text."""
    kind: Kind
    is_float: bool

    @classmethod
    def of(cls, source: Source, text: str) -> "Side":
        written = source.expression(text)
        type_ = source.type_of(written)
        kind, value = kind_of(type_), written
        if kind == "other":
            raise AuditError(f"{text!r} must be text, a number or a boolean, not {type_}.")
        if kind == "boolean":
            value = sql.zero_or_one(written)
        elif kind in ("text", "date"):
            value = sql.fill(source.engine.traits.exact_text, x=sql.cast(written, "text"))
        exact = sql.fill(source.engine.traits.exact_text if kind == "text" else "$x", x=written)
        return cls(str(text), written, exact, value, kind, pa.types.is_floating(type_))

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number", "boolean")

    @property
    def is_known(self) -> Expr:
        if self.is_float:
            return sql.is_finite(self.written)
        return sql.fill("$x IS NOT NULL", x=self.written)

    def ever(self, source: Source, template: str) -> bool:
        """Whether any row's value `$x` meets a condition."""
        return source.has(sql.fill(template, x=self.value))

    def has_fractions(self, source: Source) -> bool:
        return self.kind == "number" and self.ever(source, "$x <> FLOOR($x)")


def label(value: Any) -> str:
    """What 1, 1.0 and true have in common."""
    if isinstance(value, int | float | Decimal) and value == int(value):
        return str(int(value))
    return str(value)


class Classes:
    """The commonest (actual, predicted) pairs. With no actual, the predictions alone."""

    def __init__(self, source: Source, actual: Side | None, predicted: Side) -> None:
        self.sides = actual or predicted, predicted
        tallies = Tallies([], source.weight)
        keys = [sql.column("a"), sql.column("p")]
        values = (
            sql.named(side.value, key.name) for side, key in zip(self.sides, keys, strict=True)
        )
        pairs = sql.select(
            [*(key.copy() for key in keys), *tallies.of_group(of_rows=True)],
            source.select(*values, *tallies.of_row()),
            group_by=keys,
        )
        pairs = pairs.order_by('"s0" DESC', '"a"', '"p"', dialect="duckdb").limit(_MOST_PAIRS)
        self._pairs = list(zip(*source.engine.fetch(pairs).to_pydict().values(), strict=True))
        self._mixed = self.sides[0].is_numeric != predicted.is_numeric
        self.spellings: list[dict[str, list]] = [{}, {}]
        """For each side, the values that stand for each class, commonest first."""
        for side, spelled in enumerate(self.spellings):
            for value in dict.fromkeys(pair[side] for pair in self._pairs):
                spelled.setdefault(self._label(value), []).append(value)
        self.sizes: Counter[str] = Counter()
        for actual_value, _, size in self._pairs:
            self.sizes[self._label(actual_value)] += size

    def _label(self, value: Any) -> str:
        text = label(value)
        return _WORDS.get(text.lower(), text) if self._mixed else text

    @property
    def names(self) -> list[str]:
        return sorted(self.spellings[0] | self.spellings[1])

    def held(self, side: int) -> str:
        """A side's values, for a message."""
        return listed(sorted(values[0] for values in self.spellings[side].values()), most=4)

    @property
    def agreement(self) -> float:
        agreeing = sum(size for a, p, size in self._pairs if self._label(a) == self._label(p))
        return agreeing / sum(self.sizes.values())

    def shown(self, name: str) -> Any:
        """A class as the actual values spell it."""
        side = 0 if name in self.spellings[0] else 1
        value = self.spellings[side].get(name, [name])[0]
        return bool(int(value)) if self.sides[side].kind == "boolean" else value

    def find(self, positive: Any) -> str:
        for name in (self._label(positive), _WORDS.get(str(positive).lower())):
            if name in self.names:
                return name
        raise AuditError(
            f"positive={positive!r} is not a class. They are {listed(map(self.shown, self.names))}."
        )

    def usual_positive(self) -> str | None:
        """1, true or yes, if there are at most two classes."""
        named = [name for name in self.names if _WORDS.get(name.lower(), name) == "1"]
        return (named[0] if named else None) if len(self.names) <= 2 else None

    def read_truth_as(self, positive: Any) -> None:
        """Lets a prediction of true or false stand for two named classes."""
        wanted, others = label(positive), set(self.spellings[0]) - {label(positive)}
        is_boolean = self.sides[1].kind == "boolean"
        truths = set(self.spellings[1]) <= {"0", "1"} and not set(self.spellings[0]) & {"0", "1"}
        named = set(self.spellings[0]) != {"0", "1"} and wanted in self.spellings[0]
        if (is_boolean or truths) and named and len(others) == 1:
            self.spellings[1] = {wanted: [1], others.pop(): [0]}

    def require_overlap(self) -> None:
        """Two classes coded -1/1 on one side and 0/1 on the other are not three classes."""
        actual, predicted = (set(side) for side in self.spellings)
        is_binary = len(actual) == len(predicted) == 2
        fits = actual == predicted if is_binary else bool(actual & predicted)
        if not fits and actual | predicted != {"0", "1"}:  # a model may be wrong on every row
            raise AuditError(
                f"actual holds {self.held(0)} but predicted holds {self.held(1)}. "
                "Make them match with a SQL expression; give positive for a true-or-false "
                "prediction, or probabilities as score."
            )

    def is_class(self, side: int, name: str) -> Expr:
        if name not in self.spellings[side]:
            return sql.fill("1 = 0")
        of, values = self.sides[side], self.spellings[side][name]
        if of.kind == "boolean":
            return of.written if values[0] else exp.not_(of.written)
        return exp.or_(*(equals(of.value if of.kind == "date" else of.exact, v) for v in values))

    def is_wrong(self) -> Expr:
        if len(self.names) <= 2:
            a, p = (self.is_class(side, self.names[-1]) for side in (0, 1))
            return sql.fill("$a <> $p", a=a, p=p)
        if not self._mixed:
            return sql.fill("$a <> $p", a=self.sides[0].value, p=self.sides[1].value)
        same = (sql.all_of([self.is_class(0, name), self.is_class(1, name)]) for name in self.names)
        return exp.not_(exp.or_(*same))
