"""Whom a model fails, in plain words."""

from collections import defaultdict
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import (
    Block,
    Code,
    Heading,
    Intervals,
    Item,
    Level,
    Paragraph,
    Section,
    Table,
)
from sqlaudit.results.findings import Findings

_SHOWN = 10
_MOST_NAMED = 40
_NUMBERED = "The numbers are read as classes. As amounts: measure absolute_error."

_NAMES = {
    "predictive_parity": "precision",
    "treatment_equality": "false negatives per false positive",
    "calibration": "observed minus expected rate",
    "absolute_error": "mean absolute error",
    "unpredicted": "rows without one",
}
_SHORT = {
    "accuracy": "accuracy",
    "false_positive_rate": "FPR",
    "false_negative_rate": "FNR",
    "predictive_parity": "precision",
    "selection_rate": "selected",
    "calibration": "calibration",
    "absolute_error": "error",
    "loss": "loss",
}


def describe(findings: Findings) -> Section:
    summary = findings.summary
    leads = findings.records("leads")
    blocks: list[Block] = [Paragraph(_overview(summary))]
    blocks += [Paragraph(_restating(name, about)) for name, about in summary["restating"].items()]
    if swapped := summary.get("swapped"):
        meant = words.joined([f"{p!r} where it means {a!r}" for p, a in swapped], 4)
        answer = f"The predicted classes look swapped: the model says {meant}."
    elif leads:
        first = leads[0]
        answer = (
            f"{_worst(summary, first)}: {first['description']}, with {_against(summary, first)}."
        )
        blocks += _leads(summary, leads)
    else:
        answer = _nothing(summary)
        if restating := words.joined(list(summary["restating"])):
            answer += f" That is without {restating}, which all but restates the outcome."
        blocks += [Paragraph(text) for text in _detectable(summary)]
    if summary.get("numbered_classes"):
        blocks.append(Paragraph(_NUMBERED, quiet=True))
    if strays := words.joined([*map(repr, summary.get("never_actual", []))], 5):
        blocks.append(Paragraph(f"Predicted, but never the actual value: {strays}.", quiet=True))
    if "by" in findings.tables:
        named = findings.records("by")
        answer += _starkest(summary, named)
        blocks += _named(summary, named)
    if never := summary.get("never_predicted"):
        answer = f"The model never predicts {words.joined([*map(repr, never)], 3)}. {answer}"
    if deciding := [name for name, about in summary["restating"].items() if about["decides"]]:
        answer = f"The prediction all but follows {words.joined(deciding)} alone. {answer}"
    doubtful = Level.WARNING if summary["restating"] or never else Level.FINE
    level = doubtful if summary["passed"] else Level.PROBLEM
    return Section("Whom the model fails", answer, level, blocks)


def _name(summary: dict, rate: str) -> str:
    if rate == "loss":
        return f"{'rate of' if summary['model'] == 'event' else 'mean'} {summary['loss']}"
    return _NAMES.get(rate, rate.replace("_", " "))


def _is_share(summary: dict, rate: str) -> bool:
    numeric = rate == "treatment_equality" or summary["model"] in ("regression", "loss")
    return rate == "unpredicted" or not numeric


def _value(summary: dict, rate: str, value: Any) -> str:
    return words.percent(value) if _is_share(summary, rate) else words.number(value)


def _worst(summary: dict, lead: dict) -> str:
    if lead["rate"] == "unpredicted":
        return f"The {'loss' if summary['loss'] else 'prediction'} is missing for"
    if summary["model"] == "selection":
        return "The selection rate is most uneven for"
    return "The loss gathers most in" if lead["rate"] == "loss" else "The model's main weak spot is"


def _against(summary: dict, lead: dict, interval: bool = False) -> str:
    rate = lead["rate"]
    if rate == "calibration" and "base_rate" in lead:
        expected = words.percent(lead["base_rate"] - lead["value"])
        observed = f"{words.percent(lead['base_rate'])} {_positive(summary)}"
        return f"{observed} where its scores expect {expected}"
    value, low, high, overall = (
        _value(summary, rate, lead[key]) for key in ("value", "low", "high", "overall")
    )
    ends = f" ({low} to {high})" * interval
    return f"{_name(summary, rate)} {value}{ends} against {overall} overall"


