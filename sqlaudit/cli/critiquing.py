"""The command that checks the conclusion of a GROUP BY."""

from typing import Annotated

import typer

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import option, verb

Names = list[str] | None


@verb
def critique(
    db: Database,
    query: Annotated[str, typer.Argument(help="One SELECT with a GROUP BY.")],
    claim: Annotated[str | None, option('"A > B", "A is highest" or "rising".')] = None,
    aggregate: Annotated[str | None, option("Which of the query's aggregates.")] = None,
    weight: options.Weight = None,
    unit: options.Unit = None,
    adjust: Annotated[Names, option("Also hold these attributes fixed together.")] = None,
    filter_by: Annotated[Names, option("The attributes that the score filters by.")] = None,
    split_by: Annotated[Names, option("The attributes that the score splits by.")] = None,
    max_depth: options.MaxDepth = "3",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    bins: options.Bins = None,
) -> Result:
    """Check whether the conclusion of a GROUP BY query holds.

    Example: sqlaudit critique "SELECT plan, avg(spend) FROM 'users.csv' GROUP BY plan"
    """
    return db.critique(
        query,
        claim=claim,
        aggregate=aggregate,
        weight=weight,
        unit=options.unit(unit),
        adjust=options.names(adjust),
        filter_by=options.names(filter_by),
        split_by=options.names(split_by),
        max_depth=options.depth(max_depth),
        columns=options.names(columns),
        exclude=options.names(exclude),
        bins=options.bins(bins),
    )
