"""Names for columns that came without usable ones."""

from collections.abc import Sequence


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
