"""What the user asked of `groups`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlaudit.counting.columns import ColumnOptions, Names
from sqlaudit.errors import AuditError


@dataclass(frozen=True)
class Settings:
    actual: str | None
    predicted: str | None
    score: str | None
    loss: str | None
    positive: Any
    measure: str | Sequence[str] | None
    min_size: float | None
    delta: float
    alpha: float | None
    max_depth: int | None
    options: ColumnOptions
    by: Names
    baseline: str | None = None
    unit: str | bool | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise AuditError("alpha must be between 0 and 1, or None for no test of chance.")
        if not self.delta >= 0:
            raise AuditError("delta must not be negative.")
        for role, text in (self.roles | {"baseline": self.baseline}).items():
            if not isinstance(text, str | None):
                raise AuditError(
                    f"{role} names a column or is SQL. Add the values to the table first."
                )

    @property
    def roles(self) -> dict[str, str | None]:
        return {role: getattr(self, role) for role in ("actual", "predicted", "score", "loss")}