def _positive(summary: dict) -> str:
    return "positive" if summary["positive"] in (1, "1") else repr(summary["positive"])


def _overview(summary: dict) -> str:
    overall = [
        f"{_name(summary, rate)} {_value(summary, rate, value)}"
        for rate, value in summary["overall"].items()
        if rate != "calibration"
    ]
    text = f"{words.table_name(summary['table'])} has {words.counted(summary['rows'], 'row')}"
    if summary["unjudged_rows"]:
        text += f", not counting {words.number(summary['unjudged_rows'])} with no outcome"
    text += f": {words.joined(overall)}." if overall else "."
    if summary["positive"] is not None:
        outcome = summary["actual"] or summary["predicted"]
        text += f" Positive means {outcome} is {summary['positive']!r}."
    return text


def _restating(name: str, about: dict) -> str:
    return (
        f"{name} all but restates the {about['restates']} value "
        f"({words.percent(about['share'], 0)} of its variance), so it was left out."
        + " If the model is given it, the outcome leaks." * (about["restates"] == "actual")
        + " If the model is given it, it decides by that; if the model made it, exclude it."
        * about["decides"]
    )


def _leads(summary: dict, leads: list[dict]) -> list[Block]:
    by_group = defaultdict(list)
    for lead in leads:
        by_group[lead["condition"]].append(lead)
    shown = _shown(list(by_group.values()))
    blocks: list[Block] = []
    for rate in dict.fromkeys(lead["rate"] for lead in leads):
        same = [lead for lead in leads if lead["rate"] == rate and lead["high"] is not None]
        rows = [(x["description"], x["value"], x["low"], min(x["high"], 1e300)) for x in same]
        overall = next(lead["overall"] for lead in leads if lead["rate"] == rate)
        axis = _name(summary, rate).capitalize()
        blocks.append(Intervals(rows, axis, overall, "overall", _is_share(summary, rate)))
    for number, same in enumerate(shown, start=1):
        lead = same[0]
        whole = summary["rows"] + summary["unjudged_rows"] * (lead["rate"] == "unpredicted")
        size = f"{words.counted(lead['size'], 'row')}, {words.percent(lead['size'] / whole)}"
        if lead["error_share"] is not None:
            what = "loss" if lead["rate"] == "loss" else "errors"
            size += f"; {words.percent(lead['error_share'], 0)} of all {what}"
        lines = [_evidence(summary, each) for each in same] + _context(summary, lead)
        blocks.append(Item(f"{number}. {lead['description']}", lines, lead["query"], size))
    which = "rows" if summary["model"] in ("selection", "event", "loss") else "wrong rows"
    blocks.append(Paragraph(f"The {which} of the first:", terminal_only=True))
    blocks.append(Code(shown[0][0]["query"], terminal_only=True))
    tested = (
        "Nothing was tested for chance."
        if summary["alpha"] is None
        else f"Noise alone would give any in at most {summary['alpha'] * 100:g}% of tables."
    )
    counts = "In square brackets are the whole table's figures. " * bool(
        _context(summary, leads[0])
    )
    counts += (
        f"The table leads has {words.counted(summary['leads'], 'lead')}, each with its query, "
        f"and groups has all {words.number(summary['groups'])} most general groups. {tested}"
    )
    return [*blocks, Paragraph(counts, quiet=True)]


def _shown(groups: list[list[dict]]) -> list[list[dict]]:
    """The first ten, but with each measure's first three among them."""
    seen: dict[str, int] = defaultdict(int)
    places = []
    for same in groups:
        places.append(min(seen[lead["rate"]] for lead in same))
        for lead in same:
            seen[lead["rate"]] += 1
    chosen = sorted(range(len(groups)), key=lambda i: (places[i] >= 3, i))[:_SHOWN]
    return [groups[i] for i in sorted(chosen)]


