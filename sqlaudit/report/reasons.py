"""Why a cell is flagged, in words."""

import re

from sqlaudit.audits.flags.cells import Reason
from sqlaudit.audits.flags.checker import Wording
from sqlaudit.report import incidents, suspects, words

_BARE = re.compile(r"-?(inf|\d[\d.e+-]*([ T][\d:.]+Z?)?)")  # numbers and dates need no quotes
_INEXACT = re.compile(r"-?\d+\.\d*(0{8}|9{8})\d\d?")
_RULED_OUT = {
    "new": "which the model never saw",
    "rare": "which hardly any other row has",
    "infinite": "which is not a finite number",
    "beyond": "out of the range that the model saw",
}


def shown(value: str | None) -> str:
    return "NULL" if value is None else value if _BARE.fullmatch(value) else f"'{value}'"


def _rounded(value: str | None) -> str | None:
    """Without the error of binary arithmetic, as in 370.40000000000003."""
    return f"{float(value):.15g}" if value and _INEXACT.fullmatch(value) else value


def sentence(reason: Reason) -> str:
    span = f" ({reason.low} to {reason.high})" if reason.low and reason.high else ""
    start = f"{reason.column} is {shown(_rounded(reason.value) if span else reason.value)}"
    if reason.kind in _RULED_OUT:
        return f"{start}, {_RULED_OUT[reason.kind]}{span * (reason.kind == 'beyond')}."
    given = words.joined([_given(*driver) for driver in reason.given])
    given = given and f" given {given}"
    if reason.kind == "unusual":
        return f"{start}, which is unusual{given}."
    return f"{start}, where {span and 'about '}{shown(reason.expected)}{span} is expected{given}."


def _given(name: str, value: str | None, rows: int) -> str:
    seen = "" if rows < 0 else f" (the model saw {words.counted(rows, 'such row')})"
    return f"{name} = {shown(_rounded(value))}{seen}"


WORDING = Wording(sentence, suspects.reason, incidents.sentence)
