"""The options that say which attributes a critique uses, and how."""

from dataclasses import dataclass

from sqlaudit.counting.columns import Bins, Names


@dataclass
class Settings:
    filter_by: Names = None
    split_by: Names = None
    max_depth: int | None = 3
    adjust: Names = None
    columns: Names = None
    exclude: Names = None
    bins: Bins = None

    def __post_init__(self) -> None:
        """Names are read more than once, so any iterable of them becomes a list."""
        for option in ("filter_by", "split_by", "adjust", "columns", "exclude"):
            if not isinstance(names := getattr(self, option), str | None):
                setattr(self, option, list(names))
