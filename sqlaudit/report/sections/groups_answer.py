"""The first sentences of `groups`: whether the model is broken, and for whom."""

import json

from sqlaudit.report import words
from sqlaudit.report.sections import leads as wording


def is_off(summary: dict) -> bool:
    """With an earlier model to go by, what matters is only what got worse."""
    return bool(summary["off_everywhere"] and not summary["earlier"])


def answer(summary: dict, leads: list[dict]) -> str:
    if swapped := summary["swapped"]:
        if summary.get("threshold") is not None and (summary["auc"] or 0) < 0.5:
            return (
                "The predicted classes look swapped: the score is higher where "
                f"{summary['actual']} is not {summary['positive']!r}. "
                "It may be the other class's probability."
            )
        meant = words.joined([f"{p!r} where it means {a!r}" for p, a in swapped], 4)
        return f"The predicted classes look swapped: the model says {meant}."
    if is_off(summary):
        text = f"The model is off everywhere. Over all rows, {wording.bias(summary['baseline'])}."
        if (slope := summary.get("slope")) is not None:
            text += f" As the prediction rises by 1, they change by {slope:.2f}."
        return text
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
        return f"No {none}worse than {wording.earlier(summary)}.{old}"
    if any(lead["kind"] == "defect" for lead in leads):
        share = f"{summary['delta'] * 100:g}%"
        return f"The model has no defect that matters: none moves a prediction by {share}."
    if summary["tells_kinds"] and not summary["asked"]:
        account = "its scores promise"
        if summary["model"] == "regression":
            account = "is usual for such predictions"
        return f"The model has no defect: no {none}further off than {account}."
    relative = summary["model"] in ("regression", "loss", "event")
    margin = f"{summary['delta'] * 100:g}{'%' if relative else ' points'}"
    text = f"No {none}worse than the whole table by {margin}"
    text += ", and above zero." if summary["model"] == "loss" else "."
    if restating := words.joined(list(summary["restating"])):
        text += f" That is without {restating}, which all but restates the outcome."
    return text


def lacking(summary: dict, leads: list[dict]) -> str:
    """Missing predictions that no group explains. They may be meant, as for a holdout."""
    share = summary["unpredicted_rows"] / (summary["unpredicted_rows"] + summary["rows"])
    if share <= summary["delta"] or any(lead["rate"] == "unpredicted" for lead in leads):
        return ""
    return (
        f" {words.percent(share)} of rows have no {wording.output(summary)}, and were not judged."
    )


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
        return f"The model does worse than {wording.earlier(summary)} for {where}: {finding}."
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
