"""Whom a model fails, in plain words."""

import json
from collections import Counter, defaultdict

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
    Table,
)
from sqlaudit.report.sections import leads as wording
from sqlaudit.results.findings import Findings

_SHOWN = 8
_HARD_SHOWN = 3
_MOST_NAMED = 40
_MOST_CLASSES = 12
_OFF_OVERALL = 0.2

_HEADINGS = {"defect": "Defects", "worse": "Worse than before"}
_COLUMNS = {
    "false_positive_rate": "false positives",
    "false_negative_rate": "false negatives",
    "selection_rate": "selected",
    "calibration": "actual - expected",
    "absolute_error": "error",
    "loss": "loss",
}

# What format 1 did not save.
_SUMMARY_1: dict = dict.fromkeys(["auc", "earlier", "swapped", "tells_kinds", "asked", "units"])
_SUMMARY_1 |= {"unpredicted_rows": 0}
_LEAD_1 = dict.fromkeys(["kind", "auc", "confused_actual"]) | {"fails": True}


def describe(findings: Findings) -> Section:
    summary = _SUMMARY_1 | findings.summary
    leads = _leads(findings)
    blocks: list[Block] = [Paragraph(_overview(summary))]
    for name, about in summary["restating"].items():
        if about["decides"] or about["restates"] == "actual":
            blocks.append(Paragraph(_restating(name, about)))
    listed = [lead for lead in leads if lead["kind"] != "hard" or lead["fails"]]
    blocks += _off_overall(summary)
    blocks += _listed(summary, listed) + _hard(summary, [x for x in leads if x not in listed])
    if not (leads or summary["swapped"]):
        blocks += [Paragraph(text) for text in _detectable(summary)]
    blocks += _classes(summary)
    answer = _answer(summary, leads)
    if "by" in findings.tables:
        named = findings.records("by")
        answer += _starkest(summary, named)
        blocks += _named(summary, named)
    blocks += [Paragraph(text, quiet=True) for text in _footnotes(summary, leads)]
    if never := summary.get("never_predicted"):
        answer = f"The model never predicts {words.joined([*map(repr, never)], 3)}. {answer}"
    if deciding := [name for name, about in summary["restating"].items() if about["decides"]]:
        answer = f"The prediction all but follows {words.joined(deciding)} alone. {answer}"
    lacking = _lacking(summary, leads)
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


def _answer(summary: dict, leads: list[dict]) -> str:
    if swapped := summary["swapped"]:
        if summary.get("threshold") is not None and (summary["auc"] or 0) < 0.5:
            return (
                "The predicted classes look swapped: the score is higher where "
                f"{summary['actual']} is not {summary['positive']!r}. "
                "It may be the other class's probability."
            )
        meant = words.joined([f"{p!r} where it means {a!r}" for p, a in swapped], 4)
        return f"The predicted classes look swapped: the model says {meant}."
    if failing := [lead for lead in leads if lead["fails"]]:
        return _headline(summary, failing[0]) + _also_worse(summary, *failing)
    if summary["rows"] <= summary["min_size"]:
        return (
            f"Too few rows to compare groups: {words.number(summary['rows'])}, where a group "
            f"needs {words.number(summary['min_size'])}. Lower min_size to look anyway."
        )
    clearly = "" if summary["alpha"] is None else "clearly "
    none = f"group of {words.counted(summary['min_size'], 'row')} or more is {clearly}"
    if summary["earlier"]:
        shared = sum(lead["kind"] == "defect" for lead in leads)
        old = f" It still has {words.counted(shared, 'defect')} that it had." * bool(shared)
        return f"No {none}worse than {_before(summary)}.{old}"
    if summary["tells_kinds"] and not summary["asked"]:
        account = "its scores promise" if summary["score"] else "is usual for such predictions"
        return f"The model has no defect: no {none}further off than {account}."
    relative = summary["model"] in ("regression", "loss", "event")
    margin = f"{summary['delta'] * 100:g}{'%' if relative else ' points'}"
    text = f"No {none}worse than the whole table by {margin}"
    text += ", and above zero." if summary["model"] == "loss" else "."
    if restating := words.joined(list(summary["restating"])):
        text += f" That is without {restating}, which all but restates the outcome."
    return text


