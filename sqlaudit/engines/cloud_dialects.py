"""The SQL of ClickHouse, Snowflake, BigQuery and Redshift, as data."""

import datetime
from contextlib import suppress

from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.dialects import NAN_IS_UNEQUAL, POSTGRES, TRY_CAST
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.traits import Traits


def _qualify_shadowed(select: exp.Select) -> None:
    """Where one of our aliases would hide a column of its name, say which table is meant."""
    ours = {
        shown.alias
        for shown in select.expressions
        if isinstance(shown, exp.Alias)
        and not sql.is_users(shown.args["alias"])
        and not (isinstance(shown.this, exp.Column) and shown.this.name == shown.alias)
    }
    table = select.args.get("from_")
    if not ours or not table or select.args.get("joins"):
        return
    alias = table.this.args.get("alias")
    name = alias.this if alias else table.this.this
    parts = [*select.expressions, *map(select.args.get, ("where", "group", "having"))]
    for part in filter(None, parts):
        for node in part.walk(prune=lambda node: isinstance(node, exp.Query)):
            is_bare = isinstance(node, exp.Column) and not node.table
            if is_bare and node.name in ours and isinstance(name, exp.Identifier):
                node.set("table", name.copy())


# Its functions of the standard names work on bytes.
_CLICKHOUSE_CALLS = {
    exp.BitwiseAnd: "bitAnd",
    exp.Upper: "upperUTF8",
    exp.Lower: "lowerUTF8",
    exp.StrPosition: "positionUTF8",
    exp.Substring: "substringUTF8",
}


def _parsed_time(text: str) -> datetime.datetime | None:
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(text)
    return None


def _day_in(node: Expr) -> datetime.date | None:
    is_literal = isinstance(node, exp.Cast) and node.this.is_string and node.is_type("date")
    return moment.date() if is_literal and (moment := _parsed_time(node.name)) else None


def _for_clickhouse(node: Expr) -> Expr:
    if name := _CLICKHOUSE_CALLS.get(type(node)):
        given = filter(None, map(node.args.get, node.arg_types))
        return exp.Anonymous(
            this=name,
            expressions=[x.transform(_for_clickhouse) for x in given if isinstance(x, exp.Expr)],
        )
    if isinstance(node, exp.Select):
        _qualify_shadowed(node)
        outer = [join.find(exp.Identifier) for join in node.args.get("joins") or () if join.side]
        if not all(map(sql.is_users, outer)):  # else a row with no match gets 0 and '', not NULL
            node.set("settings", [exp.var("join_use_nulls").eq(1)])
    if (
        isinstance(node, exp.DateDiff)
        and node.text("unit").upper() == "DAY"
        and (origin := _day_in(node.expression))
    ):
        days = (datetime.date(1970, 1, 1) - origin).days
        return sql.fill(
            "(toInt32(toDate32($x)) + $days)", x=node.this.transform(_for_clickhouse), days=days
        )
    if day := _day_in(node):  # its DATE holds only the years 1970 to 2149, and Date32 these
        nearest = min(max(day, datetime.date(1900, 1, 1)), datetime.date(2299, 12, 31))
        return sql.fill("toDate32($text)", text=nearest.isoformat())
    if sql.is_timestamp_literal(node) and (moment := _parsed_time(node.name)):
        in_utc = moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())
        return sql.fill("toDateTime64($text, 6, 'UTC')", text=in_utc.isoformat(" "))
    return node


def _from_clickhouse(node: Expr) -> Expr:
    """Its MEDIAN is that of a sample, which on a small group is the whole of it."""
    if isinstance(node, exp.ApproxQuantile) and node.text("quantile") == "0.5":
        return exp.Median(this=node.this)
    return node


CLICKHOUSE = Traits(
    "clickhouse",
    name_length=128,
    exact_text="CAST($x AS TEXT)",  # an enum compares with no text but its own values
    nan_to_null=NAN_IS_UNEQUAL,
    day="toDate32($x)",
    try_number="toFloat64OrNull(TRIM(CAST($x AS TEXT)))",
    row_hash='CAST("bitShiftRight"("sipHash64"($text), 1) AS BIGINT)',
    read_as={"local time": "toDateTime64($x, 6, 'UTC')"},
    sent_as={
        "local time": "toDateTime64($x, 6, 'UTC')",
        "time": "toDateTime64($x, 6, 'UTC')",
        "date": '"toDate32"($x)',
        "other": '"toString"($x)',
        "wide": "CAST($x AS DOUBLE)",
    },
    named_like="""
        SELECT '', database, name, database = "currentDatabase"() FROM system.tables
        WHERE STRPOS(LOWER($name), LOWER(name)) > 0""",
    tables_in="""
        SELECT name FROM system.tables WHERE database = $schema
        UNION ALL SELECT '' FROM system.databases WHERE name = $schema""",
    schema_word="DATABASE",
    table_options=" ENGINE = MergeTree ORDER BY tuple()",
    fetches_rows=False,
    types={
        "boolean": "Nullable(Bool)",
        "integer": "Nullable(Int64)",
        "double": "Nullable(Float64)",
        "decimal": "Nullable(Decimal({precision},{scale}))",
        "date": "Nullable(Date32)",
        "timestamp": "Nullable(DateTime64(6, 'UTC'))",
        "timestamptz": "Nullable(DateTime64(6, 'UTC'))",
        "text": "Nullable(String)",
    },
    rewrite=_for_clickhouse,
    standardise=_from_clickhouse,
)


