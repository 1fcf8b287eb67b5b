"""A critique in plain words: the verdict, why, the counterexamples and a better statement."""

import json
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Code, Heading, Item, Level, Paragraph, Section, Table
from sqlaudit.report.sections.checks import WORDING
from sqlaudit.report.sections.verdicts import Said, Wording, against, apart, interval
from sqlaudit.results.findings import Findings

_LEVELS = {
    "holds": Level.FINE,
    "mixed": Level.NOTE,
    "depends": Level.WARNING,
    "noise": Level.WARNING,
}
_CHECKS = {"mix": "a different mix", "chance": "chance", "outliers": "extreme rows"}
_NOTABLE_SHARE = 0.01
_FEW_ROWS = 30
_MOST_SLICES = 3


def describe(findings: Findings) -> Section:
    summary = findings.summary
    wording = Wording(findings, _with_checks(summary))
    said = _said(wording)
    title = [summary["aggregate"], "rows"]
    values = apart(*(side["value"] for side in summary["sides"]))
    rows = [
        [side["group"], value, words.number(side["size"])]
        for side, value in zip(summary["sides"], values, strict=True)
    ]
    blocks: list[Block] = [Table([", ".join(summary["keys"]), *title], rows)]
    blocks.insert(0, Code(summary["query"], page_only=True))
    if summary["picked_from"]:
        blocks.append(Paragraph(_how_picked(summary), quiet=True))
    if others := [name for name in summary["aggregates"] if name != summary["aggregate"]]:
        text = f"The query also has {words.joined(others)}; choose with aggregate= or --aggregate."
        blocks.append(Paragraph(text, quiet=True))
    blocks.append(Heading("Why"))
    for other in summary["comparisons"]:
        if other["higher"] != summary["higher"]:
            blocks.append(Paragraph(_answer(Wording(findings, _with_checks(other)))))
    blocks += [
        Paragraph(_gap(wording)),
        *(block for check in said.values() for block in check.reasons),
    ]
    blocks += _counterexamples(findings)
    blocks += [Heading("What to say" if summary["passed"] else "A better statement")]
    blocks += [Paragraph(said[wording.found["check"]].better)]
    blocks += [Code(summary["better_query"]), *_alternative(findings)]
    blocks.append(Paragraph(_score(summary), quiet=True))
    if skipped := [text for check, text in _CHECKS.items() if check in wording.found["not_run"]]:
        text = (
            f"Checks for {words.joined(skipped)} do not apply to this aggregate, and were not run."
        )
        blocks.append(Paragraph(text, quiet=True))
    answer = _answer(wording)
    if len(summary["sides"]) > 2:
        answer = f"{answer} That is the weakest step of the claim {summary['claim']}."
        if summary["verdict"] == "holds":
            answer = f"Holds: each step of {summary['claim']} stands, for {summary['aggregate']}."
            answer += _reservation(said)
    if summary["ignores_weight"]:
        answer += f" Note that the query counts each row once, whatever its {summary['weight']}."
    level = _LEVELS.get(summary["verdict"], Level.PROBLEM)
    return Section(
        f"Does {summary['claim']} hold for {summary['aggregate']}?", answer, level, blocks
    )


def _how_picked(summary: dict[str, Any]) -> str:
    picked = "This compares the higher group with the lower"
    if summary["picked_from"] > 2:
        picked = "These are the highest and lowest of the sizeable groups in the result"
    return f'{picked}. To test another claim, give it as claim="A > B" or --claim.'


