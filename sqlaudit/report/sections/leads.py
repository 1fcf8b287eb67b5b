"""One lead of `groups`, in plain words."""

from typing import Any

from sqlaudit.report import words

_NAMES = {
    "predictive_parity": "precision",
    "treatment_equality": "false negatives per false positive",
    "calibration": "observed minus expected rate",
    "absolute_error": "mean absolute error",
    "log_loss": "log-loss",
    "f1": "F1",
    "auc": "AUC",
}
_AMOUNTS = {"treatment_equality", "absolute_error", "log_loss", "auc"}
_ERROR_RATES = ("false_positive_rate", "false_negative_rate")


def output(summary: dict) -> str:
    return "loss" if summary["loss"] else "prediction"


def name(summary: dict, rate: str) -> str:
    if rate == "loss":
        return f"{'rate of' if summary['model'] == 'event' else 'mean'} {summary['loss']}"
    if rate == "unpredicted":
        return f"rows with no {output(summary)}"
    return _NAMES.get(rate, rate.replace("_", " "))


def is_share(summary: dict, rate: str) -> bool:
    return rate not in _AMOUNTS and (rate, summary["model"]) != ("loss", "loss")


def value(summary: dict, rate: str, figure: Any) -> str:
    if rate == "auc":
        return "n/a" if figure is None else f"{figure:.2f}"
    return _share(figure) if is_share(summary, rate) else words.number(figure)


def _share(figure: float | None) -> str:
    return words.percent(figure, 2 if figure and 0.00005 <= abs(figure) < 0.01 else 1)


def against(summary: dict, record: dict, interval: bool = False) -> str:
    """A group's value beside the table's."""
    rate = record["rate"]
    own, low, high, overall = (
        value(summary, rate, record[key]) for key in ("value", "low", "high", "overall")
    )
    return (
        f"{name(summary, rate)} {own}{f' ({low} to {high})' * interval} against {overall} overall"
    )


def finding(summary: dict, lead: dict, interval: bool = False) -> str:
    """What is wrong with a group, as the end of a sentence."""
    reason, rate = lead["reasons"][0], lead["rate"]
    if reason == "worse":
        now, before = (value(summary, rate, lead[key]) for key in ("value", "before"))
        return f"{name(summary, rate)} {now}, where it was {before}"
    if reason == "bias":
        return bias(lead)
    if reason == "spread":
        return f"its errors are too wide for such predictions, with {against(summary, lead)}"
    if rate != "calibration":
        return against(summary, lead, interval)
    observed, expected = _share(lead["base_rate"]), _share(lead["base_rate"] - lead["value"])
    if reason == "confidence":
        return f"{observed} of its predictions are right, where it expects {expected}"
    if reason == "ranking" and "calibration" not in lead["reasons"]:
        return f"its scores do worse than giving every row the same {observed}"
    return (
        f"{observed} have {summary['actual']} = {summary['positive']}, where it expects {expected}"
    )


def bias(means: dict) -> str:
    actual, predicted = _apart(means["base_rate"], means["predicted_rate"])
    return f"it predicts {predicted} on average, where the actual values average {actual}"


def _apart(a: float, b: float) -> tuple[str, str]:
    """With digits enough to differ."""
    digits = next((n for n in range(3, 12) if words.number(a, n) != words.number(b, n)), 3)
    return words.number(a, digits), words.number(b, digits)


def earlier(summary: dict) -> str:
    kind, name = summary["earlier"]["kind"], summary["earlier"]["name"]
    if kind == "baseline":
        return f"with {name}"
    return "in the reference" if name == summary["table"] else f"in {name}"


def is_new_defect(summary: dict, lead: dict) -> bool:
    compared = summary["earlier"] and not summary["asked"] and lead["rate"] != "unpredicted"
    return bool(compared and lead["kind"] == "defect" and lead["fails"])


def evidence(summary: dict, lead: dict) -> list[str]:
    """The finding, and then the lead's other figures beside the table's."""
    reasons, table = lead["reasons"], summary["baseline"]
    own = {rate: (lead[rate], table[rate]) for rate in _ERROR_RATES}
    if "accuracy" in reasons and lead["rate"] != "accuracy":
        accuracy = summary["overall"]["accuracy"]
        errors = lead["error_share"] * (1 - accuracy) * summary["rows"]
        own["accuracy"] = 1 - errors / lead["size"], accuracy
    also = [
        name(summary, rate)
        + (" {} against {}".format(*map(_share, own[rate])) if rate in own else "")
        for rate in reasons[1:]
        if rate in summary["overall"] and rate != lead["rate"]
    ]
    if reasons[0] == "bias" and "absolute_error" in reasons:
        also.insert(0, against(summary, lead))
    lines = [finding(summary, lead, interval=True)]
    if lead["auc"] is not None:
        aucs = (value(summary, "auc", x["auc"]) for x in (lead, summary))
        lines.append("AUC {} against {} overall".format(*aucs))
    if also and lead["kind"] != "worse" and lead["rate"] != "calibration":
        lines.append(f"also worse: {words.joined(also)}")
    if "worse" in reasons[1:] or is_new_defect(summary, lead):
        lines.append("worse than before")
    elif lead["kind"] == "defect" and not lead["fails"]:
        why = "no worse than before" if summary["earlier"] else "too small to matter"
        lines.append(f"{why}, so it passes")
    if lead["confused_actual"] is not None:
        lines.append(
            f"commonest mistake: {lead['confused_actual']} taken for {lead['confused_predicted']}"
        )
    elif lead["kind"] is None and summary["model"] == "binary":
        mine, usual = (
            [_share(x[k]) for k in ("base_rate", "predicted_rate")] for x in (lead, table)
        )
        lines.append("{} are positive and {} predicted so, against {} and {}".format(*mine, *usual))
    return [line[0].upper() + line[1:] for line in lines]


def share_of_rows(summary: dict, lead: dict) -> str:
    whole = summary["rows"] + summary["unpredicted_rows"] * (lead["rate"] == "unpredicted")
    return _share(lead["size"] / whole)


def size(summary: dict, lead: dict) -> str:
    text = f"{words.counted(lead['size'], 'row')}, {share_of_rows(summary, lead)}"
    if lead["error_share"] is None or lead["rate"] in ("calibration", "log_loss"):
        return text
    what = "loss" if lead["rate"] == "loss" else "errors"
    return f"{text}; {words.percent(lead['error_share'], 0)} of all {what}"
