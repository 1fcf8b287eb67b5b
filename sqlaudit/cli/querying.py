"""The command that runs a query."""

import sys
from typing import Annotated

import typer

from sqlaudit.cli.app import Format, Opening, command, option
from sqlaudit.report import data, text


@command(Opening)
def sql(
    opening: Opening,
    query: Annotated[str, typer.Argument(help="One SELECT.")],
    format: Annotated[Format, option("How to print the rows.")] = Format.table,
) -> None:
    """Run one SELECT on files, tables or saved results.

    Example: sqlaudit sql "SELECT region, count(*) FROM 'sales.csv' GROUP BY 1"
    """
    with opening.for_query(query).open() as database:
        rows = database._select(query)
        for note in database._resolver.query(query).notes:
            print(text.wrap(note), file=sys.stderr)
    if format == Format.json:
        data.dump(rows.to_pylist(), sys.stdout)
    elif format == Format.csv:
        data.write_csv(rows, sys.stdout)
    else:
        values = zip(*(column.to_pylist() for column in rows.columns), strict=True)
        print(text.render_rows(rows.column_names, [list(row) for row in values]))
