"""Why a cell is a suspect, or a whole column at fault, in words."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlaudit.report import words
from sqlaudit.rules import Suspect

_OF_TEXT = ("lookup", "number", "shape", "spelling")
_LONGEST = 60


def reason(suspect: Suspect, value: str | None) -> str:
    """The sentence for a suspect whose cell holds `value`."""
    is_figure = suspect.kind not in _OF_TEXT and re.fullmatch(
        r"-?(inf|\d[\d.:eTZ +-]*)", value or ""
    )
    shown = "NULL" if value is None else _figure(value) if is_figure else _quoted(value)
    because = _BECAUSE[suspect.kind](suspect, suspect.facts)
    return f"{suspect.column} is {shown}{', ' if because.startswith('but ') else ': '}{because}."


def column_fault(fault: dict[str, Any]) -> str:
    """The sentence for one of `Rules.column_faults`."""
    examples = words.joined([_quoted(text) for text in fault["examples"]])
    parts = fault | {"share": words.percent(fault["share"], 0), "examples": examples}
    return _THROUGHOUT[fault["kind"]].format(**parts)


def _quoted(text: str) -> str:
    """Cut short, so that a long value leaves room for what is said of it."""
    return f"'{text}'" if len(text) <= _LONGEST else f"'{text[: _LONGEST - 3]}...'"


def _figure(text: str) -> str:
    with suppress(ValueError):
        return f"{float(text):.10g}" if "." in text else text
    return text


def _lookup(suspect: Suspect, facts: dict[str, Any]) -> str:
    others, names = words.counted(facts["rows"], "other row"), " and ".join(suspect.context)
    have = "has" if facts["rows"] == 1 else "have"
    if facts.get("is_key"):
        return f"but {others} with it {have} {names} {_quoted(facts['usual'])}, unlike this one"
    return f"but {others} with {names} {_quoted(facts['key'])} {have} {_quoted(facts['usual'])}"


def _range(_: Suspect, facts: dict[str, Any]) -> str:
    if facts["finite"]:
        return f"it is far from the other values, {' to '.join(map(_figure, facts['seen']))}"
    return "it is no date in the years 1 to 9999" if facts["dates"] else "it is infinite"


def _spelling(suspect: Suspect, facts: dict[str, Any]) -> str:
    example, rows = _quoted(facts["example"]), facts["rows"]
    if suspect.expected is None:
        return f"it just misses a form that {rows:,} rows have, as in {example}"
    return f"it looks like a misspelling of {example}, which {rows:,} rows have"


def _order(suspect: Suspect, facts: dict[str, Any]) -> str:
    side = (("below", "above"), ("before", "after"))[facts["dates"]][facts["upper"]]
    return f"that is {side} {suspect.context[0]} ({_figure(facts['limit'])}), unlike in other rows"


def _formula(suspect: Suspect, facts: dict[str, Any]) -> str:
    constant, terms = facts["constant"], facts["terms"].items()
    if suspect.kind == "sum":
        parts = [("+" if weight > 0 else "-", name) for name, weight in terms]
        parts += [("+" if constant > 0 else "-", f"{abs(constant):g}")] * bool(constant)
    else:
        parts = [("*" if p > 0 else "/", name + "²" * (abs(p) == 2)) for name, p in terms]
        parts += [("*", f"{constant:g}")] * (constant != 1 or all(p < 0 for _, p in terms))
    parts.sort(key=lambda part: part[0] in "-/")
    formula = (
        " ".join(f"{sign} {part}" for sign, part in parts).removeprefix("+ ").removeprefix("* ")
    )
    if suspect.column == facts["result"]:
        return f"but {formula} is {facts['gives']}"
    said = (
        f"but then {formula} is {facts['gives']}, while {facts['result']} is {_figure(facts['is'])}"
    )
    return said + (f"; {suspect.expected} would fit" if suspect.expected else "")


def _nulls(suspect: Suspect, facts: dict[str, Any]) -> str:
    others = f"{words.joined(suspect.context)} {'is' if len(suspect.context) == 1 else 'are'}"
    state = "filled" if facts["lost"] else "NULL"
    return f"but {others} {state}, and elsewhere they are NULL together"


def _encoding(suspect: Suspect, _: dict[str, Any]) -> str:
    if suspect.expected is None:
        return "a character was lost to the wrong encoding"
    return f"that is {_quoted(suspect.expected)} in the wrong encoding"


_BECAUSE: dict[str, Callable[[Suspect, dict[str, Any]], str]] = {
    "encoding": _encoding,
    "lookup": _lookup,
    "null together": _nulls,
    "number": lambda _, facts: (
        f"but the other values are {'dates' if facts['dates'] else 'numbers'}"
    ),
    "order": _order,
    "placeholder": lambda *_: "it looks like a placeholder, not a real value",
    "predicate": lambda _, facts: f"the row breaks the rule {facts['rule']}",
    "product": _formula,
    "range": _range,
    "reference": lambda _, facts: f"but no row of {facts['table']} has that {facts['key']}",
    "shape": lambda _, facts: f"but the other values are shaped like {_quoted(facts['example'])}",
    "spelling": _spelling,
    "sum": _formula,
}
_THROUGHOUT = {
    "encoding": "{column} is in the wrong encoding in {share} of rows, as in {examples}.",
    "number": "{column} has words among its values in {share} of rows, such as {examples}.",
    "placeholder": "{column} has {examples} in place of NULL in {share} of rows.",
    "unit": "{column} holds numbers as text, with the unit in {spellings} spellings: {examples}.",
}
