"""The SQL of DuckDB, PostgreSQL, MySQL, SQLite, Trino and Spark, as data."""

import math
import re

from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.traits import Traits

TRY_CAST = "TRY_CAST(CAST($x AS TEXT) AS DOUBLE)"
NAN_IS_UNEQUAL = "CASE WHEN $x = $x THEN $x END"
_STRFTIME = {"YEAR": "%Y", "MONTH": "%m", "DAY": "%d", "HOUR": "%H"}
_SYNONYMS = {"mean": exp.Avg, "favg": exp.Avg, "fsum": exp.Sum}


def _from_duckdb(node: Expr) -> Expr:
    """Its QUANTILE picks a value, unlike Spark's."""
    if isinstance(node, exp.Anonymous) and node.name.lower() in _SYNONYMS:
        return _SYNONYMS[node.name.lower()](this=node.expressions[0])
    if type(node) is exp.Quantile:
        return exp.PercentileDisc(this=node.this, expression=node.args["quantile"])
    return node


DUCKDB = Traits(
    "duckdb",
    try_number=TRY_CAST,
    name_length=255,
    row_hash="CAST(HASH(HASH($values) // 2 + ABS($seed)) // 2 AS BIGINT)",
    named_like="""
        SELECT table_catalog, table_schema, table_name,
          table_catalog IN (CURRENT_DATABASE(), 'temp')
          AND LIST_CONTAINS(CURRENT_SCHEMAS(TRUE), table_schema)
        FROM information_schema.tables
        ORDER BY table_catalog <> 'temp', table_catalog <> CURRENT_DATABASE()""",
    tables_in="""
        SELECT table_name FROM information_schema.schemata LEFT JOIN information_schema.tables
          ON table_catalog = catalog_name AND table_schema = schema_name
        WHERE catalog_name = CURRENT_DATABASE() AND LOWER(schema_name) = LOWER($schema)""",
    views_on="SELECT 1 FROM duckdb_views() WHERE CONTAINS(LOWER(sql), $name)",
    transactional_ddl=True,
    keeps_order=True,
    standardise=_from_duckdb,
)

POSTGRES = Traits(
    "postgres",
    grouping_sets=True,
    apart=lambda query: query.offset(0, copy=False),
    opaque=lambda query: query.select(sql.fill('"GENERATE_SERIES"(1, 1) AS one'), copy=False),
    exact_text='CAST($x AS TEXT) COLLATE "C"',
    row_hash='(hashtextextended(CAST("ROW"($values) AS TEXT), $seed) & 9223372036854775807)',
    read_as={"money": "CAST($x AS DECIMAL(38, 4))"},
    sent_as={
        "money": "CAST($x AS DECIMAL(38, 4))",
        **dict.fromkeys(("uuid", "other"), "CAST($x AS TEXT)"),
        "interval": "CAST(EXTRACT(EPOCH FROM $x) * 1000000 AS BIGINT)",
    },
    named_like="""
        SELECT CURRENT_DATABASE(), nspname, relname, pg_table_is_visible(c.oid)
        FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND STRPOS(LOWER($name), LOWER(relname)) > 0""",
    tables_in="""
        SELECT relname FROM pg_catalog.pg_namespace AS n
        LEFT JOIN pg_catalog.pg_class ON n.oid = relnamespace WHERE nspname = $schema""",
    views_on="""
        SELECT 1 FROM pg_catalog.pg_depend
        WHERE refobjid = to_regclass($table) AND deptype = 'n'""",
    transactional_ddl=True,
    types={  # as format_type spells them
        "boolean": "boolean",
        "integer": "bigint",
        "double": "double precision",
        "decimal": "numeric({precision},{scale})",
        "date": "date",
        "timestamp": "timestamp without time zone",
        "timestamptz": "timestamp with time zone",
        "text": "text",
        "uuid": "uuid",
    },
)


def _for_mysql(node: Expr) -> Expr:
    """MySQL has no NaN and no infinity, and its patterns ignore case where the collation does."""
    if isinstance(node, exp.RegexpLike) and not node.args.get("flag"):
        node.set("flag", sql.literal("c"))
    if (number := sql.special_float(node)) is None:
        return node
    return sql.literal(None if math.isnan(number) else math.copysign(sql.LARGEST_DOUBLE, number))


MYSQL = Traits(
    "mysql",
    name_length=64,
    exact_text="CAST($x AS TEXT) COLLATE utf8mb4_0900_bin",
    nan_to_null="$x",
    row_hash="""CAST(CONV(SUBSTRING(
        SHA256(CAST("JSON_ARRAY"($seed, $values) AS TEXT)), 1, 15), 16, 10) AS BIGINT)""",
    read_as={"bit": "($x = 1)", "bits": "($x + 0)"},
    sent_as={"float": "CAST($x AS DOUBLE)"},  # a FLOAT comes with six digits
    types={
        **storage.TYPES,
        "timestamp": "DATETIME(6)",
        "timestamptz": "DATETIME(6)",
        "text": "LONGTEXT COLLATE utf8mb4_0900_bin",
    },
    rewrite=_for_mysql,
)


