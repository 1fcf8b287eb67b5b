"""The command that judges a table's latest load."""

from typing import Annotated

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.cli import options
from sqlaudit.cli.app import option, verb

Time = Annotated[
    str | None, option("The column of dates, or of a load's number.  [default: found]")
]
Every = Annotated[str | None, option("hour, day, week or month.  [default: by the table's size]")]
Period = Annotated[
    str | None,
    option("A date, a number of periods back, or latest.  [default: the last that has ended]"),
]
Rules = Annotated[
    list[str] | None,
    option(
        "A rule: 'a <= b', 'zip -> city' or 'user in users.id'. Repeat it.", "--rules", "--rule"
    ),
]


@verb
def monitor(
    database: Database,
    table: options.Table,
    time: Time = None,
    every: Every = None,
    period: Period = None,
    rules: Rules = None,
    key: Annotated[list[str] | None, option("The columns that must identify a row.")] = None,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
) -> Result:
    """Judge a table's latest load by the loads before it.

    Example: sqlaudit monitor orders --db shop.duckdb --fail-on-findings
    """
    return database.monitor(
        table,
        time=time,
        every=every,
        period=period,
        rules=rules or (),
        key=options.names(key),
        columns=options.names(columns),
        exclude=options.names(exclude),
    )
