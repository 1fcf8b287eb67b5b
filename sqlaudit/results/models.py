"""Fitted models, kept as text in the catalog."""

import json
from typing import Any

from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import AuditError, find_name
from sqlaudit.results.catalog import entries
from sqlaudit.results.findings import plain
from sqlaudit.results.store import Store

_PART = 200_000  # characters: Trino takes a million in one statement


def save(
    workspace: Workspace,
    name: str,
    text: str,
    summary: dict[str, Any] | None = None,
    into: Any = None,
    schema: str | None = None,
    replace: bool = False,
) -> None:
    summary = plain(summary or {})
    shared = {"name": name, "source": summary.get("table"), "summary": json.dumps(summary)}
    with Store(workspace, into, schema).writing(name) as writer:
        size = min(_PART, writer.engine.traits.longest_text // 4)  # a character may take four bytes
        parts = [
            shared | {"part": part, "content": text[start : start + size]}
            for part, start in enumerate(range(0, len(text), size))
        ]
        if not replace and name in writer.catalog.names("models"):
            raise AuditError(
                f"A model named {name!r} is saved already. "
                "Choose another name, or pass --replace (replace=True in Python)."
            )
        writer.enter("models", name, entries("models", parts))


def load(workspace: Workspace, name: str, schema: str | None = None) -> str:
    with Store(workspace, schema=schema).reading() as catalog:
        name = find_name(name, catalog.names("models"), "saved model")
        parts = catalog.read("models", ["part", "content"], name=name)
    return "".join(row["content"] for row in sorted(parts, key=lambda row: row["part"]))
