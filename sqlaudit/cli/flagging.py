"""The commands that fit a model, flag rows with one, and explain a flag."""

from typing import Annotated, Any

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import Format, Opening, Output, command, option, verb
from sqlaudit.cli.progress import progress
from sqlaudit.errors import AuditError

Alpha = Annotated[float | None, option("The share of clean rows to flag.  [default: 0.01]")]
Method = Annotated[str | None, option("auto, or cqr for DAGnosis as published.")]
Structure = Annotated[
    str | None, option("auto, pc, notears, dagma, autoregressive, or edges: 'a->b,b->c'.")
]
Tiers = Annotated[
    list[str] | None, option("One tier's columns, a,b; repeat it, causes first.", "--tiers")
]
Forbidden = Annotated[list[str] | None, option("Edges to rule out: 'a->b,b->c'.")]
Required = Annotated[list[str] | None, option("Edges to include: 'a->b,b->c'.")]
Seed = Annotated[int | None, option("Decides the sample and its split.  [default: 0]")]
ModelName = Annotated[str | None, option("A saved model's name.")]
Reference = Annotated[str | None, option("A table of rows that are known to be good.")]
Key = Annotated[list[str] | None, option("The columns that identify a row: a,b or repeated.")]


@command(Opening)
def fit(
    opening: Opening,
    table: options.Table,
    save: Annotated[str | None, option("Save the model by this name.", metavar="NAME")] = None,
    replace: Annotated[bool, option("Replace a saved model of that name.", "--replace")] = False,
    alpha: Alpha = None,
    method: Method = None,
    structure: Structure = None,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    tiers: Tiers = None,
    forbidden: Forbidden = None,
    required: Required = None,
    seed: Seed = None,
    format: Annotated[Format, option("How to print the model.")] = Format.table,
) -> None:
    """Learn what a good table's rows look like, for flag to use.

    Example: sqlaudit fit january.csv --save orders
    """
    given = _fitting(alpha, method, structure, columns, exclude, tiers, forbidden, required, seed)
    with opening.open(saving=save) as database:
        with progress(database._workspace, "Fitting"):
            model = database.fit(table, **given)
        if save:
            model.save(save, replace=replace)
        Output(format=format).deliver(model._result())


@verb
def flag(
    database: Database,
    table: options.Table,
    model: ModelName = None,
    reference: Reference = None,
    key: Key = None,
    all_cells: Annotated[bool, option("List every cell, flagged or not.", "--all-cells")] = False,
    tolerance: Annotated[
        float | None, option("The share of flagged rows that still passes.  [default: 10 x alpha]")
    ] = None,
    alpha: Alpha = None,
    method: Method = None,
    structure: Structure = None,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    tiers: Tiers = None,
    forbidden: Forbidden = None,
    required: Required = None,
    seed: Seed = None,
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
        **_fitting(alpha, method, structure, columns, exclude, tiers, forbidden, required, seed),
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


def _fitting(
    alpha: float | None,
    method: str | None,
    structure: str | None,
    columns: list[str] | None,
    exclude: list[str] | None,
    tiers: list[str] | None,
    forbidden: list[str] | None,
    required: list[str] | None,
    seed: int | None,
) -> dict[str, Any]:
    """The options of `fit` that were given."""
    given = {
        "alpha": alpha,
        "method": method,
        "structure": _edges([structure]) if structure and "->" in structure else structure,
        "columns": options.names(columns),
        "exclude": options.names(exclude),
        "tiers": [options.names([tier]) for tier in tiers] if tiers else None,
        "forbidden": _edges(forbidden),
        "required": _edges(required),
        "seed": seed,
    }
    return {name: value for name, value in given.items() if value is not None}


def _edges(given: list[str] | None) -> list[list[str]] | None:
    edges = [[end.strip() for end in edge.split("->")] for edge in options.names(given) or ()]
    if any(len(edge) != 2 for edge in edges):
        raise AuditError("Write each edge as cause->effect, in quotes, with commas between edges.")
    return edges or None