def _evidence(summary: dict, lead: dict) -> str:
    text = _against(summary, lead, interval=True)
    return text[0].upper() + text[1:]


def _context(summary: dict, lead: dict) -> list[str]:
    """The lead's other rates, each with the table's in brackets."""
    labels = {"base_rate": "Actual", "predicted_rate": "predicted"} | _SHORT
    parts = [
        f"{labels[rate]} {_value(summary, rate, lead[rate])} [{_value(summary, rate, overall)}]"
        for rate, overall in summary["baseline"].items()
        if lead[rate] is not None and rate != lead["rate"] and summary["model"] != "selection"
    ]
    return [", ".join(parts)] if parts else []


def _nothing(summary: dict) -> str:
    if summary["rows"] <= summary["min_size"]:
        return (
            f"Too few rows to compare groups: {words.number(summary['rows'])}, where a group "
            f"needs {words.number(summary['min_size'])}. Lower min_size to look anyway."
        )
    relative = summary["model"] in ("regression", "loss", "event")
    margin = f"{summary['delta'] * 100:g}{'%' if relative else ' points'}"
    clearly = "" if summary["alpha"] is None else "clearly "
    return (
        f"No group of {words.counted(summary['min_size'], 'row')} or more is {clearly}worse than "
        f"the whole table by {margin}{', and above zero' * (summary['model'] == 'loss')}."
    )


def _detectable(summary: dict) -> list[str]:
    by_size = defaultdict(list)
    for entry in summary["detectable"]:
        rate, gap = entry["rate"], entry["gap"]
        if not isinstance(gap, float):
            amount = "no gap"
        elif _is_share(summary, rate):
            amount = f"a gap of {gap * 100:.1f} points"
        else:
            amount = f"a gap of {words.number(gap)}"
        by_size[entry["size"]].append(f"{amount} in {_name(summary, rate)}")
    return [
        f"In a group of {words.counted(size, 'row')}, these data could have shown "
        f"{words.joined(gaps)}."
        for size, gaps in by_size.items()
    ]


def _starkest(summary: dict, records: list[dict]) -> str:
    clear = [
        record
        for record in records
        if record["measure"] in summary["overall"]
        and record["p_value"] <= (summary["alpha"] or 0.05)
    ]
    if not clear:
        return " None of the groups that you named stands out."
    record = max(clear, key=lambda record: abs(record["value"] - record["overall"]))
    against = _against(summary, record | {"rate": record["measure"]})
    return f" Of the groups that you named, {record['description']} has {against}."


def _named(summary: dict, records: list[dict]) -> list[Block]:
    usual = [*summary["overall"], "selection_rate", "predictive_parity"]
    measured = {record["measure"] for record in records}
    rates = [rate for rate in dict.fromkeys(usual) if rate in measured][:5]
    groups: dict[str, dict] = defaultdict(dict)
    for record in records:
        groups[record["description"]][record["measure"]] = record
    rows, marked = [], []
    for row, (name, cells) in enumerate(list(groups.items())[:_MOST_NAMED]):
        clear = [cells[rate]["p_value"] <= (summary["alpha"] or 0.05) for rate in rates]
        values = [_value(summary, rate, cells[rate]["value"]) for rate in rates]
        stars = [value + "*" * star for value, star in zip(values, clear, strict=True)]
        rows.append([name, words.number(cells[rates[0]]["size"]), *stars])
        marked += [(row, column + 2) for column, star in enumerate(clear) if star]
    note = "* Clearly worse than the other rows"
    note += " (for selected, clearly different)." if "selection_rate" in rates else "."
    if len(groups) > _MOST_NAMED:
        note += f" The table by has all {len(groups):,} groups."
    table = Table(
        ["group", "rows", *(_SHORT.get(rate, _name(summary, rate)) for rate in rates)], rows, marked
    )
    return [Heading("The groups you named"), table, Paragraph(note, quiet=True)]
