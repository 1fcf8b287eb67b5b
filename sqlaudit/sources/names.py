"""Names as users give them: missing, repeated, alone or in a list."""

from collections.abc import Iterable, Sequence
from typing import Any


def distinct_names(given: Sequence[str]) -> list[str]:
    """An empty name becomes `column_3`, and a second `a`, in any case, `a_2`."""
    reserved = {name.casefold() for name in given}
    names: dict[str, str] = {}
    for position, original in enumerate(given, 1):
        name = stem = original or f"column_{position}"
        copy = 1
        while name.casefold() in names or (name != original and name.casefold() in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name.casefold()] = name
    return list(names.values())


def one_or_several(given: Any) -> list[Any]:
    """What a user gave, as a list."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
