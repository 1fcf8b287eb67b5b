"""The command line's frame: the options that all commands share, and what they do."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from sqlaudit.api.database import Database, connect
from sqlaudit.api.result import Result
from sqlaudit.cli.progress import progress
from sqlaudit.engines.base import Engine
from sqlaudit.engines.connect import file_of
from sqlaudit.errors import AuditError, find_name
from sqlaudit.report import data, text
from sqlaudit.results.findings import Findings
from sqlaudit.results.outputs import report_file
from sqlaudit.results.saving import withdraw_pass
from sqlaudit.results.store import Store

DEFAULT_FILE = "audit.duckdb"

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sqlaudit {version('sqlaudit-engine')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_version)
    ] = False,
) -> None:
    """Audit a table, a model or a GROUP BY conclusion in the database that holds the data."""


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, **settings)


@contextmanager
def printing() -> Iterator[None]:
    """A reader that has seen enough, such as head, changes no exit code."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


Save = Annotated[str | None, option("Save the result's tables under this name.", metavar="NAME")]


@dataclass
class Opening:
    """Where the data is."""

    db: Annotated[
        str | None, option("A .duckdb file or a URL.", envvar="SQLAUDIT_DB", metavar="PATH_OR_URL")
    ] = None
    save_to: Annotated[
        str | None,
        option(
            "Where results and models are kept. [default: --db, or audit.duckdb]",
            envvar="SQLAUDIT_SAVE_TO",
            metavar="PATH_OR_URL",
        ),
    ] = None
    schema: Annotated[str, option("The schema that holds them.")] = "sqlaudit"
    max_fetch: Annotated[
        int, option("The most cells to bring back from a warehouse, as codes.")
    ] = Engine.max_fetch
    encoding: Annotated[str | None, option("The encoding of text files.")] = None
    sheet: Annotated[str | None, option("The sheet of an xlsx file.")] = None
    separator: Annotated[str | None, option("The character between fields, or tab.")] = None
    header: Annotated[bool | None, option("Whether a file's first row holds names.")] = None
    skip: Annotated[int | None, option("The number of rows above a file's table.")] = None
    decimal: Annotated[str | None, option("The decimal mark in files: . or ,")] = None
    day_first: Annotated[
        bool | None, option("How to read 01/02/2020.", "--day-first/--month-first")
    ] = None
    types: Annotated[
        list[str] | None, option("A file's column is text, number, date or boolean: sku=text.")
    ] = None

    def for_query(self, query: str) -> "Opening":
        """With no --db, a query that names the schema of saved results runs where they are."""
        outside_quotes = re.sub("'[^']*'", "", query)
        if self.db or not re.search(rf'\b{re.escape(self.schema)}"?\.', outside_quotes, re.I):
            return self
        return replace(self, db=self.save_to or DEFAULT_FILE, save_to=None)

    @contextmanager
    def open(self, saving: str | None = None) -> Iterator[Database]:
        """Read-only, unless something is to be saved there under the name `saving`."""
        options = dict(vars(self))
        options["types"] = dict(given.rpartition("=")[::2] for given in self.types or ())
        target = options.pop("db") or None
        writing = saving is not None and not self.save_to
        if writing and (path := file_of(target)) and not path.exists():
            target = None  # the save creates the file, so that an error leaves none
        if target is None:
            options["save_to"] = self.save_to or self.db or DEFAULT_FILE
        with connect(target, read_only=not writing, **options) as database:
            if saving is not None:
                Store(database._workspace).rehearse(saving)
            yield database


