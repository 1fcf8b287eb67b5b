"""Users' SQL, parsed and checked so that it can only read."""

import logging

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError

# sqlglot logs what it cannot parse before we refuse it, which would spoil a one-line error.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_WRITES = (exp.DML, exp.DDL, exp.Into, exp.Command, exp.Drop, exp.Alter, exp.Lock, exp.NextValueFor)
_WRITING_FUNCTIONS = {
    *("nextval", "setval", "set_config", "checkpoint", "force_checkpoint", "dblink_exec"),
    *("lo_import", "lo_export", "lo_create", "lo_unlink", "pg_terminate_backend"),
}


def parse_query(text: str, dialect: str) -> Expr:
    """One statement that only reads."""
    try:
        statements = [
            statement
            for statement in sqlglot.parse(text, dialect=dialect)
            if statement and not isinstance(statement, exp.Semicolon)
        ]
    except SqlglotError as error:
        raise AuditError(f"Cannot read the query as {dialect} SQL: {_reason(error)}") from None
    if len(statements) != 1:
        raise AuditError(f"Give one SELECT; this text holds {len(statements)} statements.")
    [query] = statements
    if not isinstance(query, exp.Query | exp.Describe | exp.Summarize | exp.Pivot):
        raise AuditError("Only a SELECT can be run: sqlaudit never changes your tables.")
    _refuse_writes(query)
    return query.unnest() if isinstance(query, exp.Subquery) and query.is_wrapper else query


def parse_expression(text: str, dialect: str) -> Expr | None:
    """A value for each row, or None if the text is not SQL."""
    try:
        statements = sqlglot.parse(text, dialect=dialect)
    except SqlglotError:
        return None
    if len(statements) != 1 or not isinstance(tree := statements[0], exp.Condition):
        return None
    _refuse_writes(tree)
    if tree.find(exp.AggFunc, exp.Window, exp.Query):
        raise AuditError(
            f"{text!r} is not a value of one row. Compute it in a SELECT, and audit that."
        )
    return tree


def _refuse_writes(tree: Expr) -> None:
    for node in tree.walk():
        calls = isinstance(node, exp.Anonymous) and node.name.lower() in _WRITING_FUNCTIONS
        if calls or isinstance(node, _WRITES):
            what = node.name if calls else node.key
            raise AuditError(
                f"The query holds {what.upper()}, which writes or locks. "
                "sqlaudit never changes your tables: give a plain SELECT."
            )


def _reason(error: SqlglotError) -> str:
    if isinstance(error, ParseError) and error.errors:
        first = error.errors[0]
        return f"something is wrong near {first['highlight']!r} on line {first['line']}."
    return str(error).splitlines()[0]
