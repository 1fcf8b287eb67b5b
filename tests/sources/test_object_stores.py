"""Paths on S3, against a server on loopback."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import S3FileSystem

from sqlaudit import AuditError

pytest.importorskip("moto.server")
deltalake = pytest.importorskip("deltalake")
SqlCatalog = pytest.importorskip("pyiceberg.catalog.sql").SqlCatalog

pytestmark = pytest.mark.slow
ROWS = pa.table({"x": [1, 2, 3]})


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            patch.setenv(name, url)
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        S3FileSystem(endpoint_override=url, allow_bucket_creation=True).create_dir("data")
        yield url
    server.stop()


@pytest.fixture
def s3(endpoint):
    return S3FileSystem(endpoint_override=endpoint)


def test_parquet_is_scanned_with_its_partitions(db, s3):
    pq.write_table(ROWS, "data/run=1/t/year=2023/a b.parquet", filesystem=s3)
    pq.write_table(pa.table({"x": [4.5]}), "data/run=1/t/year=2024/a.parquet", filesystem=s3)
    pq.write_table(ROWS, "data/run=1/t/_temporary/a.parquet", filesystem=s3)
    for path in ("t", "t/", "t/*/*.parquet", "t/**/*.parquet"):
        found = db.sql(f"FROM 's3://data/run=1/{path}'").to_dict("list")
        assert found == {"x": [1, 2, 3, 4.5], "year": [2023, 2023, 2023, 2024]}
    assert db.count("s3://data/run=1/t/year=2023/a b.parquet") == 3
    assert db.sql("FROM duckdb_tables()").empty
    with pytest.raises(AuditError, match="no file"):
        db.count("s3://data/run=1/t/*.parquet")


def test_a_text_file_is_read_as_on_disk_and_again_when_it_changes(db, s3):
    for rows in (1, 2):
        with s3.open_output_stream("data/t.csv.gz", None) as out:
            out.write(gzip.compress(("zip;city\n" + "01234;Köln\n" * rows).encode("cp1252")))
        assert db.count("s3://data/t.csv.gz", {"zip": "01234", "city": "Köln"}) == rows


def test_a_delta_table(db, endpoint):
    http = {"allow_http": "true", "endpoint_url": endpoint}
    deltalake.write_deltalake("s3://data/delta", ROWS, storage_options=http)
    deltalake.DeltaTable("s3://data/delta", storage_options=http).delete("x = 1")
    assert db.sql("FROM 's3://data/delta'").x.tolist() == [2, 3]
    with pytest.raises(AuditError, match="Delta"):
        db.count("s3://data/delta/*.parquet")


def test_an_iceberg_table(db, endpoint, s3, monkeypatch):
    # Left to itself, the writer would ask AWS for the bucket's region.
    monkeypatch.setattr("pyiceberg.io.pyarrow.PyArrowFileIO._initialize_fs", lambda *_, **__: s3)
    catalog = SqlCatalog("c", uri="sqlite://", warehouse="s3://data/iceberg")
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", ROWS.schema)
    table.append(ROWS)
    table.delete("x = 1")
    assert db.sql(f"FROM '{table.location()}'").x.tolist() == [2, 3]


@pytest.mark.parametrize("path", ["s3://key:hunter2@data/t.csv", "s3://data/t.csv?token=hunter2"])
def test_a_secret_in_a_path_is_refused_unshown(db, endpoint, path):
    with pytest.raises(AuditError, match="environment") as refusal:
        db.count(path)
    assert "hunter2" not in str(refusal.value)
