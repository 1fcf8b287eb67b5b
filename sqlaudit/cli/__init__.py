"""One thin command per verb."""

import io
import os
import sys
from importlib import import_module

import typer

from sqlaudit.cli.app import app
from sqlaudit.engines.address import masked
from sqlaudit.errors import AuditError
from sqlaudit.report.text import escaped, shortened

# In the order that --help lists them.
for _module in (
    "auditing",
    "groups",
    "counting",
    "monitoring",
    "flagging",
    "critiquing",
    "comparing",
    "querying",
    "saved",
):
    import_module(f"{__name__}.{_module}")


def main(arguments: list[str] | None = None) -> None:
    """Exits 0 on success, 1 for findings when asked to, and 2 for any error."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack letters of the data
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = app(arguments, prog_name="sqlaudit", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        status = _fail("Interrupted.")
    except (AuditError, OSError) as error:
        status = _fail(masked(str(error), *arguments))
    except Exception as error:
        if hasattr(error, "format_message"):  # a mistake in the arguments
            print(masked(error.format_message(), *arguments), file=sys.stderr)
            sys.exit(2)
        if os.environ.get("SQLAUDIT_TRACEBACK"):
            raise
        said = masked(repr(error), *arguments)
        status = _fail(f"Unexpected {said}. Set SQLAUDIT_TRACEBACK=1 to see where.")
    sys.exit(status)


def _fail(message: str) -> int:
    print(f"sqlaudit: {escaped(shortened(message, 2_000))}", file=sys.stderr)
    return 2