def _lacking(summary: dict, leads: list[dict]) -> str:
    """Missing predictions that no group explains. They may be meant, as for a holdout."""
    share = summary["unpredicted_rows"] / (summary["unpredicted_rows"] + summary["rows"])
    if share <= summary["delta"] or any(lead["rate"] == "unpredicted" for lead in leads):
        return ""
    return (
        f" {words.percent(share)} of rows have no {wording.output(summary)}, and were not judged."
    )


def _before(summary: dict) -> str:
    kind, name = summary["earlier"]["kind"], summary["earlier"]["name"]
    if kind == "baseline":
        return f"with {name}"
    return "in the reference" if name == summary["table"] else f"in {name}"


def _headline(summary: dict, lead: dict) -> str:
    group, finding = lead["description"], wording.finding(summary, lead)
    share = f"{group} ({wording.share_of_rows(summary, lead)} of rows)"
    if lead["rate"] == "unpredicted":
        return f"The {wording.output(summary)} is missing for {share}."
    if lead["kind"] == "defect":
        anew = ", and worse than before" * wording.is_new_defect(summary, lead)
        return f"The model is broken for {share}{anew}: {finding}."
    if lead["kind"] == "worse":
        where = share if lead["size"] < summary["rows"] else group
        return f"The model does worse than {_before(summary)} for {where}: {finding}."
    opening = "The loss gathers most in" if summary["loss"] else "The model's main weak spot is"
    if summary["model"] == "selection":
        opening = "The selection rate is most uneven for"
    return f"{opening}: {group}, with {finding}."


def _also_worse(summary: dict, first: dict, *others: dict) -> str:
    """A loss of ground that is wider than the first lead, and about something else."""
    named = json.loads(first["pattern"]).keys()
    apart = [
        lead
        for lead in others
        if lead["kind"] == "worse"
        and lead["size"] > first["size"]
        and named.isdisjoint(json.loads(lead["pattern"]))
    ]
    if not apart:
        return ""
    widest = max(apart, key=lambda lead: lead["size"])
    return f" It is also worse for {widest['description']}: {wording.finding(summary, widest)}."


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
        text += f"{_before(summary)}."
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
    shown = _shown(leads)
    for kind in dict.fromkeys(lead["kind"] for lead in shown):
        if summary["tells_kinds"] or summary["earlier"]:
            blocks.append(Heading(_HEADINGS.get(kind, "Weak spots")))
        same = [lead for lead in shown if lead["kind"] == kind]
        blocks += _charts(summary, same)
        for lead in same:
            title = f"{shown.index(lead) + 1}. {lead['description']}"
            lines = wording.evidence(summary, lead)
            blocks.append(Item(title, lines, lead["query"], wording.size(summary, lead)))
    if shown:
        which = "wrong rows" if summary["model"] in ("binary", "multiclass") else "rows"
        which = "rows" if shown[0]["rate"] in ("unpredicted", "calibration") else which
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
    lines = [f"{x['description']}: {wording.against(summary, x)}" for x in leads[:_HARD_SHOWN]]
    return [Heading("Hard rows"), Item("Errors here were to be expected", lines, leads[0]["query"])]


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


