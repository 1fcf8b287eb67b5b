"""Users' SQL, parsed and checked so that it can only read."""

import logging
import re
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError

# sqlglot logs what it cannot parse before we refuse it, which would spoil a one-line error.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_WRITES = (exp.DML, exp.DDL, exp.Into, exp.Command, exp.Drop, exp.Alter, exp.Lock, exp.NextValueFor)
_SIDE_EFFECTS = re.compile(
    # DuckDB and its extensions
    r"nextval|setval|setseed|write_log|(force_)?checkpoint|(en|dis)able_(logging|profiling)"
    r"|truncate_duckdb_logs|(add|remove)_grammar_extension|\w+_external_resource(_type)?|ds?[bd]gen"
    r"|(postgres|mysql|sqlite)_(execute|attach|clear_cache)|load_aws_credentials|(start|stop)_ui\w*"
    # PostgreSQL
    r"|set_config|lo_(import|export|creat|create|unlink|put|from_bytea|truncate)|lowrite"
    r"|pg_(terminate|cancel|reload|rotate|notify|promote|switch|create|drop|copy|logical|backup"
    r"|(try_)?advisory|stat_(statements_)?reset|replication_slot_advance|wal_replay|file)\w*"
    # MySQL, SQLite, Spark and Snowflake
    r"|(get|release)_lock|release_all_locks|load_extension|(try_)?reflect|java_method"
    r"|system\$(abort|cancel|send|set|user_task)\w*"
    # These run a text as SQL, which could call any of the others.
    r"|query|json_execute_serialized_sql|query_to_xml\w*|dblink\w*",
    re.IGNORECASE,
)


def parse_query(text: str, dialect: str) -> Expr:
    """One statement that only reads."""
    try:
        statements = _statements(text, dialect)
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
        statements = _statements(text, dialect)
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


def tables_of(tree: Expr) -> list[tuple[exp.Table, str]]:
    """Each table that a query reads from outside itself, with its name as written."""
    tables = [(x, ".".join(part.name for part in x.parts)) for x in tree.find_all(exp.Table)]
    return [(x, name) for x, name in tables if x.name and not _is_cte(x, name.casefold())]


def _is_cte(node: Expr, name: str) -> bool:
    """A CTE is known in its query and in the CTEs after it; inside itself only if recursive."""
    if not (parent := node.parent):
        return False
    clause = parent.args.get("with_")
    known = clause.expressions if clause and clause is not node else []
    if isinstance(node, exp.CTE):
        known = parent.expressions[: (node.index or 0) + bool(parent.args.get("recursive"))]
    return any(cte.alias.casefold() == name for cte in known) or _is_cte(parent, name)


def _statements(text: str, dialect: str) -> list[Expr]:
    return [x.copy() for x in _parsed(text, dialect) if x and not isinstance(x, exp.Semicolon)]


_parsed = lru_cache(maxsize=32)(sqlglot.parse)


def _refuse_writes(tree: Expr) -> None:
    for node in tree.walk():
        what = node.name if isinstance(node, exp.Anonymous) else node.key
        if isinstance(node, _WRITES) or (
            isinstance(node, exp.Func) and _SIDE_EFFECTS.fullmatch(what)
        ):
            raise AuditError(
                f"The query holds {what.upper()}, which writes or locks, or has other side "
                "effects. sqlaudit never changes your tables: give a plain SELECT."
            )


def _reason(error: SqlglotError) -> str:
    if isinstance(error, ParseError) and error.errors:
        first = error.errors[0]
        return f"something is wrong near {first['highlight']!r} on line {first['line']}."
    return str(error).splitlines()[0]
