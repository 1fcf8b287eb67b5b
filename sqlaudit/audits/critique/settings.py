"""The options that say which attributes a critique uses, and how."""

from dataclasses import dataclass, field

from sqlaudit.counting.columns import ColumnOptions, Names


@dataclass
class Settings:
    filter_by: Names = None
    split_by: Names = None
    max_depth: int | None = 3
    adjust: Names = None
    options: ColumnOptions = field(default_factory=ColumnOptions)
    unit: str | bool | None = None

    def __post_init__(self) -> None:
        """Names are read more than once, so any iterable of them becomes a list."""
        for option in ("filter_by", "split_by", "adjust"):
            if not isinstance(names := getattr(self, option), str | None):
                setattr(self, option, list(names))
