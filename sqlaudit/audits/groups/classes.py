"""The classes in a model's actual and predicted values, however each side spells them."""

from collections import Counter
from decimal import Decimal
from typing import Any

from sqlglot import exp

from sqlaudit.audits.groups.survey import Survey
from sqlaudit.counting.attributes import equals
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, listed

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_CLEAR_LEAN = 0.25


def label(value: Any) -> str:
    """What 1, 1.0 and true have in common."""
    if isinstance(value, int | float | Decimal) and value == int(value):
        return str(int(value))
    return str(value)


class Classes:
    """With no actual value, the predictions stand on both sides."""

    def __init__(self, survey: Survey) -> None:
        roles = "actual" if "actual" in survey.sides else "predicted", "predicted"
        self.sides, self._cells = [survey.sides[role] for role in roles], survey.cells
        self._pairs = [(cell[roles[0]], cell["predicted"], cell["size"]) for cell in survey.cells]
        self._mixed = self.sides[0].is_numeric != self.sides[1].is_numeric
        self.spellings: list[dict[str, list]] = [{}, {}]
        """For each side, the values that stand for each class, commonest first."""
        for side, spelled in enumerate(self.spellings):
            for value in dict.fromkeys(pair[side] for pair in self._pairs):
                spelled.setdefault(self._label(value), []).append(value)

    @property
    def confusion(self) -> Counter[tuple[str, str]]:
        """The size of each (actual, predicted) pair of classes."""
        a, p = ({v: name for name in side for v in side[name]} for side in self.spellings)
        sizes: Counter[tuple[str, str]] = Counter()
        for actual, predicted, size in self._pairs:
            sizes[a[actual], p[predicted]] += size
        return sizes

    @property
    def sizes(self) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for (actual, _), size in self.confusion.items():
            sizes[actual] += size
        return sizes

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
        confusion = self.confusion
        return sum(size for (a, p), size in confusion.items() if a == p) / confusion.total()

    def swapped(self) -> dict[Any, Any]:
        """What predicted classes seem to stand for, if they are clearly mixed up."""
        confusion, sizes = self.confusion, self.sizes
        by_recall = sorted(confusion, key=lambda pair: confusion[pair] / sizes[pair[0]])
        meant = {p: a for a, p in by_recall}
        moved = {p: a for p, a in meant.items() if p != a}
        now = sum(confusion[p, p] for p in moved)
        then = sum(confusion[a, p] for p, a in moved.items())
        clear = then > 2 * now and then - now > 4 * (then + now) ** 0.5
        is_swap = clear and set(moved) == set(moved.values())
        return {self.shown(p): self.shown(moved[p]) for p in sorted(moved)} if is_swap else {}

    def scored(self) -> str | None:
        """Of two classes, the one that is predicted where the score is high."""
        means = []
        for name in self.names:
            cells = [c for c in self._cells if c["predicted"] in self.spellings[1].get(name, ())]
            # A model that always predicts one class puts that one's probability above a half.
            rows = sum(cell["rows"] for cell in cells)
            means.append(sum(cell["sum score"] for cell in cells) / rows if rows else 0.5)
        clear = len(means) == 2 and abs(means[0] - means[1]) >= _CLEAR_LEAN
        return self.names[means[1] > means[0]] if clear else None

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

    def pair(self, names: list[str]) -> Expr:
        """The position of a wrong row's classes in the product of `names`, and otherwise NULL."""
        a, p = (
            exp.Case(
                ifs=[
                    exp.If(this=self.is_class(side, name), true=sql.literal(place))
                    for place, name in enumerate(names)
                ]
            )
            for side in (0, 1)
        )
        numbered = "CASE WHEN $wrong THEN $a * $n + $p END"
        return sql.fill(numbered, wrong=self.is_wrong(), a=a, p=p, n=len(names))

    def is_wrong(self) -> Expr:
        if len(self.names) <= 2:
            a, p = (self.is_class(side, self.names[-1]) for side in (0, 1))
            return sql.fill("$a <> $p", a=a, p=p)
        if not self._mixed:
            return sql.fill("$a <> $p", a=self.sides[0].value, p=self.sides[1].value)
        same = (sql.all_of([self.is_class(0, name), self.is_class(1, name)]) for name in self.names)
        return exp.not_(exp.or_(*same))
