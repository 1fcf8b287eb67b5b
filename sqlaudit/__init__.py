"""Audit a table, a model or a GROUP BY conclusion in the database that holds the data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlaudit.errors import AuditError, EngineError, LimitError

if TYPE_CHECKING:
    from sqlaudit.api import Database, Label, Model, Result, connect, load_label

__all__ = [
    "AuditError",
    "Database",
    "EngineError",
    "Label",
    "LimitError",
    "Model",
    "Result",
    "connect",
    "load_label",
]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that the command and Spark's executors start without it."""
    if name not in __all__:
        raise AttributeError(f"module 'sqlaudit' has no attribute {name!r}")
    return getattr(import_module("sqlaudit.api"), name)


def __dir__() -> list[str]:
    return __all__