def _for_sqlite(node: Expr) -> Expr:
    if (number := sql.special_float(node)) is not None:
        return exp.Null() if number != number else exp.Literal.number(f"{'-' * (number < 0)}9e999")
    if isinstance(node, exp.Extract) and (form := _STRFTIME.get(node.name.upper())):
        part = exp.Anonymous(this="STRFTIME", expressions=[sql.literal(form), node.expression])
        return sql.cast(part, "int")
    if isinstance(node, exp.RegexpLike):  # which some releases of sqlglot leave as REGEXP_LIKE
        sides = node.expression, node.this.transform(_for_sqlite)
        return exp.Anonymous(this="REGEXP", expressions=[*sides])
    calls = node.find_all(exp.Anonymous) if isinstance(node, exp.Join) else ()
    if any(call.name == "sqlaudit_hash" for call in calls):
        node.set("kind", "CROSS")  # fixes the order; else a sample hashes all rows for each row
    if isinstance(node, exp.Binary) and sql.is_timestamp_literal(node.expression):
        # Timestamps are text, in more than one form.
        sides = (node.this, node.expression.this)
        left, right = (exp.Anonymous(this="JULIANDAY", expressions=[side]) for side in sides)
        return type(node)(this=left, expression=right)
    return node.this if sql.is_timestamp_literal(node) else node


SQLITE = Traits(
    "sqlite",
    try_number="CASE WHEN CAST($x AS DOUBLE) = $x THEN CAST($x AS DOUBLE) END",
    name_length=255,
    exact_text="CAST($x AS TEXT) COLLATE BINARY",
    nan_to_null="$x",
    row_hash="CAST(sqlaudit_hash($text) AS BIGINT)",
    hashed="QUOTE($x)",
    named_like="SELECT '', schema, name, 1 FROM pragma_table_list ORDER BY schema <> 'temp'",
    views_on="SELECT 1 FROM sqlite_master WHERE type = 'view' AND INSTR(LOWER(sql), $name) > 0",
    transactional_ddl=True,
    keeps_order=True,
    types={
        "boolean": "BOOLEAN",
        "integer": "INTEGER",
        "double": "REAL",
        "date": "DATE",
        "timestamp": "TIMESTAMP",
        "timestamptz": "TIMESTAMP",
        "text": "TEXT",
    },
    rewrite=_for_sqlite,
)


def _for_trino(node: Expr) -> Expr:
    if isinstance(node, exp.Literal) and node.is_int and int(node.name) >= 2**63:
        return sql.cast(sql.literal(node.name), "decimal(38, 0)")
    if sql.is_timestamp_literal(node):  # with no precision, it would round to milliseconds
        node.to.set("expressions", [exp.DataTypeParam(this=sql.literal(6))])
    return node


TRINO = Traits(
    "trino",
    longest_text=800_000,  # of a million in a statement
    grouping_sets=True,
    fetches_rows=False,
    try_number=TRY_CAST,
    name_length=128,
    nan_to_null=NAN_IS_UNEQUAL,
    row_hash="BITWISE_AND(FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8($text))), 9223372036854775807)",
    types={
        **storage.TYPES,
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
    },
    rewrite=_for_trino,
)


def _for_spark(node: Expr) -> Expr:
    """Spark numbers rows only in a stated order, and may take ${x} in a text for a variable."""
    if isinstance(node, exp.Literal) and node.is_string and "${" in node.name:
        return exp.Concat(expressions=[*map(sql.literal, re.split(r"(?<=\$)(?=\{)", node.name))])
    if isinstance(node, exp.Window) and isinstance(node.this, exp.RowNumber):
        as_stored = exp.Order(expressions=[exp.Anonymous(this="MONOTONICALLY_INCREASING_ID")])
        node.set("order", node.args.get("order") or as_stored)
    return node


SPARK = Traits(
    "spark",
    fetches_rows=False,
    try_number=TRY_CAST,
    name_length=128,
    exact_text="CAST($x AS TEXT)",  # which drops a column's own collation
    seconds="CAST(CAST($x AS DECIMAL(38, 6)) AS DOUBLE)",
    row_hash="(XXHASH64($text) & 9223372036854775807)",
    distributed=True,
    types={
        **storage.TYPES,
        "double": "DOUBLE",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
        "text": "STRING",
    },
    rewrite=_for_spark,
)
