"""What a user can say about a file, where the file does not settle it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlaudit.errors import AuditError, find_name

TYPES = {"text": "text", "number": "double", "date": "timestamp", "boolean": "boolean"}


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file when it is None."""

    encoding: str | None = None
    sheet: str | int | None = None
    """A sheet's name, or its position from 1."""
    separator: str | None = None
    header: bool | None = None
    """Whether the table's first row holds the names of its columns."""
    skip: int | None = None
    """The number of rows above the table."""
    decimal: str | None = None
    day_first: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    """One of TYPES for some columns, by name."""

    def type_of(self, column: str) -> str | None:
        return {name.casefold(): kind for name, kind in self.types.items()}.get(column.casefold())

    def changed(self, given: dict[str, Any]) -> "ReadOptions":
        return replace(self, **{find_name(k, vars(self), "option"): v for k, v in given.items()})

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise AuditError(f"The separator is one character or 'tab', not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise AuditError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.header is not None and not isinstance(self.header, bool):
            raise AuditError("header is True or False. Use skip for rows above the table.")
        if not isinstance(self.types or {}, Mapping):
            raise AuditError("types gives each column's type by name, as in {'sku': 'text'}.")
        types = {str(x): find_name(kind, TYPES, "type") for x, kind in (self.types or {}).items()}
        object.__setattr__(self, "types", types)
        if self.skip is not None and self.skip < 0:
            raise AuditError(f"skip is a number of rows, not {self.skip}.")