def _footnotes(summary: dict, leads: list[dict]) -> list[str]:
    notes = []
    if (
        any(x["kind"] is None for x in leads)
        and summary["model"] == "binary"
        and not summary["score"]
    ):
        notes.append("With score, the model's probabilities, defects could be told from hard rows.")
    if any(x["kind"] is None for x in leads) and summary["model"] in ("binary", "multiclass"):
        if summary["earlier"] and not summary["asked"]:
            notes.append("Weak spots fail only where they got worse.")
        elif not summary["asked"]:
            notes.append("Any model has weak spots: with baseline, only what got worse fails.")
    if summary.get("calibrated"):
        notes.append(
            "The scores are not probabilities as they stand, so they were calibrated first."
        )
    if summary.get("threshold") not in (None, 0.5):
        notes.append(
            f"A score of {words.number(summary['threshold'])} or more predicts a positive."
        )
    if summary.get("numbered_classes"):
        notes.append("The numbers are read as classes. As amounts: measure absolute_error.")
    if strays := words.joined([*map(repr, summary.get("never_actual", []))], 5):
        notes.append(f"Predicted, but never the actual value: {strays}.")
    if uncompared := summary.get("uncompared_rows"):
        notes.append(
            f"The baseline lacks {words.counted(uncompared, 'row')}, which were not compared."
        )
    if units := words.joined(list(summary["units"] or ()), joiner="or"):
        notes.append(f"The tests allow for rows of the same {units} being alike.")
    if leads:
        tested = "Nothing was tested for chance."
        if summary["alpha"] is not None:
            tested = f"Noise alone would give any in at most {summary['alpha'] * 100:g}% of tables."
        count = words.counted(summary["leads"], "lead")
        each = "each " * (summary["leads"] > 1)
        notes.append(f"The table leads has {count}, {each}with its query. {tested}")
    return [" ".join(notes)] if notes else []


def _detectable(summary: dict) -> list[str]:
    by_size = defaultdict(list)
    for entry in summary["detectable"]:
        rate, gap = entry["rate"], entry["gap"]
        if not isinstance(gap, float):
            amount = "no gap"
        elif wording.is_share(summary, rate):
            amount = f"a gap of {gap * 100:.1f} points"
        else:
            amount = f"a gap of {words.number(gap)}"
        by_size[entry["size"]].append(f"{amount} in {wording.name(summary, rate)}")
    return [
        f"In a group of {words.counted(size, 'row')}, these data could have shown "
        f"{words.joined(gaps)}."
        for size, gaps in by_size.items()
    ]


def _is_clear(summary: dict, record: dict) -> bool:
    return record["p_value"] <= (summary["alpha"] or 0.05)


def _starkest(summary: dict, records: list[dict]) -> str:
    clear = [x for x in records if x["measure"] in summary["overall"] and _is_clear(summary, x)]
    if not clear:
        return " None of the groups that you named stands out."
    record = max(clear, key=lambda record: abs(record["value"] - record["overall"]))
    against = wording.against(summary, record | {"rate": record["measure"]})
    return f" Of the groups that you named, {record['description']} has {against}."


def _named(summary: dict, records: list[dict]) -> list[Block]:
    usual = ["auc", *summary["overall"], "selection_rate", "predictive_parity"]
    measured = {record["measure"] for record in records}
    rates = [rate for rate in dict.fromkeys(usual) if rate in measured][:5]
    groups: dict[str, dict] = defaultdict(dict)
    for record in records:
        groups[record["pattern"]][record["measure"]] = record
    rows, marked = [], []
    for row, cells in enumerate(list(groups.values())[:_MOST_NAMED]):
        clear = [_is_clear(summary, cells[rate]) for rate in rates]
        values = [wording.value(summary, rate, cells[rate]["value"]) for rate in rates]
        stars = [value + "*" * star for value, star in zip(values, clear, strict=True)]
        rows.append([cells[rates[0]]["description"], words.number(cells[rates[0]]["size"]), *stars])
        marked += [(row, column + 2) for column, star in enumerate(clear) if star]
    note = "* Clearly worse than the other rows"
    note += " (for selected, clearly different)." if "selection_rate" in rates else "."
    if len(groups) > _MOST_NAMED:
        note += f" The table by has all {len(groups):,} groups."
    heads = [_COLUMNS.get(rate, wording.name(summary, rate)) for rate in rates]
    table = Table(["group", "rows", *heads], rows, marked)
    return [Heading("The groups you named"), table, Paragraph(note, quiet=True)]
