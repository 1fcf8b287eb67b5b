"""Whom a model fails, in plain words."""

from collections import Counter

from sqlaudit.report import words
from sqlaudit.report.blocks import (
    SMALL_GROUP,
    Block,
    Code,
    Heading,
    Intervals,
    Item,
    Level,
    Matrix,
    Paragraph,
    Section,
)
from sqlaudit.report.sections import groups_answer as answers
from sqlaudit.report.sections import groups_named as named
from sqlaudit.report.sections import groups_notes as small_print
from sqlaudit.report.sections import leads as wording
from sqlaudit.results.findings import Findings

_SHOWN = 8
_PRINTED = 3
_MOST_CLASSES = 12
_OFF_OVERALL = 0.2

_HEADINGS = {"defect": "Defects", "worse": "Worse than before"}

# What format 1 did not save.
_SUMMARY_1: dict = dict.fromkeys(["auc", "earlier", "swapped", "tells_kinds", "asked", "units"])
_SUMMARY_1 |= {"unpredicted_rows": 0, "off_everywhere": False}
_LEAD_1 = dict.fromkeys(["kind", "auc", "confused_actual"]) | {"fails": True}


def describe(findings: Findings) -> Section:
    summary = _SUMMARY_1 | findings.summary
    leads = _leads(findings)
    blocks: list[Block] = [Paragraph(_overview(summary))]
    for name, about in summary["restating"].items():
        if about["decides"] or about["restates"] == "actual":
            blocks.append(Paragraph(_restating(name, about)))
    listed = [lead for lead in leads if lead["kind"] != "hard" or lead["fails"]]
    if answers.is_off(summary):  # then no errors were to be expected
        blocks += _listed(summary, listed)
    else:
        blocks += _off_overall(summary) + _listed(summary, listed)
        blocks += _hard(summary, [x for x in leads if x not in listed])
    if not (leads or summary["swapped"]):
        blocks += [Paragraph(text) for text in small_print.detectable(summary)]
    blocks += _classes(summary)
    answer = answers.answer(summary, leads)
    if "by" in findings.tables:
        records = findings.records("by")
        answer += named.starkest(summary, records)
        blocks += named.table(summary, records)
    blocks += [Paragraph(text, quiet=True) for text in small_print.footnotes(summary, leads)]
    if never := summary.get("never_predicted"):
        answer = f"The model never predicts {words.joined([*map(repr, never)], 3)}. {answer}"
    if deciding := [name for name, about in summary["restating"].items() if about["decides"]]:
        answer = f"The prediction all but follows {words.joined(deciding)} alone. {answer}"
    lacking = answers.lacking(summary, leads)
    leaks = any(about["restates"] == "actual" for about in summary["restating"].values())
    doubtful = Level.WARNING if leaks or never or listed or lacking else Level.FINE
    level = doubtful if summary["passed"] else Level.PROBLEM
    return Section("Whom the model fails", answer + lacking, level, blocks)


def _leads(findings: Findings) -> list[dict]:
    """Format 1 has a row for each measure of a group."""
    merged: dict[str, dict] = {}
    for record in findings.records("leads"):
        lead = merged.setdefault(record["pattern"], _LEAD_1 | record | {"reasons": []})
        lead["reasons"] += record.get("measures", record["rate"]).split(",")
    return list(merged.values())


def _overview(summary: dict) -> str:
    figures = {"auc": summary["auc"]} if summary["auc"] is not None else {}
    earlier = summary["earlier"]
    overall = [
        f"{wording.name(summary, rate)} {wording.value(summary, rate, value)}"
        for rate, value in (figures | summary["overall"]).items()
        if rate not in ("calibration", earlier and earlier["rate"])
    ]
    text = f"{words.table_name(summary['table'])} has {words.counted(summary['rows'], 'row')}"
    unpredicted = summary["unpredicted_rows"]
    lacks = {
        "outcome": summary["unjudged_rows"] - unpredicted,
        wording.output(summary): unpredicted,
    }
    if lacking := [f"{words.number(n)} with no {what}" for what, n in lacks.items() if n > 0]:
        text += f", not counting {words.joined(lacking)}"
    text += f": {words.joined(overall)}." if overall else "."
    if summary["positive"] is not None:
        outcome = summary["actual"] or summary["predicted"] or "the prediction"
        text += f" Positive means {outcome} is {summary['positive']!r}."
    if earlier:
        now, before = (
            wording.value(summary, earlier["rate"], earlier[x]) for x in ("value", "before")
        )
        text += f" Its {wording.name(summary, earlier['rate'])} is {now}, and was {before} "
        text += f"{wording.earlier(summary)}."
    return text


