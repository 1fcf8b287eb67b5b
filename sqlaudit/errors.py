"""The failures that a user can cause, and the words that help with them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class AuditError(Exception):
    """Something that the user can put right. The message gives the cause and the way out."""


class EngineError(AuditError):
    """The database refused a statement, or could not be reached."""


class LimitError(AuditError):
    """The work asked for is past a documented limit."""


def find_name(name: str, known: Iterable[str], what: str = "column") -> str:
    """The known name that `name` stands for: itself, or its only match ignoring case."""
    names = list(known)
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == str(name).casefold()]
    if len(alike) == 1:
        return alike[0]
    near = alike or get_close_matches(str(name), names, cutoff=0.5)
    if near:
        raise AuditError(f"There is no {what} {name!r}. Did you mean {listed(near, 'or')}?")
    choices = f" Choose from {listed(names, 'or')}." if names else ""
    raise AuditError(f"There is no {what} {name!r}.{choices}")


def listed(values: Iterable[object], joiner: str = "and", most: int = 8) -> str:
    """Values for a message: `'a', 'b' and 'c'`."""
    return joined([repr(value) for value in values], most, joiner)


def joined(parts: Sequence[str], most: int = 8, joiner: str = "and") -> str:
    """`a, b and c`."""
    shown = [*parts[:most], f"{len(parts) - most} more"] if len(parts) > most else list(parts)
    return f" {joiner} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
