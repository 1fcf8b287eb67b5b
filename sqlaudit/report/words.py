"""Numbers and lists as people write them."""

import math
from collections.abc import Mapping

from sqlaudit.errors import joined as joined


def number(value: float | None, digits: int = 3) -> str:
    """About `digits` significant digits, but never fewer than the whole part."""
    if value is None or not math.isfinite(value):
        return "n/a"
    if value == int(value) and abs(value) < 1e15:
        return f"{int(value):,}"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def percent(share: float | None, decimals: int = 1) -> str:
    return "n/a" if share is None or not math.isfinite(share) else f"{share:.{decimals}%}"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def table_name(name: str) -> str:
    """A table's name at the start of a sentence. Only our own descriptions change case."""
    return name.capitalize() if name in ("the frame", "the query") else name


def left_out(reasons: Mapping[str, str], title: str = "Left out") -> str:
    """The columns that an audit did not look at, gathered by reason."""
    columns: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        columns.setdefault(reason, []).append(name)
    parts = [f"{joined(names)} ({reason})" for reason, names in columns.items()]
    return f"{title}: {'; '.join(parts)}." if parts else ""
