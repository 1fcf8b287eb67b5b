"""The words that every check has for one side of a claim against another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from sqlaudit.report import words
from sqlaudit.report.blocks import Block
from sqlaudit.results.findings import Findings

TRENDS = ("rising", "falling")
_T = TypeVar("_T")

# A group such as "women" needs no introduction, unlike "Yes", "R" or 3.
_WORD = re.compile(r"(?!(yes|true|false|null|none)$)[^\W\d].{2,}", re.IGNORECASE)
_YEAR = re.compile(r"\d{4}")
_CODE = re.compile(r"[A-Z\d][A-Z\d.:-]*")


def apart(*values: float | None) -> list[str]:
    """Numbers with enough digits to tell them from each other."""
    distinct = len({value if value is None else f"{value:.14g}" for value in values})
    for digits in range(3, 15):
        shown = [words.number(value, digits) for value in values]
        if (
            len({text.rstrip("0").rstrip(".") if "." in text else text for text in shown})
            >= distinct
        ):
            break
    return shown


def _named(keys: list[str], values: list[str]) -> str:
    parts = zip(keys, values, strict=True)
    return ", ".join(
        f"{key} {value}" if key.isidentifier() and _CODE.fullmatch(value) else f"{key} = {value}"
        for key, value in parts
    )


def against(first: float, second: float) -> str:
    return " against ".join(apart(first, second))


def moved(start: float, end: float) -> str:
    return "rose" if end > start else "fell"


def page_only(blocks: list[Block], unless: bool = False) -> list[Block]:
    """The page has room for what only repeats the answer."""
    return blocks if unless else [replace(block, page_only=True) for block in blocks]


@dataclass(frozen=True)
class Said:
    """What a check says of its finding."""

    answer: str = ""
    """Follows the verdict's name, if this check gives the verdict."""
    better: str = ""
    """What its query shows."""
    reasons: Sequence[Block] = ()
    reservation: str = ""
    """Follows the answer of a claim that holds."""
    aside: str = ""
    """Follows the answer, whatever the verdict."""


class Wording:
    """`found` is one of the summary's comparisons."""

    def __init__(self, findings: Findings, found: dict[str, Any]) -> None:
        self.findings, self.summary, self.found = findings, findings.summary, found
        self.aggregate = self.summary["aggregate"]
        if unit := self.summary.get("measured_in"):
            self.aggregate += f" (in {unit})"
        self.is_change = bool(found.get("later"))
        """Whether the sides follow each other in time."""
        if "higher" not in found:  # the query has nothing to compare
            return
        sides = {side["group"]: side for side in self.summary["sides"]}
        pair = sides[found["higher"]], sides[found["lower"]]
        self.values = pair[0]["value"], pair[1]["value"]
        self.sizes = pair[0]["size"], pair[1]["size"]
        self.higher, self.lower = (_named(self.summary["keys"], side["key"]) for side in pair)
        if all(
            _WORD.fullmatch(s["group"]) or (self.is_change and _YEAR.match(s["group"]))
            for s in pair
        ):
            self.higher, self.lower = found["higher"], found["lower"]
        self.shown = self.compared(*self.values)

    @property
    def row_noun(self) -> str:
        """What the rows are, if their table is named for them."""
        name = self.summary["table"].split(".")[0].lower()
        is_plural = re.fullmatch(r"[a-z_]{2,}[^sui_]s", name) and not self.summary["weight"]
        return name.replace("_", " ") if is_plural else "rows"

    def in_time(self, higher: _T, lower: _T) -> tuple[_T, _T]:
        """Something of each side: the earlier one's first, or else the lower one's."""
        return (
            (higher, lower) if self.found.get("later") == self.found["lower"] else (lower, higher)
        )

    def rows(self, table: str) -> list[dict[str, Any]]:
        pair = self.found["higher"], self.found["lower"]
        return [r for r in self.findings.records(table) if (r["higher"], r["lower"]) == pair]

    def figures(self, *values: float | None) -> list[str]:
        """Values of the aggregate, told apart. A share is a percentage."""
        if not self.summary.get("is_share"):
            return apart(*values)
        plain = [words.percent(value) for value in values]
        if len(set(plain)) == len(set(values)) and all(not v or v >= 0.01 for v in values):
            return plain
        shown = apart(*(value and 100 * value for value in values))
        return [
            text if value is None else f"{text}%" for text, value in zip(shown, values, strict=True)
        ]

    def against(self, first: float, second: float) -> str:
        return " against ".join(self.figures(first, second))

    def gaps(self, *ends: float) -> str:
        """A difference in the aggregate, or an interval for one. That of a share is in points."""
        if not self.summary.get("is_share"):
            return " to ".join(apart(*ends))
        return " to ".join(apart(*(100 * end for end in ends))) + " points"

    def interval(self, row: dict[str, Any]) -> str:
        return self.gaps(row["low"], row["high"])

    def compared(self, first: float, second: float) -> str:
        aggregate, higher, lower = self.aggregate, self.higher, self.lower
        if len(set(apart(first, second))) == 1:
            return f"{aggregate} is the same for {higher} and {lower} ({self.figures(first)[0]})"
        if self.is_change:
            (start, end), names = self.in_time(first, second), self.in_time(higher, lower)
            was, now = self.figures(start, end)
            return f"{aggregate} {moved(start, end)} from {was} ({names[0]}) to {now} ({names[1]})"
        way = "higher" if first > second else "lower"
        return f"{aggregate} is {way} for {higher} than for {lower} ({self.against(first, second)})"
