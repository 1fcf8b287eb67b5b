"""The small print of `groups`: how the model was read, and what could have been found."""

from collections import defaultdict

from sqlaudit.report import words
from sqlaudit.report.sections import leads as wording

_TELLING = {
    "binary": "score, the model's probabilities",
    "multiclass": "a column of probabilities for each class",
}


def footnotes(summary: dict, leads: list[dict]) -> list[str]:
    notes = []
    if any(x["kind"] is None for x in leads) and summary["model"] in _TELLING:
        if not summary["score"]:
            notes.append(
                f"With {_TELLING[summary['model']]}, defects could be told from hard rows."
            )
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


def detectable(summary: dict) -> list[str]:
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
