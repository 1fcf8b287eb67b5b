"""A critique in plain words: the verdict, why, the counterexamples and a better statement."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import (
    SMALL_GROUP,
    Block,
    Code,
    Heading,
    Level,
    Paragraph,
    Section,
    Table,
)
from sqlaudit.report.sections import miscounts, series, slices
from sqlaudit.report.sections.checks import WORDING
from sqlaudit.report.sections.verdicts import (
    TRENDS,
    Said,
    Wording,
    against,
    apart,
    moved,
    page_only,
)
from sqlaudit.results.findings import Findings

_LEVELS = {
    "holds": Level.FINE,
    "sound": Level.FINE,
    "mixed": Level.NOTE,
    "local": Level.WARNING,
    "unchecked": Level.WARNING,
    "depends": Level.WARNING,
    "noise": Level.WARNING,
}
_CHECKS = {"mix": "a different mix", "chance": "chance", "outliers": "extreme rows"}
_THING = re.compile(r"^[a-z]{1,2}_|_?(?i:id|key|sk|no|code|name)$")
_MOST_SIDES = 10
_CONTRADICTED = ("reversed", "mixed")
_RESTATED = ("reversed", "outliers", "explained", "depends", "local")
_EXTREMES = ("highest", "lowest")


def describe(findings: Findings) -> Section:
    summary = findings.summary
    wording = Wording(findings, _with_checks(summary))
    said, level = _said(wording), _LEVELS.get(summary["verdict"], Level.PROBLEM)
    sizes = [summary.get("smallest", side["size"]) for side in summary["sides"] if summary["keys"]]
    sizes += miscounts.named_sizes(summary) if summary["keys"] else []
    if summary.get("withheld") and any(size < SMALL_GROUP for size in sizes):
        hidden = f"A group of under {SMALL_GROUP} rows is not named here."
        return Section(summary["aggregate"], f"{summary['verdict'].capitalize()}. {hidden}", level)
    blocks: list[Block] = [Code(summary["query"], page_only=True), *_result(wording)]
    deciding_first = sorted(said, key=lambda check: check != wording.found["check"])
    if is_miscounted := summary["verdict"] == "miscounted":  # the other checks judged wrong figures
        deciding_first = [check for check in deciding_first if check in miscounts.WORDING]
    reasons = [block for check in deciding_first for block in said[check].reasons]
    better: list[Block] = [
        Paragraph(said[wording.found["check"]].better),
        Code(summary["better_query"]),
    ]
    if summary["claim"] is None or is_miscounted:
        blocks += [Heading("Why"), *reasons] if reasons else []
        blocks += [] if summary["passed"] else [Heading("A better statement"), *better]
        return Section(f"Is {summary['aggregate']} counted right?", _answer(wording), level, blocks)

    blocks += [Heading("Why"), *_other_links(wording)]
    if summary.get("kind") not in TRENDS:
        blocks.append(Paragraph(_gap(wording)))
    better.insert(0, Heading("What to say" if summary["passed"] else "A better statement"))
    blocks += [*series.context(wording), *reasons]
    blocks += page_only(slices.counterexamples(wording), unless=summary["verdict"] in _CONTRADICTED)
    blocks += page_only(better, unless=summary["verdict"] in _RESTATED)
    blocks += [*slices.alternative(wording), Paragraph(_score(summary), quiet=True, page_only=True)]
    if skipped := [text for check, text in _CHECKS.items() if check in wording.found["not_run"]]:
        text = (
            f"Checks for {words.joined(skipped)} do not apply to this aggregate, and were not run."
        )
        blocks.append(Paragraph(text, quiet=True))
    answer = _over_links(wording, said) if len(summary["comparisons"]) > 1 else _answer(wording)
    if summary["ignores_weight"]:
        answer += f" Note that the query counts each row once, whatever its {summary['weight']}."
    return Section(_title(wording), answer, level, blocks)


def _title(wording: Wording) -> str:
    summary, name = wording.summary, wording.aggregate
    if summary.get("kind") in TRENDS:
        return f"Is {name} {summary['claim']}?"
    if summary.get("kind") in _EXTREMES:
        return f"Does it hold that {summary['claim']} in {name}?"
    if wording.is_change and len(summary["comparisons"]) == 1:
        start, end = wording.in_time(wording.higher, wording.lower)
        return f"Did {name} {wording.in_time('rise', 'fall')[1]} from {start} to {end}?"
    return f"Does {summary['claim']} hold for {name}?"


def _result(wording: Wording) -> list[Block]:
    """The groups that are compared, and how to choose others."""
    summary, sides = wording.summary, wording.summary["sides"][:_MOST_SIDES]
    if wording.is_change and len(sides) == 2:
        sides.sort(key=lambda side: side["group"] == wording.found["later"])
    values = wording.figures(*(side["value"] for side in sides))
    rows = [[s["group"], v, words.number(s["size"])] for s, v in zip(sides, values, strict=True)]
    first = 0 if summary["keys"] else 1
    columns = [", ".join(summary["keys"]), summary["aggregate"], "rows"]
    hints = []
    if summary.get("picked_from"):
        picked = "This compares the higher group with the lower"
        if summary.get("kind") == "latest":
            picked = "This compares the last whole period with the one before"
            picked += ", where the change is clearest" * (summary["picked_from"] > 2)
        elif summary["picked_from"] > 2:
            picked = "These are the highest and lowest of the sizeable groups in the result"
        hints.append(f'{picked}. To test another claim, give it as claim="A > B" or --claim.')
    if others := [name for name in summary["aggregates"] if name != summary["aggregate"]]:
        hints.append(
            f"The query also has {words.joined(others)}; choose with aggregate= or --aggregate."
        )
    table = Table(columns[first:], [row[first:] for row in rows])
    return [table, *(Paragraph(hint, quiet=True) for hint in hints)]


def _other_links(wording: Wording) -> list[Block]:
    """Every other step of a chain; of a group's many rivals, only those that it does not beat."""
    summary = wording.summary
    others = [
        other
        for other in summary["comparisons"]
        if (other["higher"], other["lower"]) != (summary["higher"], summary["lower"])
        and (other["verdict"] != "holds" or summary.get("kind") not in _EXTREMES)
    ]
    answers = (_answer(Wording(wording.findings, _with_checks(other))) for other in others)
    return [*map(Paragraph, islice(answers, _MOST_SIDES))]


