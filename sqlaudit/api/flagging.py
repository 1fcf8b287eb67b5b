"""How `Database` chooses the model, the reference and the key for `fit`, `flag` and `explain`."""

from typing import TYPE_CHECKING, Any

from sqlaudit.api.model import Model
from sqlaudit.api.result import Result
from sqlaudit.audits.flags import audit
from sqlaudit.audits.flags.explain import pick_row
from sqlaudit.counting.columns import Names
from sqlaudit.errors import AuditError, find_name
from sqlaudit.report.reasons import WORDING
from sqlaudit.results.findings import Findings
from sqlaudit.rules import declare_rules
from sqlaudit.sources.names import one_or_several

if TYPE_CHECKING:
    from sqlaudit.api.database import Database

_FITTED = (
    "A model is fitted already, so it takes no reference or options of fit, and its own columns "
    "cannot be excluded. Drop those, or drop the model."
)


def fit(db: "Database", table: Any, columns: Names, exclude: Names, **fitting: Any) -> Model:
    settings = audit.Settings(**fitting)
    with db._workspace.run():
        source = db._source(table)
        declare_rules(settings.rules, source, db._source)  # a mistake is better found now
        return Model(audit.fit(source, settings, columns, exclude), db, table)


def flag(
    db: "Database",
    table: Any,
    model: Model | str | None,
    reference: Any,
    key: Names,
    all_cells: bool,
    tolerance: float | None,
    columns: Names,
    exclude: Names,
    fitting: dict[str, Any],
) -> Result:
    known = audit.Settings.__annotations__
    settings = audit.Settings(**{find_name(k, known, "option"): v for k, v in fitting.items()})
    refits = reference is not None or columns is not None or fitting.keys() - {"rules"}
    if model is not None and refits:
        raise AuditError(_FITTED)
    fitted = None if model is None else _model(db, model)._fitted
    excluded = one_or_several(exclude or ())
    watched = [*fitted.scorer.inputs, *fitted.gate["profiles"]] if fitted else []
    if {name.casefold() for name in watched} & {str(name).casefold() for name in excluded}:
        raise AuditError(_FITTED)

    def run() -> Findings:
        source = db._read(table)
        good = None if reference is None else db._source(reference)
        known = dict.fromkeys([*source.types, *(good.types if good else ())])
        folded = {find_name(name, known).casefold() for name in excluded}
        keys, hidden = source.find_all(key), [n for n in source.types if n.casefold() in folded]
        request = audit.Request(
            WORDING, keys, hidden, all_cells, tolerance, settings.rules, db._source
        )
        if good:
            unjudged = [name for name in good.types if name.casefold() in folded]
            return audit.flag(source, audit.fit(good, settings, columns, unjudged, keys), request)
        if fitted:
            return audit.flag(source, fitted, request)
        return audit.flag_itself(source, settings, columns, request)

    return db._run(run)


def explain(
    db: "Database", table: Any, row: Any, model: Model | str | None, reference: Any, key: Names
) -> Result:
    if model is None and reference is None:
        raise AuditError("explain needs a model, a reference table to fit one on, or both.")
    judge = None if model is None else _model(db, model)
    with db._workspace.run():
        source = db._source(table)
        keys = source.find_all(key)
        values = pick_row(source, row, keys)
        if judge is None:
            judge = Model(audit.fit(db._source(reference), audit.Settings(), None, None, keys), db)
        known = judge._reference if reference is None and judge._database is db else reference
        return Model(judge._fitted, db, known).explain(values)


def _model(db: "Database", model: Model | str) -> Model:
    if not isinstance(model, Model | str):
        raise AuditError("model is a Model or a saved one's name. Pass a table as `reference`.")
    return db.load_model(model) if isinstance(model, str) else model
