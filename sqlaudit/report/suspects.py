"""Why a cell is a suspect, in words."""

from collections.abc import Callable

from sqlaudit.rules import Suspect


def reason(suspect: Suspect, value: str | None) -> str:
    """The sentence for a suspect whose cell holds `value`."""
    if value is not None and suspect.kind != "range":
        value = f"'{value}'"
    elif value is not None and "." in value and not suspect.facts["date"]:
        value = f"{float(value):.10g}"
    because = _BECAUSE[suspect.kind](suspect, **suspect.facts)
    joint = ", " if because.startswith("but ") else ": "
    return f"{suspect.column} is {'NULL' if value is None else value}{joint}{because}."


def _lookup(suspect: Suspect, key: str, usual: str, rows: int) -> str:
    if suspect.expected is None:
        return f"but {rows:,} other rows with that have {suspect.context[0]} {usual!r}"
    return f"but {rows:,} other rows with {suspect.context[0]} {key!r} have {usual!r}"


def _range(_: Suspect, seen: list[str], finite: bool, date: bool) -> str:
    if finite:
        return f"it is far from the other values, {' to '.join(seen)}"
    return "it is no date in the years 1 to 9999" if date else "it is infinite"


def _spelling(suspect: Suspect, example: str, rows: int) -> str:
    if suspect.expected is None:
        return f"it just misses a form that {rows:,} rows have, as in {example!r}"
    return f"it looks like a misspelling of {example!r}, which {rows:,} rows have"


_BECAUSE: dict[str, Callable[..., str]] = {
    "lookup": _lookup,
    "number": lambda _: "but the other values are numbers",
    "range": _range,
    "spelling": _spelling,
}
