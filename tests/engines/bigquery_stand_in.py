"""As much of BigQuery's REST API as sqlaudit calls, on loopback.

Google's own analyser, ZetaSQL, checks each statement. sqlglot then translates it for DuckDB, so
the values that come back say nothing of how BigQuery computes.
"""

import base64
import io
import json
import re
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import sqlglot
import wasmtime
from google.protobuf.message import DecodeError
from sqlglot import exp
from zetasql import api, types
from zetasql.core import wasm_client

PROJECT = "project"
DOT = "\N{ONE DOT LEADER}"
BILLED = 10 * 2**20  # the least that a query of a table costs
KINDS = {  # for DuckDB's types: the API's name, and the analyser's
    "BOOLEAN": ("BOOLEAN", "BOOL"),
    "FLOAT|DOUBLE": ("FLOAT", "DOUBLE"),
    "U?(TINY|SMALL|BIG|HUGE)?INT": ("INTEGER", "INT64"),
    "DECIMAL": ("NUMERIC", "NUMERIC"),
    "DATE": ("DATE", "DATE"),
    "TIMESTAMP WITH": ("TIMESTAMP", "TIMESTAMP"),
    "TIMESTAMP": ("DATETIME", "DATETIME"),
    "BLOB": ("BYTES", "BYTES"),
    "": ("STRING", "STRING"),
}


def kind(type_):
    return next(names for pattern, names in KINDS.items() if re.match(pattern, str(type_)))


class Cached(wasmtime.Config):
    """Compiling the analyser takes a minute, so it is done once on a machine."""

    def __init__(self):
        super().__init__()
        self.cache = True
        self.cranelift_opt_level = "none"


wasm_client.Config = Cached


@cache
def language():
    options = types.LanguageOptions.maximum_features()
    options.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    options.supported_statement_kinds = []
    return options


@cache
def analyser(tables, dataset):
    """`tables` has the dataset, name and columns of each."""
    catalogs = {}
    for schema, name, columns in tables:
        table = api.TableBuilder(name)
        for column, type_ in columns:
            table.add_column(column, getattr(types.TypeKind, f"TYPE_{kind(type_)[1]}"))
        catalogs.setdefault(schema, []).append(table.build())
    datasets = [types.SimpleCatalog(name=name, table=held) for name, held in catalogs.items()]
    root = types.SimpleCatalog(
        name="root",
        table=catalogs.get(dataset, []),
        catalog=[*datasets, types.SimpleCatalog(name=PROJECT, catalog=datasets)],
        builtin_function_options=types.ZetaSQLBuiltinFunctionOptions(language_options=language()),
    )
    options = types.AnalyzerOptions(language_options=language())
    service = api.Analyzer(options).service
    known = service.register_catalog(simple_catalog=root).registered_id

    @cache
    def check(text):
        with suppress(DecodeError):  # it was accepted, and its tree is too deep to read back
            service.analyze(sql_statement=text, options=options, registered_catalog_id=known)

    return check


def for_duckdb(node):
    if isinstance(node, exp.FarmFingerprint):
        return sqlglot.parse_one(
            f"CAST(HASH({node.expressions[0].sql('duckdb')}) >> 1 AS BIGINT)", "duckdb"
        )
    if isinstance(node, exp.Collate):
        return node.this
    if isinstance(node, exp.DataType) and node.is_type("bigdecimal") and node.expressions:
        node.set("this", exp.DataType.Type.DECIMAL)
    return node