def _as_double(node: Expr) -> Expr:
    """For engines that take a literal with an exponent for a DECIMAL."""
    is_double = isinstance(node, exp.Literal) and node.is_number and "e" in node.name.lower()
    return sql.cast(sql.literal(node.name), "double") if is_double else node


def _for_snowflake(node: Expr) -> Expr:
    """A name without quotes is upper case there, and ours must mean the same either way."""
    if isinstance(node, exp.Identifier) and not sql.is_users(node):
        node.set("quoted", True)
    if isinstance(node, exp.RegexpLike) and not node.args.get("full_match"):
        # Its patterns must match the whole text, and ours any part.
        node.set("expression", sql.literal(f".*({node.expression.name}).*"))
        node.set("flag", sql.literal("s"))
    return _as_double(node)


def _from_snowflake(node: Expr) -> Expr:
    if isinstance(node, exp.Identifier) and not node.quoted:
        node.set("this", node.name.upper())
    return node


SNOWFLAKE = Traits(
    "snowflake",
    name_length=255,
    exact_text="CAST($x AS TEXT) COLLATE ''",
    try_number='"TRY_TO_DOUBLE"(CAST($x AS TEXT))',
    row_hash='CAST("HASH"($seed, $values) & 9223372036854775807 AS BIGINT)',
    read_as={"zoned": """CAST("CONVERT_TIMEZONE"('UTC', $x) AS TIMESTAMPTZ)"""},
    tables_in="""
        SELECT T.TABLE_NAME FROM INFORMATION_SCHEMA.SCHEMATA AS S
        LEFT JOIN INFORMATION_SCHEMA.TABLES AS T
          ON T.TABLE_SCHEMA = S.SCHEMA_NAME AND T.TABLE_CATALOG = S.CATALOG_NAME
        WHERE S.SCHEMA_NAME = $schema AND S.CATALOG_NAME = CURRENT_DATABASE()""",
    longest_text=800_000,  # of a million in a statement
    spelling=lambda name: name.upper() if name.isascii() and name.isidentifier() else name,
    grouping_sets=True,
    fetches_rows=False,
    types={**storage.TYPES, "timestamp": "TIMESTAMP_NTZ", "timestamptz": "TIMESTAMP_TZ"},
    rewrite=_for_snowflake,
    standardise=_from_snowflake,
)


def _for_bigquery(node: Expr) -> Expr:
    if isinstance(node, exp.Select):
        _qualify_shadowed(node)
    if isinstance(node, exp.Literal) and node.is_int and int(node.name) >= 2**63:
        return sql.cast(sql.literal(node.name), "bigdecimal")
    return node


BIGQUERY = Traits(
    "bigquery",
    float_partition="CAST($x AS TEXT)",
    name_length=255,
    exact_text="""\"COLLATE"(CAST($x AS TEXT), '')""",
    nan_to_null=NAN_IS_UNEQUAL,
    try_number=TRY_CAST,
    row_hash='("FARM_FINGERPRINT"($text) & 9223372036854775807)',
    longest_text=10**7,
    spelling=lambda name: "".join(x if x.isalnum() else "_" for x in name),
    grouping_sets=True,
    fetches_rows=False,
    types={
        "boolean": "BOOL",
        "integer": "INT64",
        "double": "FLOAT64",
        "decimal": "BIGNUMERIC({precision},{scale})",
        "date": "DATE",
        "timestamp": "DATETIME",
        "timestamptz": "TIMESTAMP",
        "text": "STRING",
    },
    rewrite=_for_bigquery,
)


def _for_redshift(node: Expr) -> Expr:
    if isinstance(node, exp.DataType) and node.is_type("text"):
        return exp.DataType.build("VARCHAR(65535)")
    return _as_double(node)


REDSHIFT = Traits(
    "redshift",
    name_length=127,
    row_hash='"STRTOL"(SUBSTRING(MD5($text), 1, 15), 16)',
    hashed='"FNV_HASH"($x)',  # a boolean cannot be cast to text
    named_like="""
        SELECT '', table_schema, table_name, table_schema = CURRENT_SCHEMA()
        FROM svv_tables WHERE STRPOS(LOWER($name), LOWER(table_name)) > 0""",
    tables_in=POSTGRES.tables_in,
    spelling=str.lower,
    longest_text=65_535,
    grouping_sets=True,
    fetches_rows=False,
    transactional_ddl=True,
    types={**storage.TYPES, "text": "VARCHAR(65535)"},
    rewrite=_for_redshift,
)
