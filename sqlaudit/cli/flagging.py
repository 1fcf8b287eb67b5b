"""The commands that fit a model, flag rows with one, and explain a flag."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import Format, Opening, Output, command, grouped, option, verb
from sqlaudit.cli.progress import progress
from sqlaudit.errors import AuditError

ModelName = Annotated[str | None, option("A saved model's name.")]
Reference = Annotated[str | None, option("A table of rows that are known to be good.")]
Key = Annotated[list[str] | None, option("The columns that identify a row: a,b or repeated.")]


@dataclass
class Fitting:
    alpha: Annotated[float | None, option("The share of clean rows to flag.  [default: 0.01]")] = (
        None
    )
    method: Annotated[str | None, option("auto, or cqr for DAGnosis as published.")] = None
    structure: Annotated[
        str | None, option("auto, pc, notears, dagma, autoregressive, or edges: 'a->b,b->c'.")
    ] = None
    columns: options.Columns = None
    exclude: options.Exclude = None
    tiers: Annotated[
        list[str] | None, option("One tier's columns, a,b; repeat it, causes first.", "--tiers")
    ] = None
    forbidden: Annotated[list[str] | None, option("Edges to rule out: 'a->b,b->c'.")] = None
    required: Annotated[list[str] | None, option("Edges to include: 'a->b,b->c'.")] = None
    seed: Annotated[int | None, option("Decides the sample and its split.  [default: 0]")] = None
    time: Annotated[str | None, option("The column that the reference is filed by.")] = None
    every: Annotated[str | None, option("What one batch covers: hour, day, week or month.")] = None
    rules: Annotated[
        list[str] | None,
        option(
            "A condition, 'zip -> city' or 'user_id in users.id'; repeat it.", "--rules", "--rule"
        ),
    ] = None

    def given(self) -> dict[str, Any]:
        parsed = vars(self) | {
            "columns": options.names(self.columns),
            "exclude": options.names(self.exclude),
            "tiers": [options.names([tier]) for tier in self.tiers or ()] or None,
            "forbidden": _edges(self.forbidden),
            "required": _edges(self.required),
        }
        if self.structure and "->" in self.structure:
            parsed["structure"] = _edges([self.structure])
        return {name: value for name, value in parsed.items() if value is not None}


@command(Opening, Fitting)
def fit(
    opening: Opening,
    fitting: Fitting,
    table: options.Table,
    save: Annotated[str | None, option("Save the model by this name.", metavar="NAME")] = None,
    replace: Annotated[bool, option("Replace a saved model of that name.", "--replace")] = False,
    format: Annotated[Format, option("How to print the model.")] = Format.table,
) -> None:
    """Learn what a good table's rows look like, for flag to use.

    Example: sqlaudit fit january.csv --save orders
    """
    with opening.open(saving=save) as database:
        with progress(database._workspace, "Fitting"):
            model = database.fit(table, **fitting.given())
        if save:
            model.save(save, replace=replace)
        Output(format=format).deliver(model._result())


@verb
@partial(grouped, [Fitting])
def flag(
    fitting: Fitting,
    database: Database,
    table: options.Table,
    model: ModelName = None,
    reference: Reference = None,
    key: Key = None,
    all_cells: Annotated[bool, option("List every cell, flagged or not.", "--all-cells")] = False,
    tolerance: Annotated[
        float | None, option("The share of flagged rows that still passes.  [default: 10 x alpha]")
    ] = None,
) -> Result:
    """Find the cells that disagree with the rest of their row.

    With no model and no reference, the table is checked against itself.

    Example: sqlaudit flag february.csv --reference january.csv --key order_id
    """
    return database.flag(
        table,
        model,
        reference=reference,
        key=options.names(key),
        all_cells=all_cells,
        tolerance=tolerance,
        **fitting.given(),
    )


@verb
def explain(
    database: Database,
    table: options.Table,
    row: Annotated[list[str], option("Its number, or its value of each key column in turn.")],
    model: ModelName = None,
    reference: Reference = None,
    key: Key = None,
) -> Result:
    """Show why one row is flagged, beside the reference rows most like it.

    Example: sqlaudit explain february.csv --row 17 --reference january.csv
    """
    chosen = row[0] if len(row) == 1 else row
    return database.explain(table, chosen, model=model, reference=reference, key=options.names(key))


def _edges(given: list[str] | None) -> list[list[str]] | None:
    edges = [[end.strip() for end in edge.split("->")] for edge in options.names(given) or ()]
    if any(len(edge) != 2 for edge in edges):
        raise AuditError("Write each edge as cause->effect, in quotes, with commas between edges.")
    return edges or None