def _over_links(wording: Wording, said: dict[str | None, Said]) -> str:
    summary, links = wording.summary, wording.summary["comparisons"]
    claim, holds = summary["claim"], summary["verdict"] == "holds"
    if summary.get("kind") not in _EXTREMES:
        if holds:
            return (
                f"Holds: each step of {claim} stands, for {wording.aggregate}.{_reservation(said)}"
            )
        return f"{_answer(wording)} That is the weakest step of the claim {claim}."
    rivals = "both others" if len(links) == 2 else f"all {len(links)} others"
    if len(links) + 1 < summary["groups"]:
        rivals = f"the {len(links)} closest others"
    if holds:
        return (
            f"Holds: {claim}, clear of {rivals}. At the closest, {wording.shown}."
            + _reservation(said)
        )
    end = "lower" if summary["kind"] == "highest" else "higher"
    unclear = [link[end] for link in links if "noise" in link["applies"] and link["gap"] > 0]
    also = f" It cannot be told from {words.joined(unclear, 5, 'or')}." if unclear else ""
    name = links[0]["higher" if end == "lower" else "lower"]
    return _answer(wording) + also.replace("It", name, 1)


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
    stands = replace(said["trend"], reservation="") if "trend" in said else _as_it_stands(wording)
    return said | {None: stands}


def _as_it_stands(wording: Wording) -> Said:
    if wording.summary["claim"] is None:
        return Said(f"no fault was found in how {wording.aggregate} is counted.")
    found, shown = wording.found, wording.shown
    if not found["only_larger"] or found["partial"]:
        within = (
            ""
            if found["low"] is None
            else f", with a 95% interval for the gap of {wording.interval(found)}"
        )
        return Said(f"{shown}.", f"In this data, {shown}{within}.")
    first, second = found["per_row"]
    way = "about the same" if second - first < 0.02 * abs(second) else "lower"
    text = f"only larger in its number of rows: per row it is {way} ({against(first, second)})."
    text = f"{wording.higher} is {text}"
    if wording.is_change:
        text = "only the number of {} {}: per row it went from {} to {}.".format(
            wording.row_noun,
            moved(*wording.in_time(*wording.sizes)),
            *apart(*wording.in_time(first, second)),
        )
    reasons = [Paragraph(text)] if found["check"] else []
    return Said(f"{shown}.", f"In total, {shown}, but {text}", reasons, f"But {text}")


