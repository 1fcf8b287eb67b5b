"""The command that finds whom a model fails."""

from typing import Annotated

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import option, verb
from sqlaudit.cli.options import names


@verb
def groups(
    db: Database,
    table: options.Table,
    actual: options.Actual = None,
    predicted: options.Predicted = None,
    score: options.Score = None,
    loss: Annotated[str | None, option("A loss for each row: a column or SQL.")] = None,
    positive: options.Positive = None,
    measure: Annotated[list[str] | None, option("Such as accuracy or equalized_odds.")] = None,
    by: options.By = None,
    baseline: options.Baseline = None,
    reference: Annotated[
        str | None, option("An earlier table of this model's predictions.")
    ] = None,
    unit: options.Unit = None,
    min_size: Annotated[
        int | None, option("The smallest group. [default: 1%, at least 30]")
    ] = None,
    delta: Annotated[float, option("How much worse a group must be.")] = 0.05,
    alpha: Annotated[float, option("The chance that noise yields any group.")] = 0.05,
    no_significance: Annotated[
        bool, option("Do not test for chance.", "--no-significance")
    ] = False,
    max_depth: options.MaxDepth = "3",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    bins: options.Bins = None,
    weight: options.Weight = None,
) -> Result:
    """Find the groups that a model fails.

    Example: sqlaudit groups loans.csv --actual y --predicted p --by sex
    """
    return db.groups(
        table,
        actual=actual,
        predicted=predicted,
        score=score,
        loss=loss,
        positive=positive,
        measure=names(measure),
        by=names(by),
        baseline=baseline,
        reference=reference,
        unit=options.unit(unit),
        min_size=min_size,
        delta=delta,
        alpha=None if no_significance else alpha,
        max_depth=options.depth(max_depth),
        columns=names(columns),
        exclude=names(exclude),
        bins=options.bins(bins),
        weight=weight,
    )
