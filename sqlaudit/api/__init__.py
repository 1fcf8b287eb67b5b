"""The public Database, Result and Model: thin wrappers round the audits."""

from sqlaudit.api.database import Database, connect
from sqlaudit.api.model import Model
from sqlaudit.api.result import Result
from sqlaudit.audits.label.document import Label, load_label

__all__ = ["Database", "Label", "Model", "Result", "connect", "load_label"]
