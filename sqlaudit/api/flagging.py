"""How `Database` chooses the model, the reference and the key for `fit`, `flag` and `explain`."""

from typing import TYPE_CHECKING, Any

from sqlaudit.api.model import Model
from sqlaudit.api.result import Result
from sqlaudit.audits.flags import audit, scoring
from sqlaudit.audits.flags.explain import pick_row
from sqlaudit.counting.columns import Names
from sqlaudit.errors import AuditError, find_name
from sqlaudit.results.findings import Findings

if TYPE_CHECKING:
    from sqlaudit.api.database import Database


def fit(db: "Database", table: Any, columns: Names, exclude: Names, **fitting: Any) -> Model:
    settings = audit.Settings(**fitting)
    with db._workspace.run():
        return Model(audit.fit(db._source(table), settings, columns, exclude), db, table)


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
    audit.check_tolerance(tolerance)
    known = audit.Settings.__annotations__
    settings = audit.Settings(**{find_name(k, known, "option"): v for k, v in fitting.items()})
    given = [option for option in (reference, columns, exclude) if option is not None]
    if model is not None and (given or fitting):
        raise AuditError(
            "A model is fitted already, so it takes no reference, columns or other options "
            "of fit. Drop those, or drop the model."
        )
    fitted = None if model is None else _model(db, model)._fitted

    def run() -> Findings:
        source = db._source(table)
        keys = source.find_all(key)
        scoring.check_key(source, keys)
        if fitted is None and reference is None:
            return audit.flag_itself(source, settings, columns, exclude, keys, all_cells, tolerance)
        judge = fitted or audit.fit(db._source(reference), settings, columns, exclude, keys)
        return audit.flag(source, judge, keys, all_cells, tolerance)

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
