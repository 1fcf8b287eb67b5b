"""The group that a user means by a name."""

import re
from typing import Any

from sqlaudit.audits.critique.result_groups import Group, label_of
from sqlaudit.errors import find_name


def as_key(given: Any) -> tuple:
    return tuple(given) if isinstance(given, tuple | list) else (given,)


def matches(given: Any, groups: list[Group]) -> list[Group]:
    """The groups that a name can mean, by the strictest reading that finds any."""
    key = as_key(given)
    text = given if isinstance(given, str) else ", ".join(map(label_of, key))
    pieces = key if len(key) > 1 else re.sub(r"^\((.*)\)$", r"\1", text).split(",")
    loose = [str(piece).strip().strip("'\"") for piece in pieces]
    readings = (
        lambda group: group.label == text,
        lambda group: group.label == text.strip("'\""),
        lambda group: len(loose) == len(group.key) and all(map(_is_spelling, loose, group.key)),
    )
    return next(filter(None, (list(filter(test, groups)) for test in readings)), [])


def _is_spelling(text: str, value: Any) -> bool:
    """Case and padding aside; `2024` for the first day of 2024; and `1.50` for 1.5."""
    label = label_of(value)
    if hasattr(value, "year"):
        return label in (text, f"{text}-01", f"{text}-01-01") or text == str(value)
    if re.fullmatch(r"-?\d+\.\d+", text) and not isinstance(value, str):
        text = text.rstrip("0").rstrip(".")
    return text.casefold() in (label.casefold(), str(value).strip().casefold())


def find_group(given: Any, groups: list[Group]) -> Group:
    found = matches(given, groups)
    if len(found) == 1:
        return found[0]
    labels = {group.label: group for group in found or groups}
    return labels[find_name(str(given), labels, "group in the query's result called")]
