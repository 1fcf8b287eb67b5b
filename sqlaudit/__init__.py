"""Audit a table, a model or a GROUP BY conclusion in the database that holds the data."""

from sqlaudit.api.database import Database, connect
from sqlaudit.api.model import Model
from sqlaudit.api.result import Result
from sqlaudit.audits.label.document import Label, load_label
from sqlaudit.errors import AuditError, EngineError, LimitError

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
