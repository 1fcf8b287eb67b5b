"""The words that every check has for one side of a claim against another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import Block
from sqlaudit.results.findings import Findings

# A group such as "women" needs no introduction, unlike "Yes", "R" or 3.
_WORD = re.compile(r"(?!(yes|true|false|null|none)$)[^\W\d].{2,}", re.IGNORECASE)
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


def interval(row: dict[str, Any]) -> str:
    return " to ".join(apart(row["low"], row["high"]))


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


class Wording:
    """`found` is one of the summary's comparisons."""

    def __init__(self, findings: Findings, found: dict[str, Any]) -> None:
        self.findings, self.summary, self.found = findings, findings.summary, found
        self.aggregate = self.summary["aggregate"]
        sides = {side["group"]: side for side in self.summary["sides"]}
        pair = sides[found["higher"]], sides[found["lower"]]
        self.values = pair[0]["value"], pair[1]["value"]
        self.sizes = pair[0]["size"], pair[1]["size"]
        self.higher, self.lower = (_named(self.summary["keys"], side["key"]) for side in pair)
        if all(_WORD.fullmatch(side["group"]) for side in pair):
            self.higher, self.lower = found["higher"], found["lower"]
        self.shown = self.compared(*self.values)

    def rows(self, table: str) -> list[dict[str, Any]]:
        return [
            row for row in self.findings.records(table) if row["higher"] == self.found["higher"]
        ]

    def compared(self, first: float, second: float) -> str:
        aggregate, higher, lower = self.aggregate, self.higher, self.lower
        if len(set(apart(first, second))) == 1:
            return f"{aggregate} is the same for {higher} and {lower} ({words.number(first)})"
        way = "higher" if first > second else "lower"
        return f"{aggregate} is {way} for {higher} than for {lower} ({against(first, second)})"
