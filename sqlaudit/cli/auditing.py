"""The command that runs every audit."""

from typing import Annotated

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import option, verb
from sqlaudit.cli.options import names


@verb
def audit(
    db: Database,
    table: options.Table,
    actual: options.Actual = None,
    predicted: options.Predicted = None,
    score: options.Score = None,
    baseline: options.Baseline = None,
    positive: options.Positive = None,
    by: options.By = None,
    reference: Annotated[str | None, option("A trusted table to compare with.")] = None,
    query: Annotated[list[str] | None, option("A GROUP BY to critique; may be repeated.")] = None,
    key: Annotated[list[str] | None, option("The columns that identify a row.")] = None,
    exclude: options.Exclude = None,
    bins: options.Bins = None,
    weight: options.Weight = None,
) -> Result:
    """Run every audit that applies to a table.

    Example: sqlaudit audit loans.csv --actual y --predicted p --html report.html
    """
    return db.audit(
        table,
        actual=actual,
        predicted=predicted,
        score=score,
        baseline=baseline,
        positive=positive,
        by=names(by),
        reference=reference,
        queries=query or (),
        key=names(key),
        exclude=names(exclude),
        bins=options.bins(bins),
        weight=weight,
    )