@dataclass
class Output:
    """What to do with a result."""

    format: Annotated[Format, option("How to print the result.")] = Format.table
    print_table: Annotated[str | None, option("The table that csv prints.", "--table")] = None
    show_sql: Annotated[bool, option("Print the SQL that ran, to stderr.", "--show-sql")] = False
    fail_on_findings: Annotated[
        bool, option("Exit 1 if something is wrong.", "--fail-on-findings")
    ] = False
    html: Annotated[Path | None, option("Also write the report here.", metavar="FILE")] = None
    row_values: Annotated[bool, option("Whether --html shows values of single rows.")] = True

    def __post_init__(self) -> None:
        if self.print_table and self.format != Format.csv:
            raise AuditError("--table chooses what CSV prints. Add --format csv.")
        if self.html:
            report_file(self.html).check()
        elif not self.row_values:
            raise AuditError("--no-row-values applies to the report. Add --html FILE.")

    def deliver(self, result: Result, save: str | None = None) -> None:
        findings = result.findings
        name = find_name(self.print_table or result.tables[0], result.tables, "table")
        if self.html:
            result.to_html(self.html, row_values=self.row_values)
        if save is not None:  # before printing, which a closed pipe cuts short
            result.save(save)
            store = Store(result._workspace)
            tables = ", ".join(f"{save}_{table}".lower() for table in result.tables)
            print(text.wrap(f"Saved in {store}: {tables}"), file=sys.stderr)
        if self.show_sql:
            print(
                *(f"{text.escaped(query)};" for query in result.queries), sep="\n", file=sys.stderr
            )
        with printing():
            if self.format == Format.json:
                data.write_json(findings, sys.stdout)
            elif self.format == Format.csv:
                data.write_csv(findings.fetch(name), sys.stdout)
            else:
                print(result)
        if self.fail_on_findings and not result.summary.get("passed", True):
            raise typer.Exit(1)


class _Verb(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Yesterday's pass goes before anything can fail, a mistake in the arguments included."""
        if not ctx.resilient_parsing and "--help" not in args:
            lenient: dict[str, Any] = {"resilient_parsing": True, "ignore_unknown_options": True}
            _withdraw_passes(self.make_context(ctx.info_name, list(args), **lenient).params)
        return super().parse_args(ctx, args)


def _withdraw_passes(given: dict[str, Any]) -> None:
    """What fails here is reported by the run itself."""
    with suppress(AuditError, OSError):
        if given["html"] and (report := report_file(given["html"])).head():
            from sqlaudit.report import page

            if page.may_have_passed(report.head()):
                report.write(page.of(Findings("audit", {"superseded": True}, {})))
    with suppress(AuditError, OSError):
        if given["save"]:
            target = given["save_to"] or given["db"] or DEFAULT_FILE
            with connect(save_to=target, schema=given["schema"] or Opening.schema) as database:
                withdraw_pass(Store(database._workspace), given["save"])


def grouped(groups: Sequence[type], function: Callable) -> Callable:
    """A function whose first arguments are instances of these groups, taking their options."""
    shared = [inspect.signature(group).parameters for group in groups]

    @functools.wraps(function)
    def call(*first: Any, **given: Any) -> Any:
        filled = [
            group(**{key: given.pop(key) for key in keys})
            for group, keys in zip(groups, shared, strict=True)
        ]
        return function(*filled, *first, **given)

    own = list(inspect.signature(function).parameters.values())[len(groups) :]
    _declare(call, own + [parameter for keys in shared for parameter in keys.values()])
    return call


def command(
    *groups: type, name: str | None = None, cls: type[TyperCommand] | None = None
) -> Callable:
    """A command whose first arguments are instances of these groups of options."""

    def register(function: Callable) -> Callable:
        query = inspect.signature(function).parameters.get("query")
        # A query may start with a comment, which looks like an option.
        settings = {"ignore_unknown_options": bool(query and query.default is query.empty)}
        call = printing()(grouped(groups, function))
        return app.command(name, cls=cls, context_settings=settings)(call)

    return register


def verb(function: Callable[..., Result]) -> Callable:
    """A command from a function that takes a Database and its own options, and gives a Result."""

    @functools.wraps(function)
    def run(opening: Opening, output: Output, save: str | None, **given: Any) -> None:
        with opening.open(saving=save) as database:
            with progress(database._workspace, "Auditing"):
                result = function(database, **given)
            output.deliver(result, save)

    first, *own = inspect.signature(function).parameters.values()
    save = inspect.Parameter("save", first.kind, default=None, annotation=Save)
    _declare(run, [first.replace(name="opening"), first.replace(name="output"), *own, save])
    return command(Opening, Output, cls=_Verb)(run)


def _declare(function: Any, parameters: list[inspect.Parameter]) -> None:
    """Typer reads a command's options from its signature."""
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
