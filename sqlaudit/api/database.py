"""`connect`, and the Database that it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from sqlaudit.api.model import Model
from sqlaudit.api.model_calls import bind_models
from sqlaudit.api.result import LabelResult, Result, to_frame
from sqlaudit.audits.combined import Combined
from sqlaudit.audits.count import count
from sqlaudit.audits.label.audit import label
from sqlaudit.counting.columns import Bins, ColumnOptions, Names
from sqlaudit.engines.base import Engine
from sqlaudit.engines.connect import open_engine
from sqlaudit.engines.storage import legible
from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import AuditError
from sqlaudit.profiles.readings import interpret
from sqlaudit.report.sections import add_notes
from sqlaudit.results import saving
from sqlaudit.results.findings import Findings
from sqlaudit.results.store import Store
from sqlaudit.sources.files import ReadOptions
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.resolver import Resolver
from sqlaudit.sources.source import Source

if TYPE_CHECKING:
    import pandas as pd

    from sqlaudit.graphs import Structure


def connect(
    target: Any = None,
    *,
    dialect: str | None = None,
    read_only: bool = False,
    save_to: Any = None,
    schema: str = "sqlaudit",
    max_fetch: int = Engine.max_fetch,
    **reading: Any,
) -> "Database":
    """Open a database: in memory, a `.duckdb` path, a URL, a connection or a SparkSession.

    Results and models are saved in its `schema`, or in that of the database `save_to`.
    Up to `max_fetch` cells may come back from a warehouse as codes; past that, it counts there.
    `reading` options, such as `encoding` and `sheet`, apply to every file that it reads.
    """
    options = ReadOptions().changed(reading)
    if max_fetch < 0:
        raise AuditError("max_fetch is a number of cells, or 0 to count in the warehouse.")
    engine = open_engine(target, dialect, read_only)
    return Database(Workspace(engine, save_to, schema, max_fetch), options)


class Database:
    """Audits tables where they live. A `table` is a name, a path, a frame or one SELECT."""

    def __init__(self, workspace: Workspace, options: ReadOptions) -> None:
        self._workspace = workspace
        self._resolver = Resolver(workspace, options)

    def register(self, name: str, source: Any, **reading: Any) -> None:
        """Name a path, a glob or a frame for this connection; or a Result, as `name_<table>`."""
        options = self._resolver.options.changed(reading)
        with self._workspace.run():
            if isinstance(source, Result):
                for part, table in source.findings.tables.items():
                    self._resolver.register(f"{name}_{part}", table)
            else:
                self._resolver.register(name, source, options)

    def critique(
        self,
        query: str,
        *,
        claim: str | Sequence[Any] | None = None,
        aggregate: str | None = None,
        weight: str | None = None,
        unit: str | bool | None = None,
        adjust: str | Iterable[str] | None = None,
        filter_by: str | Iterable[str] | None = None,
        split_by: str | Iterable[str] | None = None,
        max_depth: int | None = 3,
        columns: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        bins: int | Mapping[str, Any] | None = None,
    ) -> Result:
        """Does the conclusion drawn from a GROUP BY query hold?

        `claim` is `"A > B"` or `["A", "B"]`, `"A is highest"` or `"rising"`; by default the highest
        group against the lowest, or the last whole period against the one before. `aggregate`
        names one of several, `weight` a column of row counts, and `unit` the column whose rows are
        alike, or False for none. `adjust` names attributes to hold fixed together.
        """
        from sqlaudit.audits.critique.audit import critique
        from sqlaudit.audits.critique.settings import Settings
        from sqlaudit.audits.critique.subject import Subject

        if not isinstance(query, str):
            raise AuditError(f"critique takes the text of a query, not a {type(query).__name__}.")
        options = ColumnOptions(columns, exclude, bins)
        settings = Settings(filter_by, split_by, max_depth, adjust, options, unit)

        def audit() -> Findings:
            user, local = self._resolver.query(query), self._workspace.local
            return critique(Subject.read(user, local, claim, aggregate, weight), settings)

        return self._run(audit)

    def count(
        self, table: Any, pattern: Mapping[str, Any] | None = None, *, weight: str | None = None
    ) -> float:
        """The number of rows with these values. None stands for NULL, and a list for any of it."""
        with self._workspace.run():
            return count(self._resolver.resolve(table), pattern or {}, weight)

    def label(
        self,
        table: Any,
        *,
        max_size: int = 30,
        columns: Names = None,
        attributes: Names = None,
        objective: str = "rows",
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> LabelResult:
        """Each value's count, and the at most `max_size` combinations that best estimate the rest.

        `attributes` fixes the columns whose combinations are counted.
        """
        options = ColumnOptions(columns, exclude, bins)
        result = self._run(
            lambda: label(self._source(table, weight), max_size, objective, attributes, options)
        )
        return LabelResult(result.findings, self._workspace)

    def gaps(
        self,
        table: Any,
        *,
        min_size: float | None = 30,
        columns: Names = None,
        max_depth: int | None = 3,
        reference: Any = None,
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> Result:
        """The most general groups with fewer than `min_size` rows.

        With a `reference` table, the groups that are under-represented against it come first.
        """
        from sqlaudit.audits.gaps.audit import gaps

        def audit() -> Findings:
            source = self._source(table, weight)
            other = None if reference is None else self._source(reference)
            if other and source.weight and source.weight.name in other.types:
                other = other.weighted(weight)
            return gaps(source, other, min_size, max_depth, ColumnOptions(columns, exclude, bins))

        return self._run(audit)

    def groups(
        self,
        table: Any,
        *,
        actual: str | None = None,
        predicted: str | None = None,
        measure: str | Sequence[str] | None = None,
        min_size: float | None = None,
        delta: float = 0.05,
        columns: Names = None,
        max_depth: int | None = 3,
        alpha: float | None = 0.05,
        positive: Any = None,
        score: str | None = None,
        loss: str | None = None,
        by: Names = None,
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
        baseline: str | None = None,
        reference: Any = None,
        unit: str | bool | None = None,
    ) -> Result:
        """The groups for which a model does worse than for the whole table, by `delta` or more.

        `actual`, `predicted`, `score` and `loss` each name a column or are a SQL expression.
        `alpha` is the chance that pure noise yields any group; None turns that test off.
        `baseline` is an earlier model's output in this table, and `reference` an earlier table of
        this model's. `unit` names the column whose rows are alike; False takes rows as independent.
        """
        from sqlaudit.audits.groups.audit import Settings, groups

        settings = Settings(
            actual=actual, predicted=predicted, score=score, loss=loss, positive=positive,
            measure=measure, min_size=min_size, delta=delta, alpha=alpha, max_depth=max_depth,
            options=ColumnOptions(columns, exclude, bins), by=by, baseline=baseline, unit=unit,
        )  # fmt: skip

        def audit() -> Findings:
            earlier = None if reference is None else self._source(reference, weight)
            return groups(self._source(table, weight), settings, earlier)

        return self._run(audit)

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
        time: str | None = None,
        every: str | None = None,
        rules: str | Sequence[str] = (),
    ) -> Model:
        """Learn what a reference table's rows look like, so as to flag a share `alpha` of them.

        `structure` is "auto", "pc", "notears", "dagma", "autoregressive", edges, a DiGraph, or a
        function from a frame to one. No edge runs from a later one of `tiers` to an earlier.
        `method="cqr"` is DAGnosis as published. The periods of `time` are the history that batches
        are compared with, and `every` is what one batch covers. Batches must meet the `rules`.
        """
        from sqlaudit.api import flagging

        return flagging.fit(
            self, table, columns, exclude, alpha=alpha, structure=structure, method=method,
            tiers=tiers, forbidden=forbidden, required=required, seed=seed,
            time=time, every=every, rules=rules,
        )  # fmt: skip

    def load_model(self, name: str, *, schema: str | None = None) -> Model:
        """A model that `Model.save` stored."""
        return Model._load(self, name, schema)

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
        rules: str | Sequence[str] = (),
        **fitting: Any,
    ) -> Result:
        """Flag the cells that disagree with the rest of their row.

        Rows are judged by a `model` or a saved model's name, by one fitted on `reference`, or with
        neither by the table's other rows. In the last two cases, it takes the options of `fit`.
        `key` names the columns that identify a row. `tolerance` is the share of flagged rows above
        which the table fails: 10 x alpha by default; against itself, any suspect.
        """
        from sqlaudit.api import flagging

        fitting["rules"] = rules
        return flagging.flag(
            self, table, model, reference, key, all_cells, tolerance, columns, exclude, fitting
        )

    def monitor(
        self,
        table: Any,
        *,
        time: str | None = None,
        every: str | None = None,
        period: Any = None,
        rules: str | Iterable[str] = (),
        key: Names = None,
        columns: Names = None,
        exclude: Names = None,
    ) -> Result:
        """Judge each period of a table by those before it. `period` is the one that decides.

        It is a date, a number of periods back, or "latest"; by default the last that has ended.
        `rules` are predicates, look-ups ("zip -> city") and references ("user in users.id").
        """
        from sqlaudit.audits.batches.monitor import Settings, monitor
        from sqlaudit.rules import declare_rules

        def audit() -> Findings:
            source = self._read(table)
            declared = declare_rules(rules, source, self._source)
            return monitor(source, Settings(time, every, period, key, columns, exclude), declared)

        return self._run(audit)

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
        from sqlaudit.api import flagging

        return flagging.explain(self, table, row, model, reference, key)

    def compare(
        self,
        table: Any,
        *,
        graph: Any = None,
        target: str | None = None,
        features: str = "features",
    ) -> Result:
        """Rank feature selections by their wins against each other at equal feature count.

        `table` has `entrant`, `n_features` and `tscore`, and may have `task` and `fscore`. With a
        true `graph` and its `target`, Fscore is computed from the lists in the column `features`.
        The graph is a `networkx.DiGraph`, a list of edges, or a table of `cause` and `effect`.
        """
        from sqlaudit.audits.compare import compare

        def audit() -> Findings:
            is_table = isinstance(graph, str | PathLike) or hasattr(graph, "columns")
            truth = self._source(graph) if is_table else graph
            return compare(self._source(table), truth, target, features)

        return self._run(audit)

    def audit(
        self,
        table: Any,
        *,
        actual: str | None = None,
        predicted: str | None = None,
        reference: Any = None,
        queries: str | Iterable[str] = (),
        key: Names = None,
        score: str | None = None,
        baseline: str | None = None,
        positive: Any = None,
        by: Names = None,
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> Result:
        """Run `flag`, `gaps` and `label`; `groups` given `predicted`; `critique` on each query;
        and `monitor` on the last full period, if the table has a history.

        A mistake in the arguments is an error. A part that the table does not allow says why in
        `summary["skipped"]`, and the others go on.
        """
        from sqlaudit.audits.flags.scored import check_key

        model: dict[str, Any] = {"actual": actual, "predicted": predicted, "score": score, "by": by}
        model["baseline"] = baseline

        def run() -> Findings:
            # Every part gets the same sources, and so shares their profiles and codes.
            source = self._source(table)
            other = None if reference is None else self._source(reference)
            parts = Combined(source.weighted(weight), other, key, exclude, bins)
            if other is None:  # against a reference, a repeated key is a failed batch
                check_key(source.weighted(weight), parts.keys)
            counted: dict[str, Any] = {"table": source, "bins": bins, "weight": weight}
            if any(given is not None for given in model.values()):
                parts.groups(partial(self.groups, **counted, **model, positive=positive))
            for query in one_or_several(queries):
                parts.critique(partial(self.critique, query), self._resolver.query(query))
            parts.leave_out_outputs(predicted, score, baseline)
            parts.flag(partial(self.flag, source, reference=other))
            parts.monitor(partial(self.monitor, source))
            parts.gaps(partial(self.gaps, **counted, reference=other))
            parts.label(partial(self.label, **counted))
            return parts.findings()

        return self._run(run)

    def sql(self, query: str) -> "pd.DataFrame":
        """Run one SELECT."""
        return to_frame(self._select(query))

    def _select(self, text: str) -> pa.Table:
        with self._workspace.run():
            query = self._resolver.query(text)
            if bound := bind_models(query, self._workspace, self.load_model):
                return legible(query.engine.fetch(query.runnable(bound)))
            untouched = not query.files and query.engine is self._workspace.home
            return legible(query.engine.fetch(text if untouched else query.runnable(query.written)))

    def load(self, name: str, *, schema: str | None = None) -> Result:
        """A saved result, as it was when it was saved."""
        findings = saving.load(Store(self._workspace, schema=schema), name)
        return (LabelResult if findings.kind == "label" else Result)(findings, self._workspace)

    def runs(self, *, schema: str | None = None) -> "pd.DataFrame":
        """The saved results and models, newest first."""
        return to_frame(saving.list_runs(Store(self._workspace, schema=schema)))

    def close(self) -> None:
        """Close the connection, unless it was handed to `connect` already open."""
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, table: Any) -> Source:
        """Call it inside a run, so that it sees the run's snapshot."""
        return table if isinstance(table, Source) else interpret(self._resolver.resolve(table))

    def _source(self, table: Any, weight: str | None = None) -> Source:
        return self._read(table).weighted(weight).require_rows()

    def _run(self, audit: Callable[[], Findings]) -> Result:
        """Runs an audit in one snapshot, and records what it cost the database."""
        with self._workspace.run() as log:
            findings = audit()
        add_notes(findings)
        findings.queries = [query.sql for query in log]
        asked = [query for query in log if query.engine is self._workspace.home]
        findings.summary["queries_run"] = len(asked)
        findings.summary["scans"] = sum(query.scans for query in asked)
        if billed := [query.bytes_billed for query in asked if query.bytes_billed is not None]:
            findings.summary["bytes_billed"] = sum(billed)
        findings.summary["rows_returned"] = sum(query.rows for query in asked)
        return Result(findings, self._workspace)
