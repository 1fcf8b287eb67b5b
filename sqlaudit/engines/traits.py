"""The record of how one engine's SQL differs from another's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sqlaudit.engines import storage
from sqlaudit.engines.sql import Expr

_NUMBER = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,2})? *$"
_DIGIT = "CAST(STRPOS('123456789abcdef', SUBSTRING(LOWER(MD5($text)), {}, 1)) AS BIGINT) * {}"


@dataclass(frozen=True, eq=False)
class Traits:
    """What sqlglot cannot translate. Each text is a template for `sql.fill`."""

    dialect: str
    name_length: int = 63
    exact_text: str = "$x"
    """Text that compares by its characters, whatever the collation."""
    nan_to_null: str = "NULLIF($x, CAST('NaN' AS DOUBLE))"
    float_partition: str = "$x"
    """What a window can be partitioned by, in place of a float."""
    day: str = "CAST($x AS DATE)"
    """The UTC day of a date or timestamp."""
    seconds: str = "CAST(EXTRACT(EPOCH FROM $x) AS DOUBLE)"
    """A duration as a number."""
    try_number: str = f"""CASE WHEN REGEXP_MATCHES(CAST($x AS TEXT), '{_NUMBER}')
        THEN CAST(CAST($x AS TEXT) AS DOUBLE) END"""
    """Text as a double, or NULL if it is no number."""
    row_hash: str = " + ".join(_DIGIT.format(i + 1, 16**i) for i in range(12))
    """A non-negative hash of `$seed` and `$values`, or of `$text`, which holds both."""
    hashed: str = "$x"
    """What stands for a value in that text."""
    read_as: Mapping[str, str] = field(default_factory=dict)
    """By `storage.marked` type: what SQL must compute with, in place of such a column."""
    sent_as: Mapping[str, str] = field(default_factory=dict)
    """By `storage.marked` type: what to fetch, where the column itself would not arrive exact."""
    named_like: str = """
        SELECT '', table_schema, table_name, table_schema = CURRENT_SCHEMA()
        FROM information_schema.tables WHERE STRPOS(LOWER($name), LOWER(table_name)) > 0"""
    """Catalog, schema and name of the tables that `$name` may mean, and whether each is near."""
    tables_in: str = """
        SELECT t.table_name FROM information_schema.schemata AS s
        LEFT JOIN information_schema.tables AS t ON t.table_schema = s.schema_name
        WHERE s.schema_name = $schema"""
    """The tables and views in `$schema`: a NULL if it has none, and no row if it is not there."""
    views_on: str | None = None
    """A row for each view that may read `$table`, whose bare name is `$name`."""
    schema_word: str = "SCHEMA"
    table_options: str = ""
    spelling: Callable[[str], str] = lambda name: name
    """The name under which to save a column or table, so that users need not quote it."""
    longest_text: int = 2**30
    """The most bytes to save in one cell, where we can choose."""
    grouping_sets: bool = False
    """Whether it has GROUPING SETS, and GROUPING of one column."""
    apart: Callable[[Expr], Expr] = lambda query: query
    """Keeps the planner from merging a query with the one around it, where it would do harm."""
    opaque: Callable[[Expr], Expr] = lambda query: query
    """The same at a price for each row, but parallel workers may still share the query."""
    fetches_rows: bool = True
    """Whether fetching a few numbers for each row is quicker than many scans."""
    transactional_ddl: bool = False
    """Whether a rollback undoes CREATE and DROP. If not, tables are built aside and renamed."""
    keeps_order: bool = False
    """Whether a table gives its rows back in the order that they were written."""
    distributed: bool = False
    """Whether rows are scored in the engine, and may be too many to bring here."""
    types: Mapping[str, str] = field(default_factory=lambda: storage.TYPES)
    """Its names for the types that we save. A type that it lacks is saved as text."""
    rewrite: Callable[[Expr], Expr] | None = None
    """Applied to each node of a tree before it is rendered."""
    standardise: Callable[[Expr], Expr] = lambda node: node
    """Applied to each node of a user's query, to give aggregates their standard names."""
