"""The sentences for one side of a claim against the next."""

import re
from typing import Any

from sqlaudit.report import words
from sqlaudit.results.findings import Findings

# A group such as "women" needs no introduction, unlike "Yes", "R" or 3.
_WORD = re.compile(r"(?!(yes|true|false|null|none)$)[^\W\d].{2,}", re.IGNORECASE)
_CODE = re.compile(r"[A-Z\d][A-Z\d.:-]*")


def apart(*values: float | None) -> list[str]:
    """Numbers with enough digits to tell them from each other."""
    distinct = len({value if value is None else f"{value:.9g}" for value in values})
    for digits in range(3, 10):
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


def _against(first: float, second: float) -> str:
    return " against ".join(apart(first, second))


def _either(parts: list[str]) -> str:
    return " or ".join(parts if len(parts) <= 3 else [*parts[:2], f"{len(parts) - 2} more"])


def interval(row: dict[str, Any]) -> str:
    return " to ".join(apart(row["low"], row["high"]))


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

    def rows(self, table: str) -> list[dict[str, Any]]:
        return [
            row for row in self.findings.records(table) if row["higher"] == self.found["higher"]
        ]

    def _adjustment(self, name: str) -> dict[str, Any]:
        return next(row for row in self.rows("adjustments") if row["attribute"] == name)

    def _compared(self, first: float, second: float) -> str:
        aggregate, higher, lower = self.aggregate, self.higher, self.lower
        if len(set(apart(first, second))) == 1:
            return f"{aggregate} is the same for {higher} and {lower} ({words.number(first)})"
        way = "higher" if first > second else "lower"
        return f"{aggregate} is {way} for {higher} than for {lower} ({_against(first, second)})"

    def _exceptions(self, name: str) -> list[dict[str, Any]]:
        return [row for row in self.rows("strata") if row["attribute"] == name and row["exception"]]

    def _where(self, name: str) -> str:
        return _either([row["description"] for row in self._exceptions(name)])

    @property
    def answer(self) -> str:
        found, shown = self.found, self._compared(*self.values)
        name = found["attribute"]
        match found["verdict"]:
            case "false" if self.summary["picked_from"]:
                return f"False: no group is higher than another; {shown}.{self._hidden_gap}"
            case "false":
                claim = f"{found['higher']} > {found['lower']}"
                text = f"False: the claim is {claim}, but in the query's own result {shown}."
                if found["gap"] < 0 and (names := found["attributes"].get("reversed")):
                    text += f" It is the other way round once {names[0]} is held fixed, though."
                return text + self._hidden_gap
            case "reversed" if found["partial"]:
                return f"Reversed: {shown}, but {self._lack}, it is the other way round."
            case "explained" if found["partial"]:
                return f"Explained: {shown}, but {self._lack}, no clear gap is left."
            case "reversed":
                return (
                    f"Reversed: {shown}, but it is the other way round once {name} is held fixed."
                )
            case "outliers":
                rows = words.counted(found["outliers"]["rows"], "extreme row")
                return f"Outliers: {shown}, but half or more of the gap comes from {rows}."
            case "noise" if self.hidden_by_outliers:
                rows = words.counted(found["outliers"]["rows"], "extreme row")
                return (
                    f"Noise: {shown}, which could be chance. But without {rows}, the gap is clear."
                )
            case "noise":
                return f"Noise: {shown}, but a gap of that size could well be chance."
            case "explained":
                return f"Explained: {shown}, but no clear gap is left once {name} is held fixed."
            case "depends":
                return (
                    f"Depends: {shown}, unless {name} is held fixed. "
                    "The data cannot tell whether it should be."
                )
            case "mixed":
                return f"Mixed: {shown} overall, but lower where {self._where(name)}."
        return f"Holds: {shown}.{self.reservation}"

    @property
    def _shared_part(self) -> str:
        partial = self.found["partial"]
        if partial["days"]:
            return "Over the same length of time"
        return f"On the values of {partial['attribute']} that both have"

    @property
    def _lack(self) -> str:
        name, days = self.found["partial"]["attribute"], self.found["partial"]["days"]
        lack = (
            f"covers {_against(days[1], days[0])} days" if days else f"lacks some values of {name}"
        )
        return f"{self.lower} {lack}. {self._shared_part}"

    @property
    def hidden_by_outliers(self) -> bool:
        outliers = self.found["outliers"]
        return bool(outliers and outliers["hide"] and self.found["verdict"] == "noise")

    @property
    def _hidden_gap(self) -> str:
        if self.values[0] != self.values[1] or abs(self.found["gap"]) < 1e-9:
            return ""
        gap = words.number(self.found["gap"])
        return f" The query's rounding, or its division of whole numbers, hides a gap of {gap}."

    @property
    def _per_row(self) -> str:
        first, second = self.found["per_row"]
        way = "about the same" if second - first < 0.02 * abs(second) else "lower"
        return f"per row it is {way} ({_against(first, second)})"

    @property
    def reservation(self) -> str:
        found = self.found
        if found["partial"]:
            return f" But {self._lack}, it is {_against(*found['partial']['shared'])}."
        if found["only_larger"]:
            return f" But {self.higher} is only larger in its number of rows: {self._per_row}."
        if names := found["attributes"].get("halves"):
            causes = [name for name in names if not self._adjustment(name)["restates"]]
            text = f" Holding {_either(causes or names)} fixed at least halves the gap"
            return f"{text}." if causes else f"{text}, but that may be part of the outcome."
        if "noise" in self.summary["not_run"]:
            return " Only that order was checked: for this aggregate, chance and mix were not."
        return ""

    @property
    def gap(self) -> str:
        found = self.found
        gap = f"The gap between {self.higher} and {self.lower} is {words.number(found['gap'])}"
        if found["low"] is None:
            too_few = "noise" in found["applies"]
            return f"{gap}, with one row a side.{self._weight_hint}" if too_few else f"{gap}."
        text = f"{gap}, with a 95% interval of {interval(found)}"
        if self.summary["picked_from"] > 2:
            text += " (widened, because the extremes of many groups differ by chance alone)"
        if name := found["paired_by"]:
            text += f" (comparing each {name} with itself, as both groups have the same ones)"
        if "noise" not in found["applies"]:
            return f"{text}, so it is more than chance."
        return f"{text}. That includes zero.{self._weight_hint}"

    @property
    def _weight_hint(self) -> str:
        if self.summary["weight"] or not self.summary["summed"]:
            return ""
        name = self.summary["summed"]
        return f" If each row stands for {name} cases, give {name} as the weight."

    def reason(self, verdict: str) -> str:
        found = self.found
        name, *others = found["attributes"][verdict]
        also = f" The same goes for {words.joined(others, 4)}." if others else ""
        if verdict == "mixed":
            against = self._exceptions(name)
            shares = [
                words.percent(sum(row[key] for row in against) / size, 0)
                for key, size in zip(("higher_size", "lower_size"), self.sizes, strict=True)
            ]
            return (
                f"The gap clearly goes the other way where {self._where(name)}. That is "
                f"{shares[0]} of the rows of {found['higher']} and {shares[1]} of {found['lower']}."
                + (f" There are exceptions by {words.joined(others, 4)} too." if others else "")
            )
        row = self._adjustment(name)
        left = f"{words.number(row['gap'])} (95% interval {interval(row)})"
        text = f"With {name} held fixed, the gap is {left}."
        if verdict == found["verdict"]:
            text = (
                f"The two groups have a different mix of {name}. That alone makes a gap of "
                f"{words.number(row['from_mix'])}; like for like, the gap is {left}."
            )
            text += " This is Simpson's paradox." * (verdict == "reversed")
        if verdict == "depends":
            text += (
                f" But {name} accounts for {words.percent(row['variance_share'], 0)} of the "
                "variation in the outcome, so it may be part of the outcome and not a cause of it."
            )
        return text + also

    @property
    def outliers(self) -> str:
        outliers = self.found["outliers"]
        gap = outliers["without"][0] - outliers["without"][1]
        return (
            f"Without {words.counted(outliers['rows'], 'row')} far from the median of "
            f"{words.number(outliers['median'])}, the gap is {words.number(gap)}."
        )

    @property
    def per_row(self) -> str:
        return (
            f"The total is higher for {self.higher} only because it has more rows "
            f"({_against(*self.sizes)}); {self._per_row}."
        )

    @property
    def better(self) -> str:
        """What `better_query` shows."""
        found, shown = self.found, self._compared(*self.values)
        name, verdict = found["attribute"], found["verdict"]
        if verdict == "mixed":
            return f"Overall, {shown}, but it is lower where {self._where(name)}."
        if name:
            row = self._adjustment(name)
            values = row["higher_value"], row["lower_value"]
            text = f"ith the same mix of {name}, {self._compared(*values)}"
            text += ", which is within chance." if row["low"] <= 0 <= row["high"] else "."
            return f"Overall, {shown}; w{text}" if verdict == "depends" else f"W{text}"
        if verdict in ("reversed", "explained"):
            chance = ", which is within chance" * (verdict == "explained")
            return f"{self._shared_part}, {self._compared(*found['partial']['shared'])}{chance}."
        if verdict == "outliers" or self.hidden_by_outliers:
            rows = words.counted(found["outliers"]["rows"], "extreme row")
            return f"Apart from {rows}, {self._compared(*found['outliers']['without'])}."
        if "noise" in found["applies"]:
            return (
                f"The data shows no clear difference in {self.aggregate} between {self.higher} "
                f"and {self.lower} ({_against(*self.values)})."
            )
        if found["only_larger"]:
            return f"In total, {shown}, but {self._per_row}."
        if found["low"] is None or verdict == "false":
            return f"In this data, {shown}."
        return f"In this data, {shown}, with a 95% interval for the gap of {interval(found)}."
