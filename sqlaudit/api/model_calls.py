"""Saved models, called by name inside a query."""

from collections.abc import Callable

from sqlglot import exp

from sqlaudit.api.model import Model
from sqlaudit.engines import sql
from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import AuditError
from sqlaudit.sources.resolver import UserQuery


def bind_models(
    query: UserQuery, workspace: Workspace, load: Callable[[str], Model]
) -> sql.Expr | None:
    """The query with each `flag('name', t)` bound to that saved model; None if it has none."""
    tree = query.written.copy()
    calls = [call for call in tree.find_all(exp.Anonymous) if _is_model_call(call)]
    if not calls:
        return None
    from sqlaudit.audits.flags.row_function import RETURNED, row_function
    from sqlaudit.report.reasons import WORDING

    local = workspace.local
    if query.engine is not local:
        raise AuditError("Only DuckDB can call a model inside a query. Use flag() instead.")
    functions = {}
    for call in calls:
        name, row = call.expressions
        if name.this not in functions:
            function = row_function(load(name.this)._fitted, WORDING)
            functions[name.this] = local.define(function, RETURNED)
        selected = call.parent if isinstance(call.parent, exp.Dot) else call
        if isinstance(selected.parent, exp.Select) and selected.arg_key == "expressions":
            label = "flag" if selected is call else selected.name
            selected.replace(alias := exp.Alias(alias=sql.identifier(label)))
            alias.set("this", selected)
        call.set("this", functions[name.this])
        call.set("expressions", [row])
    return tree


def _is_model_call(call: exp.Anonymous) -> bool:
    arguments = call.expressions
    return call.name.lower() == "flag" and len(arguments) == 2 and arguments[0].is_string
