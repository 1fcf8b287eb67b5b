"""Arguments and options that several verbs take, and how their text is read."""

import csv
from typing import Annotated

import typer

from sqlaudit.cli.app import option
from sqlaudit.errors import AuditError

Table = Annotated[str, typer.Argument(help="A table, a file, a glob or one SELECT.")]
Columns = Annotated[list[str] | None, option("Look only at these columns: a,b or repeated.")]
Exclude = Annotated[list[str] | None, option("Leave these columns out: a,b or repeated.")]
Weight = Annotated[str | None, option("A column of row counts.")]
Unit = Annotated[str | None, option("The column whose rows are alike, or none.")]
MaxDepth = Annotated[str, option("The most conditions in a group, or none.", metavar="N")]
Actual = Annotated[str | None, option("The true value: a column or SQL.")]
Predicted = Annotated[str | None, option("The model's answer: a column or SQL.")]
Score = Annotated[str | None, option("The model's probability of the positive class.")]
Baseline = Annotated[str | None, option("An earlier model's answer or score: a column or SQL.")]
Positive = Annotated[str | None, option("The positive class. [default: 1, true or yes]")]
By = Annotated[list[str] | None, option("Always show the measures for these columns.")]
Bins = Annotated[
    list[str] | None,
    option("Ranges for numbers: a count (8 or age=4), or edges (age=18,65 or age=65,)."),
]


def names(given: list[str] | None) -> list[str] | None:
    """Names with commas between them, or the option repeated. Double quotes keep a comma."""
    return [name.strip() for row in csv.reader(given) for name in row] if given else None


def unit(given: str | None) -> str | bool | None:
    return False if given == "none" else given


def depth(given: str) -> int | None:
    if given.lower() == "none":
        return None
    if not given.isdecimal():
        raise AuditError(f"--max-depth is a whole number or none, not {given!r}.")
    return int(given)


def bins(given: list[str] | None) -> int | dict | None:
    """`8` for all columns; `age=4` for four ranges; `age=18,40` or `age=18,` for edges."""
    if not given:
        return None
    if len(given) == 1 and given[0].isdecimal():
        return int(given[0])
    chosen: dict[str, int | list[str]] = {}
    for part in given:
        name, equals, cuts = part.rpartition("=")
        if not equals:
            raise AuditError(
                f"--bins is one count, or each names a column, as age=18,65 does; not {part!r}."
            )
        chosen[name] = int(cuts) if cuts.isdecimal() else [cut for cut in cuts.split(",") if cut]
    return chosen
