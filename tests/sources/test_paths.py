"""Folders, partitions, archives and columnar files."""

import zipfile
from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sqlaudit import AuditError

SAVERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    SAVERS[path.suffix[1:]](pd.DataFrame(columns), path)
    return path


@pytest.mark.parametrize("kind", SAVERS)
def test_only_folders_below_the_path_are_partitions(read, tmp_path, kind):
    root = tmp_path / "date=2024-06-01" / "run=7"
    one = save(root / "year=2023" / "day=2023-01-02" / f"a.{kind}", date=["x", "y"], n=[1, 2])
    save(root / "year=2024" / "day=__HIVE_DEFAULT_PARTITION__" / f"a.{kind}", date=["z"], n=[3])
    assert read(one).columns == {"date": ["x", "y"], "n": [1, 2]}
    for path in (root, root / "*" / "*" / f"*.{kind}", root / "year=*" / "**" / f"*.{kind}"):
        assert read(path).columns == {
            "date": ["x", "y", "z"],
            "n": [1, 2, 3],
            "year": [2023, 2023, 2024],
            "day": [date(2023, 1, 2), date(2023, 1, 2), None],
        }


def test_a_folder_never_overwrites_a_column(read, tmp_path):
    save(tmp_path / "t" / "n=9" / "city=S%C3%A3o Paulo" / "a.parquet", n=[1])
    assert read(tmp_path / "t").columns == {"n": [1], "city": ["São Paulo"]}


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "**/*"])
def test_what_a_writer_left_unfinished_is_not_read(read, tmp_path, pattern):
    root = tmp_path / "_out"
    save(root / "part-0.parquet", x=[1])
    save(root / "_temporary" / "0" / "part-1.parquet", x=[2])
    save(root / ".spark-staging-1" / "part-2.parquet", x=[3])
    (root / "_SUCCESS").touch()
    assert read(root / pattern).columns == {"x": [1]}


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/1.metadata.json"),
        ("Hudi", ".hoodie/a"),
    ],
)
@pytest.mark.parametrize("path", ["", "t/data", "t/data/*.parquet"])
def test_the_files_of_a_lake_table_are_not_its_rows(read, tmp_path, kind, log, path):
    save(tmp_path / "t" / "data" / "a.parquet", x=[1])
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).touch()
    with pytest.raises(AuditError, match=kind):
        read(tmp_path / path)


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_an_unnamed_pandas_index_is_no_column(read, tmp_path, kind):
    table = pa.Table.from_pandas(pd.DataFrame({"x": [1, 2, 3], "y": list("abc")}, index=[7, 3, 4]))
    SAVERS[kind](table.to_pandas(), tmp_path / f"t.{kind}")
    expected = {"x": [1, 2, 3], "y": list("abc")}
    assert read(tmp_path / f"t.{kind}").columns == read(table).columns == expected


@pytest.mark.parametrize(("suffix", "codec"), [("zst", "zstd"), ("bz2", "bz2")])
def test_compressed_text(read, tmp_path, suffix, codec):
    with pa.output_stream(tmp_path / f"t.csv.{suffix}", codec) as out:
        out.write("x;y\n1,5;ñ\n".encode())
    assert read(tmp_path / f"t.csv.{suffix}").columns == {"x": [1.5], "y": ["ñ"]}


@pytest.mark.parametrize("kind", SAVERS)
def test_an_archive_of_one_file_is_that_file(read, tmp_path, kind):
    inner = save(tmp_path / f"t.{kind}", x=[1, 2], y=["a", "b"])
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.write(inner, f"export/{inner.name}")
    assert read(tmp_path / "t.zip").columns == {"x": [1, 2], "y": ["a", "b"]}
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("other.csv", "x\n1\n")
    with pytest.raises(AuditError, match="holds 2 files"):
        read(tmp_path / "t.zip")


def test_a_folder_can_be_named_inside_a_query(db, tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "k": ["a", "b"]}), tmp_path / "t", ["k"])
    assert db.sql(f"SELECT x FROM '{tmp_path}/t' WHERE t.k = 'b'").x.tolist() == [2]
