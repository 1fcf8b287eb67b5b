"""The commands that read what was saved."""

import sys
from typing import Annotated

import typer

from sqlaudit.cli.app import Format, Opening, Output, command, option
from sqlaudit.report import data, text
from sqlaudit.results.saving import list_runs
from sqlaudit.results.store import Store


@command(Opening)
def runs(
    opening: Opening, format: Annotated[Format, option("How to print the list.")] = Format.table
) -> None:
    """List the saved results and models, newest first.

    Example: sqlaudit runs --db audit.duckdb
    """
    with opening.open() as database:
        saved = list_runs(Store(database._workspace))
    if format == Format.json:
        data.dump(saved.to_pylist(), sys.stdout)
    elif format == Format.csv:
        data.write_csv(saved, sys.stdout)
    elif not saved.num_rows:
        print("Nothing has been saved here yet.")
    else:
        verdicts = {True: "yes", False: "no", None: ""}
        rows = [
            [x["name"], x["kind"], x["source"] or "", verdicts[x["passed"]], x["saved_at"]]
            for x in saved.to_pylist()
        ]
        print(text.render_rows(["name", "kind", "source", "passed", "saved at (UTC)"], rows))


@command(Opening, Output)
def report(
    opening: Opening,
    output: Output,
    name: Annotated[str, typer.Argument(help="The name that it was saved under.")],
) -> None:
    """Print a saved result again, or write its page with --html.

    Example: sqlaudit report q3 --db audit.duckdb --html q3.html
    """
    with opening.open() as database:
        output.deliver(database.load(name))