def _off_overall(summary: dict) -> list[Block]:
    """A model that is off everywhere alike has no defect in any one group."""
    overall, means = summary["overall"], summary["baseline"]
    if summary["model"] == "regression":
        if abs(means["base_rate"] - means["predicted_rate"]) > overall["absolute_error"] / 2:
            return [Paragraph(f"Over all rows, {wording.bias(means)}.")]
    elif (gap := overall.get("calibration")) is not None and not summary.get("calibrated"):
        observed = means["base_rate"]
        if abs(gap) > _OFF_OVERALL * min(observed, 1 - observed):
            expected, actual = (
                wording.value(summary, "accuracy", x) for x in (observed - gap, observed)
            )
            text = f"Over all rows, the scores expect {expected} positive, and {actual} are."
            return [Paragraph(text)]
    return []


def _restating(name: str, about: dict) -> str:
    return (
        f"{name} all but restates the {about['restates']} value "
        f"({words.percent(about['share'], 0)} of its variance), so it was left out."
        + (
            " If the model is given it, it decides by that; if the model made it, exclude it."
            if about["decides"]
            else " If the model is given it, the outcome leaks."
        )
    )


def _listed(summary: dict, leads: list[dict]) -> list[Block]:
    blocks: list[Block] = []
    shown, unprinted = _shown(leads), [x for x in leads if x["kind"] == "defect"][_PRINTED:]
    for kind in dict.fromkeys(lead["kind"] for lead in shown):
        if summary["tells_kinds"] or summary["earlier"]:
            blocks.append(Heading(_HEADINGS.get(kind, "Weak spots")))
        same = [lead for lead in shown if lead["kind"] == kind]
        blocks += _charts(summary, same)
        for lead in same:
            title = f"{shown.index(lead) + 1}. {lead['description']}"
            lines = wording.evidence(summary, lead)
            size = wording.size(summary, lead)
            blocks.append(Item(title, lines, lead["query"], size, page_only=lead in unprinted))
        if kind == "defect" and unprinted:
            more = words.counted(len(unprinted), "more defect")
            blocks.append(Paragraph(f"And {more}.", terminal_only=True))
    if shown:
        whole = ("unpredicted", "calibration") if summary["score"] else ("unpredicted",)
        is_wrong = summary["model"] in ("binary", "multiclass") and shown[0]["rate"] not in whole
        which = "wrong rows" if is_wrong else "rows"
        blocks.append(Paragraph(f"The {which} of the first:", terminal_only=True))
        blocks.append(Code(shown[0]["query"], terminal_only=True))
    return blocks


def _shown(leads: list[dict]) -> list[dict]:
    """The first few, but with each measure's first two among them."""
    seen: Counter[tuple] = Counter()
    places = []
    for lead in leads:
        places.append(seen[lead["kind"], lead["rate"]])
        seen[lead["kind"], lead["rate"]] += 1
    chosen = sorted(range(len(leads)), key=lambda i: (places[i] >= 2, i))[:_SHOWN]
    return [leads[i] for i in sorted(chosen)]


def _charts(summary: dict, leads: list[dict]) -> list[Block]:
    charts: list[Block] = []
    for rate in dict.fromkeys(lead["rate"] for lead in leads if lead["kind"] != "worse"):
        same = [lead for lead in leads if lead["rate"] == rate]
        rows = [
            (x["description"], x["value"], x["low"], min(x["high"], 1e300))
            for x in same
            if x["high"] is not None
        ]
        axis, percent = wording.name(summary, rate).capitalize(), wording.is_share(summary, rate)
        charts.append(Intervals(rows, axis, same[0]["overall"], "overall", percent))
    return charts


def _hard(summary: dict, leads: list[dict]) -> list[Block]:
    if not leads:
        return []
    lines = [f"{x['description']}: {wording.against(summary, x)}" for x in leads[:_PRINTED]]
    hidden = not summary["passed"]  # a screen has room only for what fails
    item = Item("Errors here were to be expected", lines, leads[0]["query"], page_only=hidden)
    return [Heading("Hard rows", page_only=hidden), item]


def _classes(summary: dict) -> list[Block]:
    if "confusion" not in summary:
        return []
    classes, counts = summary["confusion"]["classes"], summary["confusion"]["counts"]
    recalls = sorted(summary["recall"], key=lambda entry: entry["recall"])
    parts = [f"{x['class']} {words.percent(x['recall'])}" for x in recalls]
    rare = min(entry["size"] for entry in recalls) < SMALL_GROUP
    text = f"Recall by class, lowest first: {words.joined(parts, _MOST_CLASSES)}."
    matrix = Matrix(
        [*map(str, classes)], counts, "actual", "predicted", page_only=True, row_level=rare
    )
    return [Paragraph(text, row_level=rare), matrix]
