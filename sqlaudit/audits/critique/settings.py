"""The options that say which attributes a critique uses, and how."""

from dataclasses import dataclass

from sqlaudit.counting.columns import Bins, Names


@dataclass(frozen=True)
class Settings:
    filter_by: Names = None
    split_by: Names = None
    max_depth: int | None = 3
    adjust: Names = None
    columns: Names = None
    exclude: Names = None
    bins: Bins = None