def _answer(wording: Wording) -> str:
    found, said = wording.found, _said(wording)
    text = f"{found['verdict'].capitalize()}: {said[found['check']].answer}"
    asides = "".join(f" {check.aside}" for check in said.values() if check.aside)
    return text + asides + ("" if found["check"] else _reservation(said))


def _reservation(said: dict[str | None, Said]) -> str:
    return "".join(f" {check.reservation}" for check in said.values() if check.reservation)


def _gap(wording: Wording) -> str:
    found, summary = wording.found, wording.summary
    text = f"The gap between {wording.higher} and {wording.lower} is {wording.gaps(found['gap'])}"
    is_noise, hint = "noise" in found["applies"], ""
    if (name := summary["summed"]) and not summary["weight"]:
        hint = f" If each row stands for {name} cases, give {name} as the weight."
    if found["low"] is None:
        return f"{text}, with one row a side.{hint}" if is_noise else f"{text}."
    text += f", with a 95% interval of {wording.interval(found)}"
    if found.get("extremes_of", summary["picked_from"]) > 2:
        text += " (widened, because the extremes of many groups differ by chance alone)"
    if found.get("by_history"):
        text += " (going by how much earlier periods swung)"
    elif name := found["paired_by"]:
        text += f" (comparing each {name} with itself, as both groups have the same ones)"
    text += f". That includes zero.{hint}" if is_noise else ", so it is more than chance."
    return text + _units(wording)


def _units(wording: Wording) -> str:
    if not (unit := wording.found.get("unit")) or wording.found["by_history"]:
        return ""
    column = unit["column"].rpartition(".")[2]
    thing = "day" if unit["kind"] == "day" else _THING.sub("", column).replace("_", " ").lower()
    counted = words.counted(unit["count"], thing)
    if not re.fullmatch(r"[a-z ]{2,}[^sxyh ]|day", thing) or f"{thing}s" == wording.row_noun:
        thing, counted = column, f"{words.counted(unit['count'], 'value')} of {column}"
    named = "" if thing == column else f" ({unit['column']})"
    return (
        f" It rests on {counted}, {words.number(sum(wording.sizes))} {wording.row_noun}: "
        f"those of one {thing}{named} are taken to be alike, and not independent."
    )


def notes(summary: dict[str, Any]) -> list[str]:
    """How the query was read, for a fresh summary to keep with the notes on its files."""
    name, weight = summary["aggregate"], summary["weight"]
    found = [f"Passed over an aggregate: {reason}" for reason in summary["passed_over"]]
    found += miscounts.reading_notes(summary)
    if dropped := summary["dropped_values"]:
        found.append(f"Dropped {dropped:,} NaN or infinite values from {name}.")
    if summary["truncates"]:
        found.append(f"{name} divides whole numbers, so its fraction is cut off.")
    if summary["ignores_weight"]:
        found.append(
            f"{name} does not use {weight}, and is evaluated as written: the weight only sets "
            f"sizes and intervals. A weighted mean of x is sum(x * {weight}) / sum({weight})."
        )
    if summary["claim"] is None:
        return found
    attributes = len(summary["filter_by"]) + len(summary["split_by"])
    if summary["depth"] < min(summary["max_depth"] or attributes, attributes):
        found.append(
            f"With {attributes} attributes, the score and counterexamples combine at most "
            f"{summary['depth']} at a time. Exclude some to go deeper; the verdict needs no more."
        )
    return found


def _score(summary: dict[str, Any]) -> str:
    return (
        f"Score {summary['score']:.2f}: the weighted share of sub-group comparisons that agree "
        f"with the claim, over {words.counted(summary['refinements'], 'refinement')}."
    )