def _with_checks(found: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept a comparison's verdicts, and not the checks that gave them."""
    if "checks" in found:
        return found
    named = {"false": "order", "outliers": "outliers", "noise": "chance", "mixed": "exceptions"}
    by = {
        v: named.get(v, "mix" if v in found["attributes"] else "partial") for v in found["applies"]
    }
    by.pop("holds", None)
    not_run = [named.get(v, "mix") for v in found.get("not_run", []) if v != "mixed"]
    outcomes = dict.fromkeys(["mix", "partial"][: 1 + bool(found["partial"])], "passed")
    outcomes |= dict.fromkeys(not_run, "not run") | {by[v]: v for v in reversed(by)}
    if found["outliers"] and found["outliers"]["hide"]:
        by["noise"], outcomes["outliers"] = "outliers", "noise"
    checks = [{"check": check, "outcome": outcome} for check, outcome in outcomes.items()]
    return found | {"check": by.get(found["verdict"]), "checks": checks, "not_run": not_run}


def _said(wording: Wording) -> dict[str | None, Said]:
    """By check, and under None what stands if no check objects."""
    checks = wording.found["checks"]
    said = {row["check"]: WORDING[row["check"]](wording, row["outcome"]) for row in checks}
    return said | {None: _as_it_stands(wording)}


def _as_it_stands(wording: Wording) -> Said:
    found, shown = wording.found, wording.shown
    if not found["only_larger"] or found["partial"]:
        within = (
            ""
            if found["low"] is None
            else f", with a 95% interval for the gap of {interval(found)}"
        )
        return Said(f"{shown}.", f"In this data, {shown}{within}.")
    first, second = found["per_row"]
    way = "about the same" if second - first < 0.02 * abs(second) else "lower"
    text = f"only larger in its number of rows: per row it is {way} ({against(first, second)})."
    text = f"{wording.higher} is {text}"
    reasons = [Paragraph(text)] if found["check"] else []
    return Said(f"{shown}.", f"In total, {shown}, but {text}", reasons, f"But {text}")


def _answer(wording: Wording) -> str:
    found, said = wording.found, _said(wording)
    text = f"{found['verdict'].capitalize()}: {said[found['check']].answer}"
    return text if found["check"] else text + _reservation(said)


def _reservation(said: dict[str | None, Said]) -> str:
    return "".join(f" {check.reservation}" for check in said.values() if check.reservation)


def _gap(wording: Wording) -> str:
    found, summary = wording.found, wording.summary
    text = f"The gap between {wording.higher} and {wording.lower} is {words.number(found['gap'])}"
    is_noise, hint = "noise" in found["applies"], ""
    if (name := summary["summed"]) and not summary["weight"]:
        hint = f" If each row stands for {name} cases, give {name} as the weight."
    if found["low"] is None:
        return f"{text}, with one row a side.{hint}" if is_noise else f"{text}."
    text += f", with a 95% interval of {interval(found)}"
    if summary["picked_from"] > 2:
        text += " (widened, because the extremes of many groups differ by chance alone)"
    if name := found["paired_by"]:
        text += f" (comparing each {name} with itself, as both groups have the same ones)"
    return (
        f"{text}. That includes zero.{hint}" if is_noise else f"{text}, so it is more than chance."
    )


def notes(summary: dict[str, Any]) -> list[str]:
    """How the query was read, for a fresh summary to keep with the notes on its files."""
    name, weight = summary["aggregate"], summary["weight"]
    found = [f"Passed over an aggregate: {reason}" for reason in summary["passed_over"]]
    if dropped := summary["dropped_values"]:
        found.append(f"Dropped {dropped:,} NaN or infinite values from {name}.")
    if summary["truncates"]:
        found.append(f"{name} divides whole numbers, so its fraction is cut off.")
    if summary["ignores_weight"]:
        found.append(
            f"{name} does not use {weight}, and is evaluated as written: the weight only sets "
            f"sizes and intervals. A weighted mean of x is sum(x * {weight}) / sum({weight})."
        )
    attributes = len(summary["filter_by"]) + len(summary["split_by"])
    if summary["depth"] < min(summary["max_depth"] or attributes, attributes):
        found.append(
            f"With {attributes} attributes, the score and counterexamples combine at most "
            f"{summary['depth']} at a time. Exclude some to go deeper; the verdict needs no more."
        )
    return found


def _slices(findings: Findings, name: str) -> list[dict[str, Any]]:
    """The largest that say something: not tiny, and not cut by the outcome under another name."""
    outcomes = {row["attribute"] for row in findings.records("adjustments") if row["restates"]}
    return [
        row
        for row in findings.records(name, 1000)
        if row["weight"] >= _NOTABLE_SHARE and not outcomes & set(json.loads(row["pattern"]))
    ]


def _slice(row: dict[str, Any], lead: str = "") -> Item:
    high, low = apart(row["higher_value"], row["lower_value"])
    size = f"{words.counted(row['size'], 'row')} ({words.percent(row['weight'])})"
    line = f"{row['higher']} {high}, {row['lower']} {low}; {size}"
    return Item(f"{lead}{row['description']}", [line], row["query"])


def _fails_widely(row: dict[str, Any], summary: dict[str, Any]) -> bool:
    """By a quarter of the gap, and by more than the gap's interval scaled to the slice's size."""
    against = (row["lower_value"] or 0) - (row["higher_value"] or 0)
    margin = 0 if summary["low"] is None else summary["gap"] - summary["low"]
    return against >= max(summary["gap"] / 4, margin / row["weight"] ** 0.5)


def _counterexamples(findings: Findings) -> list[Block]:
    summary = findings.summary
    if summary["verdict"] == "false" or summary["partial"] or not summary["filter_by"]:
        return []
    rows = _slices(findings, "counterexamples")
    if summary["verdict"] == "holds":
        rows = [row for row in rows if row["size"] >= _FEW_ROWS and _fails_widely(row, summary)]
    if not (rows := rows[:_MOST_SLICES]):
        return [Paragraph("No sizeable slice of the rows goes far the other way.")]
    blocks: list[Block] = [Heading("Largest counterexamples")]
    blocks += [_slice(row, f"{i}. ") for i, row in enumerate(rows, start=1)]
    if summary["verdict"] not in ("reversed", "mixed"):
        blocks.append(
            Paragraph(
                "Slices are not tested for chance, and among many some fail by luck.", quiet=True
            )
        )
    return blocks


def _alternative(findings: Findings) -> list[Block]:
    rows = [
        row
        for row in _slices(findings, "alternatives")
        if (row["higher_value"] or 0) > (row["lower_value"] or 0) and row["weight"] >= 0.05
    ]
    if findings.summary["verdict"] != "mixed" or not rows:
        return []
    return [_slice(rows[0], "The largest slice in which sub-groups agree with the claim: ")]


def _score(summary: dict[str, Any]) -> str:
    return (
        f"Score {summary['score']:.2f}: the weighted share of sub-group comparisons that agree "
        f"with the claim, over {words.counted(summary['refinements'], 'refinement')}."
    )
