"""The verbs that find cells at odds with the rest of their row."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlaudit.api.model import Model
from sqlaudit.api.result import Result
from sqlaudit.api.session import Session
from sqlaudit.counting.columns import Names
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError, find_name
from sqlaudit.results import models
from sqlaudit.results.findings import Findings
from sqlaudit.sources.resolver import UserQuery

if TYPE_CHECKING:
    from sqlaudit.audits.flags.structure import Structure


class Flagging(Session):
    def fit(
        self,
        table: Any,
        *,
        alpha: float = 0.01,
        structure: "Structure" = "auto",
        method: str = "auto",
        columns: Names = None,
        exclude: Names = None,
        tiers: Iterable[Iterable[str]] | None = None,
        forbidden: Iterable[tuple[str, str]] = (),
        required: Iterable[tuple[str, str]] = (),
        seed: int = 0,
    ) -> Model:
        """Learn what a reference table's rows look like, so as to flag a share `alpha` of them.

        `structure` is "auto", "pc", "notears", "dagma", "autoregressive", edges, a DiGraph, or a
        function from a frame to one. No edge runs from a later one of `tiers` to an earlier.
        `method="cqr"` is DAGnosis as published.
        """
        from sqlaudit.audits.flags import audit

        settings = audit.Settings(alpha, structure, method, tiers, forbidden, required, seed)
        with self._workspace.run():
            return Model(audit.fit(self._source(table), settings, columns, exclude), self, table)

    def load_model(self, name: str, *, schema: str | None = None) -> Model:
        """A model that `Model.save` stored."""
        from sqlaudit.audits.flags.fitted import Fitted

        return Model(Fitted.from_text(models.load(self._workspace, name, schema)), self)

    def flag(
        self,
        table: Any,
        model: Model | str | None = None,
        *,
        reference: Any = None,
        key: Names = None,
        all_cells: bool = False,
        tolerance: float | None = None,
        columns: Names = None,
        exclude: Names = None,
        **fitting: Any,
    ) -> Result:
        """Flag the cells that disagree with the rest of their row.

        Rows are judged by a `model` or a saved model's name, by one fitted on `reference`, or with
        neither by the table's other rows. In the last two cases, it takes the options of `fit`.
        `key` names the columns that identify a row. `tolerance` is the share of flagged rows above
        which the table fails: 10 x alpha by default; against itself, any suspect.
        """
        from sqlaudit.audits.flags import audit, scoring

        audit.check_tolerance(tolerance)
        known = audit.Settings.__annotations__
        settings = audit.Settings(**{find_name(k, known, "option"): v for k, v in fitting.items()})
        given = [option for option in (reference, columns, exclude) if option is not None]
        if model is not None and (given or fitting):
            raise AuditError(
                "A model is fitted already, so it takes no reference, columns or other options "
                "of fit. Drop those, or drop the model."
            )
        fitted = None if model is None else self._model(model)._fitted

        def run() -> Findings:
            source = self._source(table)
            keys = source.find_all(key)
            scoring.check_key(source, keys)
            if fitted is None and reference is None:
                return audit.flag_itself(
                    source, settings, columns, exclude, keys, all_cells, tolerance
                )
            judge = fitted or audit.fit(self._source(reference), settings, columns, exclude, keys)
            return audit.flag(source, judge, keys, all_cells, tolerance)

        return self._run(run)

    def explain(
        self,
        table: Any,
        row: Any,
        *,
        model: Model | str | None = None,
        reference: Any = None,
        key: Names = None,
    ) -> Result:
        """Why one row is flagged or not. `row` is its value of `key`, or else its row number.

        With no `model`, one is fitted on `reference`, whose most similar rows are also shown.
        """
        from sqlaudit.audits.flags import audit
        from sqlaudit.audits.flags.explain import pick_row

        if model is None and reference is None:
            raise AuditError("explain needs a model, a reference table to fit one on, or both.")
        judge = None if model is None else self._model(model)
        with self._workspace.run():
            source = self._source(table)
            keys = source.find_all(key)
            values = pick_row(source, row, keys)
            if judge is None:
                fitted = audit.fit(self._source(reference), audit.Settings(), None, None, keys)
                judge = Model(fitted, self)
            known = judge._reference if reference is None and judge._session is self else reference
            return Model(judge._fitted, self, known).explain(values)

    def _model(self, model: Model | str) -> Model:
        if not isinstance(model, Model | str):
            raise AuditError("model is a Model or a saved one's name. Pass a table as `reference`.")
        return self.load_model(model) if isinstance(model, str) else model

    def _call_models(self, query: UserQuery) -> sql.Expr | None:
        """The query with each `flag('name', t)` bound to that saved model; None if it has none."""
        tree = query.written.copy()
        calls = [call for call in tree.find_all(exp.Anonymous) if _is_model_call(call)]
        if not calls:
            return None
        from sqlaudit.audits.flags.audit import RETURNED, row_function

        local = self._workspace.local
        if query.engine is not local:
            raise AuditError("Only DuckDB can call a model inside a query. Use flag() instead.")
        functions = {}
        for call in calls:
            name, row = call.expressions
            if name.this not in functions:
                function = row_function(self.load_model(name.this)._fitted)
                functions[name.this] = local.define(function, ["row"], RETURNED)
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
