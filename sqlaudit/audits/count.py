"""The exact size of one group."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlaudit.counting.attributes import as_type, equals
from sqlaudit.errors import AuditError
from sqlaudit.profiles.profile import comparable, text_key
from sqlaudit.profiles.readings import interpret
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.source import Source


def count(source: Source, pattern: Mapping[str, Any], weight: str | None) -> float:
    """None stands for NULL, and a list for any of its values."""
    used = source.find_all([*pattern, *filter(None, [weight])])
    source = interpret(replace(source, types={name: source.types[name] for name in used}))
    source = source.weighted(weight)
    for given, wanted in pattern.items():
        name = source.find(given)
        column = text_key(source, name) if source.kind(name) == "text" else comparable(source, name)
        choices = [exp.false()]
        for value in one_or_several(wanted):
            try:
                missing = value is None or (isinstance(value, float) and math.isnan(value))
                choices.append(
                    equals(column, None if missing else as_type(value, source.types[name]))
                )
            except (ValueError, TypeError, ArithmeticError):
                raise AuditError(
                    f"{value!r} is not a value that {name!r} can hold ({source.types[name]})."
                ) from None
        source = source.filter(exp.or_(*choices[1:] or choices))
    return source.size