def cell(values):
    """A column as the API spells it."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        values = values.cast(pa.timestamp("us", "UTC")).cast(pa.int64())

    def text(value):
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        if hasattr(value, "isoformat"):
            return value.isoformat()
        return json.dumps(value) if isinstance(value, bool | float) else str(value)

    return [{"v": None if value is None else text(value)} for value in values.to_pylist()]


def fields(names, types_):
    return {"fields": [{"name": n, "type": kind(t)[0]} for n, t in zip(names, types_, strict=True)]}


class Service(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.duck = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.duck.execute(f"ATTACH ':memory:' AS {PROJECT}; USE {PROJECT}; SET TimeZone = 'UTC'")
        self.jobs, self.results = {}, {}

    def tables(self):
        listed = self.duck.execute(
            "SELECT schema_name, table_name, LIST((column_name, data_type) ORDER BY column_index) "
            f"FROM duckdb_columns() WHERE database_name = '{PROJECT}' GROUP BY ALL ORDER BY ALL"
        )
        return tuple((schema, name, tuple(columns)) for schema, name, columns in listed.fetchall())

    def query(self, query):
        text, dataset = query["query"], query.get("defaultDataset", {}).get("datasetId", "main")
        # The public analyser lacks COLLATE, which takes and gives what CONCAT does.
        analyser(self.tables(), dataset)(text.replace("COLLATE(", "CONCAT("))
        self.duck.execute(f'USE {PROJECT}."{dataset}"')
        whole = re.sub("`[^`]*`", lambda name: name[0].replace(".", DOT), text)  # sqlglot splits
        tree = sqlglot.parse_one(whole, "bigquery").transform(for_duckdb)
        found = self.duck.sql(tree.sql("duckdb").replace(DOT, "."))
        if not isinstance(tree, exp.Query):
            return {"totalRows": "0"}
        table = found.to_arrow_table()
        rows = [{"f": row} for row in zip(*map(cell, table.columns), strict=True)]
        schema = fields(table.column_names, found.types)
        return {"schema": schema, "rows": rows, "totalRows": str(len(rows))}

    def run(self, job, upload=None):
        name, how = job["jobReference"]["jobId"], job["configuration"]
        self.jobs[name] = job | {"status": {"state": "DONE"}}
        try:
            if upload:
                to = how["load"]["destinationTable"]
                self.duck.from_arrow(pq.read_table(io.BytesIO(upload))).insert_into(
                    f'{PROJECT}."{to["datasetId"]}"."{to["tableId"]}"'
                )
            else:
                self.results[name] = self.query(how["query"])
                billed = 0 if how["query"]["query"].endswith("LIMIT 0") else BILLED
                self.jobs[name]["statistics"] = {"query": {"totalBytesBilled": str(billed)}}
        except Exception as error:
            fault = {
                "reason": "invalidQuery",
                "message": f"{error} in {how.get('query', {}).get('query')}",
            }
            self.jobs[name]["status"] |= {"errorResult": fault, "errors": [fault]}
        return self.jobs[name]

    def answer(self, method, path, body):
        schemas = [
            x for (x,) in self.duck.sql("SELECT schema_name FROM duckdb_schemas()").fetchall()
        ]
        match [method, *path]:
            case "POST", "jobs" if body.startswith(b"--"):
                _, job, upload, _ = body.split(body.split(b"\r\n")[0])
                job, upload = (part.partition(b"\r\n\r\n")[2][:-2] for part in (job, upload))
                return self.run(json.loads(job), upload)
            case "POST", "jobs":
                return self.run(json.loads(body))
            case "GET", "jobs", name:
                return self.jobs[name]
            case "GET", "queries", name:
                job = {"jobComplete": True, "jobReference": self.jobs[name]["jobReference"]}
                return job | self.results[name]
            case "POST", "datasets":
                self.duck.execute(
                    f'CREATE SCHEMA "{json.loads(body)["datasetReference"]["datasetId"]}"'
                )
                return json.loads(body)
            case "DELETE", "datasets", dataset:
                self.duck.execute(f'DROP SCHEMA "{dataset}"')
                return {}
            case "GET", "datasets", dataset, *rest if dataset in schemas:
                place = {"projectId": PROJECT, "datasetId": dataset}
                tables = {
                    name: {
                        "tableReference": place | {"tableId": name},
                        "schema": fields(*zip(*columns, strict=True)),
                    }
                    for schema, name, columns in self.tables()
                    if schema == dataset
                }
                if len(rest) == 2:
                    return tables.get(rest[1])
                return {"datasetReference": place, "location": "EU", "tables": [*tables.values()]}
        return None


class Handler(BaseHTTPRequestHandler):
    def handle_call(self):
        path = unquote(self.path.partition("?")[0]).partition(f"/{PROJECT}/")[2].split("/")
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        found = self.server.answer(self.command, path, body)
        self.send_response(404 if found is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps(found or {}).encode())

    do_GET = do_POST = do_DELETE = handle_call

    def log_message(self, *_):
        pass
