"""The command that compares feature selections."""

from typing import Annotated

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import option, verb


@verb
def compare(
    database: Database,
    table: options.Table,
    graph: Annotated[
        str | None, option("The true graph, to compute Fscore: a table of cause and effect.")
    ] = None,
    target: Annotated[str | None, option("The predicted variable, in that graph.")] = None,
    features: Annotated[str, option("The column that lists each set's features.")] = "features",
) -> Result:
    """Rank feature selections by their wins at equal feature count.

    The table has entrant, n_features and tscore, and may have task and fscore.

    Example: sqlaudit compare scores.csv
    """
    return database.compare(table, graph=graph, target=target, features=features)
