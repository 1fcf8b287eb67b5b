"""The groups that the user named in `by`."""

from collections import defaultdict

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Heading, Paragraph, Table
from sqlaudit.report.sections import leads as wording

_MOST_NAMED = 40
_COLUMNS = {
    "false_positive_rate": "false positives",
    "false_negative_rate": "false negatives",
    "selection_rate": "selected",
    "calibration": "actual - expected",
    "absolute_error": "error",
    "loss": "loss",
}


def _is_clear(summary: dict, record: dict) -> bool:
    return record["p_value"] <= (summary["alpha"] or 0.05)


def starkest(summary: dict, records: list[dict]) -> str:
    clear = [x for x in records if x["measure"] in summary["overall"] and _is_clear(summary, x)]
    if not clear:
        return " None of the groups that you named stands out."
    record = max(clear, key=lambda record: abs(record["value"] - record["overall"]))
    against = wording.against(summary, record | {"rate": record["measure"]})
    return f" Of the groups that you named, {record['description']} has {against}."


def table(summary: dict, records: list[dict]) -> list[Block]:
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
    listing = Table(["group", "rows", *heads], rows, marked)
    return [Heading("The groups you named"), listing, Paragraph(note, quiet=True)]
