"""A critique in plain words: the verdict, why, the counterexamples and a better statement."""

import json
import shlex
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import (
    Block,
    Code,
    Heading,
    Intervals,
    Item,
    Level,
    Pairs,
    Paragraph,
    Section,
    Table,
)
from sqlaudit.report.sections.verdicts import Wording, apart, interval
from sqlaudit.results.findings import Findings

_LEVELS = {
    "holds": Level.FINE,
    "mixed": Level.NOTE,
    "depends": Level.WARNING,
    "noise": Level.WARNING,
}
_CHECKS = {"depends": "a different mix", "noise": "chance", "outliers": "extreme rows"}
_NOTABLE_SHARE = 0.01
_FEW_ROWS = 30
_MOST_SLICES = 3
_MOST_STRATA = 12
_MOST_ADJUSTMENTS = 5


def describe(findings: Findings) -> Section:
    summary = findings.summary
    wording = Wording(findings, summary)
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
            blocks.append(Paragraph(Wording(findings, other).answer))
    blocks += [Paragraph(wording.gap), *_reasons(wording), *_adjustments(wording)]
    blocks += _counterexamples(findings)
    blocks += [Heading("What to say" if summary["passed"] else "A better statement")]
    blocks += [Paragraph(wording.better)]
    blocks += [Code(summary["better_query"]), *_alternative(findings)]
    blocks.append(Paragraph(_score(summary), quiet=True))
    if skipped := [text for verdict, text in _CHECKS.items() if verdict in summary["not_run"]]:
        text = (
            f"Checks for {words.joined(skipped)} do not apply to this aggregate, and were not run."
        )
        blocks.append(Paragraph(text, quiet=True))
    answer = wording.answer
    if len(summary["sides"]) > 2:
        answer = f"{answer} That is the weakest step of the claim {summary['claim']}."
        if summary["verdict"] == "holds":
            answer = f"Holds: each step of {summary['claim']} stands, for {summary['aggregate']}."
            answer += wording.reservation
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


def _reasons(wording: Wording) -> list[Block]:
    """Every verdict that applies, each with its evidence."""
    blocks: list[Block] = []
    for verdict in wording.found["applies"]:
        names = wording.found["attributes"].get(verdict, [])
        if verdict == "outliers" or (verdict == "noise" and wording.hidden_by_outliers):
            blocks += [Paragraph(wording.outliers), _extreme_rows(wording)]
        elif names:
            blocks.append(Paragraph(wording.reason(verdict)))
            if verdict == wording.found["verdict"]:
                blocks += _strata(wording, names[0])
    if wording.found["verdict"] == "depends":
        blocks += _question(wording)
    if wording.found["only_larger"]:
        blocks.append(Paragraph(wording.per_row))
    return blocks


def _strata(wording: Wording, name: str) -> list[Block]:
    found = wording.found
    strata = [row for row in wording.rows("strata") if row["attribute"] == name]
    shared = [row for row in strata if None not in (row["higher_value"], row["lower_value"])]
    largest = sorted(shared, key=lambda row: (not row["exception"], -row["size"]))[:_MOST_STRATA]
    shown = [row for row in shared if row in largest]
    sides = found["higher"], found["lower"]
    cells = [
        [
            row["description"].removeprefix(f"{name} ").removeprefix("= "),
            *apart(row["higher_value"], row["lower_value"]),
            " and ".join(words.number(row[key]) for key in ("higher_size", "lower_size")),
        ]
        for row in shown
    ]
    points = [(row["description"], row["higher_value"], row["lower_value"]) for row in shown]
    blocks: list[Block] = [
        Pairs([("overall", *wording.values), *points], sides, wording.aggregate),
        Table([name, *sides, "rows"], cells),
    ]
    if rest := len(strata) - len(shown):
        text = f"Not shown: {words.counted(rest, 'value')} of {name} with few rows or one side."
        blocks.append(Paragraph(text, quiet=True))
    return blocks


def _question(wording: Wording) -> list[Block]:
    summary, name = wording.summary, wording.found["attribute"]
    command = ["sqlaudit critique", _quoted(summary["query"]), "--claim", _quoted(summary["claim"])]
    for option, values in summary["options"].items():
        command += [f"--{option} {_quoted(value)}" for value in values]
    excluded = " ".join(f"--exclude {_quoted(x)}" for x in wording.found["attributes"]["depends"])
    return [
        Paragraph(
            f"One question settles it: is {name} a cause of {wording.aggregate} that a fair "
            "comparison should hold fixed? If so, trust the gap with it held fixed, and name it in "
            "--adjust. If it is a consequence, or the same thing measured again, leave it out "
            "(adding your --db, if any):"
        ),
        Code(f"{' '.join(command)} {excluded}"),
    ]


def _quoted(text: str) -> str:
    """For a shell. Double quotes leave SQL's strings readable."""
    if "'" in text and not set(text) & set("$`\\!"):
        return '"{}"'.format(text.replace('"', '\\"'))
    return shlex.quote(text)


def _extreme_rows(wording: Wording) -> Block:
    rows = []
    for row in wording.rows("extremes"):
        record = [f"{name} = {value}" for name, value in json.loads(row["record"]).items()]
        rows.append([row["side"], words.number(row["value"]), ", ".join(record[:6])])
    return Table(["group", "value", "row"], rows, row_level=True)


def _adjustments(wording: Wording) -> list[Block]:
    every = wording.rows("adjustments")
    tried = [row for row in every if row["gap"] is not None]
    blocks: list[Block] = []
    shown = [row for row in tried if row["effect"] != "none"][:_MOST_ADJUSTMENTS]
    if shown and (len(tried) > 1 or wording.found["attribute"] is None):
        columns = ["held fixed", "gap left", "95% interval", "gap from mix"]
        cells = [
            [
                row["attribute"],
                words.number(row["gap"]),
                interval(row),
                words.number(row["from_mix"]),
            ]
            for row in shown
        ]
        lead = f"Of {words.counted(len(tried), 'attribute')} held fixed, one at a time,"
        blocks += [Paragraph(f"{lead} these shrink the gap most:"), Table(columns, cells)]
    elif tried and not shown:
        names = words.joined([row["attribute"] for row in tried], 5)
        blocks.append(
            Paragraph(f"Holding {names} fixed, one at a time, does not clearly shrink the gap.")
        )
    elif not every and "depends" not in wording.summary["not_run"]:
        blocks.append(Paragraph("The query's rows have no other attribute to hold fixed."))
    bars = [(row["attribute"], row["gap"], row["low"], row["high"]) for row in tried[:15]]
    if bars and wording.found["low"] is not None:
        raw = ("nothing", wording.found["gap"], wording.found["low"], wording.found["high"])
        blocks.append(Intervals([raw, *bars], "The gap, by what is held fixed", 0, "no gap"))
    if apart_ := [row["attribute"] for row in every if row["gap"] is None]:
        text = (
            f"The groups overlap too little on {words.joined(apart_)} to be compared like for like."
        )
        blocks.append(Paragraph(text))
    return blocks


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
