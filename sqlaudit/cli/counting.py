"""The commands that count groups."""

import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import typer

from sqlaudit.api.database import Database
from sqlaudit.api.result import Result
from sqlaudit.audits.label.document import load_label
from sqlaudit.cli import options
from sqlaudit.cli.app import Format, Opening, command, option, verb
from sqlaudit.cli.options import names
from sqlaudit.errors import AuditError
from sqlaudit.report import data, text, words
from sqlaudit.results.outputs import label_file

Conditions = Annotated[
    list[str] | None,
    typer.Argument(help="column=value; repeat a column for any of several values."),
]


@verb
def gaps(
    db: Database,
    table: options.Table,
    min_size: Annotated[int, option("The fewest rows that a group should have.")] = 30,
    reference: Annotated[str | None, option("A table whose mix this one should match.")] = None,
    max_depth: options.MaxDepth = "3",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    bins: options.Bins = None,
    weight: options.Weight = None,
) -> Result:
    """Find who is missing from a table.

    Example: sqlaudit gaps patients.csv --columns sex,age,region --min-size 50
    """
    return db.gaps(
        table,
        min_size=min_size,
        reference=reference,
        max_depth=options.depth(max_depth),
        columns=names(columns),
        exclude=names(exclude),
        bins=options.bins(bins),
        weight=weight,
    )


@verb
def label(
    db: Database,
    table: options.Table,
    max_size: Annotated[int, option("The most combinations to store.")] = 30,
    objective: Annotated[str, option("What to estimate well: rows or groups.")] = "rows",
    attributes: Annotated[list[str] | None, option("Store these columns' combinations.")] = None,
    write: Annotated[Path | None, option("Write the label to this JSON file.")] = None,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    bins: options.Bins = None,
    weight: options.Weight = None,
) -> Result:
    """Sum up who is in a table, in a few counts.

    Example: sqlaudit label survey.csv --objective groups --write label.json
    """
    if write:
        label_file(write).check()
    result = db.label(
        table,
        max_size=max_size,
        objective=objective,
        attributes=names(attributes),
        columns=names(columns),
        exclude=names(exclude),
        bins=options.bins(bins),
        weight=weight,
    )
    if write:
        result.write(write)
    return result


@command()
def estimate(
    file: Annotated[Path, typer.Argument(help="A label that `label --write` wrote.")],
    conditions: Conditions = None,
    format: Annotated[Format, option("How to print the answer.")] = Format.table,
) -> None:
    """Estimate a group's size from a label file alone.

    Example: sqlaudit estimate label.json school=GP address=R
    """
    stored = load_label(file)
    pattern = _pattern(conditions, is_listed=stored.lists)
    size, (low, high) = stored.estimate(pattern), stored.bounds(pattern)
    answer = {"estimate": size, "low": low, "high": high}
    if format == Format.json:
        data.dump(answer, sys.stdout)
    elif format == Format.csv:
        data.write_csv(pa.Table.from_pylist([answer]), sys.stdout)
    else:
        rows, least, most = (words.number(value, 4) for value in answer.values())
        about = f"About {rows} rows: at least {least}, and at most {most}"
        exactly = f"Exactly {words.counted(low, 'row')}"
        print(text.wrap(f"{exactly if low == high else about} ({stored.describe(pattern)})."))


@command(Opening)
def count(
    opening: Opening,
    table: options.Table,
    conditions: Conditions = None,
    weight: options.Weight = None,
) -> None:
    """Count the rows of one group exactly.

    Example: sqlaudit count survey.csv school=GP address=R
    """
    with opening.open() as db:
        print(db.count(table, _pattern(conditions), weight=weight))


def _pattern(
    conditions: list[str] | None, is_listed: Callable[[str, str], bool] | None = None
) -> dict[str, list[Any]]:
    """`NULL` is no value, and 'NULL' in quotes is the text. Commas part values of a label's."""
    pattern: dict[str, list[Any]] = defaultdict(list)
    for condition in conditions or []:
        name, equals, value = condition.partition("=")
        if not equals or name.endswith(("<", ">", "!")):
            raise AuditError(f"A condition is column=value, not {condition!r}.")
        parts = value.split(",") if is_listed and not is_listed(name, value) else [value]
        pattern[name] += [{"NULL": None, "'NULL'": "NULL"}.get(part, part) for part in parts]
    return pattern
